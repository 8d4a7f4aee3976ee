//! Every kind of crashed transaction, as the steps that a client took before it died.
//!
//! A key's letter names one of three regions and its digit orders it there. `a5` is always the
//! primary, so `a1` is scanned before it. `b*` stands for more keys than fit in a page.

use Step::*;
use Verdict::*;

pub const PRIMARY: &str = "a5";

/// One request of a client, on keys separated by spaces.
#[derive(Clone, Copy, Debug)]
pub enum Step {
    /// A two-phase prewrite of a new value.
    Prewrite(&'static str),
    /// A two-phase prewrite of a deletion.
    Delete(&'static str),
    /// An async-commit prewrite. Each gets a later minimum commit timestamp than the last.
    Async(&'static str),
    /// An async-commit prewrite that the store turns into a two-phase one.
    Fallback(&'static str),
    /// A prewrite that never arrived.
    Lost(&'static str),
    /// A pessimistic lock.
    Lock(&'static str),
    /// A pessimistic lock, taken while the second key was the primary.
    StaleLock(&'static str, &'static str),
    /// The prewrite of a key that holds a pessimistic lock.
    Upgrade(&'static str),
    /// A shared pessimistic lock on the one key that all transactions share.
    Share,
    /// The prewrite of that shared lock.
    UpgradeShare,
    Commit(&'static str),
    /// A prewrite that is replayed after its commit, and leaves a lock on its own commit record.
    Replay(&'static str),
    Rollback(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Committed,
    RolledBack,
}

#[derive(Debug)]
pub struct Case {
    pub name: &'static str,
    pub steps: &'static [Step],
    pub verdict: Verdict,
}

const fn case(name: &'static str, verdict: Verdict, steps: &'static [Step]) -> Case {
    Case { name, steps, verdict }
}

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    case("two-phase, abandoned", RolledBack, &[Prewrite("a1 a5 b1 c1")]),
    case("two-phase, primary committed", Committed, &[Prewrite("a1 a5 b1 c1"), Commit("a5")]),
    case("two-phase, primary rolled back", RolledBack, &[Prewrite("a5 b1 c1"), Rollback("a5")]),
    case("two-phase, primary never written", RolledBack, &[Lost("a5"), Prewrite("b1 c1")]),
    case("deletion, abandoned", RolledBack, &[Prewrite("a5"), Delete("b1")]),
    case("deletion, primary committed", Committed, &[Prewrite("a5"), Delete("b1"), Commit("a5")]),
    case("larger than a page, abandoned", RolledBack, &[Prewrite("a5 b*")]),
    case("larger than a page, primary committed", Committed, &[Prewrite("a5 b*"), Commit("a5")]),

    case("async, one key", Committed, &[Async("a5")]),
    case("async, a secondary is the latest", Committed, &[Async("a5"), Async("c1"), Async("b1")]),
    case("async, the primary is the latest", Committed, &[Async("b1 c1"), Async("a5")]),
    case("async, primary committed", Committed, &[Async("a5 b1 c1"), Commit("a5")]),
    case("async, a secondary committed", Committed, &[Async("a5 b1 c1"), Commit("b1")]),
    case("async, a secondary never written", RolledBack, &[Async("a5 b1"), Lost("c1")]),
    case("async, a secondary rolled back", RolledBack, &[Async("a5 b1 c1"), Rollback("c1")]),
    case("async, primary never written", RolledBack, &[Lost("a5"), Async("b1 c1")]),
    case("async, a secondary fell back", RolledBack, &[Async("a5 b1"), Fallback("c1")]),
    case("async, the primary fell back", RolledBack, &[Async("b1"), Fallback("a5")]),
    case("async, fell back and committed", Committed, &[Async("a5 b1"), Fallback("c1"), Commit("a5")]),

    case("pessimistic, locks alone", RolledBack, &[Lock("a1 a5 b1")]),
    case("pessimistic, partly prewritten", RolledBack, &[Lock("a5 b1 c1"), Upgrade("b1")]),
    case("pessimistic, primary committed", Committed, &[Lock("a5 b1 c1"), Upgrade("a5 b1"), Commit("a5")]),
    case("stale lock before a committed secondary", Committed,
        &[StaleLock("b1", "c1"), Lock("a5 b2"), Upgrade("a5 b2"), Commit("a5")]),
    case("stale lock after a committed secondary", Committed,
        &[StaleLock("b3", "c1"), Lock("a5 b2"), Upgrade("a5 b2"), Commit("a5")]),
    case("stale primary still locked", Committed,
        &[StaleLock("b1", "b1"), Lock("a5 b2"), Upgrade("a5 b2"), Commit("a5")]),
    case("stale primary is now a secondary", Committed,
        &[StaleLock("b1", "c1"), Lock("a5 c1"), Upgrade("a5 c1"), Commit("a5")]),

    case("shared lock, abandoned", RolledBack, &[Lock("a5"), Share]),
    case("shared lock, primary committed", Committed,
        &[Lock("a5 c1"), Share, Upgrade("a5 c1"), UpgradeShare, Commit("a5")]),
    case("shared lock, prewritten and abandoned", RolledBack,
        &[Lock("a5 c1"), Share, Upgrade("a5 c1"), UpgradeShare]),

    case("primary locked on its own commit", Committed, &[Prewrite("a5 b1"), Commit("a5"), Replay("a5")]),
    case("secondary locked on its own commit", Committed, &[Prewrite("a5 b1"), Commit("a5 b1"), Replay("b1")]),
];

impl Case {
    /// Whether the client ended the transaction on some key before it died.
    pub fn is_decided(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Commit(_) | Rollback(_)))
    }

    /// Whether every lock names a primary that has committed.
    pub fn has_committed_primary(&self) -> bool {
        let has = |test: fn(&Step) -> bool| self.steps.iter().any(test);
        has(|step| matches!(step, Commit(keys) if keys.contains(PRIMARY)))
            && !has(|step| matches!(step, StaleLock(..)))
    }

    /// Whether a request is known that makes TiKV panic over it.
    pub fn can_crash_a_store(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, UpgradeShare | Replay(_)))
    }

    pub fn uses_shared_locks(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Share))
    }
}

impl Step {
    /// The transaction's own keys that this step names.
    pub fn keys(self) -> &'static str {
        match self {
            Prewrite(keys) | Delete(keys) | Async(keys) | Fallback(keys) | Lost(keys) => keys,
            Lock(keys) | StaleLock(keys, _) | Upgrade(keys) | Commit(keys) | Rollback(keys) => keys,
            Replay(keys) => keys,
            Share | UpgradeShare => "",
        }
    }
}
