//! The ways in which a resolved timestamp stops although no scan finds a lock.

use gcutil::Timestamp;

use crate::cluster::Cluster;
use crate::model::keys::encode;

impl Cluster {
    /// Makes the leader of `key` count a lock from `start_ts` that is not there, as after
    /// `KvDeleteRange` has erased one. [`heal`](Self::heal) ends it.
    pub fn plant_phantom_lock(&self, key: impl AsRef<[u8]>, start_ts: Timestamp) {
        self.state().resolved_ts.phantoms.insert(encode(key), start_ts.get());
    }

    /// Keeps the resolved timestamp of the follower of `key` on `store` from passing `at`, as if it
    /// had stopped applying its log. [`heal`](Self::heal) ends it.
    pub fn stall_follower(&self, key: impl AsRef<[u8]>, store: u64, at: Timestamp) {
        self.state().resolved_ts.stalled.insert((store, encode(key)), at.get());
    }

    pub(super) fn heal_resolved_ts(&self) {
        let resolved_ts = &mut self.state().resolved_ts;
        resolved_ts.phantoms.clear();
        resolved_ts.stalled.clear();
    }
}
