//! Memtables, files and compaction, through the debug service.
//!
//! The counts of passes, memtables and shared files are what TiKV 8.5.6 gave for the same steps.

use std::collections::BTreeMap;
use std::time::Duration;

use locktide_proto::Channel;
use locktide_proto::debugpb::BottommostLevelCompaction::{self, *};
use locktide_proto::debugpb::debug_client::DebugClient;
use locktide_proto::debugpb::*;
use locktide_proto::{kvrpcpb, metapb, pdpb};
use mockstore::{Cluster, Effect, Fault, KeyRange, Node, Rpc};
use tokio::time::{Instant, sleep, timeout};

use crate::wire::{self, channel, encoded};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Store(DebugClient<Channel>);

impl Store {
    fn new(cluster: &Cluster, id: u64) -> Self {
        Self(DebugClient::new(channel(cluster, Node::Store(id))))
    }

    async fn compact(&mut self, cf: &str, bottommost: BottommostLevelCompaction) {
        self.compact_range(cf, bottommost, "z", "{").await;
    }

    /// Leaves time for the GC worker afterwards.
    async fn compact_range(
        &mut self,
        cf: &str,
        mode: BottommostLevelCompaction,
        from: &str,
        to: &str,
    ) {
        let request = CompactRequest {
            db: Db::Kv.into(),
            cf: cf.into(),
            from_key: from.to_owned().into(),
            to_key: to.to_owned().into(),
            threads: 1,
            bottommost_level_compaction: mode.into(),
        };
        self.0.compact(request).await.unwrap();
        sleep(SECOND).await;
    }

    async fn properties(&mut self, start: &str, end: &str) -> BTreeMap<String, String> {
        let request =
            GetRangePropertiesRequest { start_key: encoded(start), end_key: encoded(end) };
        let reply = self.0.get_range_properties(request).await.unwrap().into_inner();
        reply.properties.into_iter().map(|it| (it.key, it.value)).collect()
    }

    /// Versions, delete marks and entries of `default`, in files.
    async fn flushed(&mut self) -> [u64; 3] {
        let properties = self.properties("a", "y").await;
        let names = ["mvcc.num_versions", "mvcc.num_deletes", "defaultcf.num_entries"];
        names.map(|name| properties[name].parse().unwrap())
    }

    async fn scanned_versions(&mut self) -> usize {
        let request = ScanMvccRequest { from_key: "z".into(), to_key: "{".into(), limit: 0 };
        let mut rows = self.0.scan_mvcc(request).await.unwrap().into_inner();
        let mut versions = 0;
        while let Some(row) = rows.message().await.unwrap() {
            versions += row.info.unwrap().writes.len();
        }
        versions
    }

    async fn metric(&mut self, series: &str) -> Option<f64> {
        let text = self.0.get_metrics(GetMetricsRequest {}).await.unwrap().into_inner().prometheus;
        text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }
}

fn keys(prefix: &str) -> Vec<String> {
    (0..100).map(|index| format!("{prefix}{index:05}")).collect()
}

/// 100 keys written five times, and 100 written and deleted, with long values.
fn write_garbage(cluster: &Cluster) {
    for _ in 0..5 {
        cluster.put_many(keys("a"), 300);
    }
    cluster.put_many(keys("d"), 300);
    cluster.delete_many(keys("d"));
}

async fn pass_with_safe_point(cluster: &Cluster) {
    cluster.force_gc_safe_point(cluster.now());
    sleep(10 * SECOND).await;
}

#[tokio::test(start_paused = true)]
async fn a_deleted_key_takes_three_passes_and_long_values_go_last() {
    let cluster = Cluster::builder().build();
    let mut store = Store::new(&cluster, 1);
    write_garbage(&cluster);
    cluster.flush_to_bottom();
    pass_with_safe_point(&cluster).await;
    let value = cluster.read("a00007", cluster.now());

    for (cf, bottommost, left) in [
        ("write", Skip, [700, 100, 600]),
        ("default", Force, [700, 100, 600]),
        ("write", IfHaveCompactionFilter, [200, 100, 600]),
        ("write", IfHaveCompactionFilter, [200, 100, 600]),
        ("write", IfHaveCompactionFilter, [100, 0, 600]),
        ("default", IfHaveCompactionFilter, [100, 0, 100]),
    ] {
        store.compact(cf, bottommost).await;
        assert_eq!(store.flushed().await, left, "{cf} with {bottommost:?}");
    }
    let marks =
        |name| format!("tikv_gc_compaction_filter_mvcc_deletion_{name}{{key_mode=\"txn\"}}");
    assert_eq!(store.metric(&marks("met")).await, Some(200.0));
    assert_eq!(store.metric(&marks("handled")).await, Some(100.0));
    assert!(value.is_some() && cluster.read_replica(1, "a00007", cluster.now()) == value);
    assert_eq!(cluster.read_replica(1, "d00007", cluster.now()), None);

    let [compacted, untouched] = [1, 2].map(|id| cluster.stored(id, &KeyRange::all()));
    assert_eq!((compacted.versions, untouched.versions), (100, 700));
    assert!(compacted.bytes * 5 < untouched.bytes);
    assert!(cluster.bytes_rewritten(1) > 0 && cluster.bytes_rewritten(2) == 0);
}

#[tokio::test(start_paused = true)]
async fn only_a_scan_sees_the_memtable() {
    let cluster = Cluster::builder().build();
    let mut store = Store::new(&cluster, 1);
    write_garbage(&cluster);
    pass_with_safe_point(&cluster).await;
    assert_eq!((store.flushed().await, store.scanned_versions().await), ([0, 0, 0], 700));

    // Without its `z`, a bound names a range that holds no data.
    store.compact_range("write", Force, "a", "e").await;
    assert_eq!(store.flushed().await, [0, 0, 0]);

    // `Force` makes two passes, and the marks' tombstones then wait in the memtable.
    store.compact("write", Force).await;
    assert_eq!((store.flushed().await, store.scanned_versions().await), ([200, 100, 0], 100));
}

#[tokio::test(start_paused = true)]
async fn neighbours_share_a_file_and_are_compacted_together() {
    let cluster = Cluster::builder().splits(["c"]).build();
    let mut store = Store::new(&cluster, 1);
    write_garbage(&cluster);
    cluster.flush_memtables();
    let left = store.properties("a", "c").await;
    assert_eq!(left["mvcc.num_versions"], "700");
    assert_eq!(left["writecf.sst_files"], store.properties("c", "e").await["writecf.sst_files"]);
    assert_eq!(store.properties("e", "f").await["writecf.num_files"], "0");

    pass_with_safe_point(&cluster).await;
    store.compact_range("write", Skip, "za", "zb").await;
    assert_eq!(cluster.stored(1, &KeyRange::prefix("d")).versions, 100);

    // The marks' tombstones lie outside the range, so no pass over it flushes them.
    for _ in 0..2 {
        store.compact_range("write", IfHaveCompactionFilter, "za", "zb").await;
        assert_eq!((store.flushed().await, store.scanned_versions().await), ([200, 100, 600], 100));
    }
    store.compact("write", IfHaveCompactionFilter).await;
    assert_eq!(store.flushed().await, [100, 0, 600]);
}

#[tokio::test(start_paused = true)]
async fn a_store_collects_only_up_to_the_safe_point_that_it_has_polled() {
    let cluster = Cluster::builder().build();
    let mut store = Store::new(&cluster, 1);
    cluster.put_many(keys("a"), 8);
    let safe_point = cluster.put_many(keys("a"), 8);
    cluster.put_many(keys("a"), 8);
    sleep(SECOND).await;
    cluster.force_gc_safe_point(safe_point);

    store.compact("write", Force).await;
    assert_eq!(store.flushed().await[0], 300);
    assert_eq!(store.metric("tikv_gcworker_autogc_safe_point").await, None);

    sleep(10 * SECOND).await;
    assert_eq!(
        store.metric("tikv_gcworker_autogc_safe_point").await,
        Some(safe_point.get() as f64)
    );
    store.compact("write", Force).await;
    assert_eq!(store.flushed().await[0], 200);
    assert_eq!(
        cluster.read_replica(1, "a00000", safe_point).unwrap(),
        safe_point.get().to_le_bytes()[..]
    );
}

#[tokio::test(start_paused = true)]
async fn calls_wait_behind_a_compaction_whose_caller_has_given_up() {
    let cluster = Cluster::builder().build();
    let mut store = Store::new(&cluster, 1);
    write_garbage(&cluster);
    cluster.set_compaction_time(1, 60 * SECOND);
    let started = Instant::now();
    for overlaps in [0, 1] {
        assert!(timeout(SECOND, store.compact("write", Skip)).await.is_err());
        assert_eq!(cluster.overlapping_compactions(), overlaps);
    }

    Store::new(&cluster, 2).flushed().await;
    assert!(started.elapsed() < 3 * SECOND);
    assert_eq!(store.0.get_store_info(GetStoreInfoRequest {}).await.unwrap().get_ref().store_id, 1);
    assert_eq!(started.elapsed().as_secs(), 120);
    assert_eq!(store.flushed().await[0], 700);
    assert_eq!((cluster.count(Rpc::Compact), cluster.peak_compacting_stores()), (2, 1));
}

#[tokio::test(start_paused = true)]
async fn a_restart_ends_a_compaction() {
    let cluster = Cluster::builder().build();
    let mut store = Store::new(&cluster, 1);
    write_garbage(&cluster);
    cluster.set_compaction_time(1, 60 * SECOND);
    assert!(timeout(SECOND, store.compact("write", Skip)).await.is_err());
    cluster.stop(Node::Store(1));
    assert!(store.0.get_store_info(GetStoreInfoRequest {}).await.is_err());
    cluster.resume(Node::Store(1));

    timeout(SECOND, store.flushed()).await.unwrap();
    sleep(120 * SECOND).await;
    assert_eq!(cluster.bytes_rewritten(1), 0);
}

#[tokio::test(start_paused = true)]
async fn a_store_holds_only_its_replicas() {
    let cluster = Cluster::builder().stores(4).splits(["c"]).build();
    write_garbage(&cluster);
    cluster.flush_memtables();
    let versions = || [1, 2, 3, 4].map(|id| cluster.stored(id, &KeyRange::all()).versions);
    assert_eq!(versions(), [500, 700, 700, 200]);
    cluster.move_leader("a", 4);
    assert_eq!(versions(), [0, 700, 700, 700]);
}

#[tokio::test(start_paused = true)]
async fn a_store_tells_of_its_disk() {
    let cluster = Cluster::builder().build();
    let mut store = Store::new(&cluster, 2);
    cluster.set_disk_space(2, 100, 7);
    cluster.set_pending_compaction_bytes(2, 9);
    let request = pdpb::GetStoreRequest { header: wire::header(&cluster), store_id: 2 };
    let stats = wire::pd(&cluster).get_store(request).await.unwrap().into_inner().stats;
    assert_eq!(stats, Some(pdpb::StoreStats { capacity: 100, available: 7 }));
    let pending = r#"tikv_engine_pending_compaction_bytes{cf="write",db="kv"}"#;
    assert_eq!(store.metric(pending).await, Some(9.0));

    let size = r#"tikv_engine_size_bytes{db="kv",type="default"}"#;
    let empty = store.metric(size).await;
    write_garbage(&cluster);
    assert_eq!(store.metric(size).await, empty, "the gauge lags");
    sleep(10 * SECOND).await;
    assert!(store.metric(size).await > Some(600.0 * 300.0));

    cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::GetMetrics).at(Node::Store(2)));
    assert!(store.0.get_metrics(GetMetricsRequest {}).await.is_err());
}

#[tokio::test(start_paused = true)]
async fn a_follower_serves_a_replica_read_of_keys_but_not_of_locks() {
    let cluster = Cluster::builder().build();
    let leader = wire::context(&cluster, "a").await;
    let peer = leader.peer.map(|peer| metapb::Peer { id: peer.id + 1, store_id: 2, ..peer });
    let follower = kvrpcpb::Context { peer, replica_read: true, ..leader };
    assert!(wire::region_error(&cluster, &follower).await.not_leader.is_some());

    let is_served = async |context| {
        let request =
            kvrpcpb::BatchGetRequest { context: Some(context), keys: vec!["a".into()], version: 1 };
        let reply = wire::store(&cluster, 2).kv_batch_get(request).await.unwrap();
        reply.into_inner().region_error.is_none()
    };
    assert!(is_served(follower.clone()).await);
    assert!(!is_served(kvrpcpb::Context { replica_read: false, ..follower.clone() }).await);
    cluster.stop(Node::Store(1));
    assert!(!is_served(follower).await);
}
