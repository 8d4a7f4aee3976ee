//! One run: load a fresh mock, let one client collect it, and check the state that is left.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::Value;

use super::fingerprint::Fingerprint;
use super::machine;
use super::meter::{self, Exit, Metered};
use super::results::{Client, Ending, GO_DEFAULT, Run, STORE_WORKERS, STRETCH};
use super::workload::{Debris, Workload};
use crate::build::{self, Peer, Profile};
use crate::mock::{Mock, timestamp};
use crate::process::Background;

const READ_MS: u32 = 1;
const WRITE_MS: u32 = 5;
/// The mock's clock jumps by this twice, and the peers' safe point lies between the jumps.
const RETENTION: &str = "1h";
/// The floor's study is not timed, so the limit on a run does not bind it. This only ends a hang.
const STUDY_PATIENCE: Duration = Duration::from_secs(600);

/// The programs under test.
pub struct Bed {
    locktide: PathBuf,
    floor: PathBuf,
    peers: Option<(PathBuf, PathBuf)>,
    limit: Duration,
}

impl Bed {
    /// Builds our own programs. A run is stopped after `limit`.
    pub fn build(limit: Duration) -> Result<Self> {
        let locktide = build::binary("locktide", Profile::Release)?;
        Ok(Self { locktide, floor: build::binary("floor", Profile::Release)?, peers: None, limit })
    }

    pub fn with_peers(self) -> Result<Self> {
        let peers = (Peer::Go.build(Profile::Release)?, Peer::Rust.build(Profile::Release)?);
        Ok(Self { peers: Some(peers), ..self })
    }

    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let ours = Fingerprint::default()
            .setting("the machine", &machine::describe())
            .setting("the limit", &self.limit.as_secs().to_string())
            .setting("the mock's settings", &cluster(Client::StretchedFloor))
            .program("locktide", &self.locktide)?
            .program("the floor", &self.floor)?;
        match &self.peers {
            Some((go, rust)) => ours.program(Peer::Go.name(), go)?.program(Peer::Rust.name(), rust),
            None => Ok(ours),
        }
    }

    pub fn run(&self, workload: Workload, client: Client) -> Result<Run> {
        let shape = format!("{} --regions {}", cluster(client), workload.regions());
        let mut mock = Mock::start(&self.locktide, &Vec::from_iter(shape.split(' ')))?;
        if let Some(Debris { shape, transactions, locks_each }) = workload.debris() {
            mock.ask(&format!("plant {shape} {transactions} {locks_each}"))?;
        }
        let jump = format!("advance {RETENTION}");
        let safe_point = timestamp(&mock.ask(&jump)?["now"])?;
        mock.ask(&jump)?;

        let mut command = self.command(client, &mock.pd, safe_point)?;
        let floor = client.is_floor().then(|| start_floor(&mut command)).transpose()?;
        mock.ask("reset-counters")?;
        let (mock_before, all_before) = (cpu_seconds(&mut mock)?, machine::busy_seconds());
        let Metered { exit, seconds, cpu_seconds: own, peak_mib } = match floor {
            Some(floor) => replay(floor, self.limit)?,
            None => meter::measure(&command, self.limit)?,
        };
        let mock_cpu_seconds = cpu_seconds(&mut mock)? - mock_before;
        let all = machine::busy_seconds().zip(all_before).map(|(now, before)| now - before);

        let counters = mock.ask("counters")?;
        let requests: BTreeMap<String, u64> = serde_json::from_value(counters["requests"].clone())?;
        let audit = mock.ask("audit")?;
        let state = FinalState {
            crashes: counters["crashes"].as_array().context("no list of crashes")?.len() as u64,
            wrong: number(&audit["wrong"])?,
            locks: number(&mock.ask("locks")?["locks"])?,
            unscanned: unscanned(workload, &counters)?,
            advanced: timestamp(&mock.ask("safe-points")?["gc_safe_point"])? >= safe_point,
        };
        Ok(Run {
            client,
            ending: state.judge(exit),
            seconds,
            cpu_seconds: own,
            peak_mib,
            mock_cpu_seconds,
            other_cpu_seconds: all.zip(own).map(|(all, own)| all - own - mock_cpu_seconds),
            requests,
        })
    }

    fn command(&self, client: Client, pd: &str, safe_point: u64) -> Result<Command> {
        let peers = || self.peers.as_ref().context("the peers are not built");
        let (program, arguments) = match client {
            Client::Floor | Client::StretchedFloor => {
                (&self.floor, format!("{pd} {safe_point} {STORE_WORKERS}"))
            }
            Client::Locktide(concurrency) => {
                let round = format!("gc --pd {pd} --retention {RETENTION} --reader-wait 0s");
                let flag = format!(" --store-concurrency {concurrency}");
                (&self.locktide, if client == Client::DEFAULT { round } else { round + &flag })
            }
            Client::Go(GO_DEFAULT) => (&peers()?.0, format!("{pd} gc {safe_point}")),
            Client::Go(concurrency) => (&peers()?.0, format!("{pd} gc {safe_point} {concurrency}")),
            Client::Rust => (&peers()?.1, format!("{pd} gc {safe_point}")),
        };
        let mut command = Command::new(program);
        command.args(arguments.split(' '));
        Ok(command)
    }
}

/// The arguments of the mock that `client` runs against.
fn cluster(client: Client) -> String {
    let stretch = if client == Client::StretchedFloor { STRETCH } else { 1 };
    let (read, write) = (READ_MS * stretch, WRITE_MS * stretch);
    format!("--pd-api legacy --stores 3 --read-latency {read}ms --write-latency {write}ms")
}

/// Starts the floor, and waits until it has written its script.
fn start_floor(command: &mut Command) -> Result<Background> {
    let mut floor = Background::spawn(command)?;
    floor.line(STUDY_PATIENCE)?;
    Ok(floor)
}

fn replay(mut floor: Background, limit: Duration) -> Result<Metered> {
    let started = Instant::now();
    floor.send("go")?;
    let exit = match floor.line_within(limit) {
        Ok(Some(_)) => Exit::Succeeded,
        Ok(None) => Exit::Stopped,
        Err(error) => Exit::Failed(error.to_string()),
    };
    let seconds = started.elapsed().as_secs_f64();
    Ok(Metered { exit, seconds, cpu_seconds: None, peak_mib: None })
}

/// What a client left behind. After a right run every count is zero.
#[derive(Clone, Copy)]
struct FinalState {
    crashes: u64,
    wrong: u64,
    locks: u64,
    unscanned: u64,
    advanced: bool,
}

impl FinalState {
    fn judge(self, exit: Exit) -> Ending {
        let mut faults = Vec::new();
        let mut note = |count, what| faults.extend((count > 0).then(|| format!("{what}: {count}")));
        note(self.crashes, "requests that would crash TiKV");
        note(self.wrong, "transactions ended wrongly");
        // Whoever is stopped may leave work undone, but may not have done harm.
        if let Exit::Stopped = exit {
            return if faults.is_empty() {
                Ending::Stopped
            } else {
                Ending::Wrong(faults.join("; "))
            };
        }
        note(self.locks, "locks left");
        note(self.unscanned, "regions not scanned");
        faults.extend((!self.advanced).then(|| "safe point not moved".to_owned()));
        if let Exit::Failed(said) = exit {
            eprintln!("    {said}");
            faults.push("exited with an error".to_owned());
        }
        if faults.is_empty() { Ending::Right } else { Ending::Wrong(faults.join("; ")) }
    }
}

/// Counts regions and not requests, so that scanning one twice does not make up for another.
fn unscanned(workload: Workload, counters: &Value) -> Result<u64> {
    let scanned = number(&counters["regions_scanned"]).context("no count of scanned regions")?;
    Ok(u64::from(workload.regions()).saturating_sub(scanned))
}

fn cpu_seconds(mock: &mut Mock) -> Result<f64> {
    mock.ask("cpu-time")?["cpu_seconds"].as_f64().context("the mock gave no CPU time")
}

fn number(value: &Value) -> Result<u64> {
    value.as_u64().with_context(|| format!("the mock gave {value} for a count"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const SOUND: FinalState =
        FinalState { crashes: 0, wrong: 0, locks: 0, unscanned: 0, advanced: true };

    #[test]
    fn any_one_fault_makes_a_run_wrong() {
        assert_eq!(SOUND.judge(Exit::Succeeded), Ending::Right);
        assert!(matches!(SOUND.judge(Exit::Failed(String::new())), Ending::Wrong(_)));
        for state in [
            FinalState { crashes: 1, ..SOUND },
            FinalState { wrong: 1, ..SOUND },
            FinalState { locks: 1, ..SOUND },
            FinalState { unscanned: 1, ..SOUND },
            FinalState { advanced: false, ..SOUND },
        ] {
            assert!(matches!(state.judge(Exit::Succeeded), Ending::Wrong(_)));
        }
    }

    #[test]
    fn a_region_scanned_twice_does_not_cover_for_one_that_is_skipped() {
        let counters = json!({ "requests": { "ScanLock": 200 }, "regions_scanned": 199 });
        assert_eq!(unscanned(Workload::Huge, &counters).unwrap(), 1);
        assert!(unscanned(Workload::Huge, &json!({ "requests": { "ScanLock": 200 } })).is_err());
    }

    #[test]
    fn only_the_stretched_floor_gets_a_slower_mock() {
        for client in [Client::Floor, Client::TUNED, Client::Go(GO_DEFAULT), Client::Rust] {
            assert!(cluster(client).ends_with("--read-latency 1ms --write-latency 5ms"));
        }
        let stretched = cluster(Client::StretchedFloor);
        assert!(stretched.ends_with("--read-latency 4ms --write-latency 20ms"));
    }

    #[test]
    fn a_slow_or_failing_floor_is_a_result() {
        let exit = |replay_script: &str, limit| {
            let script = format!("echo ready; read go; {replay_script}");
            let floor = start_floor(Command::new("sh").args(["-c", &script])).unwrap();
            replay(floor, limit).unwrap().exit
        };
        assert!(matches!(exit("read never", Duration::from_millis(10)), Exit::Stopped));
        assert!(matches!(exit("echo done", STUDY_PATIENCE), Exit::Succeeded));
        assert!(matches!(exit("exit 1", STUDY_PATIENCE), Exit::Failed(_)));
    }

    #[test]
    fn a_stopped_run_may_leave_work_but_no_harm() {
        let unfinished = FinalState { locks: 9, unscanned: 9, advanced: false, ..SOUND };
        assert_eq!(unfinished.judge(Exit::Stopped), Ending::Stopped);
        let harmful = FinalState { wrong: 1, ..unfinished };
        assert!(matches!(harmful.judge(Exit::Stopped), Ending::Wrong(_)));
    }
}
