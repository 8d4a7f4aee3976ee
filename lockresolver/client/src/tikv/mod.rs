//! Requests to stores.
//!
//! From the top down: `calls` and `reads` build a request and `replies` checks its answer,
//! `dispatch` finds the region's leader and retries, `guard` holds back a write that may kill
//! stores, `stores` applies the limits, and `link` puts it on the wire.

mod batch;
mod calls;
mod catch_up;
mod cause;
mod dispatch;
mod guard;
mod history;
mod link;
mod pacer;
mod reads;
mod refusals;
mod replies;
mod request;
mod stores;
mod versions;

pub(crate) use self::guard::CrashGuard;
pub use self::history::History;
pub(crate) use self::link::Link;
pub(crate) use self::stores::Stores;
pub(crate) use self::versions::has_shared_locks;
