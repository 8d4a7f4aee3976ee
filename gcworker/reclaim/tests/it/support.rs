use std::future::pending;
use std::time::Duration;

use gcutil::{Key, KeyRange};
use locktide_client::Client;
use mockstore::Cluster;
use reclaim::{Backend, Config, Owner, Reclaimer, Report};

pub const MINUTE: Duration = Duration::from_secs(60);
/// Long enough to lie in `default`.
pub const LONG: usize = 300;
pub const KEYS: u64 = 200;

/// One region for each of the prefixes `a` to `f`.
pub fn cluster() -> Cluster {
    let cluster = Cluster::builder().splits(["b", "c", "d", "e", "f"]).build();
    cluster.set_file_bytes(4096);
    cluster
}

pub fn keys(prefix: &str) -> Vec<String> {
    (0..KEYS).map(|n| format!("{prefix}{n:04}")).collect()
}

pub fn overwrite(cluster: &Cluster, prefix: &str, times: u64) {
    (0..times).for_each(|_| _ = cluster.put_many(keys(prefix), LONG));
}

pub fn delete(cluster: &Cluster, prefix: &str, times: u64) {
    for _ in 0..times {
        cluster.put_many(keys(prefix), LONG);
        cluster.delete_many(keys(prefix));
    }
}

/// Live data under `a` and `e`. Overwrites under `b`, deletes under `c` and repeated deletes under
/// `d`, all at the bottom level. Unflushed overwrites under `f`. GC has passed everything.
pub fn littered() -> Cluster {
    let cluster = cluster();
    overwrite(&cluster, "a", 1);
    overwrite(&cluster, "b", 5);
    delete(&cluster, "c", 1);
    delete(&cluster, "d", 2);
    overwrite(&cluster, "e", 1);
    cluster.flush_to_bottom();
    overwrite(&cluster, "f", 3);
    cluster.force_gc_safe_point(cluster.now());
    cluster
}

pub const LITTERED_VERSIONS: u64 = 16 * KEYS;
pub const LIVE_KEYS: u64 = 4 * KEYS;

pub async fn connect(cluster: &Cluster) -> Client {
    let config = locktide_client::Config::new(cluster.pd_addresses());
    Client::connect_with(config, cluster.host().connector()).await.unwrap()
}

/// A key's owner is its first byte.
pub async fn reclaimer_with(cluster: &Cluster, change: impl FnOnce(&mut Config)) -> Reclaimer {
    let mut config = Config::default();
    config.owner_of =
        |key| Owner::new(Key::from(key.as_bytes().get(..1).unwrap_or_default()), None);
    change(&mut config);
    Reclaimer::new(Backend::new(connect(cluster).await), config).unwrap()
}

pub async fn reclaimer(cluster: &Cluster) -> Reclaimer {
    reclaimer_with(cluster, |_| {}).await
}

pub async fn run(cluster: &Cluster) -> Report {
    reclaimer(cluster).await.run_once(pending()).await.unwrap()
}

/// The versions and the long values on each store.
pub fn stored(cluster: &Cluster) -> Vec<(u64, u64)> {
    let of = |store| cluster.stored(store, &KeyRange::all());
    cluster.stores().into_iter().map(of).map(|it| (it.versions, it.long_values)).collect()
}

pub const CLEAN: (u64, u64) = (LIVE_KEYS, LIVE_KEYS);

pub fn setbacks(report: &Report) -> Vec<Option<&'static str>> {
    report.stores.iter().map(|store| store.setback.as_ref().map(|it| it.kind())).collect()
}
