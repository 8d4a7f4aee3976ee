//! Ports for servers that advertise theirs, and so cannot be left to pick them.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result};

/// A `host:port` on loopback that nothing listens on, and that was not given out before.
///
/// It lies below the ports that the system gives to connections, any of which could take the port
/// of a server that is down.
pub fn free_address() -> Result<String> {
    static GIVEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let mut given = GIVEN.lock().unwrap_or_else(PoisonError::into_inner);
    let is_free =
        |&port: &u16| given.insert(port) && TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    let port = (0..1000).map(|_| fastrand::u16(10_000..32_000)).find(is_free);
    Ok(format!("127.0.0.1:{}", port.context("no port is free")?))
}
