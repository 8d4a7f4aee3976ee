//! Implements the resolver trait over a list of locks, and runs the shared walk on it.

use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::Duration;

use gcutil::{
    KeyRange, Lock, LockKind, LockResolver, Page, Policy, Region, RegionId, Resolution, Result,
    Tally, Timestamp, WalkOptions, async_trait, resolve_locks_for_range,
};

/// One region in which every transaction has one key, so that each lock is its own primary.
struct LockList(Mutex<Vec<Lock>>);

#[async_trait]
impl LockResolver for LockList {
    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        let mut locks = self.0.lock().unwrap().clone();
        locks.retain(|lock| range.contains(&lock.key) && lock.start_ts <= max_ts);
        locks.truncate(limit.get() as usize);
        Page::new(range, max_ts, limit, Region::new(RegionId(1), 1, KeyRange::all(), None), locks)
    }

    async fn resolve_locks(
        &self,
        _: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        let mut tally = Tally::default();
        for lock in locks {
            let is_over = match policy {
                Policy::Force(_) => true,
                Policy::Expired { now, .. } => lock.is_expired(now),
                _ => return Err(gcutil::Error::new(gcutil::ErrorKind::Unsupported, "new policy")),
            };
            if is_over {
                self.0.lock().unwrap().retain(|held| held != lock);
                tally.note_rolled_back(lock.start_ts);
            } else {
                tally.note_alive(lock, lock.expires_at());
            }
        }
        Ok(Resolution::Done(tally))
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let second = |n: u64| Timestamp::from_parts(n * 1000, 0);
    let locks = [("orphan", second(1)), ("young", second(9))].map(|(key, start_ts)| {
        let mut lock = Lock::new(key.into(), key.into(), start_ts, LockKind::Put);
        lock.ttl = Duration::from_secs(3);
        lock
    });
    let resolver = LockList(Mutex::new(locks.into()));

    let policy = Policy::expired(second(10), second(10));
    let tally =
        resolve_locks_for_range(&resolver, &KeyRange::all(), policy, &WalkOptions::default())
            .await?;

    println!("{} rolled back, {} alive", tally.rolled_back(), tally.alive().count());
    assert_eq!((tally.rolled_back(), tally.alive().count()), (1, 1));
    Ok(())
}
