//! The real resolver, with each of its answers checked and counted.

use std::num::NonZeroU32;

use gcutil::{
    KeyRange, Lock, LockResolver, Page, Policy, Region, Resolution, Result, Timestamp, async_trait,
};
use lockresolver::Resolver;

use super::coverage::Milestone;
use super::world::{Handle, World};

#[derive(Clone)]
pub(super) struct ObservedResolver {
    pub resolver: Resolver,
    pub world: Handle,
}

#[async_trait]
impl LockResolver for ObservedResolver {
    fn take_marked_keys(&self) -> Vec<gcutil::Key> {
        self.resolver.take_marked_keys()
    }

    async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        let scanned = self.resolver.scan_locks(range, max_ts, limit).await;
        self.world.with(|world| match &scanned {
            Ok(page) => check_page(world, page),
            Err(error) => world.check_error(error),
        });
        scanned
    }

    async fn resolve_locks(
        &self,
        region: &Region,
        locks: &[Lock],
        policy: Policy,
    ) -> Result<Resolution> {
        let paths = self.world.with(|world| {
            let path = |lock: &Lock| Some(world.ledger.find(lock.start_ts)?.path_of(lock));
            locks.iter().map(path).collect::<Vec<_>>()
        });
        let resolved = self.resolver.resolve_locks(region, locks, policy).await;
        self.world.with(|world| match &resolved {
            Ok(Resolution::Done(tally)) => {
                for (lock, path) in locks.iter().zip(paths.into_iter().flatten()) {
                    if tally.alive().any(|txn| txn.start_ts == lock.start_ts) {
                        world.coverage.note(Milestone::LiveTransactionSpared);
                    } else if let Some(path) = path {
                        world.coverage.note_verdict(policy, path);
                    }
                }
            }
            Ok(_) => world.coverage.note(Milestone::RegionChangedUnderWalk),
            // Another process may have settled this page, and GC dropped some of the records since.
            Err(_) if locks.iter().any(|l| l.start_ts < world.cluster.gc_safe_point()) => {}
            Err(error) => world.check_error(error),
        });
        resolved
    }
}

/// No client here reads, so only a resolver could have pushed a commit timestamp.
fn check_page(world: &mut World, page: &Page) {
    if page.is_full {
        world.coverage.note(Milestone::FullPage);
    }
    for lock in page.locks.iter().filter(|lock| !lock.async_commit) {
        if lock.min_commit_ts > lock.for_update_ts.unwrap_or_default().max(lock.start_ts).next() {
            world.fail(format!(
                "the commit of {} was pushed to {}",
                lock.start_ts, lock.min_commit_ts
            ));
        }
    }
}
