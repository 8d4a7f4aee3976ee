//! Why a request is refused, and how each reason looks on the wire.

use bytes::Bytes;
use locktide_proto::kvrpcpb::{
    AlreadyExist, AssertionFailed, CommitTsExpired, KeyError, LockInfo, PrimaryMismatch,
    TxnNotFound, WriteConflict,
};

pub(super) enum Refusal {
    Locked(Box<LockInfo>),
    Conflict(WriteConflict),
    AlreadyExists(Bytes),
    AssertionFailed(AssertionFailed),
    CommitTsExpired(CommitTsExpired),
    TxnNotFound(TxnNotFound),
    PrimaryMismatch(Box<LockInfo>),
    /// A commit found neither its lock nor an earlier commit.
    LockNotFound,
    PessimisticLockNotFound,
    /// A rollback found a commit at this timestamp.
    Committed(u64),
    /// Any other case, under the name that TiKV's message has for it.
    Abort(&'static str),
    /// A real TiKV would fail an assertion, which ends its process.
    Crash(&'static str),
}

impl Refusal {
    pub fn locked(lock: LockInfo) -> Self {
        Self::Locked(Box::new(lock))
    }

    pub fn primary_mismatch(lock: LockInfo) -> Self {
        Self::PrimaryMismatch(Box::new(lock))
    }

    pub fn txn_not_found(start_ts: u64, primary: &[u8]) -> Self {
        Self::TxnNotFound(TxnNotFound { start_ts, primary_key: Bytes::copy_from_slice(primary) })
    }
}

impl From<Refusal> for KeyError {
    fn from(refusal: Refusal) -> Self {
        let mut error = Self::default();
        match refusal {
            Refusal::Locked(lock) => error.locked = Some(*lock),
            Refusal::Conflict(conflict) => {
                error.retryable = "WriteConflict".into();
                error.conflict = Some(conflict);
            }
            Refusal::AlreadyExists(key) => error.already_exist = Some(AlreadyExist { key }),
            Refusal::AssertionFailed(failure) => error.assertion_failed = Some(failure),
            Refusal::CommitTsExpired(expired) => error.commit_ts_expired = Some(expired),
            Refusal::TxnNotFound(missing) => error.txn_not_found = Some(missing),
            Refusal::PrimaryMismatch(lock) => {
                error.primary_mismatch = Some(PrimaryMismatch { lock_info: Some(*lock) });
            }
            Refusal::LockNotFound => error.retryable = "TxnLockNotFound".into(),
            Refusal::PessimisticLockNotFound => error.abort = "PessimisticLockNotFound".into(),
            Refusal::Committed(commit_ts) => error.abort = format!("Committed at {commit_ts}"),
            Refusal::Abort(case) => error.abort = case.into(),
            Refusal::Crash(reason) => error.abort = format!("TiKV would crash: {reason}"),
        }
        error
    }
}

impl From<Refusal> for Box<KeyError> {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.into())
    }
}
