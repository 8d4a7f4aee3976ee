//! Advances TiKV's log-backup checkpoint, and clears the locks that pin it.
//!
//! Each store publishes a checkpoint per region when it flushes, about every 150 s. The task's
//! checkpoint is the lowest of them. A region's checkpoint cannot pass a lock, since the lock may
//! yet commit, so one crashed client stops the whole backup, and through the backup's hold, GC:
//!
//! ```text
//! flush      region 1   region 2   region 3
//! 10:00:00   10:00:00   10:00:00   10:00:00
//! 10:02:30   10:02:30   10:00:41   10:02:30   region 2 trails its own flush: scan it
//! 10:02:36   10:02:36   10:02:36   10:02:36   orphan rolled back, flush requested
//! ```
//!
//! The [`Advancer`] scans only such regions, and ends only transactions that have outlived their
//! TTL. It uses the etcd keys, the hold and the election of TiDB's advancer, so it can stand in
//! for that one, or [observe](Mode::Observe) beside it.
//!
//! The stored checkpoint never passes a commit that is not in the backup's storage, and the hold
//! never passes the stored checkpoint. TiKV claims too much after a failed upload or a pause, so a
//! store's value counts only once that store has flushed again, which the owner asks it to do.
//!
//! ```no_run
//! # async fn embed(shutdown: impl Future<Output = ()>) -> Result<(), Box<dyn std::error::Error>> {
//! use advancer::{Advancer, Backend, Config};
//! use locktide_client::Client;
//! use lockresolver::Resolver;
//!
//! let client = Client::connect(locktide_client::Config::new(["127.0.0.1:2379"])).await?;
//! let backend = Backend::new(client.clone(), Resolver::new(client));
//! let mut advancer = Advancer::new(backend, Config::default())?;
//! advancer.run(shutdown, |report| println!("{:?}", report.task)).await;
//! # Ok(())
//! # }
//! ```

// Imports lead one way: the loop (`daemon`, `advancer`, `session`), then the calls to the cluster
// (`publish`, `poll`, `scans`, `store`), then `state`, and last the settings and reports.
mod advancer;
mod backend;
mod config;
mod context;
mod daemon;
mod log;
mod poll;
mod problem;
mod publish;
mod report;
mod scans;
#[cfg(feature = "serde")]
mod serialize;
mod session;
mod slowest;
mod state;
mod store;

pub use advancer::Advancer;
pub use backend::Backend;
pub use config::{Config, Mode};
pub use problem::Problem;
pub use report::{Activity, Report, Standing, TaskReport};
pub use slowest::{Cause, Slowest};
