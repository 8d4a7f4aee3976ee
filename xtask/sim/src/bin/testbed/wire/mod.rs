//! The least client that can reach a cluster: ask PD, call the leader, and retry.
//!
//! It shares no routing with `locktide-client`, which is among the things under test.

mod debug;
mod etcd;
mod pd;
mod store;
pub mod txn;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};

pub use self::pd::Route;
pub(crate) use self::store::call;

/// Ends a call to a frozen node, and leaves a busy one time for the largest prewrite.
const DEADLINE: Duration = Duration::from_secs(20);

/// The version of TiKV's storage API.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Api {
    V1,
    V2,
}

impl Api {
    /// What every transactional key begins with. On V2 that is a mode and the default keyspace.
    pub fn key_prefix(self) -> &'static str {
        match self {
            Self::V1 => "",
            Self::V2 => "x\0\0\0",
        }
    }
}

#[derive(Clone)]
pub struct Wire(Rc<Shared>);

struct Shared {
    pd_addresses: Vec<String>,
    tls: Option<ClientTlsConfig>,
    api: Api,
    channels: RefCell<BTreeMap<String, Channel>>,
    pd_leader: RefCell<Option<pd::Leader>>,
    store_addresses: RefCell<BTreeMap<u64, String>>,
    /// By encoded start key.
    routes: RefCell<BTreeMap<Bytes, Route>>,
}

impl Wire {
    /// Reaches nothing until it is used.
    pub fn new(pd_addresses: Vec<String>, tls: Option<ClientTlsConfig>, api: Api) -> Self {
        let (channels, pd_leader, store_addresses, routes) = Default::default();
        Self(Rc::new(Shared {
            pd_addresses,
            tls,
            api,
            channels,
            pd_leader,
            store_addresses,
            routes,
        }))
    }

    /// Fails at once, and not after the usual retries, if PD is not there.
    pub async fn connect(pd: Vec<String>, tls: Option<ClientTlsConfig>, api: Api) -> Result<Self> {
        let wire = Self::new(pd, tls, api);
        wire.find_pd_leader().await?;
        Ok(wire)
    }

    pub fn pd_addresses(&self) -> &[String] {
        &self.0.pd_addresses
    }

    pub fn api(&self) -> Api {
        self.0.api
    }

    fn channel(&self, address: &str) -> Result<Channel> {
        if let Some(channel) = self.0.channels.borrow().get(address) {
            return Ok(channel.clone());
        }
        let channel = self.endpoint(address)?.timeout(DEADLINE).connect_lazy();
        self.0.channels.borrow_mut().insert(address.to_owned(), channel.clone());
        Ok(channel)
    }

    fn endpoint(&self, address: &str) -> Result<Endpoint> {
        let scheme = if self.0.tls.is_some() { "https" } else { "http" };
        let endpoint = Endpoint::from_shared(format!("{scheme}://{}", without_scheme(address)));
        let mut endpoint = endpoint.with_context(|| format!("bad address {address}"))?;
        if let Some(tls) = &self.0.tls {
            endpoint = endpoint.tls_config(tls.clone())?;
        }
        Ok(endpoint.connect_timeout(DEADLINE))
    }
}

fn without_scheme(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, address)| address).trim_end_matches('/')
}
