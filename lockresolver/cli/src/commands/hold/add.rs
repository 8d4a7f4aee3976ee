//! `locktide hold add`.

use std::fmt::{self, Display};
use std::time::Duration;

use anyhow::bail;
use locktide_ops::gcutil::{Hold, Holds, Timestamp};
use serde::Serialize;

use super::{ShownHold, explain, named, read_state, warn_of_other_runner};
use crate::connection::Connection;
use crate::exit::{Exit, Refused};
use crate::output::{Age, Date, Output};
use crate::parse::{self, TimeSpec};

const EXAMPLES: &str = "\
Examples:
  locktide hold add before-upgrade --pd 10.0.0.1:2379 --ttl 2d
  locktide hold add audit --pd 10.0.0.1:2379 --at '2026-03-01 09:00 UTC' --ttl 12h

To extend a hold, add it again without --at: it keeps its time.";

/// PD counts whole seconds, so a hold that was just added can show a little more than its TTL.
const TTL_SLACK: Duration = Duration::from_secs(2);

/// Keep GC from passing a point in time, until the hold expires or is removed
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The name of the hold
    id: String,

    /// The snapshot to keep: a TSO, a date or an age such as 3h [default: that of the hold with
    /// this name, or now]
    #[arg(long, value_name = "TIME", value_parser = parse::time)]
    at: Option<TimeSpec>,

    /// How long the hold lasts; there is no default, since a forgotten hold fills the disks
    #[arg(long, value_name = "DURATION", value_parser = parse::positive_duration)]
    ttl: Duration,

    /// Allow moving a hold that has this name to a later time, or making it expire sooner
    #[arg(long)]
    replace: bool,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Debug, Serialize)]
struct Added {
    #[serde(flatten)]
    hold: ShownHold,
    expires_at: Date,
    replaced: Option<ShownHold>,
}

pub async fn run(args: Args, output: Output) -> anyhow::Result<Exit> {
    let cluster = args.connection.connect().await?;
    let client = cluster.client();
    let (state, now) = read_state(client).await?;
    let old = named(&state, &args.id);
    let at = match args.at {
        Some(at) => at.resolve(now)?,
        None => old.map_or(now, |old| old.at),
    };
    if let Some(old) = old.filter(|_| !args.replace)
        && let Some(harm) = weakening(old, at, args.ttl)
    {
        let old = ShownHold::new(old, now);
        bail!(Refused(format!(
            "there is a hold {old}, and this would {harm}; --replace allows it"
        )));
    }
    client.hold(&args.id, at, args.ttl).await.map_err(|error| explain(error, at))?;
    warn_of_other_runner(&cluster).await;
    output.print(&Added {
        hold: ShownHold::new(&Hold::new(&args.id, at, Some(args.ttl)), now),
        expires_at: Date(now.saturating_add(args.ttl)),
        replaced: old.map(|old| ShownHold::new(old, now)),
    })?;
    Ok(Exit::Done)
}

/// Says how a hold at `at` for `ttl` would protect less than `old` does, if it would.
fn weakening(old: &Hold, at: Timestamp, ttl: Duration) -> Option<&'static str> {
    if at > old.at {
        return Some("move it later, so that GC could drop what it keeps");
    }
    old.expires_in.is_none_or(|left| left > ttl + TTL_SLACK).then_some("make it expire sooner")
}

impl Display for Added {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_renewal = self.replaced.as_ref().is_some_and(|old| old.at == self.hold.at);
        writeln!(f, "{} the hold {}.", if is_renewal { "Renewed" } else { "Added" }, self.hold)?;
        writeln!(f, "TSO      {}", self.hold.at.0)?;
        let left = self.hold.expires_in_seconds.unwrap_or(Age(Duration::ZERO));
        writeln!(f, "Expires  {}, in {left}", self.expires_at)?;
        match &self.replaced {
            Some(old) if old.at < self.hold.at => {
                writeln!(f, "Warning  it replaces {old} (TSO {}), which GC may pass", old.at.0)
            }
            Some(old) if !is_renewal => writeln!(f, "Replaces {old}"),
            _ => Ok(()),
        }
    }
}
