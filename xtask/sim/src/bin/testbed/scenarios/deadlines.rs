//! Watching the locks of killed clients, and holding the daemon to the times that it promises.
//!
//! No client may run in the range meanwhile, or it could be the one to resolve them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use gcutil::{KeyRange, Timestamp};
use locktide_proto::kvrpcpb::Op;
use tokio::time::{Instant, sleep};

use super::stage::{Round, Stage};

/// From a transaction's expiry until its Put and Delete locks are gone.
const PROMISE: Duration = Duration::from_secs(60);

/// The daemon leaves younger transactions alone.
const MIN_AGE: Duration = Duration::from_secs(30);

const POLL: Duration = Duration::from_secs(2);

/// Counts transactions. One with both sorts of lock counts twice.
#[derive(Default)]
pub struct Deadlines {
    /// For each with Put or Delete locks, from its expiry to the first look that did not find them.
    writes: Vec<Duration>,
    others_gone: usize,
    /// Had other locks at the end, and no round since their expiry.
    others_not_due: usize,
    late: BTreeSet<String>,
}

impl Deadlines {
    /// Returns once `range` is free of locks, or after `end` once none is due. Tells which it was.
    pub async fn watch(
        &mut self,
        stage: &Stage<'_>,
        range: &KeyRange,
        end: Instant,
    ) -> Result<bool> {
        let mut expiries = BTreeMap::<u64, Timestamp>::new();
        let (mut writers, mut others) = (BTreeSet::new(), BTreeSet::new());
        loop {
            // These come before the scan, so that a lock which it finds has outlived them.
            let (rounds, before) = (stage.rounds().await?, stage.wire.now().await?);
            let locks = stage.wire.locks(range).await?;
            let after = stage.wire.now().await?;

            let (mut writing, mut locking) = (BTreeSet::new(), BTreeSet::new());
            for lock in &locks {
                let ttl = Duration::from_millis(lock.lock_ttl);
                let expiry = Timestamp::new(lock.lock_version).saturating_add(ttl);
                let latest = expiries.entry(lock.lock_version).or_insert(expiry);
                *latest = expiry.max(*latest);
                let is_write = matches!(lock.lock_type(), Op::Put | Op::Del);
                if is_write { &mut writing } else { &mut locking }.insert(lock.lock_version);
            }
            let gone = writers.difference(&writing);
            self.writes.extend(gone.map(|txn| after.duration_since(expiries[txn])));
            self.others_gone += others.difference(&locking).count();
            (writers, others) = (writing, locking);

            let is_overdue = |txn: &&u64| before.duration_since(expiries[*txn]) > PROMISE;
            for txn in writers.iter().filter(is_overdue) {
                self.late.insert(format!("{txn} kept a Put or Delete lock for over {PROMISE:?}"));
            }
            let swept_at = last_finished(&rounds)?;
            for &txn in &others {
                if expiries[&txn].max(Timestamp::new(txn).saturating_add(MIN_AGE)) < swept_at {
                    self.late.insert(format!("{txn} kept a lock through a GC round"));
                }
            }
            if locks.is_empty() || (Instant::now() > end && writers.iter().all(|t| is_overdue(&t)))
            {
                self.others_not_due += others.len();
                return Ok(locks.is_empty());
            }
            sleep(POLL).await;
        }
    }

    pub fn add(&mut self, other: Self) {
        self.writes.extend(other.writes);
        self.others_gone += other.others_gone;
        self.others_not_due += other.others_not_due;
        self.late.extend(other.late);
    }

    pub fn has_seen_writes(&self) -> bool {
        !self.writes.is_empty()
    }

    pub fn check(&self) -> Result<()> {
        ensure!(self.late.is_empty(), "orphans went late, or never: {:?}", self.late);
        Ok(())
    }
}

/// When the last round that has ended began.
fn last_finished(rounds: &[Round]) -> Result<Timestamp> {
    let last = rounds.iter().rfind(|round| round.outcome != "unfinished");
    Ok(Timestamp::new(last.map_or(Ok(0), |round| round.started_at.parse())?))
}

impl fmt::Display for Deadlines {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, worst) = (self.writes.len(), self.writes.iter().max().copied());
        let worst = worst.unwrap_or_default();
        write!(f, "{count} orphans with writes went at most {worst:.0?} after their expiry")?;
        match (self.others_gone, self.others_not_due) {
            (0, 0) => Ok(()),
            (gone, left) => {
                write!(f, "; of those with other locks {gone} went, and {left} were not due")
            }
        }
    }
}
