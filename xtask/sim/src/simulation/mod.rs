//! The whole product on a mock cluster, under faults, in virtual time.
//!
//! A [`Scenario`] is a cluster and a list of steps. Running one has two phases:
//!
//! ```text
//! chaos      clients run and crash, daemons crash, freeze and overlap, the cluster fails
//! recovery   the faults stop; orphans must clear, and checkpoint and safe point must move
//! ```
//!
//! Throughout, the invariants are checked after each step and before each request:
//!
//! | Module | Checks |
//! |---|---|
//! | `ledger` | a transaction ends all-or-nothing, a live one is spared, and committed data stays on every replica |
//! | `safe_points` | safe points and checkpoint only rise, and pass no lock, hold or commit not in storage |
//! | `observed_resolver`, `reports` | no commit is pushed, each error has a cause, a healthy cluster sees no extra scan |
//! | `inspection` | listing and planning write nothing, and the listing has every lock |
//!
//! One thread runs a case and no wall time enters it, so a scenario always runs the same way.

mod choice;
mod client;
mod cluster_event;
mod coverage;
mod generate;
mod inspection;
mod ledger;
mod observed_resolver;
mod panics;
mod perform;
mod process;
mod recovery;
mod reports;
mod safe_points;
mod scenario;
mod search;
mod world;

use std::hash::Hasher;
use std::mem::take;
use std::time::Duration;

pub use coverage::Coverage;
use parking_lot::Mutex;
pub use scenario::Scenario;
pub use search::{Failure, Totals, search};
use tokio::time::sleep;
use world::World;

/// What came of one case.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Run {
    /// The first invariant that broke, if any did.
    pub violation: Option<String>,
    /// What occurred.
    pub coverage: Coverage,
    /// How many requests the product sent.
    pub requests: u64,
    /// A hash of the time, the target and the kind of each of them.
    pub digest: u64,
    /// Each action and request, if the run was traced.
    pub trace: Vec<String>,
}

impl Scenario {
    /// Runs the case on a runtime of its own.
    pub fn run(&self) -> Run {
        self.run_with(None)
    }

    /// Runs the case, and keeps a line for each action and request.
    pub fn trace(&self) -> Run {
        self.run_with(Some(Vec::new()))
    }

    fn run_with(&self, trace: Option<Vec<String>>) -> Run {
        // The product draws the jitter of its retries from this thread's generator.
        fastrand::seed(0);
        let (run, panic) = panics::catch(|| {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            let runtime = runtime.enable_time().start_paused(true).build();
            runtime.expect("a runtime without I/O always builds").block_on(self.simulate(trace))
        });
        let run = run.unwrap_or_default();
        Run { violation: panic.or(run.violation), ..run }
    }

    async fn simulate(&self, trace: Option<Vec<String>>) -> Run {
        let world = World::create(self, trace);
        let violated = world.lock().violated.clone();
        let ending = tokio::select! {
            biased;
            () = violated.notified() => Ok(()),
            ending = self.play(&world) => ending,
        };
        let mut world = world.lock();
        world.require(ending);
        // The mock notes each request that would crash TiKV, as one from PD's future does.
        let crash = world.cluster.take_crashes().into_iter().next();
        Run {
            violation: crash.or(world.violation.take()),
            coverage: take(&mut world.coverage),
            requests: world.requests,
            digest: world.digest.finish(),
            trace: world.trace.take().unwrap_or_default(),
        }
    }

    async fn play(&self, world: &Mutex<World>) -> Result<(), String> {
        for step in &self.steps {
            if step.after_ms > 0 {
                sleep(Duration::from_millis(step.after_ms)).await;
            }
            match step.at {
                Some(call) => world.lock().deferred.push((call.0, step.action.clone())),
                None => world.lock().perform(&step.action),
            }
        }
        recovery::recover(world).await
    }
}
