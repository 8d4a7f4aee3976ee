//! The safe points and what holds them back, under both generations of PD's API.
//!
//! Legacy PD checks almost nothing: it stores any GC safe point, and drops a hold that comes too
//! late without saying so. New PD owns the txn safe point, and keeps the GC safe point behind it.
//! Both keep their holds under the same etcd prefix, which is the only way to list legacy ones.

use std::sync::Arc;

use gcutil::PdApi;

use super::entries::{Entries, Entry, FOREVER};
use crate::model::clock::Clock;
use crate::model::etcd::Etcd;

/// The most that etcd takes in one transaction, and what it says to more.
pub(crate) const MAX_TXN_OPS: usize = 128;
pub(crate) const TOO_MANY_OPS: &str = "etcdserver: too many operations in txn request";
/// The entry of whoever runs GC. It never expires and cannot be removed.
pub(crate) const GC_WORKER: &str = "gc_worker";
/// New PD turns the service safe point of this name into a global barrier.
const NATIVE_BR: &str = "native_br";
const TXN_SAFE_POINT_KEY: &str = "/tidb/store/gcworker/saved_safe_point";
const MIN_START_TS_PREFIX: &str = "/tidb/server/minstartts/";

pub(crate) struct SafePoints {
    pub(crate) api: PdApi,
    /// Service safe points, which new PD calls barriers.
    pub(crate) entries: Entries,
    pub(crate) global_barriers: Entries,
    gc: u64,
    gc_key: String,
    revision_key: String,
    etcd: Etcd,
    clock: Arc<Clock>,
}

/// The outcome of advancing the txn safe point.
#[derive(Default)]
pub(crate) struct Advance {
    pub old: u64,
    pub new: u64,
    pub blocker: Option<Blocker>,
}

#[derive(Default)]
pub(crate) struct Blocker {
    pub service_id: String,
    pub description: String,
}

impl SafePoints {
    pub fn new(cluster_id: u64, api: PdApi, etcd: Etcd, clock: Arc<Clock>) -> Self {
        let gc_key = format!("/pd/{cluster_id}/gc/safe_point");
        let revision_key = format!("/pd/{cluster_id}/gc/gc_state_revision");
        let entries = Entries::new(&etcd, format!("{gc_key}/service/"));
        let global_barriers =
            Entries::new(&etcd, format!("/pd/{cluster_id}/gc/global_gc_barriers/"));
        Self { api, entries, global_barriers, gc: 0, gc_key, revision_key, etcd, clock }
    }

    pub fn gc(&self) -> u64 {
        self.gc
    }

    /// The txn safe point. On legacy PD this is whatever the GC worker published.
    pub fn txn(&self) -> Result<u64, String> {
        self.etcd.get(TXN_SAFE_POINT_KEY).map_or(Ok(0), |value| parse_decimal(&value))
    }

    /// `UpdateServiceGCSafePoint`. Returns the lowest entry, which need not be the caller's.
    pub fn set_service(&mut self, id: &str, ts: u64, ttl: i64) -> Result<(String, Entry), String> {
        if id == GC_WORKER && self.entry(ts, ttl).expires_at != FOREVER {
            return Err("TTL of gc_worker's service safe point must be infinity".into());
        }
        match self.api {
            PdApi::Legacy => self.set_legacy_service(id, ts, ttl),
            _ => self.set_emulated_service(id, ts, ttl),
        }
    }

    /// Stores a GC safe point unless it is lower than the present one. Returns the one in force.
    pub(crate) fn raise_gc(&mut self, target: u64) -> u64 {
        if target > self.gc {
            self.gc = target;
            self.etcd.put(self.gc_key.clone(), format!("{target:x}"));
        }
        self.gc
    }

    pub(crate) fn publish_txn(&self, ts: u64) {
        self.etcd.put(TXN_SAFE_POINT_KEY, ts.to_string());
    }

    /// On new PD, fails if `target` is a step forward that would pass the txn safe point.
    pub(crate) fn check_gc_target(&self, target: u64) -> Result<(), String> {
        if self.api == PdApi::Legacy || target < self.gc {
            return Ok(());
        }
        let txn = self.txn()?;
        if target > txn {
            return Err(format!(
                "[PD:gc:ErrGCSafePointExceedsTxnSafePoint]GC safe point {target} would pass txn safe point {txn}"
            ));
        }
        Ok(())
    }

    pub(crate) fn advance_txn(&mut self, target: u64) -> Result<Advance, String> {
        let old = self.txn()?;
        if target < old {
            return Err(format!(
                "[PD:gc:ErrDecreasingTxnSafePoint]trying to update txn safe point to a smaller value, current value: {old}, given: {target}"
            ));
        }
        // Only this call purges, and in the same etcd transaction as its two or three writes.
        let has_claim = self.entries.get(GC_WORKER).is_some();
        let now = self.clock.unix_seconds();
        let expired = [&self.entries, &self.global_barriers].map(|it| (it, it.expired(now)));
        let deletes: usize = expired.iter().map(|(_, ids)| ids.len()).sum();
        if deletes + 2 + usize::from(has_claim) > MAX_TXN_OPS {
            return Err(format!(
                "[PD:etcd:ErrEtcdTxnInternal]internal etcd transaction error occurred: {TOO_MANY_OPS}"
            ));
        }
        for (entries, ids) in expired {
            ids.iter().for_each(|id| _ = entries.remove(id));
        }
        let lowest = self.blockers()?.into_iter().min_by_key(|(ts, _)| *ts);
        let (limit, blocker) = lowest.filter(|(ts, _)| *ts < target).unzip();
        let new = limit.unwrap_or(target).max(old);
        if has_claim {
            self.entries.save(GC_WORKER, Entry { ts: new, expires_at: FOREVER });
        }
        self.publish_txn(new);
        self.count_write();
        Ok(Advance { old, new, blocker })
    }

    pub(crate) fn set_barrier(&mut self, id: &str, ts: u64, ttl: i64) -> Result<Entry, String> {
        check_barrier_id(id)?;
        if ttl <= 0 {
            return Err(format!("[PD:common:ErrInvalidArgument]invalid argument for ttl: {ttl}"));
        }
        let txn = self.txn()?;
        if ts < txn {
            return Err(format!(
                "[PD:gc:ErrGCBarrierTSBehindTxnSafePoint]trying to set a GC barrier on ts {ts} which is already behind the txn safe point {txn}"
            ));
        }
        let entry = self.entry(ts, ttl);
        self.entries.save(id, entry);
        self.count_write();
        Ok(entry)
    }

    pub(crate) fn delete_barrier(&mut self, id: &str) -> Result<Option<Entry>, String> {
        check_barrier_id(id)?;
        self.count_write();
        Ok(self.entries.remove(id))
    }

    pub(crate) fn delete_global_barrier(&mut self, id: &str) -> Option<Entry> {
        self.count_write();
        self.global_barriers.remove(id)
    }

    /// The seconds left to `entry`; negative once it has expired.
    pub(crate) fn ttl(&self, entry: Entry) -> i64 {
        entry.expires_at - self.clock.unix_seconds()
    }

    pub(crate) fn entry(&self, ts: u64, ttl: i64) -> Entry {
        Entry { ts, expires_at: self.clock.unix_seconds().saturating_add(ttl) }
    }

    fn set_legacy_service(
        &mut self,
        id: &str,
        ts: u64,
        ttl: i64,
    ) -> Result<(String, Entry), String> {
        if ttl <= 0 {
            self.entries.remove(id);
        }
        let lowest = self.lowest_service();
        if ttl <= 0 || ts < lowest.1.ts {
            return Ok(lowest);
        }
        if id.is_empty() {
            return Err("service id of service safepoint cannot be empty".into());
        }
        self.entries.save(id, self.entry(ts, ttl));
        Ok(if lowest.0 == id { self.lowest_service() } else { lowest })
    }

    /// Any call creates a missing `gc_worker` entry, at the lowest other value or at 0.
    fn lowest_service(&mut self) -> (String, Entry) {
        // Expiry is lazy: an entry stays listed until a call looks for the lowest one.
        for id in self.entries.expired(self.clock.unix_seconds()) {
            self.entries.remove(&id);
        }
        let lowest = self.entries.list().into_iter().min_by_key(|(_, entry)| entry.ts);
        match lowest {
            Some(lowest) if self.entries.get(GC_WORKER).is_some() => lowest,
            _ => {
                let entry = self.entry(lowest.map_or(0, |(_, entry)| entry.ts), FOREVER);
                self.entries.save(GC_WORKER, entry);
                (GC_WORKER.to_owned(), entry)
            }
        }
    }

    fn set_emulated_service(
        &mut self,
        id: &str,
        ts: u64,
        ttl: i64,
    ) -> Result<(String, Entry), String> {
        if id == GC_WORKER {
            let Advance { new, blocker, .. } = self.advance_txn(ts)?;
            let name = blocker.map_or(id.into(), |blocker| blocker.service_id);
            return Ok((name, self.entry(new, FOREVER)));
        }
        let txn = self.txn()?;
        match id {
            _ if ttl > 0 && ts < txn => {}
            NATIVE_BR if ttl > 0 => {
                self.global_barriers.save(id, self.entry(ts, ttl));
                self.count_write();
            }
            NATIVE_BR => _ = self.delete_global_barrier(id),
            _ if ttl > 0 => _ = self.set_barrier(id, ts, ttl)?,
            _ => _ = self.delete_barrier(id)?,
        }
        Ok((GC_WORKER.to_owned(), self.entry(txn, FOREVER)))
    }

    fn blockers(&self) -> Result<Vec<(u64, Blocker)>, String> {
        let barriers = self.entries.list().into_iter().map(|barrier| ("GCBarrier", barrier));
        let global =
            self.global_barriers.list().into_iter().map(|barrier| ("GlobalGCBarrier", barrier));
        let mut blockers = Vec::new();
        for (kind, (id, Entry { ts, expires_at })) in barriers.chain(global) {
            if id != GC_WORKER {
                let description = format!(
                    "{kind} {{ BarrierID: {id:?}, BarrierTS: {ts}, ExpirationTime: \"{expires_at}\" }}"
                );
                blockers.push((ts, Blocker { service_id: id, description }));
            }
        }
        let mut announced = Vec::new();
        for (key, value) in self.etcd.list(MIN_START_TS_PREFIX) {
            announced.push((parse_decimal(&value)?, key));
        }
        if let Some((ts, key)) = announced.into_iter().min().filter(|(ts, _)| *ts != 0) {
            let key = String::from_utf8_lossy(&key);
            let description = format!("TiDBMinStartTS {{ Key: {key:?}, MinStartTS: {ts} }}");
            let service_id = format!("tidb_min_start_ts_{key}");
            blockers.push((ts, Blocker { service_id, description }));
        }
        Ok(blockers)
    }

    /// New PD counts its writes in etcd, and makes each conditional on the count.
    fn count_write(&self) {
        let stored = self.etcd.get(&self.revision_key).and_then(|it| parse_decimal(&it).ok());
        self.etcd.put(&self.revision_key, (stored.unwrap_or(0) + 1).to_string());
    }
}

fn check_barrier_id(id: &str) -> Result<(), String> {
    match id {
        "" => Err("[PD:common:ErrInvalidArgument]invalid argument for barrierID: \"\"".into()),
        GC_WORKER => Err(format!("[PD:gc:ErrReservedGCBarrierID]barrier ID {id} is reserved")),
        _ => Ok(()),
    }
}

fn parse_decimal(value: &[u8]) -> Result<u64, String> {
    match String::from_utf8_lossy(value) {
        text if text.is_empty() => Ok(0),
        text => text.parse().map_err(|_| format!("[PD:strconv:ErrStrconvParseUint]{text:?}")),
    }
}
