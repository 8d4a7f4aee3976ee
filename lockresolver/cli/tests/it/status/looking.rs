//! What looking costs and changes, and what is said when it fails.

use mockstore::{BackupFault, Cluster, Debris, Effect, Fault, Node, PdApi, Rpc, region_key};
use serde_json::Value;

use super::*;
use crate::read_only::assert_only_looked;

#[tokio::test]
async fn looking_changes_nothing() {
    for api in [PdApi::Legacy, PdApi::New] {
        let site = Site::with(Cluster::builder().splits(["h", "p"]).pd_api(api)).await;
        let cluster = &site.cluster;
        site.start_backup();
        cluster.set_hold("lapsed", cluster.now(), MINUTE);
        for (n, debris) in Debris::ALL.iter().copied().enumerate() {
            cluster.plant(debris, ["a", "k", "x"].map(|region| format!("{region}{n}")));
        }
        site.stall_for(3 * DAY);
        let state = || {
            let safe_points = (cluster.txn_safe_point(), cluster.gc_safe_point());
            (cluster.etcd().revision(), safe_points, cluster.locks())
        };
        let before = state();

        site.status(3).await.gc("blocked", &["backup_hold > orphan_transaction"]);

        assert_eq!(state(), before);
        assert_only_looked(cluster);
        assert!(cluster.count(Rpc::MvccGetByKey) > 0, "no primary was read");
    }
}

#[tokio::test]
async fn of_thousands_of_regions_only_the_pinned_one_is_scanned() {
    let site = Site::with(Cluster::builder().regions(3_000)).await;
    site.start_backup();
    site.cluster.plant(Debris::Prewritten, [region_key(2_500)]);
    site.stall_for(HOUR);

    locktide("status").on(&site.cluster).run().await.exits(3).prints(&["1 lock, expired"]);

    // One scan of the region, and one of the primary key alone.
    assert_eq!(site.cluster.count(Rpc::ScanLock), 2);
}

#[tokio::test]
async fn where_hundreds_of_regions_trail_a_few_are_scanned() {
    let site = Site::with(Cluster::builder().stores(1).regions(500)).await;
    site.start_backup();
    site.cluster.flush_all();
    site.cluster.break_backup(1, BackupFault::FlushesFail);
    site.stall_for(HOUR);
    locktide("status").on(&site.cluster).run().await.exits(3).prints(&["store 1 is not flushing"]);
    assert_eq!(site.cluster.count(Rpc::ScanLock), 32);

    site.cluster.heal_backup(1);
    site.cluster.plant(Debris::Prewritten, (1..200).map(region_key));
    site.stall_for(HOUR);
    let status = site.status(3).await.says(&["at least 32 locks"]);
    status.has("/backups/0/findings/0/causes/0/sampled", true);
}

#[tokio::test]
async fn what_cannot_be_read_is_named_and_never_taken_for_health() {
    let site = Site::new().await;
    site.start_backup();
    let (cluster, etcd) = (&site.cluster, site.cluster.etcd());
    site.status(0).await;

    etcd.put(READERS_KEY, "soon");
    let status = site.status(1).await.gc("unknown", &[]).backup("unknown", &[]);
    status
        .says(&["CANNOT TELL how GC is doing.", "Could not read:\n  the safe points and holds: "])
        .says(&["saved_safe_point holds no timestamp", "8.5.6"])
        .has("/unread/0/what", "the safe points and holds")
        .has("/pd_api", Value::Null);
    etcd.delete(READERS_KEY);

    etcd.put("/tidb/br-stream/checkpoint/pitr/central_global", "short");
    let status = site.status(1).await.gc("healthy", &["backup_hold"]).backup("unknown", &[]);
    status.says(&[r#"CANNOT TELL how backup task "pitr" is doing."#, "has 5 bytes, not 8"]);
    etcd.delete_prefix("/tidb/br-stream/checkpoint/");

    // The retention of a later release's round may well allow a safe point this old.
    cluster.br_log_stop("pitr");
    cluster.advance_clock(2 * DAY);
    etcd.put("/locktide/gc/rounds/9", r#"{"version": 2}"#);
    site.status(1).await.gc("unknown", &[]).says(&["the last GC rounds: ", "format 2"]);
}

#[tokio::test]
async fn a_stall_is_reported_even_if_its_locks_cannot_be_read() {
    let site = Site::new().await;
    site.start_backup();
    site.cluster.plant(Debris::Prewritten, ["k"]);
    site.stall_for(HOUR);
    site.cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::ScanLock).at(Node::Store(2)));

    let status = site.status(3).await.backup("stalled", &[]);
    status.omits("no lock pins it").says(&["\n  the locks on store 2: "]);
}

#[tokio::test]
async fn without_pd_it_cannot_tell_and_without_an_address_it_is_bad_usage() {
    let site = Site::new().await;
    site.cluster.stop(Node::Pd(0));
    let status = site.status(1).await.says(&["CANNOT TELL", "could not read PD"]);
    let error = status.json["unread"][0]["error"].as_str().unwrap();
    assert_contains(error, &[&site.cluster.pd_addresses()[0]]);

    assert_eq!(locktide("status").run().await.exits(2).logs(&["no PD address"]).stdout, "");
}

#[tokio::test]
async fn a_fix_can_be_pasted_into_a_shell_whatever_the_hold_is_called() {
    for id in ["Ann's dump; $HOME", "-x", "two\nlines \x1b[2J"] {
        let site = Site::new().await;
        site.cluster.set_hold(id, site.ago(2 * DAY), DAY);
        site.status(3).await.omits("\nlines").has("/gc/findings/0/causes/0/hold", id);

        let pd = &site.cluster.pd_addresses()[0];
        let report = locktide("status --json --pd").arg(pd).run().await.json();
        let fix = report["gc"]["findings"][0]["fix"]["command"].as_str().unwrap();
        let mut shell = tokio::process::Command::new("bash");
        shell.arg("-c").arg(format!("locktide() {{ \"$0\" \"$@\"; }}; {fix}"));
        let run = shell.arg(env!("CARGO_BIN_EXE_locktide")).output().await.unwrap();
        assert_eq!(site.cluster.holds(), [], "after {fix}: {run:?}");
    }
}
