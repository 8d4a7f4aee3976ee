//! Diagnoses an in-memory cluster in which a client has died mid-commit, and runs a GC round.

use std::time::Duration;

use locktide_ops::diagnosis::Health;
use locktide_ops::{Client, Cluster, Filter, GcConfig, client};

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mock = mockstore::Cluster::builder().splits(["m"]).build();
    mock.plant(mockstore::Debris::PrimaryCommitted, ["alice", "zoe"]);
    mock.advance_clock(Duration::from_secs(4 * 3600));

    // For a real cluster: `Cluster::connect(["10.0.0.1:2379"])`.
    let config = client::Config::new(mock.pd_addresses());
    let cluster = Cluster::from(Client::connect_with(config, mock.connector()).await?);
    for cause in cluster.diagnose().await?.gc.findings.iter().flat_map(|it| &it.causes) {
        println!("{cause}");
    }
    println!("{}", cluster.gc(GcConfig::new(Duration::from_secs(3 * 3600)))?.run_once().await?);

    assert!(cluster.locks(&Filter::default()).await?.transactions.is_empty());
    assert_eq!(cluster.diagnose().await?.verdict, Health::Healthy);
    Ok(())
}
