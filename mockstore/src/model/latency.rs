//! How long a store takes.
//!
//! A store has a fixed number of workers. A request takes the one that is free first, keeps it
//! for its cost, and is answered when that time is up. The schedule is computed, not waited for,
//! so a late timer delays one reply and takes no capacity from the store.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use tokio::time::Instant;

use super::mvcc::Writes;

/// TiKV resolves locks in Raft writes of this many.
const LOCKS_PER_WRITE: u64 = 256;
const WORKERS: usize = 64;
/// Keeps the schedule within the clock's range, whatever latency is asked for.
const LONGEST_COST: Duration = Duration::from_secs(365 * 24 * 3600);

/// The time that each store needs for a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Latency {
    read: Duration,
    write: Duration,
}

/// When each busy worker of a store will be free.
#[derive(Default)]
pub(crate) struct Queue(BinaryHeap<Reverse<Instant>>);

impl Latency {
    /// A request that changes nothing costs `read`. Any other costs `write` for each 256 locks
    /// that it changes, and at least once. A store serves 64 requests at once, and queues the rest.
    ///
    /// The time counts from the request's arrival, so an injected delay overlaps it. No reply is
    /// early. Its wait is rounded up to a whole millisecond.
    pub fn new(read: Duration, write: Duration) -> Self {
        Self { read, write }
    }

    pub(crate) fn cost(&self, writes: Writes) -> Duration {
        if writes == Writes::default() {
            return self.read;
        }
        self.write.saturating_mul(writes.locks.div_ceil(LOCKS_PER_WRITE).max(1) as u32)
    }
}

impl Default for Latency {
    fn default() -> Self {
        Self::new(Duration::ZERO, Duration::ZERO)
    }
}

impl Queue {
    /// Books a worker for `cost`, and returns when it is done.
    pub fn book(&mut self, arrived: Instant, cost: Duration) -> Instant {
        let first_free = if self.0.len() < WORKERS { None } else { self.0.pop() };
        let start = first_free.map_or(arrived, |Reverse(free)| free.max(arrived));
        let done = start + cost.min(LONGEST_COST);
        self.0.push(Reverse(done));
        done
    }
}
