//! The keys that got a transaction's rollback record in place of its lock.

use std::collections::BTreeSet;

use gcutil::{Key, Lock, Result};
use locktide_client::{Expiry, Outcome, SecondaryStatus, StatusQuery, TxnStatus};
use parking_lot::Mutex;

/// Nobody may ever take them. What a forgotten key hides waits for the next GC round.
const MOST_KEYS: usize = 4096;

#[derive(Default)]
pub(crate) struct MarkedKeys(Mutex<BTreeSet<Key>>);

impl MarkedKeys {
    /// A request whose reply was lost may have written too.
    pub(crate) fn after_status(
        &self,
        observed: &Lock,
        query: &StatusQuery,
        status: &Result<TxnStatus>,
    ) {
        // Only the first question can find no lock. The later ones end the one that it found.
        let is_first = query.expiry == Expiry::Never;
        let is_rolled_back = matches!(status, Ok(TxnStatus::Decided(Outcome::RolledBack)) | Err(_));
        if is_first && query.rollback_if_missing && is_rolled_back {
            self.add([&observed.primary]);
        }
    }

    /// A store does not say which of the keys that it was asked about had no lock.
    pub(crate) fn after_secondaries(&self, primary: &Lock, replies: &Result<Vec<SecondaryStatus>>) {
        let mut unlocked = BTreeSet::from_iter(&primary.secondaries);
        for reply in replies.iter().flatten() {
            match reply {
                SecondaryStatus::Locked(held) => {
                    held.iter().for_each(|lock| _ = unlocked.remove(&lock.key));
                }
                SecondaryStatus::Decided(Outcome::Committed(_)) => return,
                SecondaryStatus::Decided(_) => {}
            }
        }
        self.add(unlocked);
    }

    pub(crate) fn take(&self) -> Vec<Key> {
        std::mem::take(&mut *self.0.lock()).into_iter().collect()
    }

    fn add<'a>(&self, keys: impl IntoIterator<Item = &'a Key>) {
        let mut marked = self.0.lock();
        let room = MOST_KEYS.saturating_sub(marked.len());
        marked.extend(keys.into_iter().take(room).map(Key::detached));
    }
}
