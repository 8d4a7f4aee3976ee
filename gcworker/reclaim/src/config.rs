//! What a [`Reclaimer`](crate::Reclaimer) is given.

use std::sync::Arc;
use std::time::Duration;

use gcutil::storage::Storage;
use gcutil::{Clock, Key, KeyRange, RegionLocator, SafePoints};

use crate::Window;

/// The cluster, as far as reclaiming needs it. Of the safe points it only reads the state.
#[derive(Clone)]
#[non_exhaustive]
pub struct Backend {
    /// PD's time.
    pub clock: Arc<dyn Clock>,
    /// The list of stores.
    pub regions: Arc<dyn RegionLocator>,
    /// The GC safe point.
    pub safe_points: Arc<dyn SafePoints>,
    /// The stores' disks.
    pub storage: Arc<dyn Storage>,
}

impl Backend {
    /// Takes every part from one client.
    pub fn new(client: impl Clock + RegionLocator + SafePoints + Storage + 'static) -> Self {
        let client = Arc::new(client);
        let (clock, regions, safe_points) = (client.clone(), client.clone(), client.clone());
        Self { clock, regions, safe_points, storage: client }
    }
}

/// What to look at, and what is worth compacting.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Config {
    /// The keys to look at. All of them by default.
    pub range: KeyRange,
    /// The share of a range that must be ready to go, above 0 and at most 1. One half by default.
    pub threshold: f64,
    /// A survey stops reading into memtables once it has this many versions. 500,000 by default.
    pub sample_versions: u64,
    /// No further range is begun once a run has lasted this long. Up to four that were begun are
    /// finished. No limit by default.
    pub time_limit: Option<Duration>,
    /// The time of day at which [`run`](crate::Reclaimer::run) compacts. Any by default.
    pub window: Option<Window>,
    /// Says whose a key is. By default all keys have one owner.
    pub owner_of: fn(&Key) -> Owner,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            range: KeyRange::all(),
            threshold: 0.5,
            sample_versions: 500_000,
            time_limit: None,
            window: None,
            owner_of: |_| Owner::default(),
        }
    }
}

/// The keys with one prefix, such as those of a volume or a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Owner {
    /// What each of its keys begins with.
    pub prefix: Key,
    /// What its application calls it.
    pub name: Option<String>,
}

impl Owner {
    /// Describes an owner.
    pub fn new(prefix: Key, name: Option<String>) -> Self {
        Self { prefix, name }
    }
}
