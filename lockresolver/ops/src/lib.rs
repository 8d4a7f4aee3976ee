//! Keeps a TiKV cluster's locks, garbage collection and log-backup checkpoint moving, from inside
//! your own program. Start from a [`Cluster`]:
//!
//! ```no_run
//! # async fn collect() -> Result<(), Box<dyn std::error::Error>> {
//! use locktide_ops::{Cluster, GcConfig};
//!
//! let cluster = Cluster::connect(["10.0.0.1:2379"]).await?;
//! let retention = std::time::Duration::from_secs(24 * 3600);
//! println!("{}", cluster.gc(GcConfig::new(retention))?.run_once().await?);
//! # Ok(())
//! # }
//! ```
//!
//! The crates below this one are re-exported whole, so no other dependency is needed. The `serde`
//! feature makes every report `Serialize`. Items that these pages hide serve the `locktide` binary,
//! and are exempt from semver.

mod backup;
mod cluster;
mod daemon;
pub mod diagnosis;
pub mod layout;
#[doc(hidden)]
pub mod units;

pub use advancer::{self, Config as AdvancerConfig};
pub use gcutil::{self, Error, ErrorKind, KeyRange, KeyStyle, Result, Sweep, Timestamp};
pub use gcworker::{self, Config as GcConfig, Worker};
pub use janitor::{self, Config as JanitorConfig};
pub use lockresolver::{self, Census, Filter};
pub use locktide_client::{self as client, Client, HoldGuard};

pub use reclaim::{self, Config as ReclaimConfig, Reclaimer};

pub use crate::backup::{Backup, BackupAtRisk, BackupState, Overview};
pub use crate::cluster::Cluster;
#[doc(hidden)]
pub use crate::daemon::explain_refusal;
pub use crate::daemon::{Daemon, Event};
pub use crate::diagnosis::Diagnosis;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct Manual;
