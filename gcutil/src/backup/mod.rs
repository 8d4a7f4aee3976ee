//! What log backup keeps in the stores and in etcd.
//!
//! Each store uploads the changes of the regions that it leads, and after each upload (a *flush*)
//! publishes one *checkpoint* per region: a claim that every commit up to that timestamp is in
//! external storage. The *global checkpoint* of a [`Task`] is the lowest of these, once they have
//! come true: see [`Flushed::checkpoint`].
//!
//! ```text
//! stores --RegionCheckpoints--> advancer --CheckpointStore--> etcd --> stores, br
//! ```
//!
//! A global checkpoint that is too low only makes the backup look older than it is. One that is
//! too high loses data silently.

pub(crate) mod flush;
pub(crate) mod task;

pub use flush::{FlushStream, Flushed, Polled, RegionCheckpoints};
pub use task::{
    COORDINATOR_HOLD, CheckpointStore, Pause, StoreRecord, Task, TaskDefect, TaskScope,
};
