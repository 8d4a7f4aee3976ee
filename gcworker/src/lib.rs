//! Garbage collection rounds for a TiKV cluster.
//!
//! TiKV drops old versions up to the GC safe point that it reads from PD, but
//! never moves that point itself. Moving it is dangerous. A lock's fate is
//! recorded only on its transaction's primary key, so once that record is
//! dropped, a committed transaction looks rolled back. A round therefore goes:
//!
//! ```text
//! claim     ask PD for now - retention; holds may grant less
//! publish   readers poll the grant, and fail rather than read below it
//! sweep     end every transaction that started below it, in every region
//! wait      until each reader has had time to poll (this overlaps the sweep)
//! advance   only now may TiKV drop versions
//! ```
//!
//! A round keeps nothing for the next. Each claims afresh and sweeps
//! everything, so one that died at any step is finished by running another.
//!
//! The worker knows nothing of log backup: to it, a backup is one more hold.
//! A caller that knows more can hand in a [`ClaimCheck`].
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use gcworker::{Backend, Config, Worker};
//! use lockresolver::Resolver;
//! use locktide_client::Client;
//!
//! # async fn collect() -> Result<(), Box<dyn std::error::Error>> {
//! let client = Client::connect(locktide_client::Config::new(["127.0.0.1:2379"])).await?;
//! let backend = Backend::new(client.clone(), Resolver::new(client));
//! let worker = Worker::new(backend, Config::new(Duration::from_secs(3 * 3600)))?;
//! println!("{}", worker.run_once().await?);
//! # Ok(())
//! # }
//! ```

mod backend;
mod check;
mod config;
mod error;
mod lookahead;
mod plan;
mod report;
mod round;
mod schedule;
mod timed_sweep;
mod worker;

pub use backend::Backend;
pub use check::{ClaimCheck, Clearance};
pub use config::Config;
pub use error::{Error, Refusal, Step};
pub use plan::Plan;
pub use report::{Outcome, Report};
pub use schedule::Event;
pub use worker::{Phase, Worker};
