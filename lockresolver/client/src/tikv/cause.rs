//! Marks on an error, for the few callers that treat one cause apart from the rest of its kind.

use std::error::Error as StdError;
use std::fmt;

use gcutil::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// No reply came within the deadline.
    TimedOut,
    /// The reply was larger than the client accepts.
    TooLarge,
    /// The store went down with the request in flight.
    Death,
}

impl Cause {
    /// Marks `error`, which has no cause yet.
    pub(super) fn mark(self, error: Error) -> Error {
        Error::with_source(error.kind(), error.to_string(), self)
    }

    pub(super) fn marks(self, error: &Error) -> bool {
        let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
        causes.any(|cause| cause.downcast_ref() == Some(&self))
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TimedOut => "timed out",
            Self::TooLarge => "the reply is too large",
            Self::Death => "the request may have crashed it",
        })
    }
}

impl StdError for Cause {}
