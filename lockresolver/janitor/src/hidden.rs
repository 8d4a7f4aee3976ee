//! The locks that our own rollbacks may have hidden from the resolved timestamp.
//!
//! Rolling a transaction back writes a record on a key that it never got to lock, often because
//! another held it. TiKV then stops counting that other lock. So each such key is scanned, until
//! whatever lock it had is old enough to have been seen, and is gone.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use gcutil::{Key, KeyRange, LockResolver, PinnedRange, Timestamp};
use tokio::time::Instant;

use crate::lookout::{CALLS_AT_ONCE, STEP_DEADLINE};
use crate::pins::REVISIT;
use crate::witness::Witness;
use crate::{Config, Report};

/// Beyond this, a hidden lock waits for the next GC round.
const MOST_KEYS: usize = 4096;
const MOST_SCANS_PER_TICK: usize = 256;

#[derive(Default)]
pub(crate) struct Hidden(BTreeMap<Key, Watch>);

#[derive(Clone, Copy)]
struct Watch {
    marked_at: Timestamp,
    due: Timestamp,
}

impl Hidden {
    /// Scans the keys that are due, and adds what that clears to `report`.
    pub(crate) async fn scan(&mut self, resolver: &dyn LockResolver, report: &mut Report) {
        let now = report.now;
        for key in resolver.take_marked_keys().into_iter().take(MOST_KEYS - self.0.len()) {
            self.0.insert(key, Watch { marked_at: now, due: now });
        }
        let due = self.0.iter().filter(|(_, watch)| watch.due <= now);
        let mut due = Vec::from_iter(due.map(|(key, watch)| (key.clone(), *watch)));
        due.sort_by_key(|(_, watch)| watch.due);
        due.truncate(MOST_SCANS_PER_TICK);

        let deadline = Instant::now() + STEP_DEADLINE;
        let seen_up_to = now.saturating_sub(Config::YOUNG).prev().prev();
        let scans = Vec::from_iter(due.into_iter().map(|(key, watch)| async move {
            let (witness, range) = (Witness::new(resolver), KeyRange::single(key.clone()));
            let pinned = PinnedRange::new(&range, seen_up_to);
            let scan = pinned.free(&witness, Config::YOUNG, now, deadline).await;
            (key, watch, witness.account(&scan.tally).0, matches!(scan.pinned_by, Ok(None)))
        }));
        let mut scans = stream::iter(scans).buffer_unordered(CALLS_AT_ONCE);
        while let Some((key, watch, orphans, is_free)) = scans.next().await {
            report.scans += 1;
            report.cleared.extend(orphans);
            if is_free && watch.marked_at < seen_up_to {
                self.0.remove(&key);
            } else {
                self.0.insert(key, Watch { due: now.saturating_add(REVISIT), ..watch });
            }
        }
    }
}
