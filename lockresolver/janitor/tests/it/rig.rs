use std::sync::Arc;
use std::time::Duration;

use janitor::{Backend, Config, Event, Janitor, Orphan, Report};
use lockresolver::Resolver;
use locktide_client::Client;
use mockstore::{Cluster, Debris, Fate, Txn, region_key};
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::sleep;

pub const SECOND: Duration = Duration::from_secs(1);
pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3600);
/// That of a planted transaction.
const TTL: Duration = Duration::from_secs(3);

pub async fn connect(cluster: &Cluster) -> Client {
    let config = locktide_client::Config::new(cluster.pd_addresses());
    Client::connect_with(config, cluster.connector()).await.unwrap()
}

pub fn janitor_on(client: &Client) -> Janitor {
    let backend = Backend::new(client.clone(), Resolver::new(client.clone()));
    Janitor::new(backend, Config::default()).unwrap()
}

/// A janitor with the default settings, which runs until it is dropped.
pub struct Running {
    reports: Arc<Mutex<Vec<Report>>>,
    task: JoinHandle<()>,
}

impl Running {
    pub async fn on(cluster: &Cluster) -> Self {
        let (client, reports) = (connect(cluster).await, Arc::new(Mutex::new(Vec::new())));
        let kept = reports.clone();
        let keep = move |event| {
            if let Event::Tick(report) = event {
                kept.lock().push(report);
            }
        };
        let task = tokio::spawn(async move {
            janitor_on(&client).run(Arc::new(client), std::future::pending(), keep).await;
        });
        sleep(SECOND).await;
        Self { reports, task }
    }

    pub fn ticks(&self) -> u64 {
        self.reports.lock().len() as u64
    }

    pub fn latest(&self) -> Report {
        self.reports.lock().last().expect("it has ticked").clone()
    }

    pub fn cleared(&self) -> Vec<Orphan> {
        self.reports.lock().iter().flat_map(|report| report.cleared.clone()).collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// A key of the region with this index, which differs for each `name`.
pub fn key_in(region: usize, name: &str) -> Vec<u8> {
    [region_key(region).as_bytes(), name.as_bytes()].concat()
}

/// Crashes a client in each of `regions`, and waits for a minute past the expiry of their locks.
pub async fn assert_orphans_go(cluster: &Cluster, regions: &[usize]) {
    let plant = |&region: &usize| cluster.plant(Debris::Prewritten, [key_in(region, "orphan")]);
    let orphans: Vec<Txn> = regions.iter().map(plant).collect();
    sleep(TTL + MINUTE).await;
    for (orphan, region) in orphans.iter().zip(regions) {
        assert_eq!(orphan.fate(), Fate::RolledBack, "in region {region}");
    }
}
