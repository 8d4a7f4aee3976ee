//! Each cause in one line. Names from the cluster are quoted, which also escapes them.

use std::fmt::{self, Display, Formatter};

use crate::commands::status::cause::{Cause, Pin, PinState, Program};
use crate::output::{Age, Count, Date};

impl Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Hold { hold, at, owner, expires_in } => {
                let owner =
                    owner.map_or("owner unknown".into(), |it| format!("likely set by {it}"));
                format!("hold {hold:?} at {at}, {owner}, {}", expiry(*expires_in))
            }
            Self::LeftoverHold { hold, task, expires_in, .. } => {
                let need = match task {
                    Some(task) => format!("backup task {task:?} is gone or has moved on"),
                    None => "there is no backup task".to_owned(),
                };
                format!("hold {hold:?} is a leftover: {need}; it {}", expiry(*expires_in))
            }
            Self::BackupHold { hold, task, lag, .. } => {
                format!("hold {hold:?}: backup task {task:?} is {lag} behind")
            }
            Self::TidbTransaction { start_ts, age } => {
                format!("TiDB transaction {start_ts} has been open for {age}")
            }
            Self::RetentionNotReached { retention, resumes_at, resumes_in } => format!(
                "the safe point is within the retention of {retention}; \
                 GC resumes at {resumes_at}, in {resumes_in}"
            ),
            Self::RetentionMismatch { given, recorded } => {
                format!("GC is judged by a retention of {given}, but the last round kept {recorded}")
            }

            Self::NoRunner { last_round } => {
                format!("no locktide daemon and no TiDB runs GC here{}", since(*last_round))
            }
            Self::RunnerIdle { runner, last_round } => {
                format!("{runner:?} leads GC but is not running a round{}", since(*last_round))
            }
            Self::RoundRunning { runner, age } => {
                format!("{runner:?} started a round {age} ago, which has yet to finish")
            }
            Self::RoundsUnfinished { claimed, safe_point } => {
                let claim = part("one claimed ", claimed, ", yet ");
                let stays = safe_point.map_or("has never moved".into(), |it| format!("is {it}"));
                format!("rounds start but do not finish: {claim}the safe point {stays}")
            }
            Self::RoundFailed { runner, started_at, error } => {
                format!("the round of {started_at} on {runner:?} failed: {error}")
            }
            Self::TidbIdle => "TiDB runs GC here, and has claimed no later safe point".into(),
            Self::TidbStopped => "TiDB has run here, and no TiDB server is up to run GC".into(),
            Self::KeyspaceGc { keyspace } => {
                format!(
                    "keyspace {keyspace:?} keeps its own safe point, so locktide will not collect"
                )
            }

            Self::OtherRunner { safe_point } => format!(
                "another GC runner has moved the safe point, which is at {safe_point}; \
                 it may ignore holds"
            ),
            Self::MigrationWorker => {
                "the gc-worker of tikv/migration runs here, and collects without resolving locks"
                    .into()
            }
            Self::HoldPassed { hold, at } => {
                format!("GC has passed hold {hold:?} at {at}, so what it protects may be gone")
            }
            Self::SafePointInFuture { ahead } => {
                format!("the safe point is {ahead} ahead of PD's clock")
            }

            Self::TaskInvalid { reason, .. } => format!("the task cannot be advanced: {reason}"),
            Self::TaskSuperseded { by, .. } => format!("only the newer task {by:?} is advanced"),
            Self::CheckpointCollected { checkpoint, safe_point, .. } => format!(
                "GC has reached {safe_point}, past the checkpoint {checkpoint}; \
                 changes that were never backed up may be gone"
            ),
            Self::TaskPaused { host, message, .. } => {
                format!(
                    "the task was paused{}{}",
                    part(" from ", host, ""),
                    part(": ", message, "")
                )
            }
            Self::TaskFailed { store, error, .. } => {
                format!("the task failed{}{}", part(" on store ", store, ""), part(": ", error, ""))
            }
            Self::ProtectionLapses { hold, lapses_at, expires_in } => format!(
                "the checkpoint's protection from GC lapses at {lapses_at}, in {expires_in}, \
                 with hold {hold:?}"
            ),
            Self::Unprotected { checkpoint } => {
                format!("nothing protects the checkpoint {checkpoint} from GC: the backup has no hold on it")
            }
            Self::NoAdvancer => "no advancer owns the task, so its checkpoint cannot move".into(),
            Self::AdvancerCutOff { advancer, store } => {
                format!("advancer {advancer:?} cannot reach store {store}, which answers from here")
            }
            Self::AdvancerIdle { advancer } => {
                format!("the stores have flushed further than advancer {advancer:?} has recorded")
            }

            Self::OrphanTransaction(pin) | Self::LiveTransaction(pin) => pin.to_string(),
            Self::MoreTransactions { count } => {
                format!("regions are also pinned by {}", Count(*count, "younger transaction"))
            }
            Self::RegionTrailing { region, store, lag } => {
                format!("region {region} on store {store} is {lag} behind, and no lock pins it")
            }
            Self::RegionUnreported { region, store } => {
                format!("store {store} has no checkpoint for region {region}, which it leads")
            }
            Self::RegionLeaderless { region } => format!("region {region} has no leader"),
            Self::StoreDown { store, address, silent_for } => {
                format!(
                    "store {store} at {address} is down: PD last heard from it {silent_for} ago"
                )
            }
            Self::StoreUnreachable { store, error } => {
                format!("store {store} does not answer from here: {error}")
            }
            Self::StoreNotFlushing { store, lag } => {
                format!("store {store} is not flushing: it is {lag} behind, and no lock pins it")
            }
            Self::StoreBackupOff { store } => format!("store {store} has log backup switched off"),
            Self::StoreNotServing { store } => {
                format!(
                    "store {store} is not flushing: it has no checkpoint for any of its regions"
                )
            }
        })
    }
}

impl Display for Pin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { region, store, start_ts, age, primary, .. } = self;
        write!(f, "region {region} on store {store} is pinned by transaction {start_ts}, ")?;
        write!(f, "{}{}", if self.sampled { "at least " } else { "" }, Count(self.locks, "lock"))?;
        f.write_str(if self.expired { ", expired" } else { "" })?;
        match self.state {
            PinState::Alive => write!(f, ", alive, running for {age}, primary {primary}"),
            PinState::Expired => Ok(()),
            PinState::Committed => f.write_str(", primary committed"),
            PinState::RolledBack => f.write_str(", primary rolled back"),
            PinState::Unknown => f.write_str(", primary unreadable"),
        }
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::LogBackup => "log backup",
            Self::Br => "BR",
            Self::Ticdc => "TiCDC",
            Self::Dumpling => "Dumpling",
            Self::Lightning => "TiDB Lightning",
            Self::Locktide => "locktide hold run",
        })
    }
}

fn expiry(left: Option<Age>) -> String {
    left.map_or("never expires".into(), |left| format!("expires in {left} unless renewed"))
}

fn since(last_round: Option<Date>) -> String {
    part("; the last round started at ", &last_round, "")
}

/// Returns `value` between its two affixes, or nothing if there is no value.
pub(super) fn part(before: &str, value: &Option<impl Display>, after: &str) -> String {
    value.as_ref().map(|value| format!("{before}{value}{after}")).unwrap_or_default()
}
