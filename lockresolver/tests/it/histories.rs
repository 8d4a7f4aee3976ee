//! A key's history is heavy to read, so it is read once, alone, and not again after a timeout.

use std::time::Duration;

use gcutil::KeyRange;
use lockresolver::{Filter, Inspector, TxnState};
use mockstore::{Cluster, Debris, Effect, Fault, Rpc};
use tokio::time::Instant;

use crate::support::{Ending, HOUR, Stack, keys};

/// Transactions that each hold one secondary and name `hot`, which has been written since.
fn plant_on_a_hot_primary(cluster: &Cluster) {
    (0..32).for_each(|n| drop(cluster.plant(Debris::PrimaryCommitted, ["hot", &keys(n)[2]])));
    cluster.put("hot", "latest");
}

async fn states(stack: &Stack) -> Vec<TxnState> {
    let mut filter = Filter::default();
    filter.ranges = KeyRange::prefix("x").into();
    let census = Inspector::new(stack.client.clone()).census(&filter).await.unwrap();
    census.transactions.into_iter().map(|txn| txn.state).collect()
}

fn committed(states: &[TxnState]) -> usize {
    states.iter().filter(|state| matches!(state, TxnState::Committed(_))).count()
}

#[tokio::test(start_paused = true)]
async fn a_census_and_a_sweep_each_read_a_common_primary_once() {
    let stack = Stack::new().await;
    plant_on_a_hot_primary(&stack.cluster);
    assert_eq!((committed(&states(&stack).await), stack.cluster.count(Rpc::MvccGetByKey)), (32, 1));

    // While the primary is share-locked, a status check does not give its outcome.
    stack.cluster.begin(["b", "hot"]).ttl(HOUR).leave(Debris::Shared);
    assert_eq!(stack.expired_only().await.tally.committed(), 32);
    assert_eq!(stack.cluster.count(Rpc::MvccGetByKey), 2);
    stack.end(Ending::Forced).await;
}

#[tokio::test(start_paused = true)]
async fn a_primary_that_nobody_has_written_since_needs_no_history() {
    let stack = Stack::new().await;
    stack.cluster.put("hot", "old");
    stack.cluster.plant(Debris::PrimaryMissing, ["hot", "x"]);
    assert!(matches!(states(&stack).await[..], [TxnState::Alive { .. }]));
    assert_eq!(stack.cluster.count(Rpc::MvccGetByKey), 0);
}

#[tokio::test(start_paused = true)]
async fn a_store_reads_one_history_at_a_time() {
    let stack = Stack::new().await;
    (0..10).for_each(|n| drop(stack.cluster.plant(Debris::PrimaryCommitted, keys(n))));
    let each = Duration::from_secs(1);
    stack.cluster.inject(Fault::new(Effect::DelayReply(each)).on(Rpc::MvccGetByKey));
    let started = Instant::now();
    assert_eq!(committed(&states(&stack).await), 10);
    assert!(started.elapsed() >= each * 10, "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_history_that_timed_out_is_not_read_again_and_hides_no_other() {
    let stack = Stack::new().await;
    plant_on_a_hot_primary(&stack.cluster);
    stack.cluster.inject(Fault::new(Effect::Hang).on(Rpc::MvccGetByKey).times(1));
    assert_eq!(committed(&states(&stack).await), 0);

    stack.cluster.plant(Debris::PrimaryCommitted, ["i", "xx"]);
    assert_eq!((committed(&states(&stack).await), stack.cluster.count(Rpc::MvccGetByKey)), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn reads_that_were_given_up_do_not_pile_up_on_a_store() {
    let stack = Stack::new().await;
    (0..10).for_each(|n| drop(stack.cluster.plant(Debris::PrimaryCommitted, keys(n))));
    stack.cluster.inject(Fault::new(Effect::Hang).on(Rpc::MvccGetByKey));
    assert_eq!((committed(&states(&stack).await), stack.cluster.count(Rpc::MvccGetByKey)), (0, 2));
}

#[tokio::test(start_paused = true)]
async fn a_short_raw_key_beside_a_primary_hides_no_outcome() {
    let stack = Stack::new().await;
    stack.cluster.put_raw_key("c");
    stack.cluster.plant(Debris::PrimaryCommitted, ["a", "x1"]);
    stack.cluster.plant(Debris::PrimaryRelocked, ["b", "x2"]);
    stack.cluster.plant(Debris::Shared, ["h", "a"]);
    assert_eq!((committed(&states(&stack).await), stack.cluster.count(Rpc::ScanMvcc)), (2, 2));
    assert_eq!(stack.end(Ending::Forced).await.committed(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_shared_primary_whose_history_cannot_be_read_still_gives_its_outcome() {
    let stack = Stack::new().await;
    stack.cluster.put_raw_key("c");
    stack.cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::ScanMvcc));
    stack.cluster.plant(Debris::PrimaryCommitted, ["a", "x"]);
    stack.cluster.begin(["h", "a"]).ttl(2 * HOUR).leave(Debris::Shared);
    assert!(matches!(states(&stack).await[..], [TxnState::Unknown(_)]));
    assert_eq!(stack.try_end(Ending::Expired).await.tally.committed(), 1);
}
