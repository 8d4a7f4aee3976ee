//! What the expired-only policy must leave alone, and force need not.

use std::num::NonZeroU32;
use std::time::Duration;

use gcutil::ErrorKind;
use lockresolver::Filter;
use mockstore::{Debris, Fate, Rpc};

use crate::support::{Ending, HOUR, KEYS, Stack, due_fate, keys};

const UNDECIDED: [Debris; 7] = [
    Debris::Prewritten,
    Debris::PrimaryMissing,
    Debris::Pessimistic,
    Debris::AsyncPrewritten,
    Debris::AsyncSecondaryMissing,
    Debris::AsyncFallback,
    Debris::Shared,
];

#[tokio::test(start_paused = true)]
async fn a_transaction_within_its_ttl_is_untouched_and_can_commit() {
    for debris in UNDECIDED {
        let stack = Stack::new().await;
        let mut txn = stack.cluster.begin(KEYS).ttl(HOUR).leave(debris);
        let before = stack.cluster.locks();
        stack.cluster.advance_clock(HOUR / 2);

        let tally = stack.expired_only().await.tally;

        assert_eq!(stack.cluster.locks(), before, "{debris:?}");
        assert_eq!(stack.cluster.count(Rpc::CheckSecondaryLocks), 0, "{debris:?}");
        let alive: Vec<_> = tally.alive().map(|txn| (txn.start_ts, txn.prewritten)).collect();
        assert_eq!(alive, [(txn.start_ts(), debris != Debris::Pessimistic)], "{debris:?}");
        txn.prewrite_all().unwrap();
        let commit_ts = txn.commit_all().unwrap();
        assert_eq!(txn.fate(), Fate::Committed(commit_ts), "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn force_ends_what_expired_only_has_just_found_alive() {
    for debris in UNDECIDED {
        let stack = Stack::new().await;
        let txn = stack.cluster.begin(KEYS).ttl(HOUR).leave(debris);
        assert_eq!(stack.expired_only().await.tally.alive().count(), 1);
        stack.end(Ending::Forced).await;
        assert_eq!(txn.fate(), due_fate(&txn, debris), "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_heartbeat_on_the_primary_protects_expired_secondaries() {
    for debris in [Debris::Prewritten, Debris::Pessimistic, Debris::AsyncSecondaryMissing] {
        let stack = Stack::new().await;
        let mut txn = stack.cluster.plant(debris, KEYS);
        let before = stack.cluster.locks();
        stack.cluster.advance_clock(HOUR);
        txn.heartbeat(Duration::from_secs(20)).unwrap();

        let tally = stack.expired_only().await.tally;

        assert_eq!(stack.cluster.locks(), before, "{debris:?}");
        let left = tally.alive().next().unwrap().expires_at.duration_since(stack.cluster.now());
        assert!((19..=20).contains(&left.as_secs()), "{debris:?}: {left:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_decided_transaction_is_settled_without_waiting_for_its_ttl() {
    for debris in [Debris::PrimaryCommitted, Debris::PrimaryRolledBack, Debris::SharedCommitted] {
        let stack = Stack::new().await;
        let txn = stack.cluster.begin(KEYS).ttl(HOUR).leave(debris);
        assert!(stack.expired_only().await.is_complete());
        assert_eq!(txn.fate(), due_fate(&txn, debris), "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn asking_never_pushes_a_commit_timestamp() {
    let stack = Stack::new().await;
    stack.cluster.begin(KEYS).ttl(HOUR).leave(Debris::Prewritten);
    let primary = async || {
        let (range, now) = (gcutil::KeyRange::all(), stack.cluster.now());
        stack.client.scan_locks(&range, now, NonZeroU32::MIN).await.unwrap().locks.remove(0)
    };
    let before = primary().await;
    stack.cluster.advance_clock(HOUR / 2);
    assert_eq!(stack.expired_only().await.tally.alive().count(), 1);
    assert_eq!(primary().await, before);
}

#[tokio::test(start_paused = true)]
async fn the_live_holder_of_a_shared_lock_is_spared() {
    let stack = Stack::new().await;
    let dead = stack.cluster.plant(Debris::Shared, ["a", "s"]);
    let live = stack.cluster.begin(["b", "s"]).ttl(2 * HOUR).leave(Debris::Shared);
    assert!(stack.try_end(Ending::Expired).await.is_complete());
    assert_eq!(dead.fate(), Fate::RolledBack);
    assert_eq!(
        Vec::from_iter(stack.cluster.locks().into_iter().map(|lock| (lock.key, lock.start_ts))),
        [("b".into(), live.start_ts()), ("s".into(), live.start_ts())]
    );
}

#[tokio::test(start_paused = true)]
async fn an_orphan_behind_full_pages_of_live_locks_is_reached() {
    let mut stack = Stack::new().await;
    stack.options.walk.page_size = NonZeroU32::new(4).unwrap();
    for n in 0..12 {
        stack.cluster.begin(keys(n)).ttl(2 * HOUR).leave(Debris::Prewritten);
    }
    let orphan = stack.cluster.plant(Debris::Prewritten, keys(99));
    assert_eq!(stack.try_end(Ending::Expired).await.tally.alive().count(), 12);
    assert_eq!(orphan.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_filter_settles_only_what_it_names() {
    let stack = Stack::new().await;
    let txns = [0, 1, 2, 3].map(|n| stack.cluster.plant(Debris::Prewritten, keys(n)));
    stack.cluster.advance_clock(HOUR);
    let still_locked = || txns.each_ref().map(|txn| txn.fate() == Fate::Locked);

    let mut one = Filter::default();
    one.txn = Some(txns[2].start_ts());
    assert!(stack.resolver.resolve_expired(&one).await.unwrap().is_complete());
    assert_eq!(still_locked(), [true, true, false, true]);

    let mut older = Filter::default();
    older.started_before = Some(txns[1].start_ts());
    assert!(stack.resolver.resolve_expired(&older).await.unwrap().is_complete());
    assert_eq!(still_locked(), [false, true, false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_future_bound_is_refused_before_any_store_sees_it() {
    let stack = Stack::new().await;
    let mut filter = Filter::default();
    filter.started_before = Some(stack.cluster.now().saturating_add(24 * HOUR));
    let error = stack.resolver.resolve_expired(&filter).await.unwrap_err();
    assert_eq!((error.kind(), stack.cluster.count(Rpc::ScanLock)), (ErrorKind::InvalidInput, 0));
}
