//! How a store spends time: lock waits and the latency model.

use std::time::Duration;

use futures::future::join_all;
use locktide_proto::kvrpcpb;
use mockstore::{Cluster, Effect, Fault, Latency, Rpc};
use tokio::time::{Instant, sleep, timeout};

use crate::wire::*;

const MS: Duration = Duration::from_millis(1);

#[tokio::test(start_paused = true)]
async fn a_lock_wait_times_out_after_a_second_and_a_cycle_is_a_deadlock() {
    let cluster = Cluster::builder().build();
    lock(&cluster, 10, "a").await;
    lock(&cluster, 20, "b").await;

    let started = Instant::now();
    let (first, second) = tokio::join!(biased; lock(&cluster, 10, "b"), lock(&cluster, 20, "a"));

    assert_eq!(first.unwrap().locked.unwrap().lock_version, 20);
    assert_eq!(second.unwrap().deadlock.unwrap().lock_ts, 10);
    assert_eq!(started.elapsed(), 1000 * MS);
}

#[tokio::test(start_paused = true)]
async fn a_writer_waits_for_the_last_holder_of_a_shared_lock() {
    let cluster = Cluster::builder().build();
    let mut holders = ["x", "y"].map(|primary| cluster.begin([primary]));
    holders.iter_mut().for_each(|holder| holder.lock_shared(["a"]).unwrap());
    let started = Instant::now();
    let wait = async { (lock(&cluster, cluster.now().get(), "a").await, started.elapsed()) };
    let release = async {
        for holder in &mut holders {
            sleep(100 * MS).await;
            holder.rollback(["a"]).unwrap();
        }
    };

    let ((error, waited), ()) = tokio::join!(wait, release);

    assert_eq!(waited, 200 * MS);
    assert_eq!(error.unwrap().conflict.unwrap().conflict_ts, holders[1].start_ts().get());
}

#[tokio::test(start_paused = true)]
async fn a_cycle_through_any_holder_of_a_shared_lock_is_a_deadlock() {
    for writer_waits_first in [true, false] {
        let cluster = Cluster::builder().build();
        let mut holders = ["x", "y"].map(|primary| cluster.begin([primary]));
        holders.iter_mut().for_each(|holder| holder.lock_shared(["a"]).unwrap());
        let (writer, holder) = (cluster.now().get(), holders[1].start_ts().get());
        lock(&cluster, writer, "b").await;
        let mut waits = [(writer, "a"), (holder, "b")];
        waits.rotate_left(usize::from(!writer_waits_first));

        let [first, second] = waits.map(|(start_ts, key)| lock(&cluster, start_ts, key));
        let (first, second) = tokio::join!(first, async {
            sleep(MS).await;
            second.await
        });

        assert!(first.unwrap().locked.is_some());
        assert_eq!(second.unwrap().deadlock.unwrap().lock_ts, waits[0].0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_serves_64_requests_at_once() {
    let cluster = Cluster::builder().latency(Latency::new(MS, 5 * MS)).build();
    let context = context(&cluster, "a").await;

    for (reads, took) in [(64, MS), (65, 2 * MS), (200, 4 * MS)] {
        let started = Instant::now();
        join_all((0..reads).map(|_| scan(&cluster, &context))).await;
        assert_eq!(started.elapsed(), took, "{reads} reads");
    }
    assert_eq!(cluster.peak_in_flight(1), 200);
}

#[tokio::test(start_paused = true)]
async fn a_write_costs_its_latency_for_each_256_locks() {
    let cluster = Cluster::builder().latency(Latency::new(MS, 5 * MS)).build();
    let context = context(&cluster, "a").await;

    for (locks, took) in [(1, 5 * MS), (256, 5 * MS), (257, 10 * MS)] {
        let request =
            prewrite_request(&cluster, &context, (0..locks).map(|i| format!("{locks}/{i}")));
        let started = Instant::now();
        store(&cluster, 1).kv_prewrite(request).await.unwrap();
        assert_eq!(started.elapsed(), took, "{locks} locks");
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_that_changes_nothing_costs_a_read() {
    let cluster = Cluster::builder().latency(Latency::new(MS, 5 * MS)).build();
    let request = kvrpcpb::CheckTxnStatusRequest {
        context: Some(context(&cluster, "a").await),
        primary_key: "a".into(),
        lock_ts: 10,
        current_ts: u64::MAX,
        rollback_if_not_exist: true,
        ..Default::default()
    };

    // The first check writes a rollback record, and the second finds it.
    for took in [5 * MS, MS] {
        let started = Instant::now();
        store(&cluster, 1).kv_check_txn_status(request.clone()).await.unwrap();
        assert_eq!(started.elapsed(), took);
    }
}

#[tokio::test(start_paused = true)]
async fn latency_counts_from_a_requests_arrival() {
    let cluster = Cluster::builder().latency(Latency::new(5 * MS, 5 * MS)).build();
    let context = context(&cluster, "a").await;

    for (delay, took) in [(2 * MS, 5 * MS), (7 * MS, 7 * MS)] {
        cluster.inject(Fault::new(Effect::Delay(delay)).on(Rpc::ScanLock).times(1));
        let started = Instant::now();
        scan(&cluster, &context).await.unwrap();
        assert_eq!(started.elapsed(), took);
    }
}

#[tokio::test(start_paused = true)]
async fn an_endless_latency_holds_the_reply_back() {
    let cluster = Cluster::builder().latency(Latency::new(Duration::MAX, Duration::MAX)).build();
    let context = context(&cluster, "a").await;

    let reply = timeout(Duration::from_secs(24 * 3600), scan(&cluster, &context)).await;

    assert!(reply.is_err(), "{reply:?}");
}
