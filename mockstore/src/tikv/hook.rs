//! The ScanLocks hook: a test's hand between a lock scan and whatever its caller does next.

use gcutil::{Key, Timestamp};
use locktide_proto::kvrpcpb::{KeyError, LockInfo, ScanLockRequest, ScanLockResponse};
use tonic::Status;

use super::{Applied, Store};
use crate::Cluster;

pub(crate) type ScanHook = dyn FnMut(&Cluster, &mut LockScan) + Send;

/// A lock scan that a store has run and not yet answered.
#[derive(Debug)]
pub struct LockScan {
    store: u64,
    region: u64,
    start: Key,
    end: Option<Key>,
    max_ts: Timestamp,
    limit: u32,
    /// The answer, which the hook may change.
    pub locks: Vec<ScannedLock>,
    error: Option<KeyError>,
}

/// One entry in the answer to a [`LockScan`]. The holders of a shared lock are one entry.
#[derive(Clone, Debug)]
pub struct ScannedLock(LockInfo);

impl Cluster {
    /// Calls `hook` for each lock scan that reaches its region's leader, replacing the last hook.
    ///
    /// The hook runs after the scan and before the reply. It can count scans, change the answer,
    /// or split, merge or move the region under the caller. It must not set a hook.
    ///
    /// Use the `&Cluster` that it is given. A captured clone keeps the cluster from ever
    /// [shutting down](Cluster#shutdown), and so from reporting its crashes.
    pub fn on_scan_locks(&self, hook: impl FnMut(&Cluster, &mut LockScan) + Send + 'static) {
        self.shared.scan_hook.set(Box::new(hook));
    }
}

impl LockScan {
    /// The store that was asked.
    pub fn store(&self) -> u64 {
        self.store
    }

    /// The region that was asked.
    pub fn region(&self) -> u64 {
        self.region
    }

    /// The first raw key that was asked for.
    pub fn start(&self) -> &Key {
        &self.start
    }

    /// The end that was asked for, if any.
    pub fn end(&self) -> Option<&Key> {
        self.end.as_ref()
    }

    /// The latest start timestamp that was asked for, inclusive.
    pub fn max_ts(&self) -> Timestamp {
        self.max_ts
    }

    /// The most locks that were asked for; 0 means all.
    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// Answers "locked" and lists nothing, as TiKV does while a write to `key` is in flight.
    pub fn answer_locked(&mut self, key: impl AsRef<[u8]>, start_ts: Timestamp) {
        let key = Key::from(key.as_ref()).into_bytes();
        let (primary_lock, lock_version) = (key.clone(), start_ts.get());
        let lock = LockInfo { key, primary_lock, lock_version, ..Default::default() };
        self.error = Some(KeyError { locked: Some(lock), ..Default::default() });
        self.locks.clear();
    }

    /// Answers with the key error `abort` and lists nothing.
    pub fn answer_abort(&mut self, reason: &str) {
        self.error = Some(KeyError { abort: reason.into(), ..Default::default() });
        self.locks.clear();
    }
}

impl ScannedLock {
    /// The locked key.
    pub fn key(&self) -> Key {
        self.0.key.clone().into()
    }

    /// When the lock's transaction started; zero for a shared lock.
    pub fn start_ts(&self) -> Timestamp {
        Timestamp::new(self.0.lock_version)
    }

    /// Reports the lock on another key.
    pub fn set_key(&mut self, key: impl AsRef<[u8]>) {
        self.0.key = Key::from(key.as_ref()).into_bytes();
    }

    /// Reports another start timestamp.
    pub fn set_start_ts(&mut self, start_ts: Timestamp) {
        self.0.lock_version = start_ts.get();
    }

    /// Reports another lock type, by its number on the wire, which need not be a known one.
    pub fn set_type_number(&mut self, number: i32) {
        self.0.lock_type = number;
    }
}

impl Store {
    pub(super) fn scan_through_hook(
        &self,
        request: ScanLockRequest,
    ) -> Result<Applied<ScanLockResponse>, Status> {
        let hook = &self.cluster.shared.scan_hook;
        let mut applied = self.apply(request.clone())?;
        let reply = &mut applied.reply;
        if reply.region_error.is_none() {
            let mut scan = LockScan {
                store: self.id,
                region: request.context.map_or(0, |context| context.region_id),
                start: request.start_key.into(),
                end: (!request.end_key.is_empty()).then(|| request.end_key.into()),
                max_ts: Timestamp::new(request.max_version),
                limit: request.limit,
                locks: reply.locks.drain(..).map(ScannedLock).collect(),
                error: reply.error.take().map(|error| *error),
            };
            hook.run(&self.cluster, |hook| hook(&self.cluster, &mut scan));
            reply.locks = scan.locks.into_iter().map(|lock| lock.0).collect();
            reply.error = scan.error.map(Box::new);
        }
        Ok(applied)
    }
}
