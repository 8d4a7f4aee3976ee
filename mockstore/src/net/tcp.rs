//! The same services behind real sockets, with or without TLS.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use std::{fmt, io};

use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tonic::Status;
use tonic::transport::server::Connected;
use tonic::transport::{Certificate, Identity, Server, ServerTlsConfig};

use super::router::{deliver, fail};
use super::switch::refused;
use crate::cluster::WeakCluster;

/// TiKV's limit on the streams of one connection.
const MAX_STREAMS: u32 = 1024;
/// Accepting fails while file descriptors are exhausted; retrying at once would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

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

/// Serves whichever node has `address`. Dropping the future stops the accepting.
pub(super) async fn listen(
    cluster: WeakCluster,
    server: Server,
    listener: Arc<TcpListener>,
    address: Arc<str>,
) {
    let acceptor = Acceptor { cluster: cluster.clone(), listener, address: Arc::clone(&address) };
    let incoming = futures::stream::unfold(acceptor, |acceptor| async {
        Some((io::Result::Ok(acceptor.accept().await?), acceptor))
    });
    let service = tower::service_fn(move |request| {
        let reply = match cluster.upgrade() {
            Some(cluster) => deliver(&cluster, &address, request),
            None => fail(refused()),
        };
        reply.map(|reply| Ok::<_, Infallible>(reply.unwrap_or_else(Status::into_http)))
    });
    if let Err(error) = server.serve_with_incoming(service, incoming).await {
        tracing::error!(%error, "a mock node stopped listening");
    }
}

struct Acceptor {
    cluster: WeakCluster,
    listener: Arc<TcpListener>,
    address: Arc<str>,
}

impl Acceptor {
    /// The next connection. While no node is up at the address, each is closed at once.
    async fn accept(&self) -> Option<Connection> {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let dialled = self.cluster.upgrade()?.shared.network.dial(&self.address);
            if let (Ok((_, line)), Ok(())) = (dialled, stream.set_nodelay(true)) {
                let broken = async move { line.broken().await }.boxed();
                return Some(Connection { stream, broken: Some(broken) });
            }
        }
    }
}

/// A socket that fails when its node's switch breaks the line.
struct Connection {
    stream: TcpStream,
    broken: Option<BoxFuture<'static, ()>>,
}

impl Connection {
    fn stream(&mut self, cx: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        self.broken.take_if(|broken| broken.poll_unpin(cx).is_ready());
        match self.broken {
            Some(_) => Ok(Pin::new(&mut self.stream)),
            None => Err(io::ErrorKind::ConnectionReset.into()),
        }
    }
}

impl Connected for Connection {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Connection {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream(cx)?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.stream(cx)?.poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
