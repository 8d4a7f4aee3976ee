//! The rules that the recordings of a real TiKV do not reach. They come from TiKV 8.5.6's source.

use bytes::Bytes;
use locktide_proto::kvrpcpb::prewrite_request::PessimisticAction;
use locktide_proto::kvrpcpb::*;

use super::{Engine, Scope, Writes};

/// One store that leads the region `["a", "n")`.
#[derive(Default)]
struct Store {
    engine: Engine,
    max_ts: u64,
}

impl Store {
    fn call<Q, R>(&mut self, method: fn(&mut Engine, Scope<'_>, Q) -> R, request: Q) -> R {
        let scope = Scope { store: 1, start: b"a", end: Some(b"n"), max_ts: &mut self.max_ts };
        method(&mut self.engine, scope, request)
    }

    fn prewrite(&mut self, op: Op, key: &str, start_ts: u64) {
        assert_eq!(self.call(Engine::prewrite, prewrite(op, &[key], start_ts)).errors, []);
    }

    /// Commits at `start_ts + 1`. A `Put` writes the key as its own value.
    fn write(&mut self, op: Op, key: &str, start_ts: u64) {
        self.prewrite(op, key, start_ts);
        assert_eq!(self.resolve(&[key], start_ts, start_ts + 1), None);
    }

    fn resolve(&mut self, keys: &[&str], start_version: u64, commit: u64) -> Option<KeyError> {
        let request = ResolveLockRequest {
            keys: keys.iter().map(|key| bytes(key)).collect(),
            start_version,
            commit_version: commit,
            ..Default::default()
        };
        self.call(Engine::resolve_lock, request).error.map(|error| *error)
    }

    /// The keys that a scan returns, with `!` for a locked one.
    fn scan(&mut self, request: ScanRequest) -> String {
        let pairs = self.call(Engine::scan, request).pairs;
        let key = |pair: &KvPair| if pair.error.is_some() { '!' } else { pair.key[0].into() };
        pairs.iter().map(key).collect()
    }
}

fn bytes(text: &str) -> Bytes {
    Bytes::copy_from_slice(text.as_bytes())
}

fn mutations(op: Op, keys: &[&str]) -> Vec<Mutation> {
    let mutation =
        |key| Mutation { op: op.into(), key: bytes(key), value: bytes(key), assertion: 0 };
    keys.iter().copied().map(mutation).collect()
}

fn prewrite(op: Op, keys: &[&str], start_version: u64) -> PrewriteRequest {
    let (mutations, primary_lock) = (mutations(op, keys), bytes(keys[0]));
    PrewriteRequest { mutations, primary_lock, start_version, ..Default::default() }
}

fn lock(op: Op, keys: &[&str], ts: u64) -> PessimisticLockRequest {
    PessimisticLockRequest {
        mutations: mutations(op, keys),
        primary_lock: bytes("a"),
        start_version: ts,
        for_update_ts: ts,
        ..Default::default()
    }
}

#[test]
fn a_scan_reports_locks_in_place_and_stays_inside_its_region() {
    let mut store = Store::default();
    for key in ["b", "c", "d", "e", "f"] {
        store.write(Op::Put, key, 10);
    }
    store.write(Op::Del, "c", 20);
    store.prewrite(Op::Put, "e", 30);
    let all = || ScanRequest { start_key: bytes("a"), limit: 9, version: 40, ..Default::default() };

    assert_eq!(store.scan(all()), "bd!f");
    assert_eq!(store.scan(ScanRequest { version: 15, ..all() }), "bcdef");
    assert_eq!(store.scan(ScanRequest { version: 15, sample_step: 2, ..all() }), "bdf");
    assert_eq!(store.scan(ScanRequest { limit: 3, ..all() }), "bd!");
    assert_eq!(store.scan(ScanRequest { limit: 0, ..all() }), "");
    assert_eq!(store.scan(ScanRequest { reverse: true, start_key: bytes("f"), ..all() }), "!db");
    let outside = store.call(Engine::scan, ScanRequest { end_key: bytes("z"), ..all() });
    assert_eq!(outside.error.unwrap().abort, "InvalidReqRange");
}

#[test]
fn a_reader_can_skip_or_read_through_a_lock_that_it_has_resolved() {
    let mut store = Store::default();
    store.prewrite(Op::Put, "b", 10);
    let mut get = |version, context| {
        store.call(Engine::get, GetRequest { context: Some(context), key: bytes("b"), version })
    };
    assert!(get(20, Context::default()).error.unwrap().locked.is_some());
    assert!(get(20, Context { resolved_locks: vec![10], ..Default::default() }).not_found);
    assert_eq!(get(20, Context { committed_locks: vec![10], ..Default::default() }).value, "b");
    assert!(get(u64::MAX, Context::default()).not_found);
    assert_eq!(store.max_ts, 20);
}

#[test]
fn gc_drops_a_deleted_key_whole_and_steps_over_other_records() {
    let mut store = Store::default();
    for key in ["b", "c"] {
        store.write(Op::Put, key, 10);
        store.write(Op::Lock, key, 20);
        store.resolve(&[key], 30, 0);
    }
    store.write(Op::Del, "c", 40);
    store.engine.gc(41);
    assert_eq!((store.engine.record_count(b"b"), store.engine.record_count(b"c")), (1, 0));
    assert_eq!(store.engine.committed_value(b"b", 41).unwrap(), "b");
}

#[test]
fn a_refused_request_writes_nothing_but_a_region_keeps_its_finished_rounds() {
    let mut store = Store::default();
    let outside = store.call(Engine::prewrite, prewrite(Op::Put, &["b", "x"], 10));
    assert_eq!(outside.errors[0].abort, "KeyNotInRegion");
    assert_eq!(store.engine.locks().count(), 0);

    let keys: Vec<_> = (0..300).map(|index| format!("b{index:03}")).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    store.call(Engine::prewrite, prewrite(Op::Put, &keys, 10));
    store.call(
        Engine::prewrite,
        PrewriteRequest { min_commit_ts: 99, ..prewrite(Op::Put, &["c"], 10) },
    );
    assert!(store.resolve(&[], 10, 20).unwrap().commit_ts_expired.is_some());
    assert_eq!(store.engine.locks().count(), 301 - 256);
}

/// Plain rounds take a short cut, which must leave each odd lock to the rules.
#[test]
fn a_large_commit_ends_only_the_locks_that_it_may() {
    let keys: Vec<_> = (0..600).map(|index| format!("b{index:03}")).collect();
    let keys: Vec<_> = keys.iter().map(String::as_str).collect();
    // Returns the keys committed, the locks left, and the locks and records written.
    let resolve_beside = |odd_lock: fn(&mut Store), commit_ts| {
        let mut store = Store::default();
        store.call(Engine::prewrite, prewrite(Op::Put, &keys, 10));
        odd_lock(&mut store);
        store.engine.take_writes();
        store.resolve(&[], 10, commit_ts);
        let Writes { locks, records } = store.engine.take_writes();
        let is_committed = |key: &&&str| {
            store.engine.commit_ts(key.as_bytes(), 10) == Some(20)
                && store.engine.committed_value(key.as_bytes(), 20) == Some(bytes(key))
        };
        (keys.iter().filter(is_committed).count(), store.engine.locks().count(), locks, records)
    };
    let foreign = |store: &mut Store| store.prewrite(Op::Put, "b1", 11);
    let pushed = |store: &mut Store| {
        let request = PrewriteRequest { min_commit_ts: 99, ..prewrite(Op::Put, &["b1"], 10) };
        store.call(Engine::prewrite, request);
    };
    let never_prewritten = |store: &mut Store| {
        let primary_lock = bytes("b1");
        let request = lock(Op::PessimisticLock, &["b1"], 10);
        let request = PessimisticLockRequest { primary_lock: primary_lock.clone(), ..request };
        store.call(Engine::pessimistic_lock, request);
        let stores_it = TxnHeartBeatRequest {
            primary_lock,
            start_version: 10,
            advise_lock_ttl: 5,
            ..Default::default()
        };
        store.call(Engine::txn_heart_beat, stores_it);
    };

    assert_eq!(resolve_beside(|_| (), 20), (600, 0, 600, 600));
    assert_eq!(resolve_beside(|_| (), 10), (0, 600, 0, 0), "a commit at its start is refused");
    assert_eq!(resolve_beside(foreign, 20), (600, 1, 600, 600));
    assert_eq!(resolve_beside(pushed, 20), (0, 601, 0, 0));
    assert_eq!(resolve_beside(never_prewritten, 20), (600, 0, 601, 600));
}

#[test]
fn requests_that_abort_a_real_store_are_flagged() {
    let requests: [fn(&mut Store); 4] = [
        |store| drop(store.resolve(&["b"], 0, 0)),
        |store| drop(store.call(Engine::prewrite, prewrite(Op::Rollback, &["b"], 10))),
        |store| {
            let (start_key, end_key) = (bytes("c"), bytes("b"));
            store.call(
                Engine::scan_lock,
                ScanLockRequest { start_key, end_key, ..Default::default() },
            );
        },
        |store| {
            store.write(Op::Put, "b", 10);
            let late = PessimisticLockRequest {
                for_update_ts: 20,
                ..lock(Op::PessimisticLock, &["b"], 10)
            };
            store.call(Engine::pessimistic_lock, late);
            store.resolve(&["b"], 10, 0);
        },
    ];
    for (index, request) in requests.into_iter().enumerate() {
        let mut store = Store::default();
        request(&mut store);
        assert!(store.engine.take_crash().is_some(), "request {index}");
    }
}

#[test]
fn a_pessimistic_lock_returns_values_and_can_be_forced_over_a_newer_commit() {
    let mut store = Store::default();
    store.write(Op::Put, "b", 10);
    store.write(Op::Put, "d", 30);
    let request = PessimisticLockRequest {
        return_values: true,
        lock_only_if_exists: true,
        ..lock(Op::PessimisticLock, &["b", "c"], 20)
    };
    let reply = store.call(Engine::pessimistic_lock, request);
    assert_eq!((reply.values, reply.not_founds), (vec![bytes("b"), bytes("")], vec![false, true]));
    assert!(store.engine.is_locked_by(b"b", 20) && !store.engine.is_locked_by(b"c", 20));

    let mut request = lock(Op::PessimisticLock, &["d"], 20);
    assert!(store.call(Engine::pessimistic_lock, request.clone()).errors[0].conflict.is_some());
    request.set_wake_up_mode(PessimisticLockWakeUpMode::WakeUpModeForceLock);
    assert_eq!(
        store.call(Engine::pessimistic_lock, request).results[0].locked_with_conflict_ts,
        31
    );
}

#[test]
fn a_heartbeat_saves_a_pessimistic_lock_from_a_failing_leader() {
    let mut store = Store::default();
    store.call(Engine::pessimistic_lock, lock(Op::PessimisticLock, &["a", "b"], 10));
    let heartbeat = TxnHeartBeatRequest {
        primary_lock: bytes("a"),
        start_version: 10,
        advise_lock_ttl: 5,
        ..Default::default()
    };
    store.call(Engine::txn_heart_beat, heartbeat);
    store.engine.lose_memory_locks(b"a", None);
    assert_eq!(Vec::from_iter(store.engine.locks()), [(&b"a"[..], 10)]);
}

#[test]
fn a_writer_closes_a_shared_lock_and_only_a_store_without_resolved_ts_ends_all_holders_at_once() {
    let mut store = Store::default();
    let mut refusals =
        |op, ts| store.call(Engine::pessimistic_lock, lock(op, &["d"], ts)).errors.len();
    assert_eq!([10, 11].map(|ts| refusals(Op::SharedPessimisticLock, ts)), [0, 0]);
    assert_eq!(refusals(Op::PessimisticLock, 12), 1);
    assert_eq!(refusals(Op::SharedPessimisticLock, 13), 1);

    let txn_infos = [10, 11].map(|txn| TxnInfo { txn, ..Default::default() }).into();
    let request = ResolveLockRequest { txn_infos, ..Default::default() };
    store.call(Engine::resolve_lock, request.clone());
    assert!(store.engine.take_crash().is_some());
    store.engine.lacks_resolved_ts = true;
    store.call(Engine::resolve_lock, request);
    assert_eq!(store.engine.locks().count(), 0);
}

#[test]
fn a_store_that_saw_the_commit_takes_no_lock_for_a_late_unchecked_prewrite() {
    let mut store = Store::default();
    store.write(Op::Put, "b", 10);
    let late = PrewriteRequest {
        for_update_ts: 10,
        use_async_commit: true,
        pessimistic_actions: vec![PessimisticAction::SkipPessimisticCheck.into()],
        ..prewrite(Op::Put, &["b"], 10)
    };
    assert_eq!(store.call(Engine::prewrite, late).min_commit_ts, 11);
    assert_eq!(store.engine.locks().count(), 0);
}

#[test]
fn assertions_and_absence_checks_see_the_latest_value() {
    let mut store = Store::default();
    store.write(Op::Put, "b", 10);
    let mut request = prewrite(Op::Put, &["b"], 20);
    request.mutations[0].set_assertion(Assertion::NotExist);
    request.set_assertion_level(AssertionLevel::Fast);
    let failure = store.call(Engine::prewrite, request).errors.remove(0).assertion_failed;
    assert_eq!(failure.unwrap().existing_commit_ts, 11);

    let present = store.call(Engine::prewrite, prewrite(Op::CheckNotExists, &["b"], 20));
    assert!(present.errors[0].already_exist.is_some());
    store.prewrite(Op::CheckNotExists, "c", 20);
    assert_eq!((store.engine.locks().count(), store.max_ts), (0, 20));
}
