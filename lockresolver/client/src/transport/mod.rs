//! Connections to PD members and stores, and what their failures mean.

mod address;
mod tcp;
mod tls;

use std::error::Error;

use futures::FutureExt;
use gcutil::ErrorKind;
use tonic::codec::CompressionEncoding;
use tonic::{Code, Status};

pub(crate) use self::address::Address;
pub(crate) use self::tcp::TcpConnector;

/// A page of locks with long keys and lists of secondaries far exceeds tonic's default of 4 MiB.
pub(crate) const MAX_MESSAGE_BYTES: usize = 512 << 20;

/// With `grpc-compression-type` set, some releases of TiKV compress their replies whatever the
/// client says that it accepts.
pub(crate) const STORE_ENCODINGS: [CompressionEncoding; 2] =
    [CompressionEncoding::Gzip, CompressionEncoding::Deflate];

/// Whether the same call may succeed on a new connection, at another member, or later.
pub(crate) fn is_transient(status: &Status) -> bool {
    // A status that the peer sent has no source. One with a source is a broken connection, which
    // tonic files under several codes.
    status.source().is_some()
        || matches!(
            status.code(),
            Code::Unavailable
                | Code::DeadlineExceeded
                | Code::Cancelled
                | Code::Aborted
                | Code::ResourceExhausted
        )
}

/// Whether the peer accepted the connection and then broke it, as a TLS server does to plaintext.
pub(crate) fn broke_after_dialling(status: &Status) -> bool {
    let mut causes = std::iter::successors(status.source(), |&error| error.source());
    status.source().is_some() && !causes.any(<dyn Error>::is::<tonic::ConnectError>)
}

/// Says in one line why a call failed.
pub(crate) fn describe(status: &Status) -> String {
    let Some(source) = status.source() else {
        return match status.message() {
            "" => format!("gRPC status {:?}", status.code()),
            message => format!("{} (gRPC status {:?})", printable(message), status.code()),
        };
    };
    // The layers in between say only "transport error" and the like.
    let root = std::iter::successors(Some(source), |&error| error.source()).last();
    printable(&root.unwrap_or(source).to_string())
}

/// Escapes the control characters in a peer's text, which may end up on a terminal.
pub(crate) fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() { shown.extend(c.escape_default()) } else { shown.push(c) }
    }
    shown
}

/// Runs a call, and turns a missed deadline into a status like any other failure.
///
/// The deadline is kept here and not sent in a header, so it also holds against a peer that has
/// hung.
pub(crate) fn within<T>(
    deadline: std::time::Duration,
    call: impl Future<Output = Result<T, Status>>,
) -> impl Future<Output = Result<T, Status>> {
    let late = move |_| Err(Status::deadline_exceeded(format!("no answer within {deadline:?}")));
    tokio::time::timeout(deadline, call).map(move |outcome| outcome.unwrap_or_else(late))
}

/// Turns a failed call into an error that begins with `what`, and whose kind says what to do.
pub(crate) fn failure(what: impl std::fmt::Display, status: &Status) -> gcutil::Error {
    let kind = match status.code() {
        _ if is_transient(status) => ErrorKind::Unavailable,
        Code::Unimplemented => ErrorKind::Unsupported,
        // tonic reports a reply that does not decode as `Internal`, and a huge one as `OutOfRange`.
        Code::DataLoss | Code::Internal | Code::OutOfRange => ErrorKind::Protocol,
        _ => ErrorKind::Refused,
    };
    gcutil::Error::new(kind, format!("{what}: {}", describe(status)))
}
