//! What a run spares a store, and what one store's trouble costs.

use std::sync::Arc;

use gcutil::StoreId;
use gcutil::storage::Storage;
use mockstore::{Effect, Fault, Node, Rpc};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::support::*;

const GIB: u64 = 1 << 30;

#[tokio::test(start_paused = true)]
async fn a_store_that_is_short_of_disk_or_behind_is_skipped() {
    let cluster = littered();
    cluster.set_disk_space(1, 100 * GIB, 4 * GIB);
    cluster.set_pending_compaction_bytes(2, 40 * GIB);
    let report = run(&cluster).await;
    assert_eq!(setbacks(&report), [Some("short_of_disk"), Some("behind_on_compaction"), None]);
    assert_eq!(cluster.count(Rpc::Compact), cluster.count_at(Node::Store(3), Rpc::Compact));
    assert_eq!(stored(&cluster)[2], CLEAN);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_is_down_or_lacks_a_call_costs_only_itself() {
    for missing in [None, Some(Rpc::GetRangeProperties), Some(Rpc::GetMetrics), Some(Rpc::Compact)]
    {
        let cluster = littered();
        if let Some(rpc) = missing {
            cluster.inject(Fault::new(Effect::Unimplemented).on(rpc).at(Node::Store(1)));
        } else {
            cluster.stop(Node::Store(1));
            cluster.fail_over(1);
        }
        assert_eq!(setbacks(&run(&cluster).await), [Some("failed"), None, None], "{missing:?}");
        assert_eq!(stored(&cluster)[1..], [CLEAN; 2], "{missing:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_has_not_learned_the_safe_point_is_not_compacted() {
    let cluster = cluster();
    cluster.set_store_poll_interval(600 * MINUTE);
    overwrite(&cluster, "a", 5);
    tokio::time::sleep(MINUTE).await;
    cluster.force_gc_safe_point(cluster.now());
    assert_eq!(setbacks(&run(&cluster).await), [Some("safe_point_unknown"); 3]);
    assert_eq!(cluster.count(Rpc::Compact), 0);
}

#[tokio::test(start_paused = true)]
async fn after_a_compaction_that_timed_out_nothing_is_sent_until_the_store_answers() {
    let cluster = littered();
    cluster.set_compaction_time(1, 25 * MINUTE);
    let report = run(&cluster).await;
    assert_eq!((setbacks(&report), stored(&cluster)), (vec![None; 3], vec![CLEAN; 3]));
    assert_eq!((cluster.peak_compacting_stores(), cluster.overlapping_compactions()), (1, 0));
    let at_first = |rpc| cluster.count_at(Node::Store(1), rpc);
    assert_eq!(at_first(Rpc::GetStoreInfo), at_first(Rpc::Compact));
}

#[tokio::test(start_paused = true)]
async fn each_compaction_is_followed_by_a_rest_as_long() {
    let cluster = littered();
    cluster.stores().into_iter().for_each(|store| cluster.set_compaction_time(store, MINUTE));
    let sent = Arc::new(Mutex::new(Vec::new()));
    let log = sent.clone();
    cluster
        .on_request(move |_, _, rpc| log.lock().extend((rpc == Rpc::Compact).then(Instant::now)));
    run(&cluster).await;
    let shortest = sent.lock().windows(2).map(|pair| pair[1] - pair[0]).min().unwrap();
    assert!(shortest >= 2 * MINUTE, "{shortest:?}");
}

#[tokio::test(start_paused = true)]
async fn a_store_at_another_stores_address_is_not_taken_for_it() {
    let cluster = littered();
    let client = connect(&cluster).await;
    client.condition(StoreId(1)).await.unwrap();
    cluster.swap_store_addresses(1, 2);
    let error = client.condition(StoreId(1)).await.unwrap_err();
    assert_eq!(error.to_string(), "store 2 answers at the address of store 1");
}

#[tokio::test(start_paused = true)]
async fn one_shared_lock_ends_sampling_on_every_store_and_in_later_runs() {
    let cluster = littered();
    let mut reader = cluster.begin(["z"]);
    reader.lock_shared(["a"]).unwrap();
    let reclaimer = reclaimer(&cluster).await;
    let report = reclaimer.run_once(std::future::pending()).await.unwrap();
    assert!(report.sample_stopped_by.unwrap().contains("shared lock"));
    assert_eq!(cluster.count(Rpc::ScanLock), 1);

    reclaimer.space().await.unwrap();
    assert_eq!((cluster.count(Rpc::ScanLock), cluster.count(Rpc::ScanMvcc)), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_key_with_thousands_of_long_values_is_not_sampled() {
    let cluster = mockstore::Cluster::builder().stores(1).build();
    cluster.set_file_bytes(u64::MAX);
    (0..5000).for_each(|_| _ = cluster.put_many(["hot"], LONG));
    cluster.flush_memtables();
    let space = reclaimer(&cluster).await.space().await.unwrap();
    assert_eq!((space.counts.garbage_versions, cluster.count(Rpc::ScanMvcc)), (4999, 0));
}

#[tokio::test(start_paused = true)]
async fn a_dead_store_that_still_leads_regions_costs_only_those() {
    let cluster = littered();
    cluster.move_leader("a", 2);
    cluster.move_leader("f", 1);
    cluster.stop(Node::Store(2));
    let began = tokio::time::Instant::now();
    let space = reclaimer(&cluster).await.space().await.unwrap();
    assert!(began.elapsed().as_secs() < 5, "{:?}", began.elapsed());
    assert!(space.sample_stopped_by.unwrap().contains("store 2 leads a region"));
    assert_eq!(setbacks(&run(&cluster).await), [None, Some("failed"), None]);
    assert_eq!(cluster.stored(1, &gcutil::KeyRange::prefix("f")).versions, KEYS);
}
