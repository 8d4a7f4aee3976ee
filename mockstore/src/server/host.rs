//! The client's end of an in-process connection.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use locktide_proto::{BoxError, Channel, Connector};
use parking_lot::Mutex;

use super::router::{deliver, fail};
use crate::cluster::Cluster;
use crate::model::node::Node;
use crate::model::topology::Health;
use crate::net::switch::{Reply, Request, Switch};

/// A machine that clients run on. Its network can fail while other hosts see a healthy cluster.
#[derive(Clone)]
pub struct Host {
    cluster: Cluster,
    links: Arc<Mutex<Links>>,
}

#[derive(Default)]
struct Links {
    switches: BTreeMap<Node, Arc<Switch>>,
    /// How a link starts out, so that a freeze also covers the nodes that join during it.
    initial: Health,
}

impl Cluster {
    /// Connects clients in this process to the cluster, without sockets.
    pub fn connector(&self) -> Arc<dyn Connector> {
        self.host().connector()
    }

    /// Adds a machine whose links to the nodes can be cut one by one.
    pub fn host(&self) -> Host {
        Host { cluster: self.internal(), links: Arc::default() }
    }
}

impl Host {
    /// Connects clients on this host to the cluster.
    pub fn connector(&self) -> Arc<dyn Connector> {
        Arc::new(self.clone())
    }

    /// Breaks this host's open calls to `node`, and refuses new ones.
    ///
    /// # Panics
    ///
    /// If the cluster has no such node.
    pub fn cut_off(&self, node: Node) {
        self.cluster.assert_has(node);
        self.link(node).set(Health::Stopped);
    }

    /// Holds every message to and from this host, as if its machine were paused.
    pub fn freeze(&self) {
        self.set_all(Health::Hung);
    }

    /// Restores every link, and delivers the messages that were held.
    pub fn reconnect(&self) {
        self.set_all(Health::Up);
    }

    fn set_all(&self, health: Health) {
        let mut links = self.links.lock();
        links.initial = health;
        links.switches.values().for_each(|switch| switch.set(health));
    }

    fn link(&self, node: Node) -> Arc<Switch> {
        let Links { switches, initial } = &mut *self.links.lock();
        Arc::clone(switches.entry(node).or_insert_with(|| {
            let switch = Switch::default();
            switch.set(*initial);
            Arc::new(switch)
        }))
    }

    fn send(&self, address: &str, request: Request) -> Reply {
        let node = self.cluster.shared.network.node_at(address);
        match node.and_then(|node| self.link(node).open()) {
            Ok(connection) => {
                connection.carry(request, |request| deliver(&self.cluster, address, request))
            }
            Err(status) => fail(status),
        }
    }
}

impl Connector for Host {
    fn connect(&self, address: &str) -> Result<Channel, BoxError> {
        let (host, address) = (self.clone(), without_scheme(address).to_owned());
        Ok(Channel::new(tower::service_fn(move |request| host.send(&address, request))))
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

fn without_scheme(address: &str) -> &str {
    address.split_once("://").map_or(address, |(_, rest)| rest).trim_end_matches('/')
}
