//! Replies that no sound store gives.

use super::*;
use crate::{Expiry, History};

const START: Timestamp = Timestamp::new(10);

fn info(key: &'static str) -> kv::LockInfo {
    kv::LockInfo { key: key.into(), lock_version: START.get(), ..Default::default() }
}

fn read_status(
    lock_info: Option<kv::LockInfo>,
    lock_ttl: u64,
    commit_version: u64,
    action: i32,
) -> Result<TxnStatus> {
    let query = StatusQuery::new(&lock(info("a"))?, Expiry::Always);
    let reply = kv::CheckTxnStatusResponse {
        lock_info,
        lock_ttl,
        commit_version,
        action,
        ..Default::default()
    };
    status(reply, &query)
}

#[track_caller]
fn assert_broken(result: Result<impl std::fmt::Debug>, text: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Protocol);
    assert!(format!("{error:#}").contains(text), "{error:#}");
}

#[test]
fn a_status_of_no_known_shape_is_not_a_rollback() {
    let (pushed, expired) = (Action::MinCommitTsPushed as i32, Action::TtlExpireRollback as i32);
    assert_broken(read_status(None, 0, 0, 99), "unknown action 99");
    assert_broken(read_status(None, 3000, 0, 0), "contradicts");
    assert_broken(read_status(None, 0, 0, pushed), "contradicts");
    assert_broken(read_status(None, 0, 20, expired), "contradicts");
    assert_broken(read_status(Some(info("a")), 3000, 20, 0), "contradicts");
    assert_broken(read_status(Some(info("a")), 3000, 0, expired), "contradicts");
    assert_broken(read_status(None, 0, START.get(), 0), "cannot have committed");
    let stranger = kv::LockInfo { lock_version: 11, ..info("a") };
    assert_broken(read_status(Some(stranger), 3000, 0, 0), "about transaction 11");
}

#[test]
fn a_lock_with_no_ttl_is_still_a_lock() {
    assert!(matches!(read_status(Some(info("a")), 0, 0, 0), Ok(TxnStatus::Locked(_))));
}

#[test]
fn a_key_error_of_no_known_kind_is_not_an_answer() {
    let error = Some(Box::<kv::KeyError>::default());
    let query = StatusQuery::new(&lock(info("a")).unwrap(), Expiry::Always);
    let reply = kv::CheckTxnStatusResponse { error: error.clone(), ..Default::default() };
    assert_broken(status(reply, &query), "key error");
    let reply = kv::CheckSecondaryLocksResponse { error: error.clone(), ..Default::default() };
    assert_broken(secondaries(reply, START, &["a".into()]), "key error");
    assert_broken(scanned(kv::ScanLockResponse { error, ..Default::default() }), "key error");
}

#[test]
fn secondaries_count_as_locked_only_if_each_key_has_its_own_prewritten_lock() {
    let read = |locks: &[kv::LockInfo], commit_ts| {
        let reply = kv::CheckSecondaryLocksResponse {
            locks: locks.into(),
            commit_ts,
            ..Default::default()
        };
        secondaries(reply, START, &["a".into(), "b".into()])
    };
    assert!(matches!(read(&[info("b"), info("a")], 0), Ok(SecondaryStatus::Locked(_))));
    assert_broken(read(&[info("a")], 0), "do not answer");
    assert_broken(read(&[info("a"), info("a")], 0), "do not answer");
    assert_broken(read(&[info("a"), info("b")], 20), "do not answer");
    let pessimistic = kv::LockInfo { lock_type: Op::PessimisticLock.into(), ..info("b") };
    assert_broken(read(&[info("a"), pessimistic], 0), "do not answer");
    assert_broken(read(&[info("a"), kv::LockInfo { lock_version: 11, ..info("b") }], 0), "11");
    assert_broken(read(&[], 5), "cannot have committed");
}

#[test]
fn a_lock_that_we_cannot_interpret_fails_the_page() {
    let read = |info| scanned(kv::ScanLockResponse { locks: vec![info], ..Default::default() });
    assert_broken(
        read(kv::LockInfo { lock_type: Op::Rollback.into(), ..info("a") }),
        "lock type 3",
    );
    assert_broken(read(kv::LockInfo { is_txn_file: true, ..info("a") }), "file-based");
    let holders = vec![kv::LockInfo { lock_type: 42, ..info("a") }];
    assert_broken(read(kv::LockInfo { shared_lock_infos: holders, ..info("a") }), "lock type 42");
}

#[test]
fn an_overlapped_rollback_is_a_record_and_one_of_unknown_type_is_an_error() {
    let read = |write: &kv::MvccWrite, start_ts| {
        History::new(kv::MvccInfo { writes: vec![write.clone()], ..Default::default() })
            .outcome(start_ts)
    };
    let writer = Timestamp::new(5);
    let mut commit = kv::MvccWrite { start_ts: 5, commit_ts: START.get(), ..Default::default() };
    assert_eq!(read(&commit, START).unwrap(), None);
    commit.has_overlapped_rollback = true;
    assert_eq!(read(&commit, START).unwrap(), Some(Outcome::RolledBack));
    assert_eq!(read(&commit, writer).unwrap(), Some(Outcome::Committed(START)));
    commit.r#type = 42;
    assert_broken(read(&commit, writer), "unknown type 42");
}
