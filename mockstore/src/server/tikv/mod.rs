//! A TiKV store: everything between the wire and the MVCC engine.
//!
//! A request to a region takes the same way whether it came alone or in a batch:
//!
//! ```text
//! faults -> would it crash TiKV? -> store, leader, epoch -> engine -> hook -> latency -> reply
//! ```

mod batch;
mod call;
mod command;
mod debug;
mod lock_wait;
mod routing;
mod scan_lock;
mod service;
mod split;
mod store;

pub(super) use store::Store;
