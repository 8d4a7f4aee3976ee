//! Counts the garbage in a TiKV cluster, and compacts it away.
//!
//! Moving the GC safe point frees nothing. Each replica drops old versions only when RocksDB
//! compacts the files that hold them, and a deleted key takes several compactions:
//!
//! ```text
//! write, pass 1    drops the versions under the key's mark; long values get a tombstone
//! write, pass 2    finds the mark alone, and has the GC worker write a tombstone over it
//! write, pass 3    drops the mark and its tombstone
//! default          drops the long values and their tombstones
//! ```
//!
//! A [`Reclaimer`] surveys a store, plans the ranges that are mostly garbage, takes each through
//! those steps, and surveys again, because a store answers OK whatever happened.
//!
//! **It removes only what the GC safe point has already given up.** TiKV's own filter decides that.
//! Nothing here moves a safe point or deletes a key, so a wrong estimate can only waste work.
//!
//! ```no_run
//! # async fn give_back() -> Result<(), Box<dyn std::error::Error>> {
//! use locktide_client::Client;
//! use reclaim::{Backend, Config, Reclaimer};
//!
//! let client = Client::connect(locktide_client::Config::new(["10.0.0.1:2379"])).await?;
//! let reclaimer = Reclaimer::new(Backend::new(client), Config::default())?;
//! let report = reclaimer.run_once(std::future::pending()).await?;
//! println!("{} bytes came back", report.reclaimed_bytes());
//! # Ok(())
//! # }
//! ```

mod compactor;
mod config;
mod counts;
mod glance;
mod plan;
mod reclaimer;
mod report;
mod run;
mod schedule;
mod space;
mod survey;
mod window;

pub use crate::config::{Backend, Config, Owner};
pub use crate::counts::Counts;
pub use crate::plan::Target;
pub use crate::reclaimer::{Error, Phase, Reclaimer};
pub use crate::report::{Ending, Measure, Report, Setback, StoreReport};
pub use crate::schedule::Event;
pub use crate::space::{OwnerSpace, RangeSpace, Space, StoreSpace};
pub use crate::window::Window;
