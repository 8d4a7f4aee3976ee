//! Carrying out a scenario's actions. None of them waits, so any can run between two calls.

use std::time::Duration;

use mockstore::Fault;
use tokio::time::sleep;

use super::client::{Client, HEARTBEAT_TTL};
use super::coverage::Milestone;
use super::ledger::Actor;
use super::process::{Process, Program};
use super::safe_points::task;
use super::scenario::{Action, BackupCommand, Job, Plan, ProcessFault};
use super::world::World;

pub(super) const APPLICATION_HOLD: &str = "application";
const HOLD_TTL: Duration = Duration::from_secs(30 * 60);
/// Every task has this name, so a new one is easy to mistake for the last.
const TASK: &str = "task";
/// Enough for a leader, a successor and one more. Starting another kills the oldest.
const MOST_PROCESSES: usize = 3;
/// At this pace the longest transaction ends well within the advancer's pin threshold.
const SHORT_PACE_MS: u64 = 100;

impl World {
    pub fn perform(&mut self, action: &Action) {
        self.check(Actor::Product);
        self.log(|| format!("{action:?}"));
        if !self.stays_healthy(action) {
            self.healthy_scans = None;
        }
        let latest = self.clients.len().checked_sub(1);
        let client = |back: u8| latest.map(|latest| latest - usize::from(back) % (latest + 1));
        match *action {
            Action::Begin(ref plan) => self.begin(plan),
            Action::StepClient { client: back, steps } => {
                client(back).into_iter().for_each(|index| self.step_client(index, steps.into()));
            }
            Action::Hold { client: back } => {
                if let Some(index) = client(back) {
                    let snapshot = self.ledger.entries[index].start_ts;
                    self.cluster.set_hold(APPLICATION_HOLD, snapshot, HOLD_TTL);
                }
            }
            Action::Start { job, retention_minutes } => {
                if self.serving().len() == MOST_PROCESSES {
                    self.fail_process(0, ProcessFault::Crash, 0);
                }
                self.start(job.0, Duration::from_secs(retention_minutes.saturating_mul(60)));
            }
            Action::FailProcess { process, how, node } => self.fail_process(process, how.0, node),
            Action::Inject { effect, on, after, times } => {
                let fault = Fault::new(effect.0).after(after).times(times);
                let fault = on.into_iter().fold(fault, |fault, rpc| fault.on(rpc.0));
                self.faults.push((effect.0, self.cluster.inject(fault)));
            }
            Action::Cluster { how, key, node } => {
                self.scan_events.extend(how.0.for_scans().iter().rev());
                if how.0.apply(&self.cluster, key, node) {
                    self.coverage.note(how.0);
                }
            }
            Action::Backup(command) => self.br_log(command.0),
            Action::Flush => self.cluster.flush_all(),
            Action::Jump { seconds } => self.cluster.advance_clock(Duration::from_secs(seconds)),
            Action::Heal => self.heal(),
        }
        self.check(Actor::Scenario);
    }

    pub fn start(&mut self, job: Job, retention: Duration) {
        let (page_size, world) = (self.setup.page_size, self.handle.clone());
        let program = Program { job, retention, page_size, may_sample: self.may_sample, world };
        self.processes.push(Process::start(&self.cluster, program));
        self.coverage.note(job);
    }

    /// Ends every fault of the cluster and of the processes' machines.
    pub fn heal(&mut self) {
        self.cluster.heal();
        self.processes.iter().for_each(Process::thaw);
        self.scan_events.clear();
        for (effect, injected) in self.faults.drain(..) {
            self.coverage.note_times(effect, injected.hits());
        }
    }

    /// Runs `command`, unless `br` would refuse it.
    pub fn br_log(&mut self, command: BackupCommand) {
        let cluster = &self.cluster;
        match (command, task(cluster).map(|task| task.paused)) {
            (BackupCommand::Start, None) => _ = cluster.br_log_start(TASK, [("", "z")]),
            (BackupCommand::StartPartial, None) => {
                cluster.br_log_start(TASK, [("b", "d"), ("g", "i")]);
            }
            (BackupCommand::Pause, Some(false)) => cluster.br_log_pause(TASK),
            (BackupCommand::Resume, Some(true)) => cluster.br_log_resume(TASK),
            (BackupCommand::Stop, Some(_)) => cluster.br_log_stop(TASK),
            _ => return,
        }
        self.coverage.note(command);
    }

    fn stays_healthy(&self, action: &Action) -> bool {
        match action {
            Action::Begin(plan) => {
                let leaves_no_lock = plan.lifetime >= 100 && !plan.litters();
                leaves_no_lock && plan.pace_ms.is_some_and(|pace| pace <= SHORT_PACE_MS)
            }
            Action::Start { job, .. } => job.0 == Job::Daemon && self.processes.is_empty(),
            Action::Flush | Action::Backup(_) => true,
            _ => false,
        }
    }

    fn serving(&mut self) -> Vec<&mut Process> {
        self.processes.iter_mut().filter(|process| process.is_serving()).collect()
    }

    fn fail_process(&mut self, process: u8, fault: ProcessFault, node: u8) {
        let nodes = self.cluster.nodes();
        let mut serving = self.serving();
        if let Some(index) = usize::from(process).checked_rem(serving.len()) {
            serving[index].apply(fault, nodes[usize::from(node) % nodes.len()]);
            self.coverage.note(fault);
        }
    }

    fn begin(&mut self, plan: &Plan) {
        let (client, entry) = Client::begin(&self.cluster, plan);
        let (index, head_start) = (self.clients.len(), client.share(plan.head_start));
        self.clients.push(client);
        self.ledger.entries.push(entry);
        self.step_client(index, head_start);
        if let Some(pace) = plan.pace_ms {
            self.repeat(index, Duration::from_millis(pace), move |w| w.step_client(index, 1));
        }
        if plan.heartbeats {
            self.repeat(index, HEARTBEAT_TTL / 2, move |world| {
                world.clients[index].heartbeat(&world.cluster, &mut world.ledger.entries[index]);
            });
        }
    }

    /// Does `action` once each `period`, for as long as the client runs.
    fn repeat(&self, client: usize, period: Duration, action: impl Fn(&mut Self) + Send + 'static) {
        let handle = self.handle.clone();
        tokio::spawn(async move {
            loop {
                sleep(period.max(Duration::from_millis(1))).await;
                let acted = handle.with(|world| {
                    world.check(Actor::Product);
                    world.clients[client].is_running().then(|| action(world))
                });
                if acted.flatten().is_none() {
                    return;
                }
            }
        });
    }

    fn step_client(&mut self, index: usize, steps: usize) {
        for _ in 0..steps {
            let (client, entry) = (&mut self.clients[index], &mut self.ledger.entries[index]);
            if !client.is_running() {
                return;
            }
            let was_late = entry.is_late;
            let stepped = client.step(&self.cluster, entry);
            let (start_ts, state) = (entry.start_ts, entry.state);
            if entry.is_late && !was_late {
                self.coverage.note(Milestone::LockBehindSafePoint);
            }
            self.log(|| format!("client {start_ts}: {stepped:?}, {state:?}"));
            self.require(stepped.map(drop));
            self.check(Actor::Scenario);
        }
    }
}
