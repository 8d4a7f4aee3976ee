//! Addresses, and whether the node behind one answers.
//!
//! Every call looks its address up afresh, so a client that keeps dialling a store's old address
//! is refused, or reaches whichever store has it now. In process the addresses end in `.invalid`
//! and can never be mistaken for a real host.

mod control;
mod host;
mod router;
mod switch;
mod tcp;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::{fmt, io};

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::Status;
use tonic::transport::Server;

pub use host::Host;
use switch::{Line, Switch, refused};
pub use tcp::Tls;

use crate::Cluster;
use crate::cluster::WeakCluster;
use crate::topology::Health;

/// A server of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Node {
    /// The PD member with this index, counted from 0, and its etcd endpoint.
    Pd(usize),
    /// The store with this id, counted from 1.
    Store(u64),
}

pub(crate) struct Network(Mutex<Directory>);

#[derive(Default)]
struct Directory {
    endpoints: BTreeMap<Node, Endpoint>,
    sockets: Option<Sockets>,
}

#[derive(Default)]
struct Endpoint {
    address: Arc<str>,
    /// How many addresses the node has been given, which makes the next one new.
    opened: u64,
    switch: Arc<Switch>,
}

struct Sockets {
    /// Where the next listener binds. Only the first has a chosen port.
    bind: SocketAddr,
    server: Server,
    scheme: &'static str,
    listeners: Vec<(Arc<str>, Arc<TcpListener>)>,
    accepting: JoinSet<()>,
    /// How many of the listeners have a task in `accepting`.
    served: usize,
}

impl Network {
    pub fn in_process() -> Self {
        Self(Mutex::default())
    }

    pub fn tcp(bind: SocketAddr, tls: Option<Tls>) -> io::Result<Self> {
        let sockets = Sockets {
            bind,
            scheme: if tls.is_some() { "https" } else { "http" },
            server: tcp::server(tls)?,
            listeners: Vec::new(),
            accepting: JoinSet::new(),
            served: 0,
        };
        Ok(Self(Mutex::new(Directory { sockets: Some(sockets), ..Default::default() })))
    }

    /// The address of `node` as PD lists its members: with a scheme.
    pub fn url(&self, node: Node) -> String {
        let mut directory = self.0.lock();
        let scheme = directory.sockets.as_ref().map_or("http", |sockets| sockets.scheme);
        format!("{scheme}://{}", directory.endpoint(node).address)
    }

    /// Closes the ports. Open connections outlive their listener, so every switch is stopped too.
    pub fn close(&self) {
        let mut directory = self.0.lock();
        directory.sockets = None;
        directory.endpoints.values().for_each(|endpoint| endpoint.switch.set(Health::Stopped));
    }

    fn node_at(&self, address: &str) -> Result<Node, Status> {
        self.0.lock().at(address).map(|(&node, _)| node)
    }

    fn dial(&self, address: &str) -> Result<(Node, Line), Status> {
        let directory = self.0.lock();
        let (&node, endpoint) = directory.at(address)?;
        Ok((node, endpoint.switch.open()?))
    }
}

impl Directory {
    fn at(&self, address: &str) -> Result<(&Node, &Endpoint), Status> {
        self.endpoints
            .iter()
            .find(|(_, endpoint)| &*endpoint.address == address)
            .ok_or_else(refused)
    }

    fn endpoint(&mut self, node: Node) -> &mut Endpoint {
        self.endpoints.get_mut(&node).unwrap_or_else(|| panic!("the cluster has no {node}"))
    }
}

impl Sockets {
    fn open(&mut self) -> io::Result<Arc<str>> {
        let listener = std::net::TcpListener::bind(self.bind)?;
        listener.set_nonblocking(true)?;
        self.bind.set_port(0);
        let mut local = listener.local_addr()?;
        if local.ip().is_unspecified() {
            local.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        let address: Arc<str> = local.to_string().into();
        self.listeners.push((Arc::clone(&address), Arc::new(TcpListener::from_std(listener)?)));
        Ok(address)
    }

    fn accept(&mut self, cluster: &WeakCluster) {
        for (address, listener) in self.listeners[self.served..].iter().cloned() {
            let (cluster, server) = (cluster.clone(), self.server.clone());
            self.accepting.spawn(tcp::listen(cluster, server, listener, address));
        }
        self.served = self.listeners.len();
    }
}

impl Cluster {
    /// Gives `node` an address that no node has had, and breaks the calls made to its old one.
    pub(crate) fn open_address(&self, node: Node) -> io::Result<()> {
        let mut directory = self.shared.network.0.lock();
        let serial = directory.endpoints.get(&node).map_or(0, |endpoint| endpoint.opened) + 1;
        let address = match (&mut directory.sockets, node) {
            (Some(sockets), _) => sockets.open()?,
            (None, Node::Pd(index)) => format!("pd-{index}.invalid:2379").into(),
            (None, Node::Store(id)) if serial == 1 => format!("tikv-{id}.invalid:20160").into(),
            (None, Node::Store(id)) => format!("tikv-{id}-{serial}.invalid:20160").into(),
        };
        let endpoint = directory.endpoints.entry(node).or_default();
        (endpoint.address, endpoint.opened) = (address, serial);
        endpoint.switch.break_lines();
        Ok(())
    }

    /// Starts to serve the ports opened so far. Until then their callers wait in the backlog.
    pub(crate) fn accept_connections(&self) {
        if let Some(sockets) = &mut self.shared.network.0.lock().sockets {
            sockets.accept(&self.downgrade());
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pd(index) => write!(f, "PD member {index}"),
            Self::Store(id) => write!(f, "store {id}"),
        }
    }
}

fn without_scheme(address: &str) -> &str {
    address.split_once("://").map_or(address, |(_, rest)| rest).trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn a_joining_store_is_not_listed_before_it_has_an_address() {
        let cluster = Cluster::builder().stores(1).build();
        thread::scope(|scope| {
            // While this is held, no node can get an address.
            let directory = cluster.shared.network.0.lock();
            scope.spawn(|| cluster.add_store());
            thread::sleep(Duration::from_millis(100));
            let listing = scope.spawn(|| cluster.stores());
            thread::sleep(Duration::from_millis(100));
            if listing.is_finished() {
                assert_eq!(listing.join().unwrap(), [1]);
            }
            drop(directory);
        });
        assert_eq!(cluster.stores(), [1, 2]);
    }
}
