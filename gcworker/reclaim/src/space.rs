//! How much garbage one replica of the cluster holds, whose it is, and which store has more.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures::future::join_all;
use gcutil::storage::{Condition, Placement};
use gcutil::{Key, KeyRange, StoreId, Timestamp};

use crate::counts::share;
use crate::plan::plan;
use crate::survey::{self, Budget, FileShare, Part, Volume, span};
use crate::{Counts, Error, Owner, Reclaimer};

/// Regions are measured together, as at most this many ranges by size and as many again by owner.
const RANGES: usize = 256;
const WORST_RANGES: usize = 5;
/// A store lags if its files hold this much more dead weight for each region than another's do.
const LAG_FACTOR: f64 = 2.0;
const LEAST_LAG_ENTRIES: f64 = 1000.0;

/// The garbage of one replica.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Space {
    /// The keys that were looked at.
    pub range: KeyRange,
    /// Their regions.
    pub regions: u64,
    /// The GC safe point, or zero if GC has never run.
    pub safe_point: Timestamp,
    /// The total.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub counts: Counts,
    /// Whether the sample ended early, so that memtables may hold more.
    pub is_lower_bound: bool,
    /// Why it did, if the cause was not its bound.
    pub sample_stopped_by: Option<String>,
    /// Whether what the sample did not reach was estimated from files that go beyond the range.
    /// They count whole, so the figures may then be too high as well.
    pub counts_other_keys: bool,
    /// The collectable versions in the ranges that a run would compact.
    pub reclaimable_versions: u64,
    /// Each owner, the most garbage first.
    pub owners: Vec<OwnerSpace>,
    /// The few ranges with the most garbage.
    pub worst_ranges: Vec<RangeSpace>,
    /// Each store, by id.
    pub stores: Vec<StoreSpace>,
}

/// One owner's keys.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct OwnerSpace {
    /// Nothing for the keys of many owners that were counted together.
    pub owner: Option<Owner>,
    /// What they hold.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub counts: Counts,
}

/// Adjacent keys.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RangeSpace {
    /// The keys.
    pub range: KeyRange,
    /// Whose they are, if they have one owner.
    pub owner: Option<Owner>,
    /// What they hold.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub counts: Counts,
}

/// One store's files.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct StoreSpace {
    /// The store.
    pub store: StoreId,
    /// All of its data, as compressed on disk, and its memtables.
    pub store_bytes: u64,
    /// The versions in its files.
    pub flushed_versions: u64,
    /// The garbage that its files show.
    pub flushed_garbage_versions: u64,
    /// Entries in its files that the sampled replica no longer has, and tombstones.
    pub leftover_entries: u64,
    /// Whether it has kept much that another store has dropped.
    pub is_lagging: bool,
    /// Why it could not be measured. Its figures are then zero.
    pub error: Option<gcutil::Error>,
}

/// Adjacent regions that are measured together.
struct Group {
    range: KeyRange,
    regions: u64,
    owner: Option<Owner>,
    /// How many of the regions each store holds.
    held: BTreeMap<StoreId, u64>,
}

/// A store's condition, and its files in each group.
type Measured = (Condition, Vec<FileShare>);

impl Reclaimer {
    /// Estimates the garbage, and changes nothing.
    ///
    /// Whatever the cluster's size, a store gets at most 1,028 calls about its files, and the
    /// default sample reads at most 2,048 pages in all, for two or three calls each.
    pub async fn space(&self) -> Result<Space, Error> {
        let safe_point = self.safe_point().await?;
        let mut sampler = self.sampler(safe_point).await?;
        let (storage, owner_of) = (sampler.storage, sampler.owner_of);
        let groups = group(&survey::placements(storage, &self.config.range).await?, owner_of);
        let ranges: &[_] = &groups.iter().map(|group| group.range.clone()).collect::<Vec<_>>();

        let stores = self.backend.regions.stores().await?;
        let measure = async |store| -> (_, gcutil::Result<Measured>) {
            let read = async {
                let condition = storage.condition(store).await?;
                Ok((condition, survey::read_files(storage, store, None, ranges, safe_point).await?))
            };
            (store, read.await)
        };
        let replies = join_all(stores.iter().map(|store| measure(store.id))).await;
        let measured: BTreeMap<_, _> = replies
            .iter()
            .filter_map(|(store, reply)| Some((*store, reply.as_ref().ok()?)))
            .collect();
        let Some((&first, (condition, _))) = measured.first_key_value() else {
            let cause = replies.into_iter().find_map(|(_, reply)| reply.err());
            let none = || gcutil::Error::new(gcutil::ErrorKind::Unavailable, "PD lists no store");
            return Err(cause.unwrap_or_else(none).context("no store could be measured").into());
        };

        let answering: Vec<_> = measured.keys().copied().collect();
        let shares_of = |at: usize| measured.values().map(move |(_, shares)| &shares[at]);
        let is_too_deep = |at| shares_of(at).any(|it| it.is_too_deep);
        let sampled =
            sampler.read(&answering, ranges, is_too_deep, Budget::new(&self.config, 1)).await;
        let volumes: Vec<_> = groups
            .iter()
            .enumerate()
            .map(|(at, group)| one_replica(at, group, &measured))
            .collect();
        let each = survey::bytes_per_version(storage, first, condition).await?;
        let parts = survey::estimate(&volumes, &sampled, each, |at, rest| match &groups[at] {
            // The rest begins right after a key that was seen, which tells more than a bound does.
            Group { regions: 1, .. } => Some(owner_of(rest.start())),
            group => group.owner.clone(),
        });

        let mut stores: Vec<_> =
            replies.iter().map(|(id, it)| store_space(*id, it, &sampled)).collect();
        mark_lagging(&mut stores, &groups);
        let targets = plan(&parts, &[], self.config.threshold);
        Ok(Space {
            range: self.config.range.clone(),
            regions: groups.iter().map(|group| group.regions).sum(),
            safe_point,
            counts: parts.iter().map(|part| part.counts).sum(),
            is_lower_bound: parts.iter().any(|part| !part.is_exact),
            sample_stopped_by: sampler.stopped_by,
            counts_other_keys: parts
                .iter()
                .any(|part| !part.is_exact && shares_of(part.within).any(|it| it.has_edge_file)),
            reclaimable_versions: targets
                .iter()
                .map(|it| it.counts)
                .sum::<Counts>()
                .collectable_versions,
            owners: by_owner(&parts),
            worst_ranges: worst_ranges(&parts),
            stores,
        })
    }
}

fn group(placements: &[Placement], owner_of: fn(&Key) -> Owner) -> Vec<Group> {
    let size = placements.len().div_ceil(RANGES) as u64;
    let (mut groups, mut cuts_by_owner) = (Vec::<Group>::new(), 0);
    for Placement { range, stores, .. } in placements {
        let owner = Some(owner_of(range.start()));
        let is_full = groups.last().is_none_or(|last| last.regions == size);
        let is_cut =
            !is_full && cuts_by_owner < RANGES && groups.last().is_some_and(|it| it.owner != owner);
        cuts_by_owner += usize::from(is_cut);
        if is_full || is_cut {
            let (range, owner) = (range.clone(), owner.clone());
            groups.push(Group { range, regions: 0, owner, held: BTreeMap::new() });
        }
        let last = groups.last_mut().expect("the first region starts a group");
        last.range = span(&last.range, range);
        last.regions += 1;
        last.owner.take_if(|it| owner.as_ref() != Some(it));
        stores.iter().for_each(|&store| *last.held.entry(store).or_default() += 1);
    }
    groups
}

/// Averages the stores' files over the replicas that they hold.
fn one_replica(
    at: usize,
    group: &Group,
    measured: &BTreeMap<StoreId, &Measured>,
) -> (Volume, bool) {
    let holders =
        group.held.iter().filter_map(|(id, &held)| Some((&measured.get(id)?.1[at], held)));
    let replicas: u64 = holders.clone().map(|(_, held)| held).sum();
    let mut volume = Volume::default();
    holders
        .clone()
        .for_each(|(it, _)| volume.add(it.volume, group.regions as f64 / replicas as f64));
    (volume, holders.into_iter().any(|(it, _)| it.has_several_files))
}

fn store_space(
    store: StoreId,
    reply: &gcutil::Result<Measured>,
    sampled: &[survey::Sampled],
) -> StoreSpace {
    let (condition, shares) = reply.clone().unwrap_or_default();
    let mut volume = Volume::default();
    shares.iter().for_each(|share| volume.add(share.volume, 1.0));
    let leftovers = survey::leftovers(&shares, sampled, &condition);
    StoreSpace {
        store,
        store_bytes: condition.bytes,
        flushed_versions: volume.versions.round() as u64,
        flushed_garbage_versions: volume.garbage.round() as u64,
        leftover_entries: leftovers.iter().flat_map(|it| it.dead).fold(0, u64::saturating_add),
        is_lagging: false,
        error: reply.as_ref().err().cloned(),
    }
}

fn mark_lagging(stores: &mut [StoreSpace], groups: &[Group]) {
    let dead = |it: &StoreSpace| it.flushed_garbage_versions.max(it.leftover_entries);
    let per_region = |it: &StoreSpace| {
        let held: u64 = groups.iter().filter_map(|group| group.held.get(&it.store)).sum();
        (it.error.is_none() && held > 0).then(|| dead(it) as f64 / held as f64)
    };
    let least = stores.iter().filter_map(per_region).fold(f64::MAX, f64::min);
    for store in stores {
        store.is_lagging = dead(store) as f64 >= LEAST_LAG_ENTRIES
            && share(dead(store), store.flushed_versions) >= 0.2
            && per_region(store).is_some_and(|own| own > least * LAG_FACTOR);
    }
}

fn by_owner(parts: &[Part]) -> Vec<OwnerSpace> {
    let mut sums = BTreeMap::<_, Counts>::new();
    for part in parts.iter().filter(|part| part.counts.versions > 0) {
        *sums.entry(part.owner.clone()).or_default() += part.counts;
    }
    let mut owners: Vec<_> =
        sums.into_iter().map(|(owner, counts)| OwnerSpace { owner, counts }).collect();
    owners.sort_by_key(|it| Reverse((it.counts.garbage_bytes, it.counts.bytes)));
    owners
}

fn worst_ranges(parts: &[Part]) -> Vec<RangeSpace> {
    let is_dense = |part: &Part| part.counts.garbage_share() >= 0.5;
    let alike = |a: &Part, b: &Part| {
        a.owner == b.owner && is_dense(a) == is_dense(b) && (is_dense(a) || a.within == b.within)
    };
    let join = |run: &[Part]| RangeSpace {
        range: span(&run[0].range, &run[run.len() - 1].range),
        owner: run[0].owner.clone(),
        counts: run.iter().map(|part| part.counts).sum(),
    };
    let mut ranges: Vec<_> = parts.chunk_by(alike).map(join).collect();
    ranges.retain(|it| it.counts.garbage_versions > 0);
    ranges.sort_by_key(|it| Reverse((it.counts.garbage_bytes, it.counts.garbage_versions)));
    ranges.truncate(WORST_RANGES);
    ranges
}
