//! `locktide run`: the flags of the daemon, and its metrics.

mod flags;
mod http;
mod janitor;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::bail;
use locktide_ops::advancer::{Report, Standing};
use locktide_ops::client::Client;
use locktide_ops::{Cluster, Daemon, Event};
use tokio::time::sleep;

use self::flags::AdvancerFlags;
use self::janitor::JanitorFlags;
use super::gc::RoundFlags;
use crate::connection::Connection;
use crate::exit::{Exit, Usage};
use crate::metrics::Metrics;
use crate::output::{Age, RedactFlag};
use crate::parse;
use crate::signal::Shutdown;

/// Keeps an outage at start-up from becoming a busy loop.
const RECONNECT_PAUSE: Duration = Duration::from_secs(2);

const EXAMPLES: &str = "\
Examples:
  locktide run --pd 10.0.0.1:2379 --retention 24h --status-addr 127.0.0.1:9479
  locktide run --pd 10.0.0.1:2379 --observe
  locktide run --config /etc/locktide/locktide.toml

Run it on two or more machines: they elect one leader for each job. Its only output is its
log, so --json means --log-format json.";

/// Run the daemon: the janitor and the log-backup advancer, plus GC when a retention is given
#[derive(Debug, clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Serve /metrics, /healthz and /readyz on this HOST:PORT [default: off]
    #[arg(long, value_name = "ADDR", env = "LOCKTIDE_STATUS_ADDR", value_parser = http::address)]
    status_addr: Option<String>,

    #[command(flatten)]
    redact: RedactFlag,

    #[command(flatten)]
    connection: Connection,

    #[command(flatten)]
    round: RoundFlags,

    /// Time from the start of one GC round to the start of the next
    #[arg(long, value_name = "DURATION", env = "LOCKTIDE_GC_INTERVAL", help_heading = "GC")]
    #[arg(default_value = "10m", value_parser = parse::positive_duration)]
    gc_interval: Duration,

    #[command(flatten)]
    janitor: JanitorFlags,

    #[command(flatten)]
    advancer: AdvancerFlags,

    #[command(flatten)]
    reclaim: super::space::DaemonFlags,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    args.redact.apply();
    let connection = args.connection.config()?;
    let janitor = args.janitor.config()?;
    let advancer = args.advancer.config()?;
    let reclaim = args.reclaim.config();
    let mut gc = args.round.config(&args.connection);
    match &mut gc {
        Some(gc) => {
            gc.interval = args.gc_interval;
            let (retention, interval) = (Age(gc.retention), Age(gc.interval));
            tracing::info!("GC keeps {retention} of history, with a round every {interval}");
        }
        None if janitor.is_some() || advancer.is_some() || reclaim.is_some() => {
            tracing::info!("GC is off, because no --retention is given")
        }
        None => bail!(Usage(
            "nothing to do: --no-advancer with --no-janitor needs a --retention".to_owned()
        )),
    }

    let mut shutdown = Shutdown::listen()?;
    let mut stop = pin!(async {
        // Not inside the macro, which skips its arguments when the log level is higher.
        let signal = shutdown.requested().await;
        tracing::info!("stopping on {signal}");
    });
    let metrics = Arc::new(Metrics::new(gc.as_ref())?);
    // The endpoints come first, so that a supervisor sees a live process while PD is away.
    let _server = match &args.status_addr {
        Some(address) => Some(http::serve(address, metrics.clone()).await?),
        None => None,
    };
    let cluster = tokio::select! {
        biased;
        () = &mut stop => return Ok(Exit::Done),
        client = connect_with_retries(connection) => Cluster::from(client?),
    };
    tracing::info!("connected to cluster {}", cluster.client().cluster_id());
    metrics.cluster.read_through(cluster.clone());

    let (has_other_work, was_idle) =
        (gc.is_some() || janitor.is_some() || reclaim.is_some(), AtomicBool::new(false));
    let mut daemon = cluster.daemon().on_event(move |event| {
        metrics.count(event);
        if let (Event::Advancer(report), false) = (event, has_other_work) {
            warn_if_idle(report, &was_idle);
        }
    });
    daemon = daemon.backup_lag_limit(args.advancer.lag_limit());
    daemon = janitor.into_iter().fold(daemon, Daemon::janitor);
    daemon = advancer.into_iter().fold(daemon, Daemon::advancer);
    daemon = gc.into_iter().fold(daemon, Daemon::gc);
    daemon = reclaim.into_iter().fold(daemon, Daemon::reclaim);
    daemon.run(stop).await?;
    Ok(Exit::Done)
}

/// Waits out an outage, but not a mistake in the settings.
async fn connect_with_retries(
    config: locktide_ops::client::Config,
) -> locktide_ops::Result<Client> {
    let mut last_cause = String::new();
    loop {
        let cause = match Client::connect(config.clone()).await {
            Err(error) if error.is_transient() => format!("{error:#}"),
            connected => return connected,
        };
        if cause != last_cause {
            tracing::warn!("{cause}; trying again every {}", Age(RECONNECT_PAUSE));
            last_cause = cause;
        }
        sleep(RECONNECT_PAUSE).await;
    }
}

/// An advancer with no other job beside it and no task is most likely a forgotten flag.
fn warn_if_idle(report: &Report, was_idle: &AtomicBool) {
    if report.standing != Standing::Standby && report.problems.is_empty() {
        let is_idle = report.task.is_none();
        if !was_idle.swap(is_idle, Ordering::Relaxed) && is_idle {
            tracing::warn!("nothing to do until a backup task starts; for GC, pass --retention");
        }
    }
}
