//! What the cluster holds, and the rules by which that changes. Nothing here waits or opens a socket.

pub(crate) mod backup;
pub(crate) mod clock;
pub(crate) mod disk;
pub(crate) mod etcd;
pub(crate) mod faults;
mod flush;
pub(crate) mod keys;
pub(crate) mod latency;
pub(crate) mod lock_scan;
pub(crate) mod mvcc;
pub(crate) mod node;
pub(crate) mod pd;
pub(crate) mod resolved_ts;
pub(crate) mod state;
pub(crate) mod topology;
pub(crate) mod wait_graph;
