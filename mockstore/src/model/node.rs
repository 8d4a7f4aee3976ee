//! The names of the servers.

use std::fmt;

/// A server of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Node {
    /// The PD member with this index, counted from 0, and its etcd endpoint.
    Pd(usize),
    /// The store with this id, counted from 1.
    Store(u64),
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pd(index) => write!(f, "PD member {index}"),
            Self::Store(id) => write!(f, "store {id}"),
        }
    }
}
