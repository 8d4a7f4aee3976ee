//! Sorting a page of locks into those that share a fate.

use std::collections::BTreeMap;

use gcutil::{Key, Lock, Timestamp};

/// The locks of one transaction that name one primary, and are all pessimistic or all not.
///
/// A pessimistic lock may name a primary that its transaction has given up, so
/// what is learned through it must not rub off on the prewritten locks.
pub(crate) struct Group<'a> {
    locks: Vec<&'a Lock>,
}

impl<'a> Group<'a> {
    /// Groups `locks`, oldest transaction first.
    pub(crate) fn all(locks: &'a [Lock]) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for lock in locks {
            let identity = (lock.start_ts, &lock.primary, lock.is_pessimistic());
            groups.entry(identity).or_default().push(lock);
        }
        groups.into_values().map(|locks| Self { locks }).collect()
    }

    /// Returns the lock that speaks for the group: the last to expire, so that none is cut short.
    pub(crate) fn sample(&self) -> &'a Lock {
        self.locks.iter().max_by_key(|lock| lock.ttl).expect("a group is never empty")
    }

    pub(crate) fn locks(&self) -> &[&'a Lock] {
        &self.locks
    }

    /// Returns the prewritten lock on the primary key, if it is on the page.
    pub(crate) fn primary(&self) -> Option<&'a Lock> {
        let is_primary = |lock: &&Lock| lock.key == lock.primary && !lock.shared;
        self.locks.iter().copied().find(is_primary).filter(|lock| !lock.is_pessimistic())
    }

    pub(crate) fn keys(&self) -> Vec<Key> {
        self.locks.iter().map(|lock| lock.key.clone()).collect()
    }

    /// Returns the bound that releases these locks, and spares any that the transaction takes later.
    pub(crate) fn for_update_ts(&self) -> Timestamp {
        let each = self.locks.iter().map(|lock| lock.for_update_ts.unwrap_or(Timestamp::MAX));
        each.max().expect("a group is never empty")
    }
}
