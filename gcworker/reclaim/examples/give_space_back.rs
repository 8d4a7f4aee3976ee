//! Counts and reclaims the garbage of an in-memory cluster on which GC has run.

use locktide_client::Client;
use mockstore::Cluster;
use reclaim::{Backend, Config, Reclaimer};

// The mock lives in virtual time, so the waits for the stores pass at once.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cluster = Cluster::builder().build();
    for _ in 0..5 {
        cluster.put_many((0..200).map(|n| format!("file/{n}")), 1000);
    }
    cluster.force_gc_safe_point(cluster.now());

    // For a real cluster, use `Client::connect`.
    let pd = locktide_client::Config::new(cluster.pd_addresses());
    let client = Client::connect_with(pd, cluster.connector()).await?;
    let reclaimer = Reclaimer::new(Backend::new(client), Config::default())?;
    let before = reclaimer.space().await?.counts;
    let report = reclaimer.run_once(std::future::pending()).await?;
    let after = reclaimer.space().await?.counts;
    println!("{} versions are now {}", before.versions, after.versions);
    println!("{} bytes came back", report.reclaimed_bytes());

    assert_eq!((before.versions, after.versions), (1000, 200));
    Ok(())
}
