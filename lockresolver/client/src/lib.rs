//! PD, TiKV and etcd on the wire, behind the types and traits of [`gcutil`].
//!
//! A [`Client`] needs one PD address. It finds the other members and the stores, follows leaders,
//! splits and merges, and retries what can be retried. It is not a general TiKV client: it has the
//! calls that settling locks, moving safe points and advancing a log backup need.
//!
//! An application uses it to keep a snapshot readable for as long as a job runs:
//!
//! ```
//! use std::time::Duration;
//!
//! use gcutil::Clock;
//! use locktide_client::{Client, Config};
//!
//! # async fn dump(_: gcutil::Timestamp) {}
//! async fn dump_under_a_hold() -> gcutil::Result<()> {
//!     let client = Client::connect(Config::new(["127.0.0.1:2379"])).await?;
//!     let snapshot = client.now().await?;
//!     let mut hold = client.keep_hold("nightly-dump", snapshot, Duration::from_secs(600)).await?;
//!     tokio::select! {
//!         error = hold.lost() => return Err(error),
//!         () = dump(snapshot) => {}
//!     }
//!     hold.release().await
//! }
//! ```
//!
//! What every call promises:
//!
//! - It has a deadline, and its retries have a budget.
//! - It scans, asks and holds at no timestamp that PD has not reached, since one can crash a store.
//! - A reply that breaks the protocol, or names a lock type or an action that this version does
//!   not know, is an error of kind [`Protocol`](gcutil::ErrorKind::Protocol) and never a verdict.
//! - It keeps to [`Config::store_concurrency`] and [`Config::scan_rate`], retries included, and
//!   waits only on the stores that it needs.
//!
//! Items that these pages hide serve `locktide-lockresolver`, and are exempt from semver.

mod backup;
mod config;
mod etcd;
mod gc;
mod pd;
mod resolved_ts;
mod routing;
mod storage;
mod tikv;
mod transport;
mod txn;

use std::fmt;
use std::sync::Arc;

use gcutil::{Error, ErrorKind, Result};
pub use locktide_proto::Connector;

pub use crate::config::{Config, Tls};
use crate::etcd::Etcd;
pub use crate::etcd::roster::{Job, Part, Process, Settings};
pub use crate::gc::HoldGuard;
use crate::pd::Pd;
use crate::routing::Router;
#[doc(hidden)]
pub use crate::tikv::History;
use crate::tikv::{CrashGuard, Stores};
use crate::transport::TcpConnector;
pub use crate::txn::Outcome;
#[doc(hidden)]
pub use crate::txn::{Applied, Expiry, Newest, SecondaryStatus, StatusQuery, TxnStatus};

/// A connection to one cluster. Clones share it, and its limits.
///
/// Most of what it does is in the traits of [`gcutil`] that it implements. It must be used inside
/// a tokio runtime, and leaves no task running once its last clone is dropped.
#[derive(Clone)]
pub struct Client(Arc<Parts>);

struct Parts {
    name: String,
    pd: Arc<Pd>,
    etcd: Etcd,
    router: Router,
    stores: Stores,
    guard: CrashGuard,
}

impl Client {
    /// Connects over the network.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidInput`] for a bad address or unusable TLS files, and
    /// [`ErrorKind::Unavailable`], with the reason for each address, if no member of PD answers.
    pub async fn connect(config: Config) -> Result<Self> {
        let connector = TcpConnector::new(config.tls.clone()).await.map_err(invalid)?;
        Self::connect_with(config, Arc::new(connector)).await
    }

    /// Connects through `connector`, such as that of a mock cluster. [`Config::tls`] is not used.
    ///
    /// # Errors
    ///
    /// As for [`connect`](Self::connect).
    pub async fn connect_with(config: Config, connector: Arc<dyn Connector>) -> Result<Self> {
        let pd = Arc::new(Pd::connect(&config.pd, connector.clone()).await?);
        Ok(Self(Arc::new(Parts {
            etcd: Etcd::new(pd.clone()),
            router: Router::new(pd.clone()),
            stores: Stores::new(pd.clone(), connector, &config),
            guard: CrashGuard::default(),
            pd,
            name: config.name,
        })))
    }

    /// Returns the id of the cluster. The client never talks to another.
    pub fn cluster_id(&self) -> u64 {
        self.pd().cluster_id()
    }

    fn name(&self) -> &str {
        &self.0.name
    }

    fn pd(&self) -> &Pd {
        &self.0.pd
    }

    fn etcd(&self) -> &Etcd {
        &self.0.etcd
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("cluster_id", &self.cluster_id()).finish_non_exhaustive()
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn broken(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Protocol, message)
}

fn refused(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Refused, message)
}

fn unavailable(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Unavailable, message)
}
