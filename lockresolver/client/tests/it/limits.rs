//! How hard the client presses a cluster.

use std::sync::Arc;
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use mockstore::{Cluster, Effect, Fault, Latency, Node, RegionError, Rpc, region_key};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use crate::support::*;

const BUSY: Effect = Effect::Refuse(RegionError::ServerIsBusy);

/// Records when each lock scan arrives.
fn record_scans(cluster: &Cluster) -> Arc<Mutex<Vec<Instant>>> {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let recorded = arrivals.clone();
    cluster.on_request(move |_, _, rpc| {
        if rpc == Rpc::ScanLock {
            recorded.lock().push(Instant::now());
        }
    });
    arrivals
}

#[tokio::test(start_paused = true)]
async fn each_store_gets_exactly_its_concurrency_retries_included() {
    let latency = Latency::new(Duration::from_millis(10), Duration::from_millis(10));
    let cluster = Cluster::builder().regions(90).latency(latency).build();
    let client = connect_with(&cluster, |config| config.store_concurrency = count(4)).await;
    inject(&cluster, Effect::Refuse(RegionError::StaleCommand), Rpc::ScanLock, 50);

    try_join_all((1..90).map(|i| scan(&client, region_key(i)))).await.unwrap();
    assert_eq!([1, 2, 3].map(|store| cluster.peak_in_flight(store)), [4, 4, 4]);
}

#[tokio::test(start_paused = true)]
async fn the_scan_rate_holds_in_every_second_through_retries_and_after_a_stall() {
    let cluster = Cluster::builder().regions(600).build();
    let client = connect_with(&cluster, |config| config.scan_rate = Some(count(200))).await;
    let arrivals = record_scans(&cluster);
    inject(&cluster, Effect::Refuse(RegionError::StaleCommand), Rpc::ScanLock, 200);
    // Fills every slot for a while. The scans that queue up meanwhile must not leave at once.
    cluster.inject(Fault::new(Effect::Delay(3 * SECOND)).on(Rpc::ScanLock).after(100).times(48));

    let started = Instant::now();
    try_join_all((1..600).map(|i| scan(&client, region_key(i)))).await.unwrap();

    let arrivals = arrivals.lock();
    assert_eq!(arrivals.len(), 799);
    assert!(arrivals.windows(201).all(|run| run[200] - run[0] >= SECOND));
    assert!(started.elapsed() < 8 * SECOND, "the cap is also reached: {:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn scans_that_wait_for_the_rate_cap_do_not_hold_up_other_calls() {
    let cluster = Cluster::builder().build();
    let client = connect_with(&cluster, |config| config.scan_rate = Some(count(1))).await;
    let scans = try_join_all((0..40).map(|_| scan(&client, "a")));
    let read = async {
        sleep(SECOND).await;
        timeout(SECOND, client.recorded_outcome(&"a".into(), cluster.now())).await
    };
    let (scans, read) = tokio::join!(scans, read);
    scans.unwrap();
    read.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_busy_store_is_left_alone_for_a_while_and_the_others_are_not() {
    let (cluster, client) = three_regions().await;
    cluster.inject(Fault::new(BUSY).at(Node::Store(1)).on(Rpc::ScanLock).times(1));
    let started = Instant::now();
    let finish = async |delay: u64, key| {
        sleep(Duration::from_millis(delay)).await;
        scan(&client, key).await.unwrap();
        started.elapsed()
    };

    let (refused, same, other) = tokio::join!(finish(0, "a"), finish(1, "b"), finish(1, "x"));
    assert!(refused >= SECOND && same >= SECOND, "{refused:?}, {same:?}");
    assert!(other < SECOND / 10);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_busy_for_minutes_is_waited_for_and_not_hammered() {
    let (cluster, client) = three_regions().await;
    let busy = inject(&cluster, BUSY, Rpc::ScanLock, u64::MAX);
    let recover = async {
        sleep(300 * SECOND).await;
        busy.clear();
    };
    tokio::join!(scan(&client, "a"), recover).0.unwrap();
    assert!(busy.hits() <= 300 / 5 + 3, "{} attempts", busy.hits());
}

#[tokio::test(start_paused = true)]
async fn a_hung_store_delays_no_other_and_its_callers_give_up() {
    let (cluster, client) = three_regions().await;
    cluster.hang(Node::Store(1));
    let started = Instant::now();
    let stuck = join_all((0..40).map(|_| scan(&client, "a")));
    let healthy = async {
        for _ in 0..20 {
            sleep(10 * SECOND).await;
            timeout(SECOND / 10, scan(&client, "x")).await.unwrap().unwrap();
        }
    };

    let (stuck, ()) = tokio::join!(stuck, healthy);
    for result in stuck {
        assert_fails(result, gcutil::ErrorKind::Unavailable, "store 1");
    }
    assert!(started.elapsed() < 600 * SECOND, "{:?}", started.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_gives_up_frees_its_slot() {
    let cluster = Cluster::builder().build();
    let client = connect_with(&cluster, |config| config.store_concurrency = count(1)).await;
    inject(&cluster, Effect::Hang, Rpc::ScanLock, 1);

    timeout(SECOND, scan(&client, "a")).await.unwrap_err();
    timeout(SECOND, scan(&client, "a")).await.unwrap().unwrap();
}
