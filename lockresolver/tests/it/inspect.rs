//! The inspector tells the truth, and changes nothing.

use std::num::NonZeroU32;

use gcutil::KeyRange;
use lockresolver::{Census, Filter, Inspector, Outcome, TxnKind, TxnState};
use mockstore::{Debris, Effect, Fate, Fault, RegionError, Rpc};

use crate::support::{Ending, HOUR, KEYS, Stack, keys};

async fn census(stack: &Stack, filter: &Filter) -> Census {
    Inspector::new(stack.client.clone()).census(filter).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn the_forecast_for_every_kind_of_orphan_is_what_force_then_does() {
    for &debris in Debris::ALL {
        let stack = Stack::new().await;
        let txn = stack.cluster.plant(debris, KEYS);
        stack.cluster.advance_clock(HOUR);
        let before = stack.cluster.locks();

        let census = census(&stack, &Filter::default()).await;

        let [seen] = &census.transactions[..] else { panic!("{debris:?}: {census:?}") };
        assert_eq!((seen.start_ts, &seen.primary), (txn.start_ts(), txn.primary()), "{debris:?}");
        assert_eq!((seen.locks, &seen.first_key), (before.len() as u64, &before[0].key));
        assert_eq!(seen.region.0, stack.cluster.region(&seen.first_key).id);
        assert_eq!(stack.cluster.locks(), before);
        let writes = [Rpc::CheckTxnStatus, Rpc::CheckSecondaryLocks, Rpc::ResolveLock];
        assert_eq!(writes.map(|rpc| stack.cluster.count(rpc)), [0; 3]);

        stack.end(Ending::Forced).await;
        let outcome = match txn.fate() {
            Fate::Committed(commit_ts) => Some(Outcome::Committed(commit_ts)),
            _ => Some(Outcome::RolledBack).filter(|_| debris != Debris::Pessimistic),
        };
        assert_eq!(seen.forced_outcome, outcome, "{debris:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn each_state_and_kind_is_told_apart() {
    let stack = Stack::new().await;
    let mut beating = stack.cluster.plant(Debris::Pessimistic, keys(0));
    stack.cluster.plant(Debris::AsyncPrewritten, keys(1));
    let committed = stack.cluster.plant(Debris::PrimaryCommitted, keys(2));
    stack.cluster.plant(Debris::PrimaryRolledBack, keys(3));
    stack.cluster.advance_clock(HOUR);
    beating.heartbeat(HOUR).unwrap();
    stack.cluster.plant(Debris::PrimaryMissing, keys(4));

    let seen = census(&stack, &Filter::default()).await.transactions;

    let seen: Vec<_> = seen.into_iter().map(|txn| (txn.kind, txn.state)).collect();
    assert!(
        matches!(seen[..], [
            (TxnKind::Pessimistic, TxnState::Alive { .. }),
            (TxnKind::AsyncCommit, TxnState::Expired),
            (TxnKind::TwoPhase, TxnState::Committed(commit_ts)),
            (TxnKind::TwoPhase, TxnState::RolledBack),
            (TxnKind::TwoPhase, TxnState::Alive { .. }),
        ] if Some(commit_ts) == committed.commit_ts()),
        "{seen:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn a_filter_narrows_the_locks_but_the_primary_is_read_wherever_it_lies() {
    let stack = Stack::new().await;
    let txns = [0, 1].map(|n| stack.cluster.plant(Debris::PrimaryCommitted, keys(n)));
    let mut filter = Filter::default();
    (filter.ranges, filter.txn) = (KeyRange::prefix("x").into(), Some(txns[1].start_ts()));
    let seen = census(&stack, &filter).await.transactions;
    assert_eq!((seen.len(), seen[0].start_ts, seen[0].locks), (1, txns[1].start_ts(), 1));
    assert!(matches!(seen[0].state, TxnState::Committed(_)));
}

#[tokio::test(start_paused = true)]
async fn a_limit_keeps_the_oldest_whole_and_counts_the_rest() {
    let stack = Stack::new().await;
    let txns = [3, 2, 1, 0].map(|n| stack.cluster.plant(Debris::Prewritten, keys(n)));
    let inspector = Inspector::new(stack.client.clone()).limit(2);
    let census = inspector.census(&Filter::default()).await.unwrap();
    let seen: Vec<_> = census.transactions.iter().map(|txn| (txn.start_ts, txn.locks)).collect();
    assert_eq!(seen, [(txns[0].start_ts(), 3), (txns[1].start_ts(), 3)]);
    assert_eq!(census.omitted_locks, 6);
}

#[tokio::test(start_paused = true)]
async fn a_range_that_is_walked_again_is_not_counted_again() {
    let stack = Stack::new().await;
    stack.cluster.plant(Debris::Prewritten, ["a", "b", "c", "d"]);
    let mut filter = Filter::default();
    filter.ranges = KeyRange::new("a".into(), Some("e".into())).unwrap().into();
    filter.sweep.walk.page_size = NonZeroU32::new(2).unwrap();
    let refusal = Fault::new(Effect::Refuse(RegionError::StaleCommand)).on(Rpc::ScanLock).after(1);
    let fault = stack.cluster.inject(refusal);
    let outage = async {
        // Longer than the client's patience with a region, and shorter than the sweep's.
        tokio::time::sleep(std::time::Duration::from_secs(45)).await;
        fault.clear();
    };
    let (census, ()) = tokio::join!(census(&stack, &filter), outage);
    assert_eq!((census.sweep.tally.locks(), census.transactions[0].locks), (6, 4));
}

#[tokio::test(start_paused = true)]
async fn primaries_that_cannot_be_read_are_unknown_after_one_wait() {
    let stack = Stack::new().await;
    (0..300).for_each(|n| drop(stack.cluster.plant(Debris::PrimaryCommitted, keys(n))));
    stack.cluster.drop_leader("a");
    let mut filter = Filter::default();
    filter.ranges = KeyRange::prefix("x").into();
    let started = tokio::time::Instant::now();
    let seen = census(&stack, &filter).await.transactions;
    let unknown = seen.iter().filter(|txn| matches!(txn.state, TxnState::Unknown(_)));
    assert_eq!(unknown.filter(|txn| txn.forced_outcome.is_none()).count(), 300);
    assert!(started.elapsed() < HOUR / 60, "{:?}", started.elapsed());
}
