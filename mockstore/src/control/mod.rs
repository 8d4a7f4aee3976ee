//! What a test does to a cluster, and reads from it, without a client.

mod backup;
mod br;
mod builder;
mod disks;
mod keyspaces;
mod nodes;
mod pd;
mod regions;
mod requests;
mod resolved_ts;

pub use builder::Builder;
pub use regions::RegionView;
