//! What the calls about locks send, and how they read the answers.

use gcutil::ErrorKind::{self, InvalidInput, Protocol, Refused};
use gcutil::{Clock, Key, KeyRange, LockKind, Timestamp};
use locktide_client::{Applied, Expiry, Outcome, SecondaryStatus, StatusQuery, TxnStatus};
use mockstore::{Debris, Fate, Rpc};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn a_scan_keeps_to_its_range_region_bound_and_limit() {
    let (cluster, client) = three_regions().await;
    let old = cluster.plant(Debris::Prewritten, ["a", "b", "d", "j"]);
    cluster.plant(Debris::Prewritten, ["c"]);
    let found = async |range: KeyRange, limit| {
        let page = client.scan_locks(&range, old.start_ts(), count(limit)).await.unwrap();
        (page.locks.into_iter().map(|lock| lock.key).collect::<Vec<_>>(), page.is_full)
    };

    assert_eq!(found(KeyRange::all(), 10).await, (keys(["a", "b", "d"]), false));
    assert_eq!(found(KeyRange::all(), 2).await, (keys(["a", "b"]), true));
    assert_eq!(found(KeyRange::single("b".into()), 10).await, (keys(["b"]), false));
}

#[tokio::test(start_paused = true)]
async fn a_shared_lock_is_listed_once_for_each_holder() {
    let (cluster, client) = three_regions().await;
    let holders = ["a", "b"].map(|primary| cluster.plant(Debris::Shared, [primary, "x"]));

    let mut locks = scan(&client, "x").await.unwrap().locks;
    locks.sort_by_key(|lock| lock.start_ts);
    assert_eq!(locks.len(), 2);
    for (lock, txn) in locks.iter().zip(&holders) {
        assert_eq!((&lock.key, &lock.primary), (&"x".into(), txn.primary()));
        assert_eq!(
            (lock.start_ts, lock.kind, lock.shared),
            (txn.start_ts(), LockKind::Pessimistic, true)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_is_not_answered_with_a_list_is_never_an_empty_page() {
    let (cluster, client) = three_regions().await;
    let start_ts = cluster.plant(Debris::Prewritten, ["a"]).start_ts();

    cluster.on_scan_locks(move |_, scan| scan.answer_locked("b", start_ts));
    assert_fails(scan(&client, "a").await, ErrorKind::locked(start_ts), "is writing there");
    cluster.on_scan_locks(|_, scan| scan.answer_abort("disk on fire"));
    assert_fails(scan(&client, "a").await, Refused, "disk on fire");
    cluster.on_scan_locks(|_, scan| scan.locks[0].set_type_number(42));
    assert_fails(scan(&client, "a").await, Protocol, "unknown lock type 42");
    cluster.on_scan_locks(|_, scan| scan.locks[0].set_key("z"));
    assert_fails(scan(&client, "a").await, Protocol, "outside");
    cluster.on_scan_locks(|_, scan| scan.locks[0].set_start_ts(Timestamp::ZERO));
    assert_fails(scan(&client, "a").await, Protocol, "names no transaction");
}

#[tokio::test(start_paused = true)]
async fn no_request_that_could_crash_a_store_is_sent() {
    let (cluster, client) = three_regions().await;
    cluster.plant(Debris::Prewritten, ["a"]);
    let lock = lock_on(&client, "a").await;
    let (all, future) = (KeyRange::all(), cluster.now().saturating_add(SECOND));
    cluster.reset_counts();

    assert_fails(client.scan_locks(&all, future, count(1)).await, InvalidInput, "in the future");
    assert_fails(
        client.scan_locks(&all, lock.start_ts, count(u32::MAX)).await,
        InvalidInput,
        "at most",
    );
    for now in [future, Timestamp::MAX] {
        let query = StatusQuery::new(&lock, Expiry::At(now));
        assert_fails(client.check_txn_status(&query).await, InvalidInput, "in the future");
    }
    let mut query = StatusQuery::new(&lock, Expiry::Always);
    query.start_ts = future;
    assert_fails(client.check_txn_status(&query).await, InvalidInput, "in the future");
    assert_fails(
        client.check_secondaries(future, &keys(["a"])).await,
        InvalidInput,
        "in the future",
    );

    assert_eq!(cluster.counts().into_keys().collect::<Vec<_>>(), [Rpc::Tso]);
}

#[tokio::test(start_paused = true)]
async fn a_timestamp_from_another_client_is_checked_against_pd_once() {
    let (cluster, client) = three_regions().await;
    let elsewhere = cluster.now();
    for _ in 0..3 {
        client.scan_locks(&KeyRange::all(), elsewhere, count(1)).await.unwrap();
    }
    assert_eq!(cluster.count(Rpc::Tso), 1);
}

#[tokio::test(start_paused = true)]
async fn empty_lists_and_impossible_commits_reach_no_store() {
    let (cluster, client) = three_regions().await;
    let start_ts = cluster.plant(Debris::Pessimistic, ["a"]).start_ts();
    let region = client.locate(&"a".into()).await.unwrap();

    // To a store, no keys would mean every key, and a commit at zero a rollback.
    client.rollback_pessimistic(start_ts, Timestamp::MAX, &[]).await.unwrap();
    assert_eq!(client.check_secondaries(start_ts, &[]).await.unwrap(), []);
    assert_eq!(client.resolve_in_region(&region, &[]).await.unwrap(), Applied::Done);
    let commit = [(start_ts, Outcome::Committed(Timestamp::ZERO))];
    assert_fails(client.resolve_in_region(&region, &commit).await, InvalidInput, "cannot commit");
    assert_eq!(cluster.count(Rpc::BatchCommands), 0);
}

#[tokio::test(start_paused = true)]
async fn a_live_primary_is_left_as_it_is_until_its_ttl_runs_out() {
    let (cluster, client) = three_regions().await;
    cluster.begin(["a", "x"]).ttl(HOUR).leave(Debris::Prewritten);
    let (primary, secondary) = (lock_on(&client, "a").await, lock_on(&client, "x").await);
    let check = async || {
        let query = StatusQuery::new(&secondary, Expiry::At(client.now().await.unwrap()));
        client.check_txn_status(&query).await.unwrap()
    };

    assert_eq!(check().await, TxnStatus::Locked(primary));
    cluster.advance_clock(HOUR + SECOND);
    assert_eq!(check().await, TxnStatus::Decided(Outcome::RolledBack));
}

#[tokio::test(start_paused = true)]
async fn each_state_of_a_primary_has_a_status_of_its_own() {
    let status_of = async |debris, rollback_if_missing| {
        let (cluster, client) = three_regions().await;
        let txn = cluster.plant(debris, ["a", "j", "x"]);
        let mut query = StatusQuery::new(&lock_on(&client, "j").await, Expiry::Always);
        query.rollback_if_missing = rollback_if_missing;
        (client.check_txn_status(&query).await.unwrap(), txn)
    };
    let (status, txn) = status_of(Debris::PrimaryCommitted, true).await;
    assert_eq!(status, TxnStatus::Decided(Outcome::Committed(txn.commit_ts().unwrap())));
    for (debris, rollback_if_missing, expected) in [
        (Debris::PrimaryRolledBack, false, TxnStatus::Decided(Outcome::RolledBack)),
        (Debris::PrimaryMissing, false, TxnStatus::NotFound),
        (Debris::PrimaryMissing, true, TxnStatus::Decided(Outcome::RolledBack)),
        (Debris::Pessimistic, true, TxnStatus::NothingRecorded),
        (Debris::StalePessimistic, true, TxnStatus::NothingRecorded),
        (Debris::StalePrimaryIsSecondary, true, TxnStatus::PrimaryMismatch),
    ] {
        assert_eq!(status_of(debris, rollback_if_missing).await.0, expected, "{debris:?}");
    }
    let (status, _) = status_of(Debris::AsyncPrewritten, true).await;
    assert!(matches!(status, TxnStatus::Locked(lock) if lock.secondaries == keys(["j", "x"])));
}

#[tokio::test(start_paused = true)]
async fn secondaries_are_answered_region_by_region() {
    let (cluster, client) = three_regions().await;
    let txn = cluster.plant(Debris::AsyncSecondaryMissing, ["a", "k", "j", "x"]);

    let answers =
        client.check_secondaries(txn.start_ts(), &keys(["x", "k", "j", "k"])).await.unwrap();
    let locked = SecondaryStatus::Locked(scan(&client, "h").await.unwrap().locks);
    assert_eq!(answers, [locked, SecondaryStatus::Decided(Outcome::RolledBack)]);
}

#[tokio::test(start_paused = true)]
async fn a_long_list_of_keys_goes_in_bounded_requests() {
    let (cluster, client) = three_regions().await;
    let many: Vec<Key> = (0..1100).map(|i| format!("a{i:04}").into()).collect();
    let txn = cluster.plant(Debris::Pessimistic, &many);

    client.rollback_pessimistic(txn.start_ts(), Timestamp::MAX, &many).await.unwrap();
    assert_eq!((cluster.lock_count(), cluster.count(Rpc::PessimisticRollback)), (0, 3));
}

#[tokio::test(start_paused = true)]
async fn two_batches_for_one_region_both_take_effect() {
    let (cluster, client) = three_regions().await;
    let committed = cluster.plant(Debris::PrimaryCommitted, ["x", "a"]);
    let aborted = cluster.plant(Debris::PrimaryRolledBack, ["y", "b"]);
    let (region, commit_ts) =
        (client.locate(&"a".into()).await.unwrap(), committed.commit_ts().unwrap());
    let resolve = async |start_ts, outcome| {
        client.resolve_in_region(&region, &[(start_ts, outcome)]).await.unwrap()
    };

    let applied = tokio::join!(
        resolve(committed.start_ts(), Outcome::Committed(commit_ts)),
        resolve(aborted.start_ts(), Outcome::RolledBack),
    );
    assert_eq!(applied, (Applied::Done, Applied::Done));
    assert_eq!((committed.fate(), aborted.fate()), (Fate::Committed(commit_ts), Fate::RolledBack));
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_the_store_will_not_commit_is_named() {
    let (cluster, client) = three_regions().await;
    let start_ts = cluster.now();
    client.scan_locks(&KeyRange::all(), cluster.now(), count(1)).await.unwrap();
    cluster.begin(["a"]).started_at(start_ts).leave(Debris::AsyncPrewritten);
    let region = client.locate(&"a".into()).await.unwrap();

    let too_early = [(start_ts, Outcome::Committed(start_ts.next()))];
    let result = client.resolve_in_region(&region, &too_early).await;
    assert_fails(result, Refused, "its lock on \"a\" cannot commit before");
}

#[tokio::test(start_paused = true)]
async fn each_transaction_on_a_key_has_its_own_record() {
    let (cluster, client) = three_regions().await;
    let committed = cluster.plant(Debris::PrimaryCommitted, ["a", "x"]);
    let aborted = cluster.plant(Debris::PrimaryRolledBack, ["a", "y"]);
    let running = cluster.plant(Debris::Pessimistic, ["j", "a"]);

    let key = Key::from("a");
    for (txn, outcome) in [
        (&committed, committed.commit_ts().map(Outcome::Committed)),
        (&aborted, Some(Outcome::RolledBack)),
        (&running, None),
    ] {
        assert_eq!(client.recorded_outcome(&key, txn.start_ts()).await.unwrap(), outcome);
    }
}
