//! The handle that plugs the client and the resolver into each job.

use std::time::Duration;

use gcutil::{Clock, Result, Sweep};
use gcworker::Worker;
use lockresolver::{Census, Filter, Inspector, Resolver};
use locktide_client::{Client, HoldGuard};
use reclaim::Reclaimer;

use crate::layout;

/// A connected TiKV cluster. Clones share the connection, and its limits on load.
///
/// For TLS or other settings, connect a [`Client`] and convert it with [`From`].
#[derive(Clone, Debug)]
pub struct Cluster(Client);

impl Cluster {
    /// Connects in plaintext, given one or more members of PD as `host:port`.
    pub async fn connect(pd: impl IntoIterator<Item = impl Into<String>>) -> Result<Self> {
        Client::connect(locktide_client::Config::new(pd)).await.map(Self)
    }

    /// Returns the client, which implements the traits of [`gcutil`].
    pub fn client(&self) -> &Client {
        &self.0
    }

    /// Returns a worker that plans and runs GC rounds, or what is wrong with `config`.
    pub fn gc(&self, config: gcworker::Config) -> Result<Worker, gcworker::Error> {
        Worker::new(gcworker::Backend::new(self.0.clone(), self.resolver()), config)
    }

    /// Returns what counts garbage and compacts it away, or what is wrong with `config`.
    ///
    /// Keys are told apart by [`layout::owner`], whatever `config` says of their owners.
    pub fn reclaimer(&self, mut config: reclaim::Config) -> Result<Reclaimer, reclaim::Error> {
        config.owner_of = |key| {
            let layout::Owner { prefix, name } = layout::owner(key);
            reclaim::Owner::new(prefix, name)
        };
        Reclaimer::new(reclaim::Backend::new(self.0.clone()), config)
    }

    /// Lists the transactions that hold the selected locks, and changes nothing.
    ///
    /// Ranges and primaries that cannot be read are in the result, and are no error.
    pub async fn locks(&self, filter: &Filter) -> Result<Census> {
        Inspector::new(self.0.clone()).census(filter).await
    }

    /// Settles the selected locks whose transactions have ended or expired. It is safe at any time.
    ///
    /// Ranges that fail are in the result, and are no error.
    pub async fn resolve_locks(&self, filter: &Filter) -> Result<Sweep> {
        self.resolver().resolve_expired(filter).await
    }

    /// Keeps the present snapshot readable until the guard is released, replacing any hold named
    /// `id`. The hold outlives a crash by `ttl`. [`Client::keep_hold`] takes an earlier snapshot.
    pub async fn hold(&self, id: &str, ttl: Duration) -> Result<HoldGuard> {
        self.0.keep_hold(id, self.0.now().await?, ttl).await
    }

    pub(crate) fn resolver(&self) -> Resolver {
        Resolver::new(self.0.clone())
    }
}

impl From<Client> for Cluster {
    fn from(client: Client) -> Self {
        Self(client)
    }
}
