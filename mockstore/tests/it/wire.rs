//! Bare generated clients, so that these tests see exactly what is on the wire.

use bytes::Bytes;
use gcutil::Key;
use locktide_proto::pdpb::pd_client::PdClient;
use locktide_proto::tikvpb::tikv_client::TikvClient;
use locktide_proto::{Channel, errorpb, kvrpcpb, pdpb};
use mockstore::{Cluster, Node};
use tonic::Status;

pub fn channel(cluster: &Cluster, node: Node) -> Channel {
    cluster.connector().connect(&cluster.address(node)).unwrap()
}

pub fn pd(cluster: &Cluster) -> PdClient<Channel> {
    PdClient::new(channel(cluster, Node::Pd(0)))
}

pub fn store(cluster: &Cluster, id: u64) -> TikvClient<Channel> {
    TikvClient::new(channel(cluster, Node::Store(id)))
}

pub fn header(cluster: &Cluster) -> Option<pdpb::RequestHeader> {
    Some(pdpb::RequestHeader { cluster_id: cluster.id(), ..Default::default() })
}

pub fn encoded(key: &str) -> Bytes {
    Key::from(key).encode().into_bytes()
}

/// What PD says now about the region of `key`, as a request's context.
pub async fn context(cluster: &Cluster, key: &str) -> kvrpcpb::Context {
    let request = pdpb::GetRegionRequest { header: header(cluster), region_key: encoded(key) };
    let reply = pd(cluster).get_region(request).await.unwrap().into_inner();
    let region = reply.region.unwrap();
    let (region_id, region_epoch) = (region.id, region.region_epoch);
    kvrpcpb::Context { region_id, region_epoch, peer: reply.leader, ..Default::default() }
}

/// A client of the store that `context` names.
pub fn leader(cluster: &Cluster, context: &kvrpcpb::Context) -> TikvClient<Channel> {
    store(cluster, context.peer.unwrap().store_id)
}

pub fn scan_request(context: &kvrpcpb::Context) -> kvrpcpb::ScanLockRequest {
    let context = Some(context.clone());
    kvrpcpb::ScanLockRequest { context, max_version: u64::MAX, ..Default::default() }
}

pub async fn scan(
    cluster: &Cluster,
    context: &kvrpcpb::Context,
) -> Result<kvrpcpb::ScanLockResponse, Status> {
    Ok(leader(cluster, context).kv_scan_lock(scan_request(context)).await?.into_inner())
}

pub async fn region_error(cluster: &Cluster, context: &kvrpcpb::Context) -> errorpb::Error {
    *scan(cluster, context).await.unwrap().region_error.expect("a region error")
}

/// A prewrite of `keys` by a transaction that starts now.
pub fn prewrite_request<K: Into<Bytes>>(
    cluster: &Cluster,
    context: &kvrpcpb::Context,
    keys: impl IntoIterator<Item = K>,
) -> kvrpcpb::PrewriteRequest {
    let put = |key: K| kvrpcpb::Mutation { key: key.into(), ..Default::default() };
    let mutations: Vec<_> = keys.into_iter().map(put).collect();
    kvrpcpb::PrewriteRequest {
        context: Some(context.clone()),
        primary_lock: mutations[0].key.clone(),
        mutations,
        start_version: cluster.now().get(),
        ..Default::default()
    }
}

pub async fn prewrite(
    cluster: &Cluster,
    context: &kvrpcpb::Context,
    key: &'static str,
) -> Result<kvrpcpb::PrewriteResponse, Status> {
    let request = prewrite_request(cluster, context, [key]);
    Ok(leader(cluster, context).kv_prewrite(request).await?.into_inner())
}

pub async fn lock_count(cluster: &Cluster, context: &kvrpcpb::Context) -> usize {
    scan(cluster, context).await.unwrap().locks.len()
}

pub fn lock_request(
    context: &kvrpcpb::Context,
    start_ts: u64,
    key: &'static str,
) -> kvrpcpb::PessimisticLockRequest {
    let op = kvrpcpb::Op::PessimisticLock.into();
    kvrpcpb::PessimisticLockRequest {
        context: Some(context.clone()),
        mutations: vec![kvrpcpb::Mutation { op, key: key.into(), ..Default::default() }],
        primary_lock: key.into(),
        start_version: start_ts,
        for_update_ts: start_ts,
        ..Default::default()
    }
}

pub async fn lock(
    cluster: &Cluster,
    start_ts: u64,
    key: &'static str,
) -> Option<kvrpcpb::KeyError> {
    let request = lock_request(&context(cluster, key).await, start_ts, key);
    store(cluster, 1).kv_pessimistic_lock(request).await.unwrap().into_inner().errors.pop()
}
