//! `locktide hold list`. It uses only the calls that read.

use std::fmt::{self, Display};

use serde::Serialize;

use super::{ShownHold, read_state};
use crate::connection::Connection;
use crate::exit::Exit;
use crate::output::{Age, Date, Output, Table};

const EXAMPLES: &str = "\
Examples:
  locktide hold list --pd 10.0.0.1:2379

GC cannot pass the first hold listed. `locktide status` says who is likely to own it.";

/// Show the holds that have not expired, earliest first, and change nothing
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Listing {
    now: Date,
    /// `None` if GC has never run.
    gc_safe_point: Option<Date>,
    holds: Vec<Row>,
}

#[derive(Debug, Serialize)]
struct Row {
    #[serde(flatten)]
    hold: ShownHold,
    /// Legacy PD lets a GC runner ignore holds, and goes on listing those that it has passed.
    passed_by_gc: bool,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    let (state, now) = read_state(args.connection.connect().await?.client()).await?;
    let rows = state.holds.iter().map(|hold| Row {
        hold: ShownHold::new(hold, now),
        passed_by_gc: hold.at < state.gc_safe_point,
    });
    let gc_safe_point = Date::if_set(state.gc_safe_point);
    output.print(&Listing { now: Date(now), gc_safe_point, holds: rows.collect() })?;
    Ok(Exit::Done)
}

impl Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.holds.is_empty() {
            write!(f, "No holds. ")?;
        } else {
            let mut table = Table::new(["HOLD", "AT", "TSO", "AGE", "EXPIRES"]);
            for Row { hold, .. } in &self.holds {
                let expires = hold.expires_in_seconds.map_or("never".into(), |t| format!("in {t}"));
                table.row([&hold.id, &hold.at, &hold.at.0, &hold.age_seconds, &expires]);
            }
            writeln!(f, "{table}")?;
        }
        match self.gc_safe_point {
            None => writeln!(f, "GC has never run.")?,
            Some(at) => {
                writeln!(f, "GC safe point {at}, {} old.", Age(self.now.0.duration_since(at.0)))?
            }
        }
        for Row { hold, .. } in self.holds.iter().filter(|row| row.passed_by_gc) {
            writeln!(f, "Warning  GC has already passed {:?}; its snapshot may be gone", hold.id)?;
        }
        Ok(())
    }
}
