//! `locktide hold remove`, and what GC may do once a hold is gone.

use std::fmt::{self, Display};

use anyhow::{anyhow, ensure};
use locktide_ops::BackupAtRisk;
use locktide_ops::gcutil::{Blocker, GcState, Hold, Holds, SafePoints, Timestamp};
use serde::Serialize;

use super::{ShownHold, named, read_state};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{Age, Date, Output};

const EXAMPLES: &str = "\
Examples:
  locktide hold remove before-upgrade --pd 10.0.0.1:2379 --dry-run
  locktide hold remove before-upgrade --pd 10.0.0.1:2379

The next GC round may drop what the hold kept, which breaks a backup or a change feed that still
needs it. An owner that is running puts its hold back.";

/// Below this, two names are too unlike for one to be a slip for the other.
const LEAST_LIKENESS: f64 = 0.8;

/// Remove a hold, and say how far GC may then jump
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The name of the hold, as `locktide hold list` shows it
    id: String,

    /// Say how far GC could jump, and change nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Removed {
    dry_run: bool,
    #[serde(flatten)]
    hold: ShownHold,
    /// The furthest that GC can go without the hold. Its retention may stop it earlier.
    gc_limit: Date,
    /// What sets that limit. `None` if only the present does.
    limited_by: Option<Blocker>,
    /// How much further that is than with the hold.
    jump_seconds: Age,
    /// The backups that have no other hold on their checkpoints.
    unprotected_backups: Vec<BackupAtRisk>,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    let cluster = args.connection.connect().await?;
    let client = cluster.client();
    let (state, now) = read_state(client).await?;
    let hold = named(&state, &args.id).ok_or_else(|| no_such_hold(&state, &args.id))?;
    let unprotected_backups = cluster.backups_only_held_by(&state, &hold.id).await?;
    if !args.dry_run {
        client.release(&hold.id).await?;
        ensure!(
            named(&client.state().await?, &hold.id).is_none(),
            "PD still lists the hold {:?}: its owner has put it back, or a second hold has that name",
            hold.id
        );
    }
    output.print(&Removed {
        dry_run: args.dry_run,
        unprotected_backups,
        ..Removed::new(&state, hold, now)
    })?;
    Ok(Exit::Done)
}

fn no_such_hold(state: &GcState, id: &str) -> anyhow::Error {
    let likeness = |hold: &&Hold| strsim::jaro(&hold.id, id);
    let nearest = state.holds.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest.filter(|hold| likeness(hold) >= LEAST_LIKENESS) {
        Some(hold) => anyhow!("there is no hold {id:?}; did you mean {:?}?", hold.id),
        None => anyhow!("there is no hold {id:?}; `locktide hold list` shows the names"),
    }
}

impl Removed {
    fn new(state: &GcState, hold: &Hold, now: Timestamp) -> Self {
        let mut without = state.clone();
        without.holds.retain(|other| other.id != hold.id);
        let (limit, blocker) = without.limit(now);
        // A GC that has passed the hold already does not start from it.
        let from = state.limit(now).0.max(state.gc_safe_point);
        Self {
            dry_run: false,
            hold: ShownHold::new(hold, now),
            gc_limit: Date(limit),
            limited_by: blocker,
            jump_seconds: Age(limit.duration_since(from)),
            unprotected_backups: Vec::new(),
        }
    }
}

impl Display for Removed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { dry_run, hold, gc_limit, limited_by, jump_seconds: jump, .. } = self;
        let (did, may) = match dry_run {
            true => ("Dry run. Would remove", "could then"),
            false => ("Removed", "may now"),
        };
        writeln!(f, "{did} the hold {hold}.")?;
        match limited_by {
            Some(next) if jump.0.is_zero() => {
                writeln!(f, "GC can go no further than before: {next} stops it at {gc_limit}.")?;
            }
            Some(next) => {
                writeln!(
                    f,
                    "GC {may} jump by up to {jump}, to {gc_limit}, where {next} stops it."
                )?;
            }
            None => writeln!(f, "GC {may} jump by up to {jump}, as far as its retention allows.")?,
        }
        for backup in &self.unprotected_backups {
            let (task, checkpoint) = (&backup.task, Date(backup.checkpoint));
            writeln!(
                f,
                "WARNING: backup task {task:?} has no other hold. Once GC passes its checkpoint of \
                 {checkpoint}, it cannot resume, and nothing later can be restored without a new \
                 full backup."
            )?;
        }
        if !dry_run {
            let at = hold.at.0;
            writeln!(f, "Until it does, `locktide hold add` with --at {at} puts the hold back.")?;
        }
        Ok(())
    }
}
