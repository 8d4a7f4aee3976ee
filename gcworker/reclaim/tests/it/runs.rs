//! What a run gives back, and what it leaves.

use std::future::pending;

use gcutil::KeyRange;
use mockstore::{Effect, Fault, Rpc};
use reclaim::{Ending, Error};
use tokio::time::sleep;

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn every_replica_ends_with_the_live_data_and_a_second_run_does_nothing() {
    let cluster = littered();
    // A store measures its size every ten seconds.
    sleep(MINUTE).await;
    let report = run(&cluster).await;

    assert_eq!((report.ending, stored(&cluster)), (Ending::Finished, vec![CLEAN; 3]));
    assert_eq!(report.reclaimed_versions(), 3 * (LITTERED_VERSIONS - LIVE_KEYS));
    assert!(report.reclaimed_bytes() > 3 * 9 * KEYS * LONG as u64, "{report:?}");
    assert_eq!((cluster.peak_compacting_stores(), cluster.overlapping_compactions()), (1, 0));

    cluster.reset_counts();
    assert_eq!(setbacks(&run(&cluster).await), [None; 3]);
    assert_eq!(cluster.count(Rpc::Compact), 0);
}

#[tokio::test(start_paused = true)]
async fn live_ranges_are_not_rewritten() {
    let cluster = cluster();
    cluster.put_many((0..3000).map(|n| format!("a{n:04}")), LONG);
    overwrite(&cluster, "b", 5);
    cluster.flush_to_bottom();
    cluster.force_gc_safe_point(cluster.now());
    run(&cluster).await;
    let live = cluster.stored(1, &KeyRange::prefix("b"));
    assert_eq!(live.versions, KEYS);
    assert!(cluster.bytes_rewritten(1) < 2 * live.bytes, "{}", cluster.bytes_rewritten(1));
}

#[tokio::test(start_paused = true)]
async fn ranges_that_share_a_file_do_not_each_rewrite_it() {
    let cluster = cluster();
    cluster.set_file_bytes(1 << 30);
    for (prefix, times) in [("a", 5), ("b", 1), ("c", 5), ("d", 1), ("e", 5)] {
        overwrite(&cluster, prefix, times);
    }
    cluster.flush_to_bottom();
    cluster.force_gc_safe_point(cluster.now());
    let report = run(&cluster).await;
    assert_eq!((report.stores[0].compacted, stored(&cluster)), (3, vec![(5 * KEYS, 5 * KEYS); 3]));
    let files = cluster.stored(1, &KeyRange::all()).bytes;
    assert!(
        cluster.bytes_rewritten(1) < files * 3 / 2,
        "{} of {files}",
        cluster.bytes_rewritten(1)
    );
    assert_eq!(cluster.count_at(mockstore::Node::Store(1), Rpc::Compact), 1 + 3);
}

#[tokio::test(start_paused = true)]
async fn reads_at_the_safe_point_and_after_it_stay_as_they_were() {
    let cluster = littered();
    let mut snapshots = vec![cluster.gc_safe_point()];
    for prefix in ["b", "c"] {
        snapshots.push(cluster.put_many(keys(prefix), LONG));
        snapshots.push(cluster.delete_many(keys(prefix)));
    }
    let read = || {
        let keys = ["a", "b", "c", "d", "f"].map(|prefix| format!("{prefix}0007"));
        let snapshots = &snapshots;
        let at = |store| {
            keys.iter().flat_map(move |key| snapshots.iter().map(move |&ts| (store, key, ts)))
        };
        let reads = cluster.stores().into_iter().flat_map(at);
        reads.map(|(store, key, ts)| cluster.read_replica(store, key, ts)).collect::<Vec<_>>()
    };
    let before = read();
    assert!(run(&cluster).await.reclaimed_versions() > 0);
    assert_eq!((read(), cluster.gc_safe_point()), (before, snapshots[0]));
}

#[tokio::test(start_paused = true)]
async fn a_plan_foretells_the_gain_and_compacts_nothing() {
    let cluster = littered();
    let plan = reclaimer(&cluster).await.plan().await.unwrap();
    assert_eq!((plan.ending, cluster.count(Rpc::Compact)), (Ending::Planned, 0));
    let ranges: Vec<_> = plan.stores[0].targets.iter().map(|it| it.range.to_string()).collect();
    assert_eq!(ranges, [r#"["b", "e")"#, r#"["f", end)"#]);
    let gain =
        plan.stores.iter().flat_map(|it| &it.targets).map(|it| it.counts.collectable_versions);
    assert_eq!(gain.sum::<u64>(), run(&cluster).await.reclaimed_versions());
}

#[tokio::test(start_paused = true)]
async fn the_range_and_the_threshold_narrow_a_run() {
    let cluster = littered();
    let versions = |prefix| cluster.stored(1, &KeyRange::prefix(prefix)).versions / KEYS;
    let strict =
        reclaimer_with(&cluster, |it| (it.range, it.threshold) = (KeyRange::prefix("f"), 0.7));
    strict.await.run_once(pending()).await.unwrap();
    assert_eq!(cluster.count(Rpc::Compact), 0);
    let narrow = reclaimer_with(&cluster, |it| it.range = KeyRange::prefix("f")).await;
    narrow.run_once(pending()).await.unwrap();
    assert_eq!(["b", "f"].map(versions), [5, 1]);
}

#[tokio::test(start_paused = true)]
async fn with_no_safe_point_gc_must_run_first() {
    let cluster = cluster();
    overwrite(&cluster, "a", 5);
    let ending = reclaimer(&cluster).await.run_once(pending()).await;
    assert!(matches!(ending, Err(Error::NoSafePoint)), "{ending:?}");
}

#[tokio::test(start_paused = true)]
async fn whichever_compaction_a_run_is_stopped_at_the_next_run_finishes_the_work() {
    let whole = littered();
    run(&whole).await;
    for sent in 1..=whole.count(Rpc::Compact) / 3 + 1 {
        let cluster = littered();
        let stop = async {
            while cluster.count(Rpc::Compact) < sent {
                sleep(MINUTE / 60_000).await;
            }
        };
        let report = reclaimer(&cluster).await.run_once(stop).await.unwrap();
        assert_eq!((report.ending, cluster.count(Rpc::Compact)), (Ending::Stopped, sent));
        sleep(MINUTE).await;
        run(&cluster).await;
        assert_eq!(stored(&cluster), [CLEAN; 3], "stopped at {sent}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_range_starts_after_the_time_limit() {
    let cluster = littered();
    cluster.set_compaction_time(1, MINUTE);
    let hurried = reclaimer_with(&cluster, |it| it.time_limit = Some(MINUTE)).await;
    let report = hurried.run_once(pending()).await.unwrap();
    assert_eq!(report.ending, Ending::OutOfTime);
    assert_eq!(report.stores.iter().map(|it| it.compacted).sum::<usize>(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_store_that_fills_the_time_limit_does_not_keep_the_others_from_their_turn() {
    let cluster = littered();
    (1..=3).for_each(|store| cluster.set_compaction_time(store, MINUTE));
    let hurried = reclaimer_with(&cluster, |it| it.time_limit = Some(MINUTE)).await;
    let mut turns = [0; 3];
    for _ in 0..3 {
        overwrite(&cluster, "a", 5);
        cluster.force_gc_safe_point(cluster.now());
        let report = hurried.run_once(pending()).await.unwrap();
        turns.iter_mut().zip(&report.stores).for_each(|(turns, it)| *turns += it.compacted);
    }
    assert_eq!(turns, [1; 3]);
}

#[tokio::test(start_paused = true)]
async fn later_runs_sample_the_regions_that_the_first_did_not_reach() {
    let cluster = cluster();
    overwrite(&cluster, "a", 1);
    overwrite(&cluster, "f", 5);
    cluster.force_gc_safe_point(cluster.now());
    let reclaimer = reclaimer_with(&cluster, |it| it.sample_versions = 64).await;
    for _ in 0..20 {
        reclaimer.run_once(pending()).await.unwrap();
        sleep(MINUTE / 60_000).await;
    }
    assert_eq!(stored(&cluster), [(2 * KEYS, 2 * KEYS); 3]);
}

#[tokio::test(start_paused = true)]
async fn a_file_counts_once_however_many_regions_share_it() {
    let cluster = mockstore::Cluster::builder().stores(1).regions(1100).build();
    cluster.set_file_bytes(1 << 30);
    cluster.put_many((0..1100).map(mockstore::region_key), 10);
    cluster.flush_to_bottom();
    cluster.force_gc_safe_point(cluster.now());
    let plan = reclaimer_with(&cluster, |it| it.sample_versions = 0).await.plan().await.unwrap();
    let versions = plan.stores[0].before.unwrap().counts.versions;
    assert!(versions.abs_diff(1100) < 110, "{versions}");
}

#[tokio::test(start_paused = true)]
async fn a_store_that_drops_nothing_is_named_and_left_until_its_garbage_changes() {
    let cluster = littered();
    // To the caller this is a compaction that ended and did nothing.
    cluster.inject(Fault::new(Effect::DropRequest).on(Rpc::Compact));
    let reclaimer = reclaimer(&cluster).await;
    let report = reclaimer.run_once(pending()).await.unwrap();
    assert_eq!(setbacks(&report), [Some("nothing_dropped"); 3]);

    cluster.heal();
    cluster.reset_counts();
    let report = reclaimer.run_once(pending()).await.unwrap();
    assert_eq!(cluster.count(Rpc::Compact), 0);
    assert_eq!(setbacks(&report), [Some("nothing_dropped"); 3], "or no alert would last");

    overwrite(&cluster, "f", 2);
    cluster.force_gc_safe_point(cluster.now());
    let report = reclaimer.run_once(pending()).await.unwrap();
    assert_eq!(report.stores[0].targets.len(), 1);
    assert_eq!(cluster.stored(1, &KeyRange::prefix("f")).versions, KEYS);
}
