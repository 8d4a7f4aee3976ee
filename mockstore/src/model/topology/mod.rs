//! Which regions exist, and which stores hold and lead them.
//!
//! Regions tile the encoded key space. Data is not stored per region, so a split or a merge only
//! edits this table, by TiKV's rules: a split into n + 1 parts adds n to every version and leaves
//! the id with the rightmost part; a merge keeps the right region's id, above both versions.
//!
//! A region is one slot of a vector, indexed by its id, and one entry of an ordered index. Its
//! peers are derived on demand, which keeps a million regions cheap.

mod region;
mod store;

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use locktide_proto::metapb;

pub(crate) use region::RegionInfo;
pub(crate) use store::{Health, Role, StoreInfo};

use crate::model::clock::Clock;

/// Region ids start clear of store ids, so that a message never leaves the reader in doubt.
const FIRST_REGION_ID: u64 = 1001;

#[derive(Default)]
pub(crate) struct Topology {
    slots: Vec<Option<RegionInfo>>,
    by_start: BTreeMap<Bytes, u64>,
    stores: Vec<StoreInfo>,
    /// Rises whenever a replica may have moved.
    pub edits: u64,
}

impl Topology {
    /// Lays out the first regions, cut at the sorted and distinct `splits`.
    pub fn bootstrap(&mut self, splits: Vec<Bytes>) {
        let stores: Vec<u64> = self.stores().map(|store| store.id).collect();
        let starts = std::iter::once(Bytes::new()).chain(splits.iter().cloned());
        let ends = splits.iter().cloned().chain([Bytes::new()]);
        self.slots = (starts.zip(ends).enumerate())
            .map(|(index, (start, end))| {
                let voters = stores.iter().cycle().skip(index % stores.len()).take(stores.len());
                Some(RegionInfo::new(FIRST_REGION_ID + index as u64, start, end, voters.copied()))
            })
            .collect();
        self.by_start = self.slots.iter().flatten().map(|r| (r.start.clone(), r.id)).collect();
    }

    /// All regions, in key order.
    pub fn regions(&self) -> impl Iterator<Item = &RegionInfo> {
        self.by_start.values().filter_map(|&id| self.region(id))
    }

    /// The region that holds the encoded `key`, then those after it.
    pub fn regions_from(&self, key: &[u8]) -> impl Iterator<Item = &RegionInfo> {
        let start: &[u8] = &self.locate(key).start;
        let ids = self.by_start.range::<[u8], _>((Bound::Included(start), Bound::Unbounded));
        ids.filter_map(|(_, &id)| self.region(id))
    }

    /// The regions before `region`, nearest first.
    pub fn regions_before(&self, region: &RegionInfo) -> impl Iterator<Item = &RegionInfo> {
        let before = (Bound::Unbounded, Bound::Excluded(region.start.as_ref()));
        self.by_start.range::<[u8], _>(before).rev().filter_map(|(_, &id)| self.region(id))
    }

    pub fn region_count(&self) -> usize {
        self.by_start.len()
    }

    pub fn region(&self, id: u64) -> Option<&RegionInfo> {
        self.slots.get(slot(id)?)?.as_ref()
    }

    /// The region that holds the encoded `key`.
    pub fn locate(&self, key: &[u8]) -> &RegionInfo {
        let up_to_key = (Bound::Unbounded, Bound::Included(key));
        let nearest = self.by_start.range::<[u8], _>(up_to_key).next_back();
        nearest.and_then(|(_, &id)| self.region(id)).expect("regions tile the key space")
    }

    /// The region as PD and TiKV describe it. TiFlash stores hold a learner of every region.
    pub fn meta(&self, region: &RegionInfo) -> metapb::Region {
        let tiflash = self.stores().filter(|store| store.role == Role::Tiflash && !store.removed);
        region.meta(tiflash.map(|store| store.id))
    }

    /// Splits region `id` at the sorted, distinct `keys` inside it. Returns the parts in order.
    pub fn split(&mut self, id: u64, keys: Vec<Bytes>) -> Vec<u64> {
        let mut rest = self.region_mut(id).clone();
        rest.version += keys.len() as u64;
        let mut parts = Vec::with_capacity(keys.len() + 1);
        for key in keys {
            let mut left = rest.clone();
            left.id = FIRST_REGION_ID + self.slots.len() as u64;
            left.end = key.clone();
            rest.start = key;
            parts.push(left.id);
            self.by_start.insert(left.start.clone(), left.id);
            self.slots.push(Some(left));
        }
        parts.push(id);
        self.by_start.insert(rest.start.clone(), id);
        *self.region_mut(id) = rest;
        parts
    }

    /// Merges region `id` into its right neighbour, and returns that neighbour's id.
    pub fn merge_right(&mut self, id: u64) -> Option<u64> {
        let source = self.slots.get_mut(slot(id)?)?.take_if(|region| !region.end.is_empty())?;
        let target_id = self.by_start.remove(&source.end).expect("regions tile the key space");
        self.by_start.insert(source.start.clone(), target_id);
        let target = self.region_mut(target_id);
        target.start = source.start;
        // Preparing the merge has already raised the source's version once.
        target.version = target.version.max(source.version + 1) + 1;
        Some(target_id)
    }

    pub fn region_mut(&mut self, id: u64) -> &mut RegionInfo {
        self.edits += 1;
        let region = slot(id).and_then(|slot| self.slots.get_mut(slot)?.as_mut());
        region.expect("the region was found under the same lock")
    }

    pub fn next_store_id(&self) -> u64 {
        self.stores.len() as u64 + 1
    }

    pub fn add_store(&mut self, role: Role, clock: &Clock) -> u64 {
        let id = self.next_store_id();
        self.stores.push(StoreInfo::new(id, role, clock));
        id
    }

    /// All stores, removed ones included, in the order of their ids.
    pub fn stores(&self) -> impl Iterator<Item = &StoreInfo> {
        self.stores.iter()
    }

    pub fn store(&self, id: u64) -> Option<&StoreInfo> {
        self.stores.get(usize::try_from(id).ok()?.checked_sub(1)?)
    }

    /// # Panics
    ///
    /// If a test names a store that does not exist.
    pub fn store_mut(&mut self, id: u64) -> &mut StoreInfo {
        let store = self.stores.get_mut((id as usize).wrapping_sub(1));
        store.unwrap_or_else(|| panic!("the cluster has no store {id}"))
    }
}

fn slot(id: u64) -> Option<usize> {
    usize::try_from(id.checked_sub(FIRST_REGION_ID)?).ok()
}
