//! The gRPC services, and the two ways to reach them: in process and over TCP.

mod backup;
mod etcd;
mod host;
mod pd;
mod router;
mod tcp;
mod tikv;

pub(crate) use backup::start_flush_timers;
pub use host::Host;
