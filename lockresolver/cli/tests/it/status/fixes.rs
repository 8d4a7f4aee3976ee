//! Each Fix that is a locktide command, followed to the letter, ends its finding and harms nothing.

use gcutil::backup::CheckpointStore;
use gcutil::{Election, Role, StoreId};
use mockstore::Debris;

use super::*;
use crate::harness::eventually;

/// Returns the root and the command of each finding.
async fn fixes(site: &Site) -> Vec<(String, Option<String>)> {
    let report = locktide("status --json").on(&site.cluster).run().await.json();
    let lists = ["/gc/findings", "/backups/0/findings", "/warnings"];
    let findings = lists.iter().filter_map(|list| report.pointer(list)?.as_array()).flatten();
    let fix = |finding: &Value| {
        let root = finding["causes"].as_array().unwrap().last().unwrap();
        let command = finding["fix"]["command"].as_str().map(str::to_owned);
        (root["kind"].as_str().unwrap().to_owned(), command)
    };
    assert_ne!(report["backups"][0]["verdict"], "broken");
    findings.map(fix).collect()
}

async fn follow_fix_of(kind: &str, site: Site) {
    let before = fixes(&site).await;
    let command = before.iter().find(|(root, _)| root == kind).and_then(|(_, it)| it.as_ref());
    let command = command.unwrap_or_else(|| panic!("no command for {kind} in {before:?}"));
    let arguments = command.strip_prefix("locktide ").unwrap();
    let invocation = locktide(arguments).on(&site.cluster).env("LOCKTIDE_READER_WAIT", "0s");
    let mut process = Some(invocation.env("LOCKTIDE_TICK_INTERVAL", "200ms").spawn());
    if let Some(command) = process.take_if(|_| !arguments.starts_with("run")) {
        command.finish().await.exits(0);
    }
    let is_gone = async || fixes(&site).await.iter().all(|(root, _)| root != kind);
    eventually(&format!("`{command}` ends {kind}"), is_gone).await;
}

async fn backing_up(lag: Duration) -> Site {
    let site = Site::new().await;
    site.start_backup();
    site.stall_for(lag);
    site
}

#[tokio::test]
async fn for_a_missing_runner() {
    follow_fix_of("no_runner", Site::new().await).await;
}

#[tokio::test]
async fn for_an_application_that_collects_alone() {
    let site = Site::new().await;
    site.cluster.force_gc_safe_point(site.ago(3 * HOUR));
    follow_fix_of("other_runner", site).await;
}

#[tokio::test]
async fn for_holds() {
    for (kind, id) in [("hold", "dump"), ("leftover_hold", "gone_pause_safepoint")] {
        let site = Site::new().await;
        site.cluster.set_hold(id, site.ago(5 * HOUR), DAY);
        site.gc("10m").await;
        follow_fix_of(kind, site).await;
    }
}

#[tokio::test]
async fn for_orphans() {
    for (kind, orphans) in [("orphan_transaction", 1), ("more_transactions", 5)] {
        let site = Site::new().await;
        (0..orphans).for_each(|n| drop(site.cluster.plant(Debris::Prewritten, [format!("k{n}")])));
        site.cluster.advance_clock(10 * MINUTE);
        follow_fix_of(kind, site).await;
    }
}

#[tokio::test]
async fn for_a_backup_without_a_hold() {
    let site = backing_up(MINUTE).await;
    site.cluster.holds().iter().for_each(|hold| site.cluster.remove_hold(&hold.id));
    follow_fix_of("unprotected", site).await;
}

#[tokio::test]
async fn for_an_advancer_that_is_missing_or_idle() {
    let site = backing_up(HOUR).await;
    site.cluster.etcd().delete(ADVANCER_KEY);
    follow_fix_of("no_advancer", site).await;
    follow_fix_of("advancer_idle", backing_up(HOUR).await).await;
}

#[tokio::test]
async fn for_an_advancer_that_is_cut_off() {
    let site = backing_up(HOUR).await;
    site.cluster.etcd().delete(ADVANCER_KEY);
    let owner = site.client().await;
    let place = owner.enter(Role::Advancer).await.unwrap();
    owner.note_unreachable(&place.elected().await.unwrap(), &[StoreId(2)]).await.unwrap();
    follow_fix_of("advancer_cut_off", site).await;
}
