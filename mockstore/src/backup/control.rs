//! What a test does to the stores' log backup, and what it can learn about it.

use gcutil::{KeyRange, Timestamp};

use crate::Cluster;
use crate::net::Node;
use crate::topology::encode;

/// A way in which one store's log backup is old or broken.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BackupFault {
    /// `SubscribeFlushEvent` is unimplemented, as before TiKV 6.5.
    NoSubscriptions,
    /// `FlushNow` is unimplemented, as before TiKV 8.5.6.
    NoFlushNow,
    /// Flushes fail, so the store keeps reporting what it flushed last.
    FlushesFail,
    /// Polls find no region.
    ForgetsRegions,
    /// Subscriptions stay open and silent.
    DropsEvents,
    /// From the next flush on, every region is reported at this checkpoint, true or not.
    Reports(Timestamp),
}

impl Cluster {
    /// Flushes the log backup of `store` now, which restarts its timer.
    ///
    /// Returns false if no task is running, the store is not up, or its flushes fail.
    pub fn flush(&self, store: u64) -> bool {
        self.assert_has(Node::Store(store));
        self.running_task().is_some_and(|task| self.flush_task(&mut self.state(), store, &task))
    }

    /// Flushes every store that can.
    pub fn flush_all(&self) {
        for store in self.stores() {
            self.flush(store);
        }
    }

    /// The time up to which the last task to flush has flushed all of `range`, or zero.
    ///
    /// No global checkpoint may pass this. Faults in what the stores report do not affect it.
    pub fn flushed_ts(&self, range: &KeyRange) -> Timestamp {
        let end = range.end().map(encode).unwrap_or_default();
        Timestamp::new(self.state().backup.flushed.lowest(&encode(range.start()), &end))
    }

    /// How many flush subscriptions to `store` are open.
    pub fn subscribers(&self, store: u64) -> usize {
        self.assert_has(Node::Store(store));
        let mut state = self.state();
        state.backup.store(store).subscribers.iter().filter(|s| !s.is_closed()).count()
    }

    /// Gives `store` a fault, beside those that it has.
    pub fn break_backup(&self, store: u64, fault: BackupFault) {
        self.assert_has(Node::Store(store));
        self.state().backup.store(store).faults.push(fault);
    }

    /// Removes every [`BackupFault`] of `store`.
    pub fn heal_backup(&self, store: u64) {
        self.assert_has(Node::Store(store));
        self.state().backup.store(store).faults.clear();
    }

    pub(crate) fn heal_backups(&self) {
        self.state().backup.stores.values_mut().for_each(|store| store.faults.clear());
    }
}
