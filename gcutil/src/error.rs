//! The error that every trait here returns.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use crate::Timestamp;

/// The result of a call that reaches the cluster.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, with a [`kind`](Self::kind) that says what to do about it.
///
/// `{}` prints what failed, and `{:#}` adds the chain of causes.
#[derive(Clone, Debug)]
pub struct Error(Arc<Detail>);

#[derive(Debug)]
struct Detail {
    kind: ErrorKind,
    message: String,
    is_elsewhere: bool,
    source: Option<Box<dyn StdError + Send + Sync>>,
}

/// What a caller should do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A peer is down, slow or changing. The request may have been applied. Try again later.
    Unavailable,
    /// A write in flight hides a lock scan's answer. Scan again, or scan below it.
    #[non_exhaustive]
    Locked {
        /// The writing transaction.
        start_ts: Timestamp,
    },
    /// A peer understood the request and declined it. Trying again will not help.
    Refused,
    /// A peer's answer, or a stored value, breaks the protocol. Act on none of it.
    Protocol,
    /// The peer's version lacks the call. Do without it.
    Unsupported,
    /// The request or the configuration is wrong, and nothing was sent. Fix it.
    InvalidInput,
    /// GC has already passed the timestamp, so it can no longer be held.
    #[non_exhaustive]
    Collected {
        /// The earliest timestamp that can be.
        safe_point: Timestamp,
    },
    /// Another process leads now, and the write changed nothing. Campaign again.
    Deposed,
}

impl ErrorKind {
    /// Makes a [`Locked`](Self::Locked).
    pub const fn locked(start_ts: Timestamp) -> Self {
        Self::Locked { start_ts }
    }

    /// Makes a [`Collected`](Self::Collected).
    pub const fn collected(safe_point: Timestamp) -> Self {
        Self::Collected { safe_point }
    }
}

impl Error {
    /// Creates an error with no cause beyond its message.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Detail { kind, message: message.into(), is_elsewhere: false, source: None }))
    }

    /// Creates an error that `source` caused.
    pub fn with_source(
        kind: ErrorKind,
        message: impl Into<String>,
        source: impl Into<Box<dyn StdError + Send + Sync>>,
    ) -> Self {
        Self(Arc::new(Detail {
            kind,
            message: message.into(),
            is_elsewhere: false,
            source: Some(source.into()),
        }))
    }

    /// Says what was being attempted, keeping this error as the cause and its kind.
    #[must_use]
    pub fn context(self, message: impl Into<String>) -> Self {
        Self::with_source(self.kind(), message, self)
    }

    /// As [`context`](Self::context), for a resolver that failed away from the region that it was
    /// given, such as at a primary key. A sweep does not hold that against the region's store.
    #[must_use]
    pub fn elsewhere(self, message: impl Into<String>) -> Self {
        let (kind, message) = (self.kind(), message.into());
        Self(Arc::new(Detail { kind, message, is_elsewhere: true, source: Some(self.into()) }))
    }

    pub(crate) fn is_elsewhere(&self) -> bool {
        let cause = self.source().and_then(|cause| cause.downcast_ref::<Self>());
        self.0.is_elsewhere || cause.is_some_and(Self::is_elsewhere)
    }

    /// Returns what to do about it.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Tells whether the same call may succeed later.
    pub fn is_transient(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::Locked { .. })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        if f.alternate() {
            for cause in std::iter::successors(self.source(), |&cause| cause.source()) {
                write!(f, ": {cause}")?;
            }
        }
        Ok(())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}
