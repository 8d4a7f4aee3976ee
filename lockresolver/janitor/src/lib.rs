//! Clears the locks of crashed TiKV clients within a minute, and scans no healthy cluster.
//!
//! A region's resolved timestamp stops at its oldest prewritten put or delete, and a store gives
//! the lowest in any range in one call. So each tick asks every store once, and only an old answer
//! leads to more:
//!
//! ```text
//! 0 s    a client prewrites, and dies
//! 3 s    its locks expire
//! 45 s   a store trails by more than a healthy one can     search    bisect down to the region
//!        the region's leader trails too, and counts a lock pins      so it is worth a scan
//!        the primary says that the transaction is over     janitor   settle it
//! ```
//!
//! The invariant: it ends only what is decided or expired, and nothing that started in the last
//! 30 s. Its [`Backend`] has no safe points, so it cannot come by the right to do more.
//!
//! ```no_run
//! use janitor::{Backend, Config, Janitor};
//! use lockresolver::Resolver;
//! use locktide_client::Client;
//!
//! # async fn tick() -> gcutil::Result<()> {
//! let client = Client::connect(locktide_client::Config::new(["127.0.0.1:2379"])).await?;
//! let backend = Backend::new(client.clone(), Resolver::new(client));
//! let report = Janitor::new(backend, Config::default())?.run_once().await?;
//! println!("cleared {} orphans", report.cleared.len());
//! # Ok(())
//! # }
//! ```

mod config;
mod hidden;
mod janitor;
mod landmarks;
mod lookout;
mod pins;
mod report;
mod schedule;
mod search;
mod witness;

pub use self::config::Config;
pub use self::janitor::{Backend, Janitor};
pub use self::lookout::survey;
pub use self::report::{Cause, Orphan, Pin, Report, StoreLag};
pub use self::schedule::Event;
