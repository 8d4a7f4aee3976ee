//! Each cause in one line. Names from the cluster are quoted, which also escapes them.

use std::fmt::{self, Display, Formatter};
use std::time::Duration;

use gcutil::Timestamp;

use crate::diagnosis::cause::{Cause, HoldOwner, PinningTxn, PrimaryState};
use crate::units::{Age, Count, Date, part};

impl Display for Cause {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(&match self {
            Self::Hold { hold, at, owner, expires_in } => {
                let owner =
                    owner.map_or("owner unknown".into(), |it| format!("likely set by {it}"));
                format!("hold {hold:?} at {}, {owner}, {}", Date(*at), expiry(*expires_in))
            }
            Self::LeftoverHold { hold, task, expires_in, .. } => {
                let need = match task {
                    Some(task) => format!("backup task {task:?} is gone or has moved on"),
                    None => "there is no backup task".to_owned(),
                };
                format!("hold {hold:?} is a leftover: {need}; it {}", expiry(*expires_in))
            }
            Self::BackupHold { hold, task, lag, .. } => {
                format!("hold {hold:?}: backup task {task:?} is {} behind", Age(*lag))
            }
            Self::TidbTransaction { start_ts, age, server, address } => format!(
                "TiDB transaction {start_ts} has been open for {}{}{}",
                Age(*age),
                part(" on server ", server, ""),
                part(" at ", address, "")
            ),
            Self::RetentionUnknown { age } => format!(
                "the retention is unknown: unless it is about {}, GC has stopped",
                Age(*age)
            ),
            Self::RetentionNotReached { retention, resumes_at, resumes_in } => format!(
                "the safe point is within the retention of {}; \
                 GC resumes at {}, in {}",
                Age(*retention),
                Date(*resumes_at),
                Age(*resumes_in)
            ),
            Self::RetentionMismatch { given, recorded } => {
                format!(
                    "GC is judged by a retention of {}, but the last round kept {}",
                    Age(*given),
                    Age(*recorded)
                )
            }
            Self::SettingsDiffer { setting, values, .. } => {
                let values = values.iter().map(|it| format!("{} on {:?}", it.value, it.daemon));
                let values = Vec::from_iter(values).join(", ");
                format!("the daemons differ in --{setting}, and whichever leads goes by its own: {values}")
            }

            Self::NoRunner { last_round } => {
                format!("no locktide daemon and no TiDB runs GC here{}", since(*last_round))
            }
            Self::RunnerIdle { runner, last_round } => {
                format!("{runner:?} leads GC but is not running a round{}", since(*last_round))
            }
            Self::RoundRunning { runner, age } => {
                format!("{runner:?} started a round {} ago, which has yet to finish", Age(*age))
            }
            Self::RoundInterrupted { runner, started_at, crashed } => format!(
                "the round of {} on {runner:?} {}",
                Date(*started_at),
                if *crashed { "never ended, and its runner is gone" } else { "was stopped" }
            ),
            Self::LeaderSilent { runner } => {
                format!("{runner:?} led GC, and has stopped renewing its lease")
            }
            Self::RoundsUnfinished { claimed, safe_point } => {
                let claim = part("one claimed ", &claimed.map(Date), ", yet ");
                let stays =
                    safe_point.map_or("has never moved".into(), |it| format!("is {}", Date(it)));
                format!("rounds start but do not finish: {claim}the safe point {stays}")
            }
            Self::RoundFailed { runner, started_at, error } => {
                format!("the round of {} on {runner:?} failed: {error}", Date(*started_at))
            }
            Self::TidbIdle => "TiDB runs GC here, and has claimed no later safe point".into(),
            Self::TidbStopped => "TiDB has run here, and no TiDB server is up to run GC".into(),
            Self::KeyspaceGc { keyspace } => {
                format!(
                    "keyspace {keyspace:?} keeps its own safe point, so locktide will not collect"
                )
            }
            Self::StoreTooOld { description } => {
                format!("{description}, which is too old for locktide to settle its locks safely")
            }

            Self::OtherRunner {
                safe_point, moved_after, moved_by, retention, reported_until, ..
            } => format!(
                "another GC runner, which may ignore holds, moved the safe point to {}{}, \
                 so it keeps at most {}{}",
                Date(*safe_point),
                part(" between ", &moved_after.map(Date), &format!(" and {}", Date(*moved_by))),
                Age(*retention),
                part("; if it has stopped, this verdict ends at ", &reported_until.map(Date), "")
            ),
            Self::MigrationWorker => {
                "the gc-worker of tikv/migration runs here, and collects without resolving locks"
                    .into()
            }
            Self::HoldPassed { hold, at } => {
                format!(
                    "GC has passed hold {hold:?} at {}, so what it protects may be gone",
                    Date(*at)
                )
            }
            Self::SafePointInFuture { ahead } => {
                format!("the safe point is {} ahead of PD's clock", Age(*ahead))
            }

            Self::TaskInvalid { reason, .. } => format!("the task cannot be advanced: {reason}"),
            Self::TaskSuperseded { by, .. } => format!("only the newer task {by:?} is advanced"),
            Self::CheckpointCollected { checkpoint, safe_point, .. } => format!(
                "GC has reached {}, past the checkpoint {}; \
                 changes that were never backed up may be gone",
                Date(*safe_point),
                Date(*checkpoint)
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
                "the checkpoint's protection from GC lapses at {}, in {}, \
                 with hold {hold:?}",
                Date(*lapses_at),
                Age(*expires_in)
            ),
            Self::Unprotected { checkpoint } => {
                format!(
                    "nothing protects the checkpoint {} from GC: the backup has no hold on it",
                    Date(*checkpoint)
                )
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
                format!(
                    "region {region} on store {store} is {} behind, and no lock pins it",
                    Age(*lag)
                )
            }
            Self::RegionUnreported { region, store } => {
                format!("store {store} has no checkpoint for region {region}, which it leads")
            }
            Self::RegionLeaderless { region } => format!("region {region} has no leader"),
            Self::NoQuorum { region, stores } => format!(
                "the cluster cannot serve all its keys: region {region} has no quorum without {} {}",
                if stores.len() == 1 { "store" } else { "stores" },
                Vec::from_iter(stores.iter().map(ToString::to_string)).join(", ")
            ),
            Self::ResolvedTsStuck { region, lag, .. } => format!(
                "the resolved ts of region {region} is {} behind, and no lock is there",
                Age(*lag)
            ),
            Self::ReplicaBehind { region, store, lag } => {
                format!("the replica of region {region} on store {store} is {} behind", Age(*lag))
            }
            Self::ResolvedTsTrailing { region, lag, error } => format!(
                "the resolved ts{} is {} behind, for no known reason: {error}",
                part(" of region ", region, ""),
                Age(*lag)
            ),
            Self::StoreDown { store, address, silent_for } => {
                format!(
                    "store {store} at {address} is down: PD last heard from it {} ago",
                    Age(*silent_for)
                )
            }
            Self::StoreUnreachable { store, error } => {
                format!("store {store} does not answer from here: {error}")
            }
            Self::StoreNotFlushing { store, lag } => {
                format!(
                    "store {store} is not flushing: it is {} behind, and no lock pins it",
                    Age(*lag)
                )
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

impl Display for PinningTxn {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { region, store, start_ts, age, primary, .. } = self;
        write!(f, "region {region} on store {store} is pinned by transaction {start_ts}, ")?;
        write!(f, "{}{}", if self.sampled { "at least " } else { "" }, Count(self.locks, "lock"))?;
        f.write_str(if self.expired { ", expired" } else { "" })?;
        match self.state {
            PrimaryState::Alive => {
                write!(f, ", alive, running for {}, primary {primary}", Age(*age))
            }
            PrimaryState::Expired => Ok(()),
            PrimaryState::Committed => f.write_str(", primary committed"),
            PrimaryState::RolledBack => f.write_str(", primary rolled back"),
            PrimaryState::Unknown => f.write_str(", primary unreadable"),
        }
    }
}

impl Display for HoldOwner {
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

fn expiry(left: Option<Duration>) -> String {
    left.map(Age).map_or("never expires".into(), |left| format!("expires in {left} unless renewed"))
}

fn since(last_round: Option<Timestamp>) -> String {
    part("; the last round started at ", &last_round.map(Date), "")
}
