use std::fmt::Debug;
use std::num::NonZeroU32;
use std::time::Duration;

use gcutil::{Blocker, ErrorKind, Key, KeyRange, Lock, Page, Result, SafePoints, Timestamp};
use locktide_client::{Client, Config};
use mockstore::{Cluster, Effect, Fault, Injected, PdApi, Rpc};

pub const SECOND: Duration = Duration::from_secs(1);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const BOTH_APIS: [PdApi; 2] = [PdApi::Legacy, PdApi::New];

pub fn count(number: u32) -> NonZeroU32 {
    NonZeroU32::new(number).unwrap()
}

pub fn keys<const N: usize>(keys: [&str; N]) -> Vec<Key> {
    keys.map(Key::from).into()
}

pub fn from(key: impl Into<Key>) -> KeyRange {
    KeyRange::new(key.into(), None).unwrap()
}

pub async fn connect(cluster: &Cluster) -> Client {
    connect_with(cluster, |_| {}).await
}

pub async fn connect_with(cluster: &Cluster, adjust: impl FnOnce(&mut Config)) -> Client {
    let mut config = Config::new(cluster.pd_addresses());
    adjust(&mut config);
    Client::connect_with(config, cluster.connector()).await.unwrap()
}

/// Three regions, cut at `h` and `p`, which stores 1, 2 and 3 lead.
pub async fn three_regions() -> (Cluster, Client) {
    let cluster = Cluster::builder().splits(["h", "p"]).build();
    let client = connect(&cluster).await;
    (cluster, client)
}

pub async fn on(api: PdApi) -> (Cluster, Client) {
    let cluster = Cluster::builder().pd_api(api).build();
    let client = connect(&cluster).await;
    (cluster, client)
}

/// Scans from `key` to the end of its region.
pub async fn scan(client: &Client, key: impl Into<Key>) -> Result<Page> {
    client.scan_locks(&from(key), Timestamp::MAX, count(1024)).await
}

pub async fn lock_on(client: &Client, key: &str) -> Lock {
    let lock = scan(client, key).await.unwrap().locks.remove(0);
    assert_eq!(lock.key, key.into());
    lock
}

/// Applies `effect` to the next `times` requests of one kind.
pub fn inject(cluster: &Cluster, effect: Effect, rpc: Rpc, times: u64) -> Injected {
    cluster.inject(Fault::new(effect).on(rpc).times(times))
}

/// Checks that `result` is an error of `kind` whose text, with its causes, holds `text`.
#[track_caller]
pub fn assert_fails(result: Result<impl Debug>, kind: ErrorKind, text: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error:#}");
    assert!(format!("{error:#}").contains(text), "expected {text:?} in: {error:#}");
}

pub async fn claim(client: &Client, target: Timestamp) -> (Timestamp, Option<Blocker>) {
    let grant = client.advance_txn_safe_point(target).await.unwrap();
    (grant.safe_point.timestamp(), grant.blocker)
}
