//! `locktide gc --dry-run`.

use std::time::Duration;

use gcutil::Timestamp;
use mockstore::{Cluster, Debris, Fate, PdApi, Rpc};

use crate::harness::{Invocation, locktide, serve};
use crate::read_only::assert_only_looked;

const HOUR: Duration = Duration::from_secs(3600);

fn dry_run(cluster: &Cluster, flags: &str) -> Invocation {
    locktide(&format!("gc --retention 1h --dry-run {flags}")).on(cluster)
}

#[tokio::test]
async fn it_changes_nothing_and_foretells_what_the_round_then_does() {
    for api in [PdApi::Legacy, PdApi::New] {
        let cluster = serve(Cluster::builder().splits(["b", "c"]).pd_api(api)).await;
        let plant =
            |debris| cluster.plant(debris, ["a", "b", "c"].map(|k| format!("{k}{debris:?}")));
        let planted = Vec::from_iter(Debris::ALL.iter().copied().map(plant));
        cluster.advance_clock(2 * HOUR);
        let before = (cluster.locks(), cluster.etcd().revision());

        let forecast = dry_run(&cluster, "--json").run().await.exits(0).json();

        assert_eq!((cluster.locks(), cluster.etcd().revision()), before);
        assert_only_looked(&cluster);
        assert_eq!(forecast["locks"], cluster.lock_count());

        locktide("gc --retention 1h --reader-wait 0s").on(&cluster).run().await.exits(0);
        let foretold = forecast["transactions"].as_array().unwrap();
        assert_eq!(foretold.len(), planted.len());
        for ((debris, txn), foretold) in Debris::ALL.iter().zip(&planted).zip(foretold) {
            let action = match txn.fate() {
                Fate::Committed(_) => "commit",
                Fate::RolledBack if *debris == Debris::Pessimistic => "release",
                Fate::RolledBack => "roll_back",
                fate => panic!("{debris:?} ended as {fate:?}"),
            };
            assert_eq!(foretold["start_ts"], txn.start_ts().to_string());
            assert_eq!(foretold["action"], action, "{debris:?}");
        }
    }
}

#[tokio::test]
async fn it_marks_a_transaction_that_looks_alive_and_leaves_out_a_young_one() {
    let cluster = serve(Cluster::builder()).await;
    cluster.begin(["alive\x07"]).ttl(3 * HOUR).leave(Debris::Prewritten);
    cluster.advance_clock(2 * HOUR);
    cluster.plant(Debris::Prewritten, ["young"]);

    let text = dry_run(&cluster, "").run().await.exits(0).prints(&[
        "GC would advance",
        "Limit    the retention of 1h",
        r#""alive\x07"  roll back, though it LOOKS ALIVE"#,
        "GC would end 1 transaction still alive",
    ]);
    assert!(!text.stdout.contains("young"), "{}", text.stdout);

    let forecast = dry_run(&cluster, "--json --redact").run().await.exits(0).json();
    assert_eq!(forecast["transactions"][0]["looks_alive"], true);
    assert_eq!(forecast["transactions"][0]["primary"], "?");
}

#[tokio::test]
async fn it_stops_where_a_hold_would_stop_the_round() {
    let cluster = serve(Cluster::builder()).await;
    cluster.plant(Debris::Prewritten, ["orphan"]);
    let held = cluster.plant(Debris::Prewritten, ["held"]).start_ts();
    assert!(cluster.set_hold("dump", held, 24 * HOUR));
    cluster.advance_clock(2 * HOUR);

    let forecast = dry_run(&cluster, "--json").run().await.exits(0).json();
    assert_eq!(forecast["proposed_safe_point"], held.to_string());
    assert_eq!(forecast["limited_by"]["hold"], "dump");
    assert_eq!(forecast["locks"], 1, "a lock at the safe point itself is safe");

    cluster.force_gc_safe_point(held);
    dry_run(&cluster, "").run().await.exits(3).prints(&["would be BLOCKED", "hold \"dump\""]);
}

#[tokio::test]
async fn it_says_so_if_the_round_would_be_refused() {
    let cluster = serve(Cluster::builder()).await;
    cluster.etcd().put("/tidb/server/info/1", "{}");
    dry_run(&cluster, "").run().await.exits(3).prints(&["refusing", "TiDB is running"]);
    assert_eq!((cluster.count(Rpc::ScanLock), cluster.txn_safe_point()), (0, Timestamp::ZERO));
}

#[tokio::test]
async fn it_and_the_round_both_speak_of_the_orphans_above_the_safe_point() {
    let cluster = serve(Cluster::builder()).await;
    cluster.plant(Debris::Prewritten, ["a"]);
    cluster.advance_clock(HOUR / 30);
    dry_run(&cluster, "").run().await.exits(0).prints(&["`locktide locks resolve --dry-run`"]);
    let round = locktide("gc --retention 1h --reader-wait 0s").on(&cluster).run().await;
    round
        .exits(0)
        .prints(&["Orphans  above the safe point: 0 transactions committed, 1 rolled back"]);
}
