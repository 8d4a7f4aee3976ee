//! The safe points and what holds them back, under both generations of PD's API.
//!
//! Legacy PD checks almost nothing: it stores any GC safe point, and drops a hold that comes too
//! late without saying so. New PD owns the txn safe point, and keeps the GC safe point behind it.
//! Both keep their holds under the same etcd prefix, which is the only way to list legacy ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use gcutil::PdApi;

use crate::cluster::Clock;
use crate::etcd::Etcd;

/// The entry of whoever runs GC. It never expires and cannot be removed.
pub(super) const GC_WORKER: &str = "gc_worker";
/// The lifetime, and the expiry time, of an entry that never expires.
pub(super) const FOREVER: i64 = i64::MAX;
/// New PD turns the service safe point of this name into a global barrier.
const NATIVE_BR: &str = "native_br";
const TXN_SAFE_POINT_KEY: &str = "/tidb/store/gcworker/saved_safe_point";
const MIN_START_TS_PREFIX: &str = "/tidb/server/minstartts/";

pub(crate) struct SafePoints {
    pub(super) api: PdApi,
    /// Service safe points, which new PD calls barriers.
    pub(super) entries: BTreeMap<String, Entry>,
    pub(super) global_barriers: BTreeMap<String, Entry>,
    gc: u64,
    gc_key: String,
    etcd: Etcd,
    clock: Arc<Clock>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Entry {
    pub ts: u64,
    /// In Unix seconds.
    pub expires_at: i64,
}

/// The outcome of advancing the txn safe point.
#[derive(Default)]
pub(super) struct Advance {
    pub old: u64,
    pub new: u64,
    pub blocker: Option<Blocker>,
}

#[derive(Default)]
pub(super) struct Blocker {
    pub service_id: String,
    pub description: String,
}

impl SafePoints {
    pub fn new(cluster_id: u64, api: PdApi, etcd: Etcd, clock: Arc<Clock>) -> Self {
        let gc_key = format!("/pd/{cluster_id}/gc/safe_point");
        let (entries, global_barriers) = Default::default();
        Self { api, entries, global_barriers, gc: 0, gc_key, etcd, clock }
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
    pub(super) fn raise_gc(&mut self, target: u64) -> u64 {
        if target > self.gc {
            self.gc = target;
            self.etcd.put(self.gc_key.clone(), format!("{target:x}"));
        }
        self.gc
    }

    pub(super) fn publish_txn(&self, ts: u64) {
        self.etcd.put(TXN_SAFE_POINT_KEY, ts.to_string());
    }

    /// On new PD, fails if `target` is a step forward that would pass the txn safe point.
    pub(super) fn check_gc_target(&self, target: u64) -> Result<(), String> {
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

    pub(super) fn advance_txn(&mut self, target: u64) -> Result<Advance, String> {
        let old = self.txn()?;
        if target < old {
            return Err(format!(
                "[PD:gc:ErrDecreasingTxnSafePoint]trying to update txn safe point to a smaller value, current value: {old}, given: {target}"
            ));
        }
        self.purge_expired();
        let lowest = self.blockers()?.into_iter().min_by_key(|(ts, _)| *ts);
        let (limit, blocker) = lowest.filter(|(ts, _)| *ts < target).unzip();
        let new = limit.unwrap_or(target).max(old);
        if self.entries.contains_key(GC_WORKER) {
            self.save(GC_WORKER, Entry { ts: new, expires_at: FOREVER });
        }
        self.publish_txn(new);
        Ok(Advance { old, new, blocker })
    }

    pub(super) fn set_barrier(&mut self, id: &str, ts: u64, ttl: i64) -> Result<Entry, String> {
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
        self.save(id, entry);
        Ok(entry)
    }

    pub(super) fn delete_barrier(&mut self, id: &str) -> Result<Option<Entry>, String> {
        check_barrier_id(id)?;
        Ok(self.remove(id))
    }

    /// The seconds left to `entry`; negative once it has expired.
    pub(super) fn ttl(&self, entry: Entry) -> i64 {
        entry.expires_at - self.clock.unix_seconds()
    }

    pub(super) fn entry(&self, ts: u64, ttl: i64) -> Entry {
        Entry { ts, expires_at: self.clock.unix_seconds().saturating_add(ttl) }
    }

    pub(super) fn save(&mut self, id: &str, entry: Entry) {
        let Entry { ts, expires_at } = entry;
        let json =
            serde_json::json!({"service_id": id, "expired_at": expires_at, "safe_point": ts});
        self.etcd.put(self.entry_key(id), json.to_string());
        self.entries.insert(id.to_owned(), entry);
    }

    pub(super) fn remove(&mut self, id: &str) -> Option<Entry> {
        self.etcd.delete(self.entry_key(id));
        self.entries.remove(id)
    }

    fn set_legacy_service(
        &mut self,
        id: &str,
        ts: u64,
        ttl: i64,
    ) -> Result<(String, Entry), String> {
        if ttl <= 0 {
            self.remove(id);
        }
        let lowest = self.lowest_service();
        if ttl <= 0 || ts < lowest.1.ts {
            return Ok(lowest);
        }
        if id.is_empty() {
            return Err("service id of service safepoint cannot be empty".into());
        }
        self.save(id, self.entry(ts, ttl));
        Ok(if lowest.0 == id { self.lowest_service() } else { lowest })
    }

    /// Any call creates a missing `gc_worker` entry, at the lowest other value or at 0.
    fn lowest_service(&mut self) -> (String, Entry) {
        self.purge_expired();
        let lowest = self.entries.iter().min_by_key(|(_, entry)| entry.ts);
        match lowest {
            Some((id, &entry)) if self.entries.contains_key(GC_WORKER) => (id.clone(), entry),
            _ => {
                let entry = self.entry(lowest.map_or(0, |(_, entry)| entry.ts), FOREVER);
                self.save(GC_WORKER, entry);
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
            let name = blocker.map_or(id.into(), |b| format!("__pseudo_service:{}", b.service_id));
            return Ok((name, self.entry(new, FOREVER)));
        }
        let txn = self.txn()?;
        match id {
            _ if ttl > 0 && ts < txn => {}
            NATIVE_BR if ttl > 0 => _ = self.global_barriers.insert(id.into(), self.entry(ts, ttl)),
            NATIVE_BR => _ = self.global_barriers.remove(id),
            _ if ttl > 0 => _ = self.set_barrier(id, ts, ttl)?,
            _ => _ = self.delete_barrier(id)?,
        }
        Ok((GC_WORKER.to_owned(), self.entry(txn, FOREVER)))
    }

    fn blockers(&self) -> Result<Vec<(u64, Blocker)>, String> {
        let barriers = self.entries.iter().map(|barrier| ("GCBarrier", barrier));
        let global = self.global_barriers.iter().map(|barrier| ("GlobalGCBarrier", barrier));
        let mut blockers = Vec::new();
        for (kind, (id, &Entry { ts, expires_at })) in barriers.chain(global) {
            if id != GC_WORKER {
                let description = format!(
                    "{kind} {{ BarrierID: {id:?}, BarrierTS: {ts}, ExpirationTime: \"{expires_at}\" }}"
                );
                blockers.push((ts, Blocker { service_id: id.clone(), description }));
            }
        }
        for (key, value) in self.etcd.list(MIN_START_TS_PREFIX) {
            let (key, ts) = (String::from_utf8_lossy(&key), parse_decimal(&value)?);
            if ts != 0 {
                let description = format!("TiDBMinStartTS {{ Key: {key:?}, MinStartTS: {ts} }}");
                let service_id = format!("tidb_min_start_ts_{key}");
                blockers.push((ts, Blocker { service_id, description }));
            }
        }
        Ok(blockers)
    }

    /// Expiry is lazy: an entry stays listed until a call looks for the lowest one.
    fn purge_expired(&mut self) {
        let now = self.clock.unix_seconds();
        self.global_barriers.retain(|_, entry| entry.expires_at >= now);
        let expired = self.entries.iter().filter(|(_, entry)| entry.expires_at < now);
        for id in Vec::from_iter(expired.map(|(id, _)| id.clone())) {
            self.remove(&id);
        }
    }

    fn entry_key(&self, id: &str) -> String {
        format!("{}/service/{id}", self.gc_key)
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
