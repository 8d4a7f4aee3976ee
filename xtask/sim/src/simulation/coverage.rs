//! How often each fault occurred, and each way to a verdict was taken.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};

use mockstore::{Effect, PdApi};

use super::choice::{Listed, listed};
use super::cluster_event::ClusterEvent;
use super::scenario::{BackupCommand, Job, ProcessFault};

/// Counts over any number of cases. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage(BTreeMap<(&'static str, String), u64>);

/// Something that is counted, and that a long run must see at least once.
pub(super) trait Counted: Listed {
    const HEADING: &str;
}

listed! {
    /// The state in which a resolver met a lock that it then settled.
    Path {
        PrimaryCommitted,
        PrimaryRolledBack,
        PrimaryLocked,
        PrimaryMissing,
        Pessimistic,
        StalePessimistic,
        SharedPessimistic,
        SharedPrewritten,
        AsyncPrewritten,
        AsyncSecondaryCommitted,
        AsyncIncomplete,
        AsyncFallback,
    }
}

listed! {
    /// Other turns of events that the invariants are about.
    Milestone {
        LiveTransactionSpared,
        /// Others share a finished primary, so its outcome is read from its history.
        OutcomeReadFromHistory,
        FullPage,
        RegionChangedUnderWalk,
        RoundAdvanced,
        RoundLimitedByHold,
        RoundIncomplete,
        RoundsOverlapped,
        GcWorkerDeposed,
        LockBehindSafePoint,
        AdvancerEndedOrphan,
        JanitorEndedOrphan,
        VersionReclaimed,
        ReclaimLeftStore,
        CheckpointRecovered,
        HealthyRoundCounted,
        ForecastChecked,
    }
}

const FORCED: &str = "forced verdict";
const EXPIRED_ONLY: &str = "expired-only";

macro_rules! counted {
    ($($kind:ident: $heading:literal,)*) => {
        $(impl Counted for $kind {
            const HEADING: &str = $heading;
        })*

        fn rows() -> Vec<(&'static str, String)> {
            [$(names::<$kind>($heading),)* names::<Path>(FORCED), names::<Path>(EXPIRED_ONLY)].concat()
        }
    };
}

counted! {
    PdApi: "PD generation",
    Job: "process",
    ProcessFault: "process fault",
    Effect: "request fault",
    ClusterEvent: "cluster fault",
    BackupCommand: "br log",
    Milestone: "event",
}

impl Coverage {
    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: Self) {
        for (row, count) in other.0 {
            *self.0.entry(row).or_default() += count;
        }
    }

    /// Names what never occurred.
    pub fn missing(&self) -> Vec<String> {
        let missing = rows().into_iter().filter(|row| self.count(row) == 0);
        missing.map(|(heading, name)| format!("{heading} {name}")).collect()
    }

    pub(super) fn note<T: Counted>(&mut self, what: T) {
        self.note_times(what, 1);
    }

    pub(super) fn note_times<T: Counted>(&mut self, what: T, times: u64) {
        self.add(T::HEADING, what, times);
    }

    pub(super) fn note_verdict(&mut self, policy: gcutil::Policy, path: Path) {
        self.add(
            if matches!(policy, gcutil::Policy::Force(_)) { FORCED } else { EXPIRED_ONLY },
            path,
            1,
        );
    }

    fn add(&mut self, heading: &'static str, what: impl Debug, times: u64) {
        *self.0.entry((heading, format!("{what:?}"))).or_default() += times;
    }

    fn count(&self, row: &(&'static str, String)) -> u64 {
        self.0.get(row).copied().unwrap_or(0)
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        rows()
            .iter()
            .try_for_each(|row| writeln!(f, "{:<16}{:<30}{:>10}", row.0, row.1, self.count(row)))
    }
}

fn names<T: Listed>(heading: &'static str) -> Vec<(&'static str, String)> {
    T::ALL.iter().map(|value| (heading, format!("{value:?}"))).collect()
}
