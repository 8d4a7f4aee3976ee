use std::sync::Arc;
use std::time::Duration;

use gcutil::{KeyRange, Policy, Sweep, SweepOptions, Sweeper, Tally, TxnSafePoint};
use lockresolver::{Filter, Resolver};
use locktide_client::{Client, Config};
use mockstore::{Builder, Cluster, Debris, Fate, Txn};

pub const HOUR: Duration = Duration::from_secs(3600);
/// One key in each region of [`Stack::new`].
pub const KEYS: [&str; 3] = ["a", "h", "x"];

/// A cluster, and the real client and resolver on it.
pub struct Stack {
    pub cluster: Cluster,
    pub client: Client,
    pub resolver: Resolver,
    pub options: SweepOptions,
}

/// The two ways in which a dead client's transaction meets its end.
#[derive(Clone, Copy, Debug)]
pub enum Ending {
    Forced,
    Expired,
}

pub const ENDINGS: [Ending; 2] = [Ending::Forced, Ending::Expired];

impl Stack {
    pub async fn new() -> Self {
        Self::on(Cluster::builder().splits(["g", "m"])).await
    }

    pub async fn on(cluster: Builder) -> Self {
        let cluster = cluster.build();
        let config = Config::new(cluster.pd_addresses());
        let client = Client::connect_with(config, cluster.connector()).await.unwrap();
        let resolver = Resolver::new(client.clone());
        Self { cluster, client, resolver, options: SweepOptions::default() }
    }

    /// Forces every transaction that has started.
    pub async fn force(&self) -> Sweep {
        let policy = Policy::Force(TxnSafePoint::granted(self.cluster.now()));
        let (resolver, locator) = (Arc::new(self.resolver.clone()), Arc::new(self.client.clone()));
        Sweeper::new(resolver, locator, self.options.clone()).sweep(KeyRange::all(), policy).await
    }

    pub async fn expired_only(&self) -> Sweep {
        let mut filter = Filter::default();
        filter.sweep = self.options.clone();
        self.resolver.resolve_expired(&filter).await.unwrap()
    }

    /// Ends everything that was planted with a TTL under an hour, and returns the sweep as it is.
    pub async fn try_end(&self, ending: Ending) -> Sweep {
        match ending {
            Ending::Forced => self.force().await,
            Ending::Expired => {
                self.cluster.advance_clock(HOUR);
                self.expired_only().await
            }
        }
    }

    pub async fn end(&self, ending: Ending) -> Tally {
        let sweep = self.try_end(ending).await;
        assert!(sweep.is_complete(), "{ending:?}: {}", first_failure(&sweep));
        assert_eq!(self.cluster.locks(), [], "{ending:?}");
        sweep.tally
    }
}

/// The fate that a correct resolver gives `txn`, which was left as `debris`.
pub fn due_fate(txn: &Txn, debris: Debris) -> Fate {
    if debris.must_commit() { Fate::Committed(txn.commit_ts().unwrap()) } else { Fate::RolledBack }
}

pub fn first_failure(sweep: &Sweep) -> String {
    format!("{:#}", sweep.failures.first().expect("a range failed").to_error())
}

/// The `n`th set of keys that lie as [`KEYS`] do.
pub fn keys(n: usize) -> [String; 3] {
    KEYS.map(|key| format!("{key}{n:05}"))
}
