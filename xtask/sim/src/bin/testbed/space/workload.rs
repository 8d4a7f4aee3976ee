//! Ranges of equal size, a region each. In every tenth, four fifths of the values are garbage.

use std::time::Duration;

use anyhow::{Result, ensure};
use bytes::Bytes;
use fastrand::Rng;
use futures::future::try_join_all;
use gcutil::{Key, KeyRange, Timestamp};
use locktide_proto::kvrpcpb::Op::{Del, Put};
use locktide_proto::kvrpcpb::{Mutation, Op};

use crate::cluster::Cluster;
use crate::crashes::{GC, RETENTION};
use crate::program::Program;
use crate::wire::Wire;
use crate::wire::txn::commit_at_once;

/// Three keys in four have short values, which TiKV keeps inside their write records.
const SHORT_VALUE: std::ops::Range<usize> = 16..200;
const LONG_VALUE: std::ops::Range<usize> = 1024..8192;

/// The mean of those, with its key.
pub const AVERAGE_VERSION_BYTES: usize = 1250;

/// A range's keys are dealt into this many groups, so that each step is spread all over it.
const GROUPS: usize = 5;

/// Of the keys that survive in a range with garbage, one in this many changes after the safe point.
const LATE_CHANGE_EVERY: usize = 20;

/// Keeps a request well under the limits of gRPC and of a Raft entry.
const KEYS_PER_REQUEST: usize = 500;
const WRITERS: usize = 4;

const HOLDS: [&str; 2] = ["first", "second"];

/// One write to each key of a group.
type Step = (Op, usize);

/// What happens to a range. Each kind puts as many values as the others.
struct Kind {
    flushed: &'static [Step],
    unflushed: &'static [Step],
}

const LIVE: Kind =
    Kind { flushed: &[(Put, 0), (Put, 1), (Put, 2), (Put, 3), (Put, 4)], unflushed: &[] };

#[rustfmt::skip]
const GARBAGE: [Kind; 4] = [
    // Overwritten.
    Kind { flushed: &[(Put, 0); 5], unflushed: &[] },
    // Deleted.
    Kind {
        flushed: &[(Put, 0), (Put, 1), (Put, 2), (Put, 3), (Put, 4), (Del, 1), (Del, 2), (Del, 3), (Del, 4)],
        unflushed: &[],
    },
    // Deleted again and again.
    Kind {
        flushed: &[(Put, 0), (Put, 1), (Del, 1), (Put, 1), (Del, 1), (Put, 1), (Del, 1), (Put, 1), (Del, 1)],
        unflushed: &[],
    },
    // Overwritten and deleted in the memtables.
    Kind {
        flushed: &[(Put, 0)],
        unflushed: &[(Put, 0), (Put, 1), (Del, 1), (Put, 0), (Put, 2), (Del, 2)],
    },
];

#[derive(Clone, Copy)]
pub struct Workload {
    ranges: usize,
    keys_per_group: usize,
}

impl Workload {
    /// It takes 40 ranges to have garbage of every kind.
    pub fn new(ranges: usize, values_per_range: usize) -> Self {
        Self { ranges, keys_per_group: values_per_range.div_ceil(GROUPS) }
    }

    pub fn garbage_ranges(&self) -> Vec<KeyRange> {
        (0..self.ranges).filter(|&range| has_garbage(range)).map(bounds).collect()
    }

    pub fn live_ranges(&self) -> Vec<KeyRange> {
        (0..self.ranges).filter(|&range| !has_garbage(range)).map(bounds).collect()
    }

    pub fn versions_of_live_ranges(&self) -> u64 {
        (self.live_ranges().len() * GROUPS * self.keys_per_group) as u64
    }

    pub fn any_key_of_a_live_range(&self) -> Key {
        let range = std::iter::repeat_with(|| fastrand::usize(..self.ranges));
        let range = range.into_iter().find(|&range| !has_garbage(range)).expect("it never ends");
        key(range, fastrand::usize(..GROUPS * self.keys_per_group))
    }

    /// Tells its keys from the longer ones that a client may put between them.
    pub fn has_written(found: &[u8]) -> bool {
        found.len() == key(0, 0).as_bytes().len()
    }

    /// Writes all that is meant to be in files. The caller must then have the stores flush.
    pub async fn load(&self, cluster: &Cluster) -> Result<()> {
        let stores = cluster.wire.stores().await?.len();
        let starts = Vec::from_iter((0..=self.ranges).map(|range| bounds(range).start().clone()));
        for starts in starts.chunks(self.ranges.div_ceil(stores) + 1) {
            // New regions are led where their parent is, so moving that spreads them.
            if stores > 1 {
                cluster.move_leader(&starts[0]).await?;
            }
            cluster.wire.split(starts).await?;
            cluster.replicated(stores).await?;
        }
        self.play(&cluster.wire, |kind| kind.flushed).await
    }

    /// Writes the garbage that stays in memtables, takes two holds with changes after each, and
    /// runs GC up to the first. Returns the safe point and the holds.
    pub async fn finish(&self, cluster: &Cluster, locktide: &Program) -> Result<Vec<Timestamp>> {
        let wire = &cluster.wire;
        self.play(wire, |kind| kind.unflushed).await?;
        let mut snapshots = Vec::new();
        for (hold, op) in HOLDS.into_iter().zip([Put, Del]) {
            let at = wire.now().await?;
            locktide.read(&format!("hold add {hold} --at {at} --ttl 24h")).await?;
            snapshots.push(at);
            for range in (0..self.ranges).filter(|&range| has_garbage(range)) {
                let keys = self.group(0).step_by(LATE_CHANGE_EVERY);
                write(wire, &mut Rng::with_seed(range as u64), op, range, keys).await?;
            }
        }
        cluster.servers.advance_clock(RETENTION + Duration::from_secs(60)).await?;
        locktide.read(GC).await?;
        let safe_point = wire.gc_safe_point().await?;
        let is_at_the_hold = (snapshots[0].prev()..=snapshots[0]).contains(&safe_point);
        ensure!(is_at_the_hold, "GC went to {safe_point}, and the hold is at {}", snapshots[0]);
        snapshots.insert(0, safe_point);
        snapshots.dedup();
        Ok(snapshots)
    }

    /// Removes the holds and runs GC, after which no history is retained.
    pub async fn release(locktide: &Program) -> Result<()> {
        for hold in HOLDS {
            locktide.read(&format!("hold remove {hold}")).await?;
        }
        locktide.read(GC).await.map(drop)
    }

    /// The ranges grow side by side, as a real cluster's do, and not one after the other.
    async fn play(&self, wire: &Wire, steps_of: fn(&Kind) -> &[Step]) -> Result<()> {
        let steps_of = &steps_of;
        let writer = async |first: usize| {
            let mut random = Rng::with_seed(fastrand::u64(..));
            let mut order = Rng::with_seed(first as u64);
            let mut plan = Vec::new();
            for range in (first..self.ranges).step_by(WRITERS) {
                let steps = steps_of(kind(range));
                let when = |n: usize| (n as f64 + order.f64()) / steps.len() as f64;
                plan.extend((0..).map(when).zip(steps).map(|(when, &step)| (when, range, step)));
            }
            plan.sort_by(|a, b| a.0.total_cmp(&b.0));
            for (_, range, (op, group)) in plan {
                write(wire, &mut random, op, range, self.group(group)).await?;
            }
            anyhow::Ok(())
        };
        try_join_all((0..WRITERS).map(writer)).await.map(drop)
    }

    fn group(&self, group: usize) -> impl Iterator<Item = usize> {
        (group..).step_by(GROUPS).take(self.keys_per_group)
    }
}

fn has_garbage(range: usize) -> bool {
    range % 10 == 5
}

fn kind(range: usize) -> &'static Kind {
    if has_garbage(range) { &GARBAGE[range / 10 % GARBAGE.len()] } else { &LIVE }
}

fn bounds(range: usize) -> KeyRange {
    KeyRange::prefix(format!("space/{range:03}/"))
}

fn key(range: usize, number: usize) -> Key {
    format!("space/{range:03}/{number:08}").into()
}

async fn write(
    wire: &Wire,
    random: &mut Rng,
    op: Op,
    range: usize,
    keys: impl Iterator<Item = usize>,
) -> Result<()> {
    let mutation = |number: usize| {
        let sizes = if number % 4 == 3 { LONG_VALUE } else { SHORT_VALUE };
        let mut value = vec![0; if op == Put { random.usize(sizes) } else { 0 }];
        random.fill(&mut value);
        let (key, value) = (key(range, number).into_bytes(), Bytes::from(value));
        Mutation { op: op.into(), key, value, assertion: 0 }
    };
    for mutations in Vec::from_iter(keys.map(mutation)).chunks(KEYS_PER_REQUEST) {
        commit_at_once(wire, mutations.to_vec()).await?;
    }
    Ok(())
}
