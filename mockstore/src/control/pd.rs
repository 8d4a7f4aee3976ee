//! What a test reads from PD and does to it, without a client.

use std::time::Duration;

use gcutil::{Hold, PdApi, Timestamp};

use crate::cluster::Cluster;
use crate::model::keys::encode;
use crate::model::node::Node;
use crate::model::pd::entries::{Entries, Entry, FOREVER};
use crate::model::pd::safe_points::GC_WORKER;
use crate::model::pd::{Misreport, PdCondition};

impl Cluster {
    /// The GC safe point. Transactions can no longer read the versions that it frees.
    pub fn gc_safe_point(&self) -> Timestamp {
        Timestamp::new(self.state().safe_points.gc())
    }

    /// The safe point that readers are told of; zero if etcd holds none that parses.
    pub fn txn_safe_point(&self) -> Timestamp {
        Timestamp::new(self.state().safe_points.txn().unwrap_or(0))
    }

    /// Moves the GC safe point as another GC runner would, without a look at locks or holds.
    ///
    /// On new PD the txn safe point is taken along, since it is never the lower one.
    pub fn force_gc_safe_point(&self, ts: Timestamp) {
        let mut state = self.state();
        if state.safe_points.check_gc_target(ts.get()).is_err() {
            state.safe_points.publish_txn(ts.get());
        }
        state.collect_up_to(ts.get());
    }

    /// The holds that have not expired, by name. The entry of the GC worker is not one.
    pub fn holds(&self) -> Vec<Hold> {
        let points = &self.state().safe_points;
        let hold = |(id, entry): (String, Entry)| {
            let left = Duration::from_secs(u64::try_from(points.ttl(entry)).ok()?);
            let ttl = (entry.expires_at != FOREVER).then_some(left);
            (id != GC_WORKER).then(|| Hold::new(id, Timestamp::new(entry.ts), ttl))
        };
        let entries = points.entries.list().into_iter().chain(points.global_barriers.list());
        entries.filter_map(hold).collect()
    }

    /// Takes or moves a hold through the legacy call, as most of TiKV's tools do.
    ///
    /// Returns false if PD dropped it, because the safe point has been claimed beyond `ts`.
    /// The name `gc_worker` with [`Duration::MAX`] claims a safe point as a GC worker does.
    pub fn set_hold(&self, id: &str, ts: Timestamp, ttl: Duration) -> bool {
        let seconds = i64::try_from(ttl.as_secs()).unwrap_or(FOREVER).max(1);
        let outcome = self.state().safe_points.set_service(id, ts.get(), seconds);
        outcome.is_ok_and(|(_, lowest)| lowest.ts <= ts.get())
    }

    /// Stores a hold as legacy PD's `UpdateServiceSafePointV2` does, for any keyspace.
    ///
    /// It limits no safe point of the whole cluster, and none of [`holds`](Self::holds) is one.
    pub fn set_keyspace_hold(&self, keyspace: u32, id: &str, ts: Timestamp, ttl: Duration) {
        let seconds = i64::try_from(ttl.as_secs()).unwrap_or(FOREVER);
        let entry = self.state().safe_points.entry(ts.get(), seconds);
        let prefix = format!("/pd/{}/keyspaces/service_safe_point/{keyspace:08}/", self.id());
        Entries::new(self.etcd(), prefix).save(id, entry);
    }

    /// Removes a hold, if there is one of that name.
    pub fn remove_hold(&self, id: &str) {
        let points = &self.state().safe_points;
        points.global_barriers.remove(id);
        points.entries.remove(id);
    }

    /// Upgrades or downgrades PD in place.
    pub fn set_pd_api(&self, api: PdApi) {
        self.state().safe_points.api = api;
    }

    /// Puts PD in `condition`.
    pub fn begin_pd_condition(&self, condition: PdCondition) {
        self.state().pd.conditions.insert(condition);
    }

    /// The index of the member that leads, if one does.
    pub fn pd_leader(&self) -> Option<usize> {
        self.state().pd.leader
    }

    /// Makes a member lead, or none.
    ///
    /// # Panics
    ///
    /// If there is no such member.
    pub fn set_pd_leader(&self, member: Option<usize>) {
        let pd = &mut self.state().pd;
        assert!(member.is_none_or(|index| index < pd.members), "no PD member {member:?}");
        pd.leader = member;
    }

    /// Makes PD misreport the region of `key`, until `None` or healing restores the truth.
    pub fn misreport_region(&self, key: impl AsRef<[u8]>, misreport: Option<Misreport>) {
        let mut state = self.state();
        let id = state.topology.locate(&encode(key)).id;
        match misreport {
            Some(misreport) => state.pd.misreported.insert(id, misreport),
            None => state.pd.misreported.remove(&id),
        };
    }

    pub(crate) fn announce_etcd_members(&self) {
        let members = self.state().pd.members;
        let urls = (0..members).map(|index| self.shared.network.url(Node::Pd(index)));
        self.etcd().set_members(urls);
    }
}
