//! `cargo xtask acceptance`: each scenario on a fresh cluster, real or mock.

mod backup;
mod backup_task;
mod bank;
mod daemons;
mod deadlines;
mod hidden_lock;
mod juicefs;
mod orphans;
mod reshape;
mod space;
mod stage;
mod status;
mod unattended;
mod upgrade;

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use futures::{StreamExt, stream};
use gcutil::PdApi;
use tokio::time::Instant;
use xtask::build::{self, Peer, Profile};

use self::stage::{Programs, Stage};
use crate::cluster::{Binaries, Cluster, FLUSH_INTERVAL, Kind, Search, Shape, on_the_path};
use crate::crashes::{self, guard};
use crate::program::Program;
use crate::wait::beside;
use crate::wire::{Api, Wire};

#[derive(clap::Args)]
pub struct Args {
    /// The scenarios to run [default: all]
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    search: Search,
    /// The pd-server to upgrade to, of the new generation. Without it, `upgrade` is not run
    #[arg(long, value_name = "FILE")]
    new_pd: Option<PathBuf>,
    /// Run on mockstore, once for each generation of PD
    #[arg(long, conflicts_with_all = ["bin", "new_pd"])]
    mock: bool,
    /// Run `crashes` on a throwaway cluster of yours, without TLS. That moves its GC safe point,
    /// which cannot be undone
    #[arg(long, value_name = "ADDR", conflicts_with_all = ["bin", "new_pd", "mock", "scenarios"])]
    pd: Option<String>,
    /// Scenarios to run at once [default: 1, or all on the mock]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// The binary under test [default: a build of this workspace]
    #[arg(long, value_name = "FILE")]
    locktide: Option<PathBuf>,
    /// How long `unattended` lasts
    #[arg(long, value_name = "N", default_value = "30")]
    minutes: NonZeroU32,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scenario {
    /// client-go is killed and GC cleans up, while regions change and nodes die
    Bank,
    /// The checkpoint promises only what the backup holds, under the same faults
    Backup,
    /// The advancer clears orphans, also across a split or merge, and spares a live transaction
    Orphans,
    /// The janitor clears a lock that a client's rollback has hidden from the resolved ts
    HiddenLock,
    /// The checkpoint promises only what the backup holds, after uploads have failed
    FailedUpload,
    /// The same after a pause, a leader move and a resume
    Pause,
    /// `status` shows an orphan, a dead daemon, lost stores and a frozen PD, in time
    Status,
    /// One of two daemons works, and the other takes over
    TwoDaemons,
    /// Every kind of crashed transaction is listed and settled rightly
    Crashes,
    /// One listing and one round on the same, over mutual TLS
    Tls,
    /// One listing and one round on the same, on API V2
    ApiV2,
    /// `space` counts garbage of every kind, and `reclaim` removes it and nothing else
    Space,
    /// A hold and a daemon live through an upgrade of PD in place
    Upgrade,
    /// tikv-client is killed and GC cleans up. On real servers it runs only if it is named
    RustBank,
    /// The daemon cleans up after the `juicefs` on the PATH. On the mock it runs only if it is named
    Juicefs,
    /// A daemon with the sample config is left alone beside killed clients. It runs only if it is named
    Unattended,
}

const NO_JUICEFS: &str = "`juicefs` needs a juicefs program on the PATH";

pub async fn run(args: Args) -> Result<()> {
    let locktide = || match &args.locktide {
        Some(file) => Ok(std::path::absolute(file)?),
        None => build::binary("locktide", Profile::Debug),
    };
    if let Some(pd) = &args.pd {
        let wire = Wire::connect(vec![pd.clone()], None, Api::V1).await?;
        guard::refuse_other_data(&wire).await?;
        let locktide = Program::locktide(&locktide()?, vec!["--pd".into(), pd.into()]);
        println!("acceptance passed: {}", crashes::run(&wire, &locktide).await?);
        return Ok(());
    }

    let mut scenarios = match args.scenarios.is_empty() {
        true => Scenario::value_variants().to_vec(),
        false => args.scenarios.clone(),
    };
    let mut left_out = String::new();
    if args.scenarios.is_empty() {
        scenarios.retain(|&s| s != Scenario::Unattended && !(s == Scenario::Juicefs && args.mock));
    }
    if scenarios.contains(&Scenario::Juicefs) && on_the_path("juicefs").is_none() {
        ensure!(args.scenarios.is_empty(), NO_JUICEFS);
        scenarios.retain(|&scenario| scenario != Scenario::Juicefs);
        left_out += "; `juicefs` was NOT RUN, as there is no juicefs on the PATH";
    }
    let kinds = if args.mock {
        vec![Kind::Mock(PdApi::Legacy), Kind::Mock(PdApi::New)]
    } else {
        let binaries = Binaries { new_pd: args.new_pd.clone(), ..args.search.find()? };
        match &binaries.new_pd {
            Some(file) => ensure!(file.is_file(), "--new-pd: {} is no file", file.display()),
            None if scenarios.contains(&Scenario::Upgrade) => {
                ensure!(args.scenarios.is_empty(), "`upgrade` needs --new-pd");
                scenarios.retain(|&scenario| scenario != Scenario::Upgrade);
                left_out += "; `upgrade` was NOT RUN, as it needs --new-pd";
            }
            None => {}
        }
        // It tries another client's commits and not the servers, and would add half to their load.
        scenarios.retain(|&s| s != Scenario::RustBank || !args.scenarios.is_empty());
        println!("On {}", binaries.describe().await?);
        vec![Kind::Real(binaries)]
    };
    let programs = Programs::build(locktide()?, |peer| scenarios.iter().any(|s| s.needs(peer)))?;

    let runs = Vec::from_iter(scenarios.iter().flat_map(|s| kinds.iter().map(move |k| (*s, k))));
    let jobs = args.jobs.map_or(if args.mock { runs.len() } else { 1 }, NonZeroUsize::get);
    let outcomes =
        stream::iter(&runs).map(|(scenario, kind)| scenario.report(kind, &programs, &args));
    let passed = outcomes.buffer_unordered(jobs).filter(|&ok| async move { ok }).count().await;
    ensure!(passed == runs.len(), "{} of {} scenarios failed", runs.len() - passed, runs.len());
    println!("acceptance passed: {passed} scenarios, and no server panicked or exited{left_out}");
    Ok(())
}

impl Scenario {
    /// Prints the outcome, and tells whether it is a pass.
    async fn report(self, kind: &Kind, programs: &Programs, args: &Args) -> bool {
        let started = Instant::now();
        let outcome = self.run(kind, programs, args).await;
        let name = self.to_possible_value().expect("no scenario is hidden");
        let title = format!("{} ({kind}, {:.0?})", name.get_name(), started.elapsed());
        match &outcome {
            Ok(summary) => println!("ok      {title}: {summary}"),
            Err(error) => println!("FAILED  {title}: {error:#}"),
        }
        outcome.is_ok()
    }

    async fn run(self, kind: &Kind, programs: &Programs, args: &Args) -> Result<String> {
        let cluster = Cluster::start(kind, &self.shape()).await?;
        let outcome =
            beside(cluster.watch(), self.play(&Stage::new(&cluster, programs), args)).await;
        // The death of a server is the likely cause of whatever else went wrong.
        cluster.servers.check_alive().and(outcome).map_err(|error| cluster.keep_logs(error))
    }

    fn needs(self, peer: Peer) -> bool {
        match peer {
            Peer::Go => matches!(self, Self::Bank | Self::Backup | Self::Unattended),
            Peer::Rust => self == Self::RustBank,
        }
    }

    fn shape(self) -> Shape {
        let mut shape = Shape { flush_interval: Some(FLUSH_INTERVAL), ..Shape::default() };
        match self {
            Self::Bank | Self::Backup | Self::Upgrade => shape.pd_members = 3,
            Self::Tls => shape.tls = true,
            Self::ApiV2 => shape.api = Api::V2,
            // The fault needs a store to note its progress between two flushes. This is to the
            // short flush period about what the default, 10 s, is to the usual one.
            Self::Pause => shape.min_ts_interval = Some(Duration::from_secs(1)),
            _ => {}
        }
        shape
    }

    async fn play(self, stage: &Stage<'_>, args: &Args) -> Result<String> {
        match self {
            Self::Bank => bank::of_client_go(stage).await,
            Self::RustBank => bank::of_tikv_client(stage).await,
            Self::Backup => backup::under_load(stage).await,
            Self::Orphans => orphans::run(stage).await,
            Self::HiddenLock => hidden_lock::run(stage).await,
            Self::FailedUpload => backup::after_failed_uploads(stage).await,
            Self::Pause => backup::after_a_pause(stage).await,
            Self::Status => status::run(stage).await,
            Self::TwoDaemons => daemons::run(stage).await,
            Self::Crashes => crashes::run(stage.wire, &stage.locktide).await,
            Self::Tls | Self::ApiV2 => crashes::run_briefly(stage.wire, &stage.locktide).await,
            Self::Space => space::run(stage).await,
            Self::Upgrade => upgrade::run(stage).await,
            Self::Juicefs => {
                juicefs::run(stage, &on_the_path("juicefs").context(NO_JUICEFS)?).await
            }
            Self::Unattended => {
                let duration = args.minutes.get() * Duration::from_secs(60);
                let judges_memory = args.locktide.is_some();
                unattended::run(stage, unattended::Options { duration, judges_memory }).await
            }
        }
    }
}
