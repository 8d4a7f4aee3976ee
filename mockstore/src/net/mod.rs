//! Addresses, and whether the node behind one answers.
//!
//! Every call looks its address up afresh, so a client that keeps dialling a store's old address
//! is refused, or reaches whichever store has it now. In process the addresses end in `.invalid`
//! and can never be mistaken for a real host.

pub(crate) mod switch;
mod tls;

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tonic::Status;
use tonic::transport::Server;

use switch::{Connection, Switch, refused};
pub use tls::Tls;

use crate::model::node::Node;
use crate::model::topology::Health;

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
            server: tls::server(tls)?,
            listeners: Vec::new(),
            accepting: JoinSet::new(),
            served: 0,
        };
        Ok(Self(Mutex::new(Directory { sockets: Some(sockets), ..Default::default() })))
    }

    /// Gives `node` an address that no node has had, and breaks the calls made to its old one.
    pub fn open_address(&self, node: Node) -> io::Result<()> {
        let mut directory = self.0.lock();
        let serial = directory.endpoints.get(&node).map_or(0, |endpoint| endpoint.opened) + 1;
        let address = match (&mut directory.sockets, node) {
            (Some(sockets), _) => sockets.open()?,
            (None, Node::Pd(index)) => format!("pd-{index}.invalid:2379").into(),
            (None, Node::Store(id)) if serial == 1 => format!("tikv-{id}.invalid:20160").into(),
            (None, Node::Store(id)) => format!("tikv-{id}-{serial}.invalid:20160").into(),
        };
        let endpoint = directory.endpoints.entry(node).or_default();
        (endpoint.address, endpoint.opened) = (address, serial);
        endpoint.switch.break_connections();
        Ok(())
    }

    pub fn nodes(&self) -> Vec<Node> {
        self.0.lock().endpoints.keys().copied().collect()
    }

    /// # Panics
    ///
    /// If there is no such node.
    pub fn address(&self, node: Node) -> String {
        self.0.lock().endpoint(node).address.to_string()
    }

    pub fn swap_addresses(&self, nodes: [Node; 2]) {
        let mut directory = self.0.lock();
        let addresses = nodes.map(|node| directory.endpoint(node).address.clone());
        for (node, address) in nodes.into_iter().zip(addresses.into_iter().rev()) {
            let endpoint = directory.endpoint(node);
            endpoint.address = address;
            endpoint.switch.break_connections();
        }
    }

    pub fn break_connections(&self) {
        let directory = self.0.lock();
        directory.endpoints.values().for_each(|endpoint| endpoint.switch.break_connections());
    }

    /// Stops accepting, until the next call of [`accept`](Self::accept).
    pub fn set_tls(&self, tls: Tls) -> io::Result<()> {
        let mut directory = self.0.lock();
        let Some(sockets) = &mut directory.sockets else {
            return Err(io::Error::new(io::ErrorKind::Unsupported, "the cluster has no sockets"));
        };
        sockets.server = tls::server(Some(tls))?;
        sockets.scheme = "https";
        sockets.accepting.abort_all();
        sockets.served = 0;
        Ok(())
    }

    pub fn set_health(&self, node: Node, health: Health) {
        self.0.lock().endpoint(node).switch.set(health);
    }

    /// Runs `serve` on each port that nothing serves yet. Until then its callers wait in the backlog.
    pub fn accept<F>(&self, serve: impl Fn(Server, Arc<TcpListener>, Arc<str>) -> F)
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let Some(sockets) = &mut self.0.lock().sockets else { return };
        for (address, listener) in sockets.listeners[sockets.served..].iter().cloned() {
            sockets.accepting.spawn(serve(sockets.server.clone(), listener, address));
        }
        sockets.served = sockets.listeners.len();
    }

    /// Blocks every other method until the result is dropped.
    #[cfg(test)]
    pub fn block(&self) -> impl Sized {
        self.0.lock()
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

    pub fn node_at(&self, address: &str) -> Result<Node, Status> {
        self.0.lock().at(address).map(|(&node, _)| node)
    }

    pub fn dial(&self, address: &str) -> Result<(Node, Connection), Status> {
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
}
