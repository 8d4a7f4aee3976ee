//! The settings with which a node serves TCP.

use std::{fmt, io};

use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

/// TiKV's limit on the streams of one connection.
const MAX_STREAMS: u32 = 1024;

/// The certificates with which every node demands mutual TLS.
#[derive(Clone)]
pub struct Tls(ServerTlsConfig);

impl Tls {
    /// Takes PEM text: the authority that signs clients, and the nodes' certificate and key.
    pub fn new(ca: impl AsRef<[u8]>, cert: impl AsRef<[u8]>, key: impl AsRef<[u8]>) -> Self {
        let config = ServerTlsConfig::new().identity(Identity::from_pem(cert, key));
        Self(config.client_ca_root(Certificate::from_pem(ca)))
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

/// A server with these certificates, or the reason why they are unusable.
pub(super) fn server(tls: Option<Tls>) -> io::Result<Server> {
    let server = Server::builder().max_concurrent_streams(MAX_STREAMS);
    match tls {
        Some(Tls(config)) => server
            .tls_config(config)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidInput, error)),
        None => Ok(server),
    }
}
