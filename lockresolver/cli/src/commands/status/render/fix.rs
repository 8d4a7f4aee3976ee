//! What to do about the root of a chain.

use std::time::Duration;

use locktide_ops::diagnosis::{Cause, GcStatus, HoldOwner, RoundState};
use locktide_ops::gcutil::backup::COORDINATOR_HOLD;
use locktide_ops::units::Exact;
use serde::Serialize;

use crate::output::{ClusterFlags, quoted};

/// Suggested where none is known. Too long a retention costs only disk space.
const CAUTIOUS_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
const OFF_SWITCHES: &str = ", on every client: gc-interval=0 in the metadata URL of JuiceFS, \
                            SURREAL_TIKV_GC_ENABLED=false for SurrealDB";
const NEW_BACKUP: &str = "then take a new full backup, and start the task again";

#[derive(Debug, Default, PartialEq, Serialize)]
pub(super) struct Fix {
    /// Ready to be pasted into a shell.
    pub command: Option<String>,
    pub advice: Option<String>,
}

pub struct Fixer {
    flags: ClusterFlags,
    given_retention: Option<Duration>,
    /// What a suggested daemon is to keep.
    retention: Duration,
}

impl Fixer {
    pub fn new(flags: ClusterFlags, given_retention: Option<Duration>, gc: &GcStatus) -> Self {
        // A round may have been stopped because its retention was a mistake. And none says what
        // is wanted today if another program has run GC since, which leaves no retention known.
        let rounds = &gc.rounds;
        let ended = rounds.iter().find(|round| round.state == RoundState::Ended);
        let ended = ended.filter(|_| gc.retention.is_some());
        let trusted = given_retention.max(ended.map(|round| round.record.retention));
        // Of several retentions, only the longest is sure to destroy nothing that someone wants.
        let latest = rounds.first().map(|round| round.record.retention).unwrap_or_default();
        Self {
            flags,
            given_retention,
            retention: trusted.unwrap_or(CAUTIOUS_RETENTION).max(latest),
        }
    }

    pub(super) fn fix(&self, root: &Cause) -> Fix {
        let mut advice = advice(root).map(str::to_owned);
        match (root, &mut advice) {
            (Cause::OtherRunner { .. }, Some(advice)) => advice.push_str(OFF_SWITCHES),
            (Cause::LiveTransaction(pin), Some(advice)) => {
                *advice +=
                    &format!("; `locktide locks list --txn {}` shows its keys", pin.start_ts);
            }
            _ => {}
        }
        let starts_advancer = matches!(
            root,
            Cause::NoAdvancer | Cause::AdvancerCutOff { .. } | Cause::AdvancerIdle { .. }
        );
        if starts_advancer && self.flags.has_config_file() && self.given_retention.is_some() {
            advice
                .get_or_insert_default()
                .push_str("; a retention in the file makes it run GC too");
        }
        Fix { command: self.command(root), advice }
    }

    fn command(&self, root: &Cause) -> Option<String> {
        let locktide = |words: &str| format!("locktide {words}{}", self.flags.for_locktide());
        let daemon = |retention| locktide(&format!("run --retention {}", Exact(retention)));
        let advancer = |words| format!("{}{}", self.flags.without_gc(), locktide(words));
        let br = |verb, task: &str| {
            format!("br log {verb} --task-name={}{}", quoted(task), self.flags.for_br())
        };
        Some(match root {
            Cause::Hold { owner, .. } if is_of_a_job(*owner) => return None,
            Cause::Hold { hold, .. } | Cause::LeftoverHold { hold, .. } => {
                match hold.starts_with('-') {
                    true => format!("{} -- {}", locktide("hold remove"), quoted(hold)),
                    false => locktide(&format!("hold remove {}", quoted(hold))),
                }
            }
            Cause::NoRunner { .. } => daemon(self.retention),
            // No less than the application keeps, whatever a trial long ago recorded.
            Cause::OtherRunner { alone: true, .. } => {
                daemon(self.retention.max(CAUTIOUS_RETENTION))
            }
            Cause::TaskInvalid { task, .. }
            | Cause::TaskSuperseded { task, .. }
            | Cause::CheckpointCollected { task, .. } => br("stop", task),
            Cause::TaskPaused { task, .. } | Cause::TaskFailed { task, .. } => br("resume", task),
            // Under this name, the next advancer takes the hold over.
            Cause::Unprotected { checkpoint, .. } => locktide(&format!(
                "hold add {COORDINATOR_HOLD} --at {} --ttl 24h",
                checkpoint.prev()
            )),
            Cause::NoAdvancer => advancer("run"),
            Cause::AdvancerCutOff { .. } | Cause::AdvancerIdle { .. } => {
                advancer("run --take-ownership")
            }
            Cause::OrphanTransaction(pin) => {
                locktide(&format!("locks resolve --txn {}", pin.start_ts))
            }
            Cause::MoreTransactions { .. } => locktide("locks resolve"),
            _ => return None,
        })
    }
}

/// Such a hold lapses once its job has ended. Removing it before then spoils the job's result.
fn is_of_a_job(owner: Option<HoldOwner>) -> bool {
    owner.is_some_and(|owner| owner != HoldOwner::Ticdc)
}

fn advice(root: &Cause) -> Option<&'static str> {
    Some(match root {
        Cause::Hold { owner: Some(HoldOwner::Ticdc), .. } => {
            "only if no changefeed needs it; first resume or remove those that are stopped or failed"
        }
        Cause::Hold { owner, .. } if is_of_a_job(*owner) => {
            "let that job finish, or stop it, and the hold lapses; remove it only once the job is gone"
        }
        Cause::Hold { .. } => "only if its owner no longer needs it",
        Cause::LeftoverHold { .. } => "or wait for it to expire",
        Cause::BackupHold { .. } => "wait: the hold follows the checkpoint within a few minutes",
        Cause::TidbTransaction { .. } => {
            "find its session in information_schema.cluster_processlist by TxnStart, and end it"
        }

        Cause::RetentionMismatch { .. } => "check --retention, LOCKTIDE_RETENTION and the file",
        Cause::RetentionUnknown { .. } => {
            "pass it here as --retention; under TiDB it is tidb_gc_life_time, and check tidb_gc_enable"
        }
        Cause::SettingsDiffer { .. } => {
            "give every daemon the same settings, and restart those that change"
        }

        Cause::NoRunner { .. } => {
            "the retention must outlast your longest transaction; preview with `locktide gc --dry-run`"
        }
        Cause::RunnerIdle { .. } => "read that daemon's log, and check its --gc-interval",
        Cause::RoundRunning { .. } => {
            "wait: a round takes at least the reader wait, 100s by default"
        }
        Cause::RoundInterrupted { .. } => "nothing is lost; the next round starts over",
        Cause::LeaderSilent { .. } => {
            "a standby takes over within a minute; then restart that daemon"
        }
        Cause::RoundsUnfinished { .. } => {
            "read the GC runner's log: it stops or fails between claiming and collecting"
        }
        Cause::RoundFailed { .. } => "fix what the error names; the next round starts over",
        Cause::TidbIdle => {
            "check tidb_gc_enable; if tidb_gc_life_time is this long, pass it here as --retention"
        }
        Cause::TidbStopped => {
            "start TiDB; if it is retired, use `locktide run` with --retention and --allow-tidb-traces"
        }
        Cause::KeyspaceGc { .. } => {
            "leave GC to the program that serves that keyspace; if it is retired, archive it"
        }
        Cause::StoreTooOld { .. } => "upgrade TiKV to 6.5.3 or a later 6.5, or to 7.1 or later",

        Cause::OtherRunner { alone: true, .. } => {
            "keep that running, or nothing will collect; then switch off the application's own GC"
        }
        Cause::OtherRunner { .. } => "to leave GC to one runner, switch off the application's own",
        Cause::MigrationWorker => "stop it: it can undo half of a committed transaction",

        Cause::TaskInvalid { .. } | Cause::CheckpointCollected { .. } => NEW_BACKUP,
        Cause::TaskFailed { .. } => "after fixing what the error names",
        Cause::NoAdvancer => "or start a TiDB server, which has an advancer of its own",
        Cause::Unprotected { .. } => {
            "before anything lets GC move; an advancer renews it from then on"
        }
        Cause::AdvancerCutOff { .. } => "on a machine that reaches every store",
        Cause::AdvancerIdle { .. } => "if it stays so; the advancer's log has the reason",

        Cause::LiveTransaction(_) => "let it finish, or end it in the application that runs it",
        Cause::RegionTrailing { .. } | Cause::RegionUnreported { .. } => {
            "wait for the store's next flush, within 3 minutes by default; then read its log"
        }
        Cause::RegionLeaderless { .. } | Cause::NoQuorum { .. } => {
            "bring back the stores that hold its replicas"
        }
        Cause::ResolvedTsStuck { leader_counts_lock: false, .. } => {
            "look again in a minute, as a lock may just have gone; \
             then check that the leader reaches its followers"
        }
        Cause::ResolvedTsStuck { .. } => {
            "a range deletion may have erased a lock that the leader still counts; \
             move the leader with `pd-ctl operator add transfer-leader`"
        }
        Cause::ReplicaBehind { .. } => {
            "look again in a minute, as a lock may just have gone; \
             then read that store's log, and check its disk and its network"
        }
        Cause::ResolvedTsTrailing { .. } => {
            "look for old locks with `locktide locks list --older-than 2m`"
        }
        Cause::StoreDown { .. } => {
            "start the store; only if it is lost for good, remove it with `pd-ctl store delete`"
        }
        Cause::StoreUnreachable { .. } => "check the store, and the network between it and here",
        Cause::StoreBackupOff { .. } => "set log-backup.enable = true on the store, and restart it",
        Cause::StoreNotFlushing { .. } | Cause::StoreNotServing { .. } => {
            "read the store's log, and check its access to the backup storage; a restart may help"
        }

        _ => return None,
    })
}
