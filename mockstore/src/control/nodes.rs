//! What a test does to nodes. Naming a node that does not exist is a panic.

use std::io;

use crate::cluster::Cluster;
use crate::model::node::Node;
use crate::model::topology::Health;
use crate::net::Tls;

impl Cluster {
    /// The PD members, then the stores, removed ones included.
    pub fn nodes(&self) -> Vec<Node> {
        self.shared.network.nodes()
    }

    /// The `host:port` of `node`.
    pub fn address(&self, node: Node) -> String {
        self.shared.network.address(node)
    }

    /// The `host:port` of each PD member.
    pub fn pd_addresses(&self) -> Vec<String> {
        let members = self.nodes().into_iter().filter(|node| matches!(node, Node::Pd(_)));
        members.map(|member| self.address(member)).collect()
    }

    /// Makes `node` break its open calls and refuse new ones.
    ///
    /// It keeps whatever it leads: see [`fail_over`](Self::fail_over) and
    /// [`set_pd_leader`](Self::set_pd_leader).
    pub fn stop(&self, node: Node) {
        self.set_health(node, Health::Stopped);
    }

    /// Makes `node` accept calls and answer none. What was sent on a stream lands when it resumes.
    pub fn hang(&self, node: Node) {
        self.set_health(node, Health::Hung);
    }

    /// Brings a stopped or hung node back, unless it was removed.
    pub fn resume(&self, node: Node) {
        self.set_health(node, Health::Up);
    }

    /// Moves `store` to a new address, which it returns. The old one refuses calls.
    ///
    /// # Panics
    ///
    /// If the cluster serves TCP and no port is free.
    pub fn readdress_store(&self, store: u64) -> String {
        let node = Node::Store(store);
        self.assert_has(node);
        self.shared.network.open_address(node).expect("a port is free for the store");
        self.accept_connections();
        self.address(node)
    }

    /// Gives each of two stores the other's address, so that a stale client gets `StoreNotMatch`.
    pub fn swap_store_addresses(&self, first: u64, second: u64) {
        self.shared.network.swap_addresses([first, second].map(Node::Store));
    }

    /// Breaks every open call and connection. The nodes stay as they are.
    pub fn drop_connections(&self) {
        self.shared.network.break_connections();
    }

    /// Serves new connections with other certificates. Open connections keep theirs.
    pub fn set_tls(&self, tls: Tls) -> io::Result<()> {
        self.shared.network.set_tls(tls)?;
        self.accept_connections();
        self.announce_etcd_members();
        Ok(())
    }

    fn set_health(&self, node: Node, health: Health) {
        if let Node::Store(id) = node {
            let mut state = self.state();
            let store = state.topology.store_mut(id);
            if store.removed {
                return;
            }
            store.set_health(health, &self.shared.clock);
            if health == Health::Stopped {
                state.backup.crash(id);
                state.disks.of(id).thread = Default::default();
            }
        }
        self.shared.network.set_health(node, health);
    }
}
