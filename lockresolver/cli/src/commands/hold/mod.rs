//! `locktide hold`: the promises that keep GC from a snapshot.

mod add;
mod child;
mod descendants;
mod list;
mod remove;
mod run;

use std::fmt::{self, Display};

use locktide_ops::Cluster;
use locktide_ops::client::Client;
use locktide_ops::gcutil::{Clock, ErrorKind, GcState, Hold, SafePoints, Timestamp};
use serde::Serialize;

use crate::exit::{Exit, Refused};
use crate::output::{Age, Date, Output};

const EXAMPLES: &str = "\
Examples:
  locktide hold list --pd 10.0.0.1:2379
  locktide hold add before-upgrade --pd 10.0.0.1:2379 --ttl 2d
  locktide hold run --pd 10.0.0.1:2379 -- ./dump.sh

A hold keeps GC from passing a timestamp. PD calls it a service safe point, or a GC barrier.";

/// List, add and remove the holds that keep old snapshots readable
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    List(list::Args),
    Add(add::Args),
    Remove(remove::Args),
    Run(run::Args),
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    match args.command {
        Command::List(args) => list::run(args, output).await,
        Command::Add(args) => add::run(args, output).await,
        Command::Remove(args) => remove::run(args, output).await,
        Command::Run(args) => run::run(args, output).await,
    }
}

/// A hold as every report shows it.
#[derive(Debug, Serialize)]
pub struct ShownHold {
    pub id: String,
    pub at: Date,
    pub age_seconds: Age,
    /// `None` if it never expires.
    pub expires_in_seconds: Option<Age>,
}

impl ShownHold {
    pub fn new(hold: &Hold, now: Timestamp) -> Self {
        Self {
            id: hold.id.clone(),
            at: Date(hold.at),
            age_seconds: Age(now.duration_since(hold.at)),
            expires_in_seconds: hold.expires_in.map(Age),
        }
    }
}

impl Display for ShownHold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} at {}, {} old", self.id, self.at, self.age_seconds)
    }
}

/// Reads the holds, and then PD's time.
async fn read_state(client: &Client) -> locktide_ops::Result<(GcState, Timestamp)> {
    Ok((client.state().await?, client.now().await?))
}

/// A hold is only a request, which some applications' own GC does not read.
async fn warn_of_other_runner(cluster: &Cluster) {
    if let Ok(Some(runner)) = cluster.other_runner().await {
        tracing::warn!(
            "this hold may not protect anything: {runner}; `locktide status` has the fix"
        );
    }
}

fn named<'a>(state: &'a GcState, id: &str) -> Option<&'a Hold> {
    state.holds.iter().find(|hold| hold.id == id)
}

/// Words the failure to hold `at` in dates, if the cause is that GC came first.
fn explain(error: locktide_ops::Error, at: Timestamp) -> anyhow::Error {
    let ErrorKind::Collected { safe_point, .. } = error.kind() else { return error.into() };
    let (at, earliest) = (Date(at), Date(safe_point));
    anyhow::Error::new(Refused(format!(
        "cannot hold {at}: GC has already passed it, so that snapshot may be gone; \
         the earliest that can be held is {earliest} (--at {safe_point})"
    )))
}
