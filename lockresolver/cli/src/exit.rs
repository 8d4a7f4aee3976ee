//! Exit statuses, and the errors that choose one.
//!
//! A command that has a result prints it and returns an [`Exit`]. One that has none returns an
//! error, which means "failed" unless it is a [`Usage`], a [`Refused`], or the like from a library.

use std::process::ExitCode;

use locktide_ops::gcutil::ErrorKind;

/// How the process ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// 0: done, or healthy.
    Done,
    /// 1: failed.
    Failed,
    /// 2: bad usage or configuration.
    Usage,
    /// 3: blocked, stalled, or refused for safety.
    Blocked,
    /// The status of a child process, passed on.
    Child(u8),
}

/// The flags or the configuration are wrong, so running the same command again cannot help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(pub String);

/// Going on would not be safe.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

impl Exit {
    /// Returns the status for a command that ended with `error`.
    pub fn for_error(error: &anyhow::Error) -> Self {
        if error.is::<Usage>() {
            return Self::Usage;
        }
        if error.is::<Refused>() {
            return Self::Blocked;
        }
        let cause = error.chain().find_map(|cause| cause.downcast_ref::<locktide_ops::Error>());
        match cause.map(locktide_ops::Error::kind) {
            Some(ErrorKind::InvalidInput) => Self::Usage,
            Some(ErrorKind::Collected { .. }) => Self::Blocked,
            _ => Self::Failed,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(match exit {
            Exit::Done => 0,
            Exit::Failed => 1,
            Exit::Usage => 2,
            Exit::Blocked => 3,
            Exit::Child(status) => status,
        })
    }
}
