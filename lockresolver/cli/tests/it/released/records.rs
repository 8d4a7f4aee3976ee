//! The records in etcd: today's reads the release's, and writes what the release can read.

use gcutil::{Election, Role, RoundLog, RoundOutcome, StoreId};
use locktide_client::{Client, Config};
use mockstore::{Debris, Node};

use super::*;
use crate::daemon::Daemon;
use crate::harness::{eventually, serve};

const ROUNDS: &str = "/locktide/gc/rounds/";
const UNREACHABLE: &str = "/locktide/backup/unreachable";

/// Returns the key and the value of the release's record, having compared today's with them.
#[track_caller]
fn released_record(name: &str, cluster: &Cluster, prefix: &str) -> (String, Value) {
    let [(key, value)] = &cluster.etcd().list(prefix)[..] else {
        panic!("not one key under {prefix}")
    };
    let [key, value] = [key, value].map(|bytes| str::from_utf8(bytes).unwrap());
    let released = golden(name, format!("{key}\n{value}\n"));
    let (old_key, old) = released.split_once('\n').unwrap();
    let [old, new] = [old, value].map(|text| serde_json::from_str::<Value>(text).unwrap());

    let form = |key: &str| key.replace(|c: char| c.is_ascii_digit(), "0");
    assert_eq!((form(key), &new["version"]), (form(old_key), &old["version"]));
    let (mut before, mut now) = (Shown::default(), Shown::default());
    before.fields("", &old);
    now.fields("", &new);
    assert!(before.0.is_subset(&now.0), "the release wrote {old}, and cannot read {new}");
    (old_key.to_owned(), old)
}

async fn connect(cluster: &Cluster) -> Client {
    Client::connect(Config::new(cluster.pd_addresses())).await.unwrap()
}

#[tokio::test]
async fn the_round_record_keeps_its_format() {
    let cluster = serve(Cluster::builder()).await;
    cluster.plant(Debris::PrimaryCommitted, ["a", "b", "c", "d"]);
    cluster.advance_clock(HOUR);
    assert!(cluster.set_hold("dump", cluster.now(), DAY));
    cluster.advance_clock(2 * HOUR);
    run("gc --retention 1h --reader-wait 0s", &cluster).await.exits(0);
    let (key, record) = released_record("round.txt", &cluster, ROUNDS);

    cluster.etcd().delete_prefix(ROUNDS);
    cluster.etcd().put(&key, record.to_string());
    let [round] = &connect(&cluster).await.recent().await.unwrap()[..] else { panic!("unread") };
    assert_eq!(round.started_at.to_string(), record["started_at"]);
    assert_eq!(round.granted.unwrap().to_string(), record["granted"]);
    assert_eq!(round.limited_by.as_deref(), Some("hold \"dump\""));
    assert_eq!((round.outcome, round.retention), (RoundOutcome::Advanced, HOUR));
    assert_eq!([round.regions, round.locks, round.committed, round.rolled_back], [1, 3, 1, 0]);
}

#[tokio::test]
async fn the_note_of_unreachable_stores_keeps_its_format() {
    let cluster = serve(Cluster::builder()).await;
    cluster.br_log_start("pitr", [("a", "z")]);
    cluster.stop(Node::Store(2));
    let daemon = Daemon::start(&cluster, "").await;
    eventually("it is noted", async || !cluster.etcd().list(UNREACHABLE).is_empty()).await;
    let (key, mut note) = released_record("unreachable.txt", &cluster, UNREACHABLE);
    daemon.process.terminate().await.exits(0);

    // A note counts only in the term of its writer.
    let client = connect(&cluster).await;
    let owner = client.enter(Role::Advancer).await.unwrap();
    note["term"] = owner.elected().await.unwrap().revision.into();
    cluster.etcd().put(&key, note.to_string());
    assert_eq!(client.unreachable().await.unwrap(), [StoreId(2)]);
}
