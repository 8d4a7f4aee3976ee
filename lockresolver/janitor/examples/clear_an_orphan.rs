//! Runs the janitor on a mock cluster of 1,000 regions, in one of which a client has crashed.

use std::sync::Arc;
use std::time::Duration;

use janitor::{Backend, Config, Event, Janitor};
use lockresolver::Resolver;
use locktide_client::Client;
use mockstore::{Cluster, Debris, Fate, Rpc, region_key};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> gcutil::Result<()> {
    let cluster = Cluster::builder().regions(1000).build();
    let orphan = cluster.plant(Debris::Prewritten, [region_key(700)]);

    let config = locktide_client::Config::new(cluster.pd_addresses());
    let client = Client::connect_with(config, cluster.connector()).await?;
    let backend = Backend::new(client.clone(), Resolver::new(client.clone()));
    let mut janitor = Janitor::new(backend, Config::default())?;

    // Time is paused, so this minute passes at once.
    let shutdown = tokio::time::sleep(Duration::from_secs(60));
    let print_orphans = |event| {
        let Event::Tick(report) = event else { return };
        for orphan in &report.cleared {
            println!("{:?}: transaction {} on {}", orphan.ending, orphan.start_ts, orphan.key);
        }
    };
    janitor.run(Arc::new(client), shutdown, print_orphans).await;

    println!("lock scans: {}", cluster.count(Rpc::ScanLock));
    assert_eq!(orphan.fate(), Fate::RolledBack);
    Ok(())
}
