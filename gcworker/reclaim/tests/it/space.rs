//! What `space` reports.

use gcutil::{Key, KeyRange};
use mockstore::{Cluster, Debris, Effect, Fault, Node, Rpc, region_key};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn every_kind_of_garbage_is_counted_for_its_owner_and_nothing_changes() {
    let cluster = littered();
    let before = (stored(&cluster), cluster.etcd().revision());

    let space = reclaimer(&cluster).await.space().await.unwrap();

    let counts = space.counts;
    assert_eq!((counts.versions, counts.live_keys), (LITTERED_VERSIONS, LIVE_KEYS));
    assert_eq!(counts.collectable_versions, LITTERED_VERSIONS - LIVE_KEYS);
    assert_eq!(
        (space.is_lower_bound, space.reclaimable_versions),
        (false, counts.garbage_versions)
    );
    let garbage = |it: &reclaim::OwnerSpace| {
        (it.owner.clone().unwrap().prefix, it.counts.garbage_versions / KEYS)
    };
    let expected = [("b", 4), ("d", 4), ("f", 2), ("c", 2), ("a", 0), ("e", 0)];
    assert_eq!(
        space.owners.iter().map(garbage).collect::<Vec<_>>(),
        expected.map(|(key, n)| (Key::from(key), n))
    );
    assert_eq!(space.worst_ranges[0].range, KeyRange::prefix("b"));
    assert_eq!((stored(&cluster), cluster.etcd().revision()), before);
    assert_eq!(cluster.count(Rpc::Compact), 0);
}

#[tokio::test(start_paused = true)]
async fn owners_that_share_a_region_are_told_apart_and_a_prefix_narrows() {
    let cluster = Cluster::builder().build();
    overwrite(&cluster, "a", 1);
    overwrite(&cluster, "b", 3);
    let space = reclaimer(&cluster).await.space().await.unwrap();
    let versions: Vec<_> = space.owners.iter().map(|it| it.counts.versions).collect();
    assert_eq!(versions, [3 * KEYS, KEYS]);

    let narrow = reclaimer_with(&cluster, |it| it.range = KeyRange::prefix("a")).await;
    assert_eq!(narrow.space().await.unwrap().counts.versions, KEYS);
}

#[tokio::test(start_paused = true)]
async fn history_above_the_safe_point_is_garbage_that_cannot_go_yet() {
    let cluster = cluster();
    overwrite(&cluster, "a", 3);
    cluster.force_gc_safe_point(cluster.now());
    overwrite(&cluster, "a", 4);
    let counts = reclaimer(&cluster).await.space().await.unwrap().counts;
    assert_eq!((counts.collectable_versions, counts.retained_versions()), (2 * KEYS, 4 * KEYS));
}

#[tokio::test(start_paused = true)]
async fn without_a_sample_files_that_regions_share_count_once_as_a_lower_bound() {
    let cluster = littered();
    cluster.set_file_bytes(1 << 30);
    cluster.flush_to_bottom();
    let space = reclaimer_with(&cluster, |it| it.sample_versions = 0).await.space().await.unwrap();
    assert!(space.is_lower_bound);
    assert!(space.counts.versions.abs_diff(LITTERED_VERSIONS) <= 3, "{:?}", space.counts);
    assert_eq!(cluster.count(Rpc::ScanMvcc), 0);
}

#[tokio::test(start_paused = true)]
async fn a_partial_sample_finds_versions_that_lie_one_in_each_file() {
    let cluster = Cluster::builder().build();
    cluster.set_file_bytes(1 << 30);
    for _ in 0..5 {
        cluster.put_many((0..1000).map(|n| format!("k{n:04}")), 10);
        cluster.flush_memtables();
    }
    let space =
        reclaimer_with(&cluster, |it| it.sample_versions = 300).await.space().await.unwrap();
    assert!(space.is_lower_bound);
    assert_eq!((space.counts.versions, space.counts.garbage_versions), (5000, 4000));
}

#[tokio::test(start_paused = true)]
async fn a_store_that_was_left_out_lags_and_one_that_is_down_is_named() {
    let cluster = littered();
    cluster.flush_to_bottom();
    let fault =
        cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::Compact).at(Node::Store(3)));
    run(&cluster).await;
    fault.clear();
    let space = reclaimer(&cluster).await.space().await.unwrap();
    assert_eq!(
        space.stores.iter().map(|it| it.is_lagging).collect::<Vec<_>>(),
        [false, false, true]
    );

    cluster.stop(Node::Store(3));
    cluster.fail_over(3);
    let space = reclaimer(&cluster).await.space().await.unwrap();
    assert!(space.stores[2].error.as_ref().unwrap().to_string().contains("store 3"));
    assert_eq!((space.counts.versions, space.is_lower_bound), (LIVE_KEYS, false));
}

/// The mock fails the test if a request would crash a store.
#[tokio::test(start_paused = true)]
async fn nothing_is_sampled_near_a_shared_lock_or_beside_tidb() {
    let cluster = littered();
    cluster.plant(Debris::Shared, ["a-primary", "a-shared"]);
    let space = reclaimer(&cluster).await.space().await.unwrap();
    assert!(space.sample_stopped_by.unwrap().contains("takes shared locks"));
    assert!(run(&cluster).await.reclaimed_versions() > 0);

    let cluster = littered();
    cluster.etcd().put("/tidb/server/info/1", "{}");
    let space = reclaimer(&cluster).await.space().await.unwrap();
    assert!(space.is_lower_bound && space.sample_stopped_by.unwrap().contains("TiDB"));
    assert_eq!(cluster.count(Rpc::ScanMvcc), 0);

    cluster.stores().into_iter().for_each(|store| cluster.set_store_version(store, "8.5.5"));
    assert!(!reclaimer(&cluster).await.space().await.unwrap().is_lower_bound);
}

#[tokio::test(start_paused = true)]
async fn the_calls_to_a_store_are_bounded_whatever_the_number_of_regions() {
    let cluster = Cluster::builder().regions(3000).build();
    cluster.put_many((0..3000).map(region_key), 10);
    cluster.flush_to_bottom();
    let space = reclaimer(&cluster).await.space().await.unwrap();
    assert!(
        space.regions == 3000 && space.counts.versions.abs_diff(3000) < 100,
        "{:?}",
        space.counts
    );
    assert!(cluster.count_at(Node::Store(1), Rpc::GetRangeProperties) <= 1027);
    assert_eq!([Rpc::ScanMvcc, Rpc::ScanLock].map(|rpc| cluster.count(rpc)), [2048; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_larger_sample_reaches_more_regions() {
    let cluster = Cluster::builder().stores(1).regions(3000).build();
    cluster.put_many((0..3000).map(region_key), 10);
    let thorough = reclaimer_with(&cluster, |it| it.sample_versions = 1_000_000).await;
    let space = thorough.space().await.unwrap();
    assert_eq!((space.counts.versions, space.is_lower_bound), (3000, false));
}
