//! When a request reached its node.
//!
//! A store's latency counts from then. The mock reads a socket only when its thread is free, so
//! the time of the read would add the mock's own backlog to every request. Linux tells when the
//! bytes arrived; elsewhere the read has to do.

use std::io;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::ReadBuf;
use tokio::net::TcpStream;
use tokio::time::Instant;
use tonic::transport::server::TlsConnectInfo;

/// When the bytes that were last read from a connection arrived. No request that has been read
/// arrived later, so a reply that is timed from this is never early.
#[derive(Clone, Default)]
pub(crate) struct Receipt(Option<Arc<Mutex<Instant>>>);

/// Reads a socket, and keeps its [`Receipt`].
pub(super) struct Reader {
    arrived: Arc<Mutex<Instant>>,
    /// When a read last left the socket empty.
    drained: Instant,
}

impl Receipt {
    /// That of the connection which carries `request`.
    pub fn of<T>(request: &tonic::Request<T>) -> Self {
        let extensions = request.extensions();
        let under_tls = || extensions.get().map(TlsConnectInfo::<Self>::get_ref);
        extensions.get::<Self>().or_else(under_tls).cloned().unwrap_or_default()
    }

    pub fn has_socket(&self) -> bool {
        self.0.is_some()
    }

    /// In process there is no socket, and a request arrives as it is taken.
    pub fn time(&self) -> Instant {
        self.0.as_ref().map_or_else(Instant::now, |arrived| *arrived.lock())
    }
}

impl Reader {
    pub fn new(stream: &TcpStream) -> Self {
        socket::ask_for_ages(stream);
        let now = Instant::now();
        Self { arrived: Arc::new(Mutex::new(now)), drained: now }
    }

    pub fn receipt(&self) -> Receipt {
        Receipt(Some(Arc::clone(&self.arrived)))
    }

    pub fn poll_read(
        &mut self,
        stream: &mut TcpStream,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let age = ready!(socket::poll_read(stream, cx, buffer))?;
        self.note_read(Instant::now(), age, buffer.remaining() > 0);
        Poll::Ready(Ok(()))
    }

    /// An age comes from the wall clock, which can be set. To bound the harm, nothing counts as
    /// older than the last time that the socket was empty.
    fn note_read(&mut self, now: Instant, age: Duration, has_drained: bool) {
        *self.arrived.lock() = now - age.min(now - self.drained);
        if has_drained {
            self.drained = now;
        }
    }
}

#[cfg(target_os = "linux")]
mod socket {
    use std::io::{self, IoSliceMut};
    use std::os::fd::AsRawFd;
    use std::task::{Context, Poll, ready};
    use std::time::{Duration, UNIX_EPOCH};

    use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};
    use tokio::io::{Interest, ReadBuf};
    use tokio::net::TcpStream;

    /// Holds one control message with a `timespec`.
    #[repr(align(8))]
    struct Control([u8; 64]);

    /// If this fails, all bytes seem to be new.
    pub fn ask_for_ages(stream: &TcpStream) {
        let _ = setsockopt(stream, sockopt::ReceiveTimestampns, &true);
    }

    /// Reads, and returns how long the newest of the bytes had waited.
    pub fn poll_read(
        stream: &mut TcpStream,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<Duration>> {
        loop {
            ready!(stream.poll_read_ready(cx))?;
            let mut age = None;
            let outcome = stream.try_io(Interest::READABLE, || {
                let filled = buffer.filled().len();
                age = Some(receive(stream, buffer)?);
                // A short read has drained the socket. To say so saves a call that finds nothing.
                if buffer.filled().len() > filled && buffer.remaining() > 0 {
                    return Err(io::ErrorKind::WouldBlock.into());
                }
                Ok(())
            });
            match (age, outcome) {
                (Some(age), _) => return Poll::Ready(Ok(age)),
                (None, Err(error)) if error.kind() != io::ErrorKind::WouldBlock => {
                    return Poll::Ready(Err(error));
                }
                (None, _) => {}
            }
        }
    }

    fn receive(stream: &TcpStream, buffer: &mut ReadBuf<'_>) -> io::Result<Duration> {
        let (mut room, mut control) =
            ([IoSliceMut::new(buffer.initialize_unfilled())], Control([0; 64]));
        let message =
            recvmsg::<()>(stream.as_raw_fd(), &mut room, Some(&mut control.0), MsgFlags::empty())?;
        let age = message.cmsgs().into_iter().flatten().find_map(|note| match note {
            ControlMessageOwned::ScmTimestampns(time) => {
                UNIX_EPOCH.checked_add(time.into())?.elapsed().ok()
            }
            _ => None,
        });
        let count = message.bytes;
        buffer.advance(count);
        Ok(age.unwrap_or_default())
    }
}

#[cfg(not(target_os = "linux"))]
mod socket {
    use std::io;
    use std::pin::Pin;
    use std::task::{Context, Poll};
    use std::time::Duration;

    use tokio::io::{AsyncRead, ReadBuf};
    use tokio::net::TcpStream;

    pub fn ask_for_ages(_: &TcpStream) {}

    pub fn poll_read(
        stream: &mut TcpStream,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<Duration>> {
        Pin::new(stream).poll_read(cx, buffer).map_ok(|()| Duration::ZERO)
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;
    use std::io::Write;

    use tokio::net::TcpListener;

    use super::*;

    async fn connection() -> (std::net::TcpStream, TcpStream, Reader) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (stream, _) = listener.accept().await.unwrap();
        let reader = Reader::new(&stream);
        (client, stream, reader)
    }

    async fn read(reader: &mut Reader, stream: &mut TcpStream) -> Vec<u8> {
        let mut room = [0; 4];
        let mut buffer = ReadBuf::new(&mut room);
        let read = poll_fn(|cx| reader.poll_read(stream, cx, &mut buffer));
        tokio::time::timeout(Duration::from_secs(20), read).await.expect("no hang").unwrap();
        buffer.filled().to_vec()
    }

    #[tokio::test]
    async fn full_and_short_reads_lose_neither_bytes_nor_the_end() {
        let (mut client, mut stream, mut reader) = connection().await;
        client.write_all(b"abcdefghij").unwrap();
        assert_eq!(read(&mut reader, &mut stream).await, b"abcd");
        assert_eq!(read(&mut reader, &mut stream).await, b"efgh");
        assert_eq!(read(&mut reader, &mut stream).await, b"ij");

        client.write_all(b"k").unwrap();
        drop(client);
        assert_eq!(read(&mut reader, &mut stream).await, b"k");
        assert_eq!(read(&mut reader, &mut stream).await, b"");
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn bytes_that_are_read_late_keep_their_time_of_arrival() {
        let (mut client, mut stream, mut reader) = connection().await;
        // The kernel starts to stamp packets a moment after it is first asked to.
        for _ in 0..100 {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let sent = Instant::now();
            client.write_all(b"abcdef").unwrap();
            tokio::time::sleep(Duration::from_millis(10)).await;
            let taken = Instant::now();
            assert_eq!(read(&mut reader, &mut stream).await, b"abcd");
            assert_eq!(read(&mut reader, &mut stream).await, b"ef");

            assert!(reader.receipt().time() >= sent);
            if reader.receipt().time() < taken {
                return;
            }
        }
        panic!("every byte seemed to arrive as it was read");
    }

    #[tokio::test]
    async fn a_jump_of_the_wall_clock_dates_nothing_before_the_socket_was_empty() {
        let (_client, _stream, mut reader) = connection().await;
        let first = Instant::now() + Duration::from_secs(1);
        reader.note_read(first, Duration::ZERO, true);
        reader.note_read(first + Duration::from_secs(1), Duration::MAX, true);

        assert_eq!(reader.receipt().time(), first);
    }
}
