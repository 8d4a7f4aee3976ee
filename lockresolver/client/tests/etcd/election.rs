//! The election, among our own processes and beside TiDB servers.

use gcutil::{Election, ErrorKind, Role};

use crate::fixture::{Fixture, lead, soon, stays_pending};

const OWNER: &str = "/tidb/br-stream/owner";

/// Campaigns as a TiDB server does, and returns its lease.
async fn tidb_campaigns(etcd: &Fixture, value: &str) -> i64 {
    let lease = etcd.grant(60).await;
    etcd.put_leased(format!("{OWNER}/{lease:x}"), value, lease).await;
    lease
}

#[tokio::test]
async fn a_candidate_writes_the_key_that_tidb_expects() {
    let etcd = Fixture::new().await;
    let (_place, fence) = lead(&etcd.client("db_1").await).await;

    let [entry] = etcd.list(OWNER).await.try_into().unwrap();
    assert_eq!(entry.key, format!("{OWNER}/{:x}", entry.lease));
    assert_eq!(entry.value, "db-1", "TiDB splits the value at an underscore");
    assert_eq!((fence.key, fence.revision), (entry.key, entry.create_revision));
}

#[tokio::test]
async fn candidates_lead_in_the_order_in_which_they_came() {
    let etcd = Fixture::new().await;
    let observer = etcd.client("observer").await;
    assert_eq!(observer.leader(Role::Advancer).await.unwrap(), None);
    let (first, _) = lead(&etcd.client("first").await).await;
    let second = etcd.client("second").await.enter(Role::Advancer).await.unwrap();
    let third = etcd.client("third").await.enter(Role::Advancer).await.unwrap();
    let mut third_elected = third.elected();
    assert!(stays_pending(&mut third_elected).await);

    second.resign().await.unwrap();
    assert!(stays_pending(&mut third_elected).await, "the first still leads");
    assert_eq!(observer.leader(Role::Advancer).await.unwrap().unwrap(), "first");

    first.resign().await.unwrap();
    soon(third_elected).await.unwrap();
    soon(first.lost()).await;
    assert_eq!(observer.leader(Role::Advancer).await.unwrap().unwrap(), "third");
}

#[tokio::test]
async fn each_role_has_an_election_of_its_own() {
    let etcd = Fixture::new().await;
    let _advancer = lead(&etcd.client("advancer").await).await;
    let client = etcd.client("worker").await;

    let place = client.enter(Role::GcWorker).await.unwrap();

    assert!(soon(place.elected()).await.unwrap().key.starts_with(b"/locktide/gc/owner/"));
    assert_eq!(client.leader(Role::GcWorker).await.unwrap().unwrap(), "worker");
}

#[tokio::test]
async fn a_newcomer_waits_behind_tidb_across_a_compaction() {
    let etcd = Fixture::new().await;
    let tidb = tidb_campaigns(&etcd, "6f1c_\x01").await;
    let client = etcd.client("ours").await;
    let place = client.enter(Role::Advancer).await.unwrap();
    let mut elected = place.elected();
    assert!(stays_pending(&mut elected).await);
    assert_eq!(client.leader(Role::Advancer).await.unwrap().unwrap(), "6f1c");

    etcd.revoke(tidb).await;
    etcd.compact().await;

    soon(elected).await.unwrap();
}

#[tokio::test]
async fn seizing_removes_every_other_candidate_in_one_revision() {
    let etcd = Fixture::new().await;
    let (deposed, _) = lead(&etcd.client("deposed").await).await;
    tidb_campaigns(&etcd, "ahead").await;
    let place = etcd.client("usurper").await.enter(Role::Advancer).await.unwrap();
    tidb_campaigns(&etcd, "behind").await;
    let before = etcd.put(format!("{OWNER}0"), "not a candidate").await;

    place.seize().await.unwrap();

    soon(place.elected()).await.unwrap();
    soon(deposed.lost()).await;
    assert_eq!(deposed.seize().await.unwrap_err().kind(), ErrorKind::Deposed);
    assert_eq!((etcd.list(OWNER).await.len(), etcd.revision().await), (1, before + 1));
    assert!(etcd.get(format!("{OWNER}0")).await.is_some());
}

#[tokio::test]
async fn a_leader_hears_at_once_that_its_lease_is_gone() {
    let etcd = Fixture::new().await;
    let (place, fence) = lead(&etcd.client("leader").await).await;
    let lease = etcd.get(&fence.key).await.unwrap().lease;
    etcd.put_leased(&fence.key, "rewritten", lease).await;
    assert!(stays_pending(place.lost()).await, "the key is still the one it created");

    etcd.revoke(lease).await;

    soon(place.lost()).await;
    place.resign().await.unwrap();
}

#[tokio::test]
async fn a_standby_whose_key_is_deleted_is_never_elected() {
    let etcd = Fixture::new().await;
    let place = etcd.client("standby").await.enter(Role::Advancer).await.unwrap();

    etcd.delete(&etcd.list(OWNER).await[0].key).await;

    assert_eq!(soon(place.elected()).await.unwrap_err().kind(), ErrorKind::Deposed);
}

#[tokio::test]
async fn a_process_does_not_queue_behind_a_place_that_it_dropped() {
    let etcd = Fixture::new().await;
    let client = etcd.client("twice").await;
    let (_, former) = lead(&client).await;

    let (_place, fence) = lead(&client).await;

    assert!(fence.revision > former.revision);
    assert_eq!(etcd.list(OWNER).await.len(), 1);
}
