//! The client against a mock cluster: in process and in virtual time, except for real handshakes.

mod backup;
mod barriers;
mod compression;
mod discovery;
mod holds;
mod keyspaces;
mod limits;
mod pd_replies;
mod routing;
mod safe_points;
mod support;
mod tls;
mod transactions;
