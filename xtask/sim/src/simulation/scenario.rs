//! A case of the simulation, as plain data: a cluster, and what happens to it.
//!
//! Every step is valid in every state. A number that names a client, a node or a process is taken
//! modulo how many there are, so shrinking can drop any step and still have a case that runs.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use gcutil::Key;
use mockstore::{Effect, PdApi, RegionError, Rpc};
use serde::{Deserialize, Serialize};

use super::choice::{Choice, Listed, listed};
use super::cluster_event::ClusterEvent;

/// Few enough that transactions meet on a key.
pub(super) const KEYS: u8 = 12;
/// The longest that a fault keeps a request on its way. It outlasts every deadline and the lease.
pub(super) const LONGEST_DELAY: Duration = Duration::from_secs(70);

/// One case. It prints as JSON lines, the cluster first and then one for each step, and parses back.
#[derive(Clone, Debug, PartialEq)]
pub struct Scenario {
    pub(super) setup: Setup,
    pub(super) steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Setup {
    pub pd_api: Choice<PdApi>,
    pub stores: u8,
    pub splits: Vec<u8>,
    pub page_size: NonZeroU32,
    /// What each request costs a store. With none, a whole sweep takes no time.
    pub latency_ms: u64,
    /// Whether the stores lack `BatchCommands`.
    pub unary: bool,
    /// Whether an operator lists the locks and plans a round, once the faults have stopped.
    pub inspects: bool,
    /// Whether the stores start with enough garbage for reclaim to compact.
    #[serde(default)]
    pub littered: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    pub after_ms: u64,
    /// Holds the action back until a daemon next makes this call, and so puts it between two
    /// calls of a round. It comes after a lock scan, and before any other call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Choice<Rpc>>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) enum Action {
    Begin(Plan),
    /// A client, counted from the latest, takes its next steps at once.
    StepClient {
        client: u8,
        steps: u8,
    },
    /// An application holds a client's snapshot.
    Hold {
        client: u8,
    },
    Start {
        job: Choice<Job>,
        retention_minutes: u64,
    },
    FailProcess {
        process: u8,
        how: Choice<ProcessFault>,
        node: u8,
    },
    Inject {
        effect: Choice<Effect>,
        on: Option<Choice<Rpc>>,
        after: u64,
        times: u64,
    },
    Cluster {
        how: Choice<ClusterEvent>,
        key: u8,
        node: u8,
    },
    Backup(Choice<BackupCommand>),
    Flush,
    /// PD's clock jumps, which ages locks and holds without the cost of simulating the time.
    Jump {
        seconds: u64,
    },
    Heal,
}

/// What a client means to do, and how far it gets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Plan {
    pub primary: u8,
    pub others: Vec<u8>,
    pub locking: Choice<Locking>,
    pub finish: Choice<Finish>,
    /// Whether the other keys go first wherever the protocol allows it.
    pub primary_last: bool,
    pub ttl_seconds: u64,
    pub heartbeats: bool,
    /// The share of its steps that it takes at once, in percent.
    pub head_start: u8,
    /// The time between its other steps. With none, it moves only by `StepClient`.
    pub pace_ms: Option<u64>,
    /// The share of its steps after which it crashes, in percent.
    pub lifetime: u8,
}

listed! {
    /// What a transaction does before it prewrites.
    Locking {
        Optimistic,
        Pessimistic,
        /// It leaves a pessimistic lock that names a key which it never uses.
        StalePrimary,
        /// It leaves a pessimistic lock that names one of its secondaries.
        DemotedPrimary,
        /// It takes shared locks on all keys but the primary.
        Shared,
    }
}

listed! {
    /// How a transaction means to end.
    Finish {
        TwoPhase,
        Async,
        /// Its last prewrite falls back from async commit to two phases.
        Fallback,
        OnePhase,
        Rollback,
        /// Two phases, but each prewrite is applied again after its commit.
        Relocking,
    }
}

listed! {
    /// What a process runs.
    Job {
        /// All four jobs.
        Daemon,
        GcDaemon,
        Advancer,
        TakeOverAdvancer,
        Observer,
        /// One round outside the election, as `locktide gc` runs.
        GcOnce,
        /// Expired-only sweeps of every key, again and again with one resolver.
        ResolveExpired,
        Janitor,
        /// One run outside the election, as `locktide reclaim` makes.
        ReclaimOnce,
    }
}

listed! {
    /// What can happen to a process.
    ProcessFault {
        Crash,
        Shutdown,
        /// Its main task and its network stand still, while its lease runs out.
        Freeze,
        /// It runs on, and its messages are held.
        Isolate,
        /// One node refuses it.
        CutOff,
        Thaw,
    }
}

listed! {
    /// A command of `br log`.
    BackupCommand {
        Start,
        StartPartial,
        Pause,
        Resume,
        Stop,
    }
}

impl Scenario {
    pub(super) fn takes_shared_locks(&self) -> bool {
        let is_shared = |plan: &Plan| plan.locking.0 == Locking::Shared;
        self.steps.iter().any(|step| matches!(&step.action, Action::Begin(plan) if is_shared(plan)))
    }
}

impl Plan {
    /// Whether it leaves a lock behind even if it runs to its end.
    pub(super) fn litters(&self) -> bool {
        self.finish.0 == Finish::Relocking
            || matches!(self.locking.0, Locking::StalePrimary | Locking::DemotedPrimary)
    }
}

impl Listed for PdApi {
    const ALL: &[Self] = &[Self::Legacy, Self::New];
}

impl Listed for Effect {
    const ALL: &[Self] = &[
        Self::DropRequest,
        Self::DropReply,
        Self::Delay(Duration::from_secs(2)),
        Self::Delay(LONGEST_DELAY),
        Self::DelayReply(Duration::from_secs(2)),
        Self::DelayReply(Duration::from_secs(25)),
        Self::Hang,
        Self::Refuse(RegionError::ServerIsBusy),
        Self::Fail,
        // One region error for each way in which the client reacts.
        Self::Refuse(RegionError::StaleCommand),
        Self::Refuse(RegionError::DiskFull),
        Self::Refuse(RegionError::IsWitness),
        Self::Refuse(RegionError::FlashbackInProgress),
        Self::Refuse(RegionError::EmptyEpochNotMatch),
        Self::Refuse(RegionError::MessageOnly),
    ];
}

/// The calls on which a round or a tick turns. The resolver's come first, and reclaim's last.
impl Listed for Rpc {
    const ALL: &[Self] = &[
        Self::ScanLock,
        Self::CheckTxnStatus,
        Self::ResolveLock,
        Self::CheckSecondaryLocks,
        Self::PessimisticRollback,
        Self::Tso,
        Self::ScanRegions,
        Self::GetGcState,
        Self::UpdateServiceGcSafePoint,
        Self::UpdateGcSafePoint,
        Self::AdvanceTxnSafePoint,
        Self::AdvanceGcSafePoint,
        Self::SetGcBarrier,
        Self::EtcdRange,
        Self::EtcdTxn,
        Self::LeaseKeepAlive,
        Self::GetLastFlushTsOfRegion,
        Self::SubscribeFlushEvent,
        Self::FlushNow,
        Self::GetStoreSafeTs,
        Self::GetRegionReadProgress,
        Self::Compact,
        Self::GetRangeProperties,
        Self::ScanMvcc,
        Self::GetMetrics,
    ];
}

/// Returns the key of this number: `a`, `b` and so on.
pub(super) fn key(number: u8) -> Key {
    const LETTERS: &[u8; KEYS as usize] = b"abcdefghijkl";
    let index = usize::from(number % KEYS);
    bytes::Bytes::from_static(&LETTERS[index..=index]).into()
}

impl fmt::Display for Scenario {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let steps = self.steps.iter().map(serde_json::to_string);
        let mut lines = [serde_json::to_string(&self.setup)].into_iter().chain(steps);
        lines.try_for_each(|line| writeln!(f, "{}", line.map_err(|_| fmt::Error)?))
    }
}

impl FromStr for Scenario {
    type Err = anyhow::Error;

    /// Skips blank lines, and comments that start with `#`.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        use anyhow::Context;
        let mut lines = (1..).zip(text.lines());
        let mut lines = lines.by_ref().filter(|(_, l)| !l.trim().is_empty() && !l.starts_with('#'));
        let (number, setup) = lines.next().context("there is no line for the cluster")?;
        let setup = serde_json::from_str(setup).with_context(|| format!("line {number}"))?;
        let steps = lines.map(|(number, step)| {
            serde_json::from_str(step).with_context(|| format!("line {number}"))
        });
        Ok(Self { setup, steps: steps.collect::<anyhow::Result<_>>()? })
    }
}
