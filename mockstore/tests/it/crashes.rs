//! The states in which an ordinary request crashes TiKV, and the read that warns of one.

use locktide_proto::debugpb::ScanMvccRequest;
use locktide_proto::debugpb::debug_client::DebugClient;
use locktide_proto::kvrpcpb::{self as kv, IsolationLevel};
use mockstore::{Cluster, Debris, Fate, Node, Txn};

use crate::wire::{channel, context, prewrite_request, store};

async fn roll_back(cluster: &Cluster, txns: &[Txn]) -> bool {
    let info = |txn: &Txn| kv::TxnInfo { txn: txn.start_ts().get(), ..Default::default() };
    let (context, txn_infos) = (Some(context(cluster, "s").await), txns.iter().map(info).collect());
    let request = kv::ResolveLockRequest { context, txn_infos, ..Default::default() };
    store(cluster, 1).kv_resolve_lock(request).await.is_ok()
}

#[tokio::test]
async fn one_request_may_end_only_one_holder_of_a_shared_lock() {
    for debris in [Debris::SharedPrewritten, Debris::Shared] {
        let cluster = Cluster::builder().build();
        let holders = ["a", "b"].map(|primary| cluster.plant(debris, [primary, "s"]));

        assert!(!roll_back(&cluster, &holders).await);
        assert_eq!(cluster.take_crashes().len(), 1);

        assert!(
            roll_back(&cluster, &holders[..1]).await && roll_back(&cluster, &holders[1..]).await
        );
        assert_eq!(holders.map(|txn| txn.fate()), [Fate::RolledBack; 2]);
    }
}

#[tokio::test]
async fn a_lock_on_its_own_commit_conflicts_with_a_read_crashes_a_check_and_yields_to_a_commit() {
    let cluster = Cluster::builder().build();
    let (context, mut store) = (context(&cluster, "a").await, store(&cluster, 1));
    let prewrite = prewrite_request(&cluster, &context, ["a"]);
    let start_version = prewrite.start_version;
    let mut reader = kv::Context { resolved_locks: vec![start_version], ..context.clone() };
    reader.set_isolation_level(IsolationLevel::RcCheckTs);
    let get = kv::GetRequest { context: Some(reader), key: "a".into(), version: start_version };
    store.kv_prewrite(prewrite.clone()).await.unwrap();
    assert!(store.kv_get(get.clone()).await.unwrap().into_inner().not_found);

    let (context, commit_version) = (Some(context), cluster.now().get());
    let commit = kv::CommitRequest {
        context: context.clone(),
        keys: vec!["a".into()],
        start_version,
        commit_version,
        ..Default::default()
    };
    store.kv_commit(commit.clone()).await.unwrap();
    store
        .kv_prewrite(kv::PrewriteRequest { skip_constraint_check: true, ..prewrite })
        .await
        .unwrap();
    let conflict = store.kv_get(get).await.unwrap().into_inner().error.unwrap().conflict.unwrap();
    assert_eq!(conflict.conflict_commit_ts, commit_version);

    let check = kv::CheckTxnStatusRequest {
        context,
        primary_key: "a".into(),
        lock_ts: start_version,
        current_ts: u64::MAX,
        ..Default::default()
    };
    assert!(store.kv_check_txn_status(check).await.is_err());
    assert_eq!((cluster.take_crashes().len(), cluster.lock_count()), (1, 1));

    store.kv_commit(commit).await.unwrap();
    assert_eq!((cluster.lock_count(), cluster.version_count("a")), (0, 1));
}

#[tokio::test]
async fn a_debug_scan_that_meets_a_shared_lock_is_a_crash() {
    let cluster = Cluster::builder().build();
    cluster.plant(Debris::Shared, ["a", "s"]);
    let mut debug = DebugClient::new(channel(&cluster, Node::Store(1)));
    let scan = |limit| ScanMvccRequest { from_key: "z".into(), to_key: "{".into(), limit };
    assert!(debug.scan_mvcc(scan(1)).await.is_ok() && debug.scan_mvcc(scan(2)).await.is_err());
    assert_eq!(cluster.take_crashes().len(), 1);
}
