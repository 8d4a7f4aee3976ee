//! The states in which a crashed client leaves a transaction, and what each must become.

use std::slice;

use gcutil::Key;

use super::steps::Refused;
use super::txn::{LockPurpose, Txn};

/// What a client leaves behind when it crashes. Three keys suffice for every kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Debris {
    /// Every key is prewritten for a two-phase commit.
    Prewritten,
    /// The primary is committed and the other keys are still locked.
    PrimaryCommitted,
    /// The primary is rolled back and the other keys are still locked.
    PrimaryRolledBack,
    /// Every key but the primary is prewritten.
    PrimaryMissing,
    /// Every key holds a pessimistic lock, and none is prewritten.
    Pessimistic,
    /// As `PrimaryCommitted`, but the second key holds only a pessimistic lock, which names a
    /// former primary that has no record. Taking that for a rollback tears the transaction.
    StalePessimistic,
    /// As `StalePessimistic`, but the former primary is the last key, which is now a secondary.
    StalePrimaryIsSecondary,
    /// Every key is prewritten for async commit, so the client may have been told "committed".
    AsyncPrewritten,
    /// An async commit whose last key was never prewritten.
    AsyncSecondaryMissing,
    /// An async commit whose last key alone is committed.
    AsyncSecondaryCommitted,
    /// An async commit whose last key fell back to two phases.
    AsyncFallback,
    /// The primary is prewritten, and the other keys hold shared pessimistic locks.
    Shared,
    /// The primary is committed, and the other keys hold shared prewrite locks.
    SharedCommitted,
    /// Every key is prewritten, all but the primary under shared locks. One `ResolveLock` that
    /// settles two such transactions on the same key crashes TiKV.
    SharedPrewritten,
    /// As `PrimaryCommitted`, but the primary is locked again, on top of its own commit record.
    /// A status check past the TTL crashes TiKV.
    PrimaryRelocked,
    /// Every key is committed, and the last is locked again, on top of its own commit record.
    SecondaryRelocked,
}

impl Debris {
    /// Every kind.
    pub const ALL: &'static [Self] = &[
        Self::Prewritten,
        Self::PrimaryCommitted,
        Self::PrimaryRolledBack,
        Self::PrimaryMissing,
        Self::Pessimistic,
        Self::StalePessimistic,
        Self::StalePrimaryIsSecondary,
        Self::AsyncPrewritten,
        Self::AsyncSecondaryMissing,
        Self::AsyncSecondaryCommitted,
        Self::AsyncFallback,
        Self::Shared,
        Self::SharedCommitted,
        Self::SharedPrewritten,
        Self::PrimaryRelocked,
        Self::SecondaryRelocked,
    ];

    /// Whether a correct resolver commits it, at [`Txn::commit_ts`]. Otherwise it rolls it back.
    pub fn must_commit(self) -> bool {
        matches!(
            self,
            Self::PrimaryCommitted
                | Self::StalePessimistic
                | Self::StalePrimaryIsSecondary
                | Self::AsyncPrewritten
                | Self::AsyncSecondaryCommitted
                | Self::SharedCommitted
                | Self::PrimaryRelocked
                | Self::SecondaryRelocked
        )
    }

    fn fewest_keys(self) -> usize {
        match self {
            Self::Prewritten | Self::Pessimistic | Self::AsyncPrewritten => 1,
            Self::PrimaryRelocked => 1,
            Self::StalePessimistic | Self::StalePrimaryIsSecondary => 3,
            _ => 2,
        }
    }
}

impl Txn {
    /// Runs a transaction that has taken no step yet up to the state `debris`.
    ///
    /// # Panics
    ///
    /// If it has too few keys for that state, or the store refuses a step.
    pub fn leave(mut self, debris: Debris) -> Self {
        let needed = debris.fewest_keys();
        assert!(self.keys.len() >= needed, "{debris:?} needs {needed} keys");
        if let Err(refused) = self.run_until(debris) {
            panic!("cannot plant {debris:?} on {}: {refused}", self.primary);
        }
        self
    }

    fn run_until(&mut self, debris: Debris) -> Result<(), Refused> {
        let keys = self.committed_keys();
        let (primary, secondaries) = keys.split_at(1);
        let (all_but_last, last) = keys.split_at(keys.len() - 1);
        self.is_async = matches!(
            debris,
            Debris::AsyncPrewritten
                | Debris::AsyncSecondaryMissing
                | Debris::AsyncSecondaryCommitted
                | Debris::AsyncFallback
        );
        match debris {
            Debris::Prewritten | Debris::AsyncPrewritten => self.prewrite_keys(&keys),
            Debris::PrimaryCommitted => self.prewrite_and_commit(primary),
            Debris::PrimaryRolledBack => {
                self.prewrite_keys(&keys).and_then(|()| self.rollback(primary))
            }
            Debris::PrimaryMissing => self.prewrite_keys(secondaries),
            Debris::Pessimistic => self.lock_keys(&keys, LockPurpose::Write),
            Debris::StalePessimistic => {
                self.abandon_lock(&keys[1], keys[1].successor())?;
                self.prewrite_and_commit(primary)
            }
            Debris::StalePrimaryIsSecondary => {
                self.abandon_lock(&keys[1], last[0].clone())?;
                self.prewrite_and_commit(primary)
            }
            Debris::AsyncSecondaryMissing => self.prewrite_keys(all_but_last),
            Debris::AsyncSecondaryCommitted => self.prewrite_and_commit(last),
            Debris::AsyncFallback => {
                self.prewrite_keys(all_but_last)?;
                self.is_async = false;
                self.prewrite_keys(last)
            }
            Debris::Shared => {
                self.lock_keys(secondaries, LockPurpose::Share)?;
                self.prewrite_keys(primary)
            }
            Debris::SharedCommitted => {
                self.lock_keys(secondaries, LockPurpose::Share)?;
                self.prewrite_and_commit(primary)
            }
            Debris::SharedPrewritten => {
                self.lock_keys(secondaries, LockPurpose::Share)?;
                self.prewrite_keys(&keys)
            }
            Debris::PrimaryRelocked => {
                self.prewrite_and_commit(primary).and_then(|()| self.prewrite_again(primary))
            }
            Debris::SecondaryRelocked => {
                self.prewrite_and_commit(&keys).and_then(|()| self.prewrite_again(last))
            }
        }
    }

    fn prewrite_and_commit(&mut self, committed: &[Key]) -> Result<(), Refused> {
        self.prewrite_all()?;
        self.commit_keys(committed).map(drop)
    }

    fn abandon_lock(&mut self, key: &Key, former_primary: Key) -> Result<(), Refused> {
        let primary = std::mem::replace(&mut self.primary, former_primary);
        let locked = self.lock_keys(slice::from_ref(key), LockPurpose::Abandoned);
        self.primary = primary;
        locked
    }
}
