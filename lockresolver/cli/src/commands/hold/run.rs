//! `locktide hold run`: a hold that lasts exactly as long as another program.
//!
//! A dump that reads below the GC safe point can finish without an error and be wrong. So the
//! program's success is passed on only if GC stayed behind the hold from its start to its end.

use std::ffi::OsString;
use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::{bail, ensure};
use locktide_ops::Cluster;
use locktide_ops::client::{Client, HoldGuard};
use locktide_ops::gcutil::{SafePoints, Timestamp};
use serde::Serialize;

use super::child::{Child, Hangup};
use super::{explain, named, read_state, warn_of_other_runner};
use crate::connection::{Connection, process_name};
use crate::exit::{Exit, Refused};
use crate::output::{Age, Date, Output};
use crate::parse::{self, TimeSpec};
use crate::signal::Shutdown;

const EXAMPLES: &str = "\
Examples:
  locktide hold run --pd 10.0.0.1:2379 -- juicefs dump --binary tikv://10.0.0.1:2379/myjfs meta.bin
  locktide hold run --pd 10.0.0.1:2379 --id audit --at 1h -- ./export.sh

The command finds the held timestamp in LOCKTIDE_HOLD_TS and the hold's name in LOCKTIDE_HOLD_ID.
It has stdout to itself, so the report goes to stderr. The exit status is the command's, but if
the hold is lost the command is stopped and the status is 3, and a success becomes 1 if PD cannot
confirm at the end that GC respected the hold.";

/// Run a command under a hold, renewing the hold until the command ends
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The name of the hold, which must not be in use [default: locktide-run-HOST:PID]
    #[arg(long)]
    id: Option<String>,

    /// The snapshot to keep: a TSO, a date, an age such as 3h, or `now`
    #[arg(long, value_name = "TIME", default_value = "now", value_parser = parse::time)]
    at: TimeSpec,

    /// How long the hold outlives a crash of this process, or an outage of PD
    #[arg(long, value_name = "DURATION", default_value = "10m")]
    #[arg(value_parser = parse::positive_duration)]
    ttl: Duration,

    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Report {
    id: String,
    at: Date,
    exit_status: u8,
    snapshot: Snapshot,
    released: bool,
    errors: Vec<String>,
}

/// Whether GC stayed behind the hold for as long as the command ran.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Snapshot {
    Protected,
    Lost,
    Unverified,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    let cluster = args.connection.connect().await?;
    let client = cluster.client();
    let (mut shutdown, hangup) = (Shutdown::listen()?, Hangup::listen()?);
    let mut hold = tokio::select! {
        biased;
        signal = shutdown.requested() => bail!("stopped by {signal} before the command started"),
        hold = take_hold(&cluster, &args) => hold?,
    };
    let (id, at) = (hold.id().to_owned(), Date(hold.at()));
    let (exit_status, (snapshot, error)) = match Child::spawn(&args.command, &hold) {
        Ok(child) => match supervise(child, &mut hold, &mut shutdown, hangup).await? {
            (status, Some(lost)) => (status, (Snapshot::Lost, Some(format!("{lost:#}")))),
            (status, None) => (status, verify(client, hold.at()).await),
        },
        Err((status, error)) => (status, (Snapshot::Protected, Some(format!("{error:#}")))),
    };
    let released = tokio::select! {
        biased;
        released = hold.release() => released.map_err(|error| format!("{error:#}")),
        signal = shutdown.requested() => Err(format!("stopped by {signal}")),
    };
    let unreleased = released.as_ref().err().map(|cause| {
        format!("cannot release the hold, which lapses within {}: {cause}", Age(args.ttl))
    });
    let errors = error.into_iter().chain(unreleased).collect();
    output.print_aside(&Report {
        id,
        at,
        exit_status,
        snapshot,
        released: released.is_ok(),
        errors,
    });
    Ok(match snapshot {
        Snapshot::Lost => Exit::Blocked,
        Snapshot::Unverified if exit_status == 0 => Exit::Failed,
        _ => Exit::Child(exit_status),
    })
}

async fn take_hold(cluster: &Cluster, args: &Args) -> anyhow::Result<HoldGuard> {
    let client = cluster.client();
    warn_of_other_runner(cluster).await;
    let id = args.id.clone().unwrap_or_else(|| format!("locktide-run-{}", process_name()));
    let (state, now) = read_state(client).await?;
    let at = args.at.resolve(now)?;
    // Taking the name would move its owner's hold, and remove it when this command ends.
    ensure!(
        named(&state, &id).is_none(),
        Refused(format!("the hold {id:?} exists already; choose another --id, or remove it"))
    );
    client.keep_hold(&id, at, args.ttl).await.map_err(|error| explain(error, at))
}

/// Returns the command's exit status, and the cause if the hold was lost first.
async fn supervise(
    mut child: Child,
    hold: &mut HoldGuard,
    shutdown: &mut Shutdown,
    mut hangup: Hangup,
) -> anyhow::Result<(u8, Option<locktide_ops::Error>)> {
    let mut is_interrupted = false;
    loop {
        let signal = tokio::select! {
            biased;
            signal = shutdown.requested() => signal,
            signal = hangup.received() => signal,
            status = child.wait() => {
                // What an interrupted command leaves behind must not read on without the hold.
                return Ok((if is_interrupted { child.stop().await? } else { status? }, None));
            }
            lost = hold.lost() => return Ok((child.stop().await?, Some(lost))),
        };
        // The command may need its snapshot while it winds down, so the hold stays.
        child.forward(signal);
        is_interrupted = true;
    }
}

/// Looks for a GC runner that has passed the hold since its last renewal.
async fn verify(client: &Client, at: Timestamp) -> (Snapshot, Option<String>) {
    match client.state().await.map(|state| Date(state.gc_safe_point)) {
        Ok(safe_point) if safe_point.0 <= at => (Snapshot::Protected, None),
        Ok(passed) => (Snapshot::Lost, Some(format!("GC has passed the hold, and is at {passed}"))),
        Err(error) => (Snapshot::Unverified, Some(format!("{error:#}"))),
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, at, exit_status, .. } = self;
        self.errors.iter().try_for_each(|error| writeln!(f, "error: {error}"))?;
        let fate = if self.released { "released" } else { "left to lapse" };
        writeln!(f, "The command ended with status {exit_status}.")?;
        writeln!(f, "The hold {id:?} at {at} is {fate}.")?;
        match self.snapshot {
            Snapshot::Protected => Ok(()),
            Snapshot::Lost => writeln!(f, "Do NOT TRUST what the command read."),
            Snapshot::Unverified => writeln!(
                f,
                "Its snapshot is UNVERIFIED. It is sound if `locktide hold list` shows a GC safe \
                 point before that time."
            ),
        }
    }
}
