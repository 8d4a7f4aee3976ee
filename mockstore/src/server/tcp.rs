//! The same services behind real sockets, with or without TLS.

use std::convert::Infallible;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::WaitForCancellationFutureOwned;
use tonic::Status;
use tonic::transport::Server;
use tonic::transport::server::Connected;

use super::router::{deliver, fail};
use crate::cluster::{Cluster, WeakCluster};
use crate::net::switch::refused;

/// Accepting fails while file descriptors are exhausted; retrying at once would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(50);

impl Cluster {
    /// Starts to serve the ports opened so far.
    pub(crate) fn accept_connections(&self) {
        let serve = |server, listener, address| listen(self.downgrade(), server, listener, address);
        self.shared.network.accept(serve);
    }
}

/// Serves whichever node has `address`. Dropping the future stops the accepting.
async fn listen(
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
    async fn accept(&self) -> Option<Socket> {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let dialled = self.cluster.upgrade()?.shared.network.dial(&self.address);
            if let (Ok((_, connection)), Ok(())) = (dialled, stream.set_nodelay(true)) {
                let broken = Box::pin(connection.broken.cancelled_owned());
                return Some(Socket { stream, broken });
            }
        }
    }
}

/// A socket that fails when its node's switch breaks the connection.
struct Socket {
    stream: TcpStream,
    broken: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl Socket {
    fn stream(&mut self, cx: &mut Context<'_>) -> io::Result<Pin<&mut TcpStream>> {
        match self.broken.poll_unpin(cx) {
            Poll::Pending => Ok(Pin::new(&mut self.stream)),
            Poll::Ready(()) => Err(io::ErrorKind::ConnectionReset.into()),
        }
    }
}

impl Connected for Socket {
    type ConnectInfo = ();

    fn connect_info(&self) {}
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.stream(cx)?.poll_read(cx, buffer)
    }
}

impl AsyncWrite for Socket {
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
