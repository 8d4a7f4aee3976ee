//! Planted transactions are in the state that they claim, and their fate is read correctly.

use std::time::Duration;

use locktide_proto::kvrpcpb::CheckTxnStatusRequest;
use mockstore::{Cluster, Debris, Fate, Refused, Txn};

use crate::wire::{context, leader};

const KEYS: [&str; 3] = ["a", "m", "x"];

fn cluster() -> Cluster {
    Cluster::builder().splits(["h", "q"]).build()
}

fn locked_keys(cluster: &Cluster) -> String {
    let keys = cluster.locks().into_iter().flat_map(|lock| lock.key.into_bytes());
    keys.map(char::from).collect()
}

#[tokio::test(start_paused = true)]
async fn each_kind_of_debris_leaves_its_own_locks_and_commits() {
    let expected = [
        (Debris::Prewritten, "amx", ""),
        (Debris::PrimaryCommitted, "mx", "a"),
        (Debris::PrimaryRolledBack, "mx", ""),
        (Debris::PrimaryMissing, "mx", ""),
        (Debris::Pessimistic, "amx", ""),
        (Debris::StalePessimistic, "mx", "a"),
        (Debris::StalePrimaryIsSecondary, "mx", "a"),
        (Debris::AsyncPrewritten, "amx", ""),
        (Debris::AsyncSecondaryMissing, "am", ""),
        (Debris::AsyncSecondaryCommitted, "am", "x"),
        (Debris::AsyncFallback, "amx", ""),
        (Debris::Shared, "amx", ""),
        (Debris::SharedCommitted, "mx", "a"),
        (Debris::SharedPrewritten, "amx", ""),
        (Debris::PrimaryRelocked, "amx", "a"),
        (Debris::SecondaryRelocked, "x", "amx"),
    ];
    assert_eq!(expected.map(|(debris, ..)| debris), Debris::ALL);
    for (debris, locked, written) in expected {
        let cluster = cluster();
        let txn = cluster.plant(debris, KEYS);
        let has_value = |key: &&str| cluster.read(key, cluster.now()) == Some(txn.value());
        assert_eq!(locked_keys(&cluster), locked, "{debris:?}");
        assert_eq!(KEYS.into_iter().filter(has_value).collect::<String>(), written, "{debris:?}");
        assert_eq!(txn.fate(), Fate::Locked, "{debris:?}");
        assert!(txn.commit_ts().is_some() || !debris.must_commit(), "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fate_tells_whole_transactions_from_torn_ones() {
    let cluster = cluster();
    let mut committed = cluster.plant(Debris::PrimaryCommitted, ["a", "x"]);
    let commit_ts = committed.commit(["x"]).unwrap();
    let mut rolled_back = cluster.plant(Debris::Prewritten, ["b", "y"]);
    rolled_back.rollback(["b", "y"]).unwrap();
    let mut torn = cluster.plant(Debris::PrimaryCommitted, ["c", "z"]);
    torn.rollback(["z"]).unwrap();

    assert_eq!(committed.fate(), Fate::Committed(commit_ts));
    assert_eq!(rolled_back.fate(), Fate::RolledBack);
    assert_eq!(torn.fate(), Fate::Torn);
    assert_eq!(cluster.lock_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_refused_step_says_why() {
    let cluster = cluster();
    let mut late = cluster.begin(["a"]);
    cluster.put("a", "newer");
    assert!(matches!(late.prewrite_all(), Err(Refused::Conflict { key, .. }) if key == "a".into()));

    let mut holder = cluster.plant(Debris::Prewritten, ["b"]);
    let blocked = cluster.begin(["b"]).lock(["b"]);
    assert!(matches!(blocked, Err(Refused::Locked { key, .. }) if key == "b".into()));

    holder.rollback(["b"]).unwrap();
    assert_eq!(holder.heartbeat(Duration::from_secs(1)), Err(Refused::LockGone));
    assert_eq!(holder.commit_all(), Err(Refused::LockGone));

    cluster.drop_leader("x");
    assert_eq!(cluster.begin(["x"]).prewrite_all(), Err(Refused::NoLeader));
}

#[tokio::test(start_paused = true)]
async fn one_phase_commit_leaves_no_lock_and_needs_one_region() {
    let cluster = cluster();
    let mut txn = cluster.begin(["a", "b"]);
    let commit_ts = txn.commit_one_phase().unwrap();
    assert_eq!(txn.fate(), Fate::Committed(commit_ts));
    assert!(cluster.begin(["c", "x"]).commit_one_phase().is_err());
}

#[tokio::test(start_paused = true)]
async fn gc_keeps_only_the_visible_version_and_ignores_locks() {
    let cluster = cluster();
    let orphaned = cluster.plant(Debris::PrimaryCommitted, ["a", "x"]);
    let safe_point = cluster.put("a", "visible");
    let newer = cluster.put("a", "newer");
    cluster.force_gc_safe_point(safe_point);

    assert_eq!(cluster.version_count("a"), 2);
    assert_eq!(cluster.read("a", safe_point).unwrap(), "visible");
    assert_eq!(cluster.read("a", newer).unwrap(), "newer");
    // The only evidence that the orphan must commit is gone, and the orphan is still there.
    assert_eq!(cluster.read("a", orphaned.commit_ts().unwrap()), None);
    assert_eq!(locked_keys(&cluster), "x");
}

/// Asks after `txn` a year later, which rolls it back if its TTL has run out.
async fn fate_a_year_later(cluster: &Cluster, txn: &Txn) -> Fate {
    cluster.advance_clock(Duration::from_secs(365 * 24 * 3600));
    let context = context(cluster, "a").await;
    let request = CheckTxnStatusRequest {
        context: Some(context.clone()),
        primary_key: "a".into(),
        lock_ts: txn.start_ts().get(),
        current_ts: cluster.now().get(),
        ..Default::default()
    };
    let reply = leader(cluster, &context).kv_check_txn_status(request).await.unwrap().into_inner();
    assert_eq!((reply.region_error, reply.error), (None, None));
    txn.fate()
}

#[tokio::test(start_paused = true)]
async fn the_longest_ttl_never_runs_out() {
    let cluster = cluster();
    let txn = cluster.begin(["a"]).ttl(Duration::MAX).leave(Debris::Prewritten);
    assert_eq!(fate_a_year_later(&cluster, &txn).await, Fate::Locked);
}

#[tokio::test(start_paused = true)]
async fn the_longest_heartbeat_never_runs_out() {
    let cluster = cluster();
    let mut txn = cluster.begin(["a"]).aged(Duration::from_secs(1)).leave(Debris::Prewritten);
    txn.heartbeat(Duration::MAX).unwrap();
    assert_eq!(fate_a_year_later(&cluster, &txn).await, Fate::Locked);
}

#[tokio::test(start_paused = true)]
async fn a_pessimistic_transaction_that_was_rolled_back_is_told_so() {
    let cluster = cluster();
    let mut txn = cluster.plant(Debris::Pessimistic, ["a", "b"]);
    txn.rollback(["b"]).unwrap();

    assert_eq!(txn.prewrite_all(), Err(Refused::LockGone));
    let again = txn.lock(["a", "b"]);
    assert!(
        matches!(&again, Err(Refused::Conflict { key, .. }) if *key == "b".into()),
        "{again:?}"
    );
}
