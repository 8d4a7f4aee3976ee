//! What the daemon warns of. This is a program of its own, since a log is global.

use std::future::pending;
use std::time::Duration;

use locktide_ops::client::{Client, Config};
use locktide_ops::{Cluster, janitor};
use mockstore::{Debris, region_key};
use tokio::time::sleep;

const SECOND: Duration = Duration::from_secs(1);

#[tokio::test(start_paused = true)]
async fn brief_pins_in_one_region_after_another_are_no_lasting_trouble() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let warnings = || std::fs::read_to_string(log.path()).unwrap();
    let lines = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    lines.with_writer(log.reopen().unwrap()).init();
    let mock = mockstore::Cluster::builder().regions(20).build();
    let client = Client::connect_with(Config::new(mock.pd_addresses()), mock.connector());
    let cluster = Cluster::from(client.await.unwrap());
    tokio::spawn(cluster.daemon().janitor(janitor::Config::default()).run(pending()));

    // The resolved ts shows that each lock has gone only at its next advance.
    for region in (1..20).cycle().take(100) {
        let mut txn = mock.begin([region_key(region)]).ttl(60 * SECOND).leave(Debris::Prewritten);
        tokio::spawn(async move {
            sleep(41 * SECOND).await;
            txn.commit_all().unwrap();
        });
        sleep(7 * SECOND).await;
    }
    assert_eq!(warnings(), "");

    mock.plant_phantom_lock("a", mock.now());
    sleep(300 * SECOND).await;
    let named = format!("in region {}: no lock is there", mock.region("a").id);
    assert!(warnings().lines().count() == 1 && warnings().contains(&named), "{}", warnings());
}
