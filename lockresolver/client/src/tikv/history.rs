//! A key's whole history, and the limits on reading one.
//!
//! A store reads every version, on the threads that serve its writes, and does not stop when the
//! caller gives up. So each store gets one such read at a time, and none is repeated after a timeout.

use std::time::Duration;

use gcutil::{Error, Key, Result, StoreId, Timestamp};
use locktide_proto::kvrpcpb::{MvccInfo, Op};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::replies::committed;
use crate::{Outcome, broken, refused};

/// A history that took too long will again, until GC has shortened it.
const KEY_PAUSE: Duration = Duration::from_secs(3600);
/// How long a store may still be at a read that we have given up.
const STORE_PAUSE: Duration = Duration::from_secs(300);
/// One such read does not keep the store's other keys from being read. More would pile up.
const TIMEOUTS_PER_STORE: usize = 2;

/// The commit and rollback records of one key at one moment, without their values.
#[derive(Debug)]
pub struct History {
    holder: Option<Timestamp>,
    shows_lock: bool,
    /// Newest first.
    records: Vec<Record>,
}

#[derive(Debug)]
struct Record {
    start_ts: u64,
    commit_ts: u64,
    op: i32,
    /// A rollback that falls on another transaction's commit timestamp is kept as a flag on it.
    /// No 8.5 release reports the flag.
    hides_rollback: bool,
}

impl History {
    pub(super) fn new(info: MvccInfo) -> Self {
        let records = info.writes.iter().map(|write| Record {
            start_ts: write.start_ts,
            commit_ts: write.commit_ts,
            op: write.r#type,
            hides_rollback: write.has_overlapped_rollback,
        });
        let holder = info.lock.map(|lock| Timestamp::new(lock.start_ts));
        Self { holder, shows_lock: true, records: records.collect() }
    }

    pub(super) fn without_lock(info: MvccInfo) -> Self {
        Self { shows_lock: false, ..Self::new(info) }
    }

    /// Tells whether the transaction may have held the key for itself then, and so ended there later.
    pub fn may_precede_end_of(&self, start_ts: Timestamp) -> bool {
        match self.shows_lock {
            true => self.holder == Some(start_ts),
            false => self.records.iter().all(|record| record.start_ts != start_ts.get()),
        }
    }

    /// Returns the number of records.
    pub fn size(&self) -> usize {
        self.records.len()
    }

    /// Returns the timestamp of the newest record, or zero.
    pub fn newest(&self) -> Timestamp {
        Timestamp::new(self.records.first().map_or(0, |record| record.commit_ts))
    }

    /// Returns how the transaction ended on the key, unless it has not, or GC has dropped the record.
    pub fn outcome(&self, start_ts: Timestamp) -> Result<Option<Outcome>> {
        for record in &self.records {
            if record.start_ts == start_ts.get() {
                return match Op::try_from(record.op) {
                    Ok(Op::Put | Op::Del | Op::Lock) => {
                        committed(start_ts, record.commit_ts).map(Some)
                    }
                    Ok(Op::Rollback) => Ok(Some(Outcome::RolledBack)),
                    _ => Err(broken(format!("a record has the unknown type {}", record.op))),
                };
            }
            if record.hides_rollback && record.commit_ts == start_ts.get() {
                return Ok(Some(Outcome::RolledBack));
            }
        }
        Ok(None)
    }
}

/// The reads of histories that outlasted their deadline on a store that was up.
#[derive(Default)]
pub(super) struct TimedOutReads(Mutex<Vec<(StoreId, Key, Instant)>>);

impl TimedOutReads {
    /// Fails if `store` must not be asked for the history of `key`.
    pub(super) fn check(&self, store: StoreId, key: &Key) -> Result<()> {
        let mut timed_out = self.0.lock();
        timed_out.retain(|(.., at)| at.elapsed() < KEY_PAUSE);
        if timed_out.iter().any(|(_, other, _)| other == key) {
            return Err(too_long());
        }
        let running =
            timed_out.iter().filter(|(id, _, at)| *id == store && at.elapsed() < STORE_PAUSE);
        if running.count() >= TIMEOUTS_PER_STORE {
            return Err(refused(format!(
                "store {store} may still be busy with earlier reads of all versions of a key"
            )));
        }
        Ok(())
    }

    /// Returns the error for this read.
    pub(super) fn note(&self, store: StoreId, key: Key) -> Error {
        self.0.lock().push((store, key.detached(), Instant::now()));
        too_long()
    }
}

fn too_long() -> Error {
    refused(
        "reading all its versions timed out, and is not repeated because it slows the store's writes",
    )
}
