//! `locktide locks list` and `locktide locks resolve`.

use std::time::Duration;

use gcutil::Timestamp;
use mockstore::{Cluster, Debris, Effect, Fate, Fault, RegionError, Rpc, Txn};
use serde_json::{Value, json};

use crate::harness::{Finished, assert_contains, locktide, serve};
use crate::read_only::assert_only_looked;

const MINUTE: Duration = Duration::from_secs(60);
const HOUR: Duration = Duration::from_secs(3600);

/// Three regions, cut at `h` and `p`.
async fn three_regions() -> Cluster {
    serve(Cluster::builder().splits(["h", "p"])).await
}

fn orphan<const N: usize>(cluster: &Cluster, debris: Debris, keys: [&str; N], age: u32) -> Txn {
    cluster.begin(keys).aged(age * MINUTE).leave(debris)
}

/// Ten minutes old, with a first TTL that has long run out, and kept alive by a heartbeat.
fn heartbeating<const N: usize>(cluster: &Cluster, keys: [&str; N]) -> Txn {
    let mut txn = orphan(cluster, Debris::Prewritten, keys, 10);
    txn.heartbeat(HOUR).unwrap();
    txn
}

async fn locks(arguments: &str, cluster: &Cluster) -> Finished {
    locktide(&format!("locks {arguments}")).on(cluster).run().await
}

/// Returns one field of each listed transaction.
fn column(listing: &Value, field: &str) -> Value {
    listing["transactions"].as_array().unwrap().iter().map(|txn| txn[field].clone()).collect()
}

/// Makes every scan of the middle region fail for good, in words that hold a key.
fn break_middle_region(cluster: &Cluster) {
    let broken = cluster.region("h").id;
    cluster.on_scan_locks(move |_, scan| {
        if scan.region() == broken {
            scan.answer_abort("corrupt near \"secret\" \x1b[2J");
        }
    });
}

#[tokio::test]
async fn the_list_groups_by_transaction_tells_each_state_and_changes_nothing() {
    let cluster = three_regions().await;
    let committed = orphan(&cluster, Debris::PrimaryCommitted, ["a1", "i1", "q1"], 300);
    orphan(&cluster, Debris::PrimaryRolledBack, ["a2", "q2"], 240);
    orphan(&cluster, Debris::AsyncPrewritten, ["a3", "i3", "q3"], 180);
    orphan(&cluster, Debris::Pessimistic, ["a4", "a5"], 120);
    orphan(&cluster, Debris::PrimaryMissing, ["a6", "i6"], 60);
    heartbeating(&cluster, ["a7", "q7"]);
    let before = cluster.locks();

    let listing = locks("list --json", &cluster).await.exits(0).json();
    let states = ["committed", "rolled_back", "expired", "expired", "expired", "alive"];
    assert_eq!(column(&listing, "state"), json!(states));
    let kinds = ["two_phase", "two_phase", "async_commit", "pessimistic", "two_phase", "two_phase"];
    assert_eq!(column(&listing, "kind"), json!(kinds));
    assert_eq!(column(&listing, "locks"), json!([2, 1, 3, 2, 1, 2]));
    assert_eq!((&listing["locks"], &listing["regions"]), (&json!(11), &json!(3)));
    let first = &listing["transactions"][0];
    assert_eq!(first["start_ts"], committed.start_ts().to_string());
    assert_eq!(first["commit_ts"], committed.commit_ts().unwrap().to_string());
    assert_eq!((&first["primary"], &first["first_key"]), (&json!("6131"), &json!("6931")));
    assert_eq!(first["region"], cluster.region("i1").id);
    assert!(first["age_seconds"].as_f64().unwrap() >= 18_000.0);

    let text = locks("list", &cluster).await.exits(0).stdout;
    let rows: Vec<_> = text.lines().collect();
    assert_contains(rows[1], &[&committed.start_ts().to_string(), " 5h", "committed", r#""a1""#]);
    assert_contains(rows[2], &["two-phase", "rolled back"]);
    assert_contains(rows[3], &["async-commit", "expired"]);
    assert_contains(rows[6], &["alive", r#""a7""#]);
    assert_contains(&text, &["6 transactions with 11 locks", "the 5 transactions no longer alive"]);

    assert_eq!(cluster.locks(), before);
    assert_only_looked(&cluster);
}

#[tokio::test]
async fn a_clean_cluster_is_said_to_be_clean() {
    let cluster = three_regions().await;
    locks("list", &cluster).await.exits(0).prints(&["No locks found. Scanned 3 regions"]);
    locks("resolve", &cluster).await.exits(0).prints(&["Settled  nothing"]);
    assert_eq!(locks("list --json", &cluster).await.json()["transactions"], json!([]));
}

#[tokio::test]
async fn each_filter_narrows_the_list_and_they_combine() {
    let cluster = three_regions().await;
    let old = orphan(&cluster, Debris::Prewritten, ["a", "j1", "x"], 120).start_ts();
    orphan(&cluster, Debris::Prewritten, ["i", "j2", "j3", "k"], 5);
    let middle = cluster.region("h").id;
    for (filter, counts, regions) in [
        ("--older-than 1h".to_owned(), json!([3]), 3),
        (format!("--older-than {old}"), json!([]), 3),
        (format!("--txn {old}"), json!([3]), 3),
        ("--prefix j".to_owned(), json!([1, 2]), 1),
        (r"--prefix \x6a2".to_owned(), json!([1]), 1),
        ("--hex-prefix 0x6A".to_owned(), json!([1, 2]), 1),
        (format!("--region {middle}"), json!([1, 4]), 1),
        (format!("--region {middle} --prefix j --older-than 1h"), json!([1]), 1),
    ] {
        let listing = locks(&format!("list --json {filter}"), &cluster).await.exits(0).json();
        assert_eq!(column(&listing, "locks"), counts, "{filter}");
        assert_eq!(listing["regions"], regions, "{filter}");
    }
}

#[tokio::test]
async fn the_suggested_fix_clears_what_was_listed_and_no_more() {
    let cluster = three_regions().await;
    let listed = orphan(&cluster, Debris::Prewritten, ["j'$1"], 120);
    orphan(&cluster, Debris::Prewritten, ["j'$2"], 5);
    orphan(&cluster, Debris::Prewritten, ["k"], 120);
    let filters = format!("--prefix j'$ --older-than 1h --region {}", cluster.region("j").id);
    locks(&format!("list {filters} --redact"), &cluster).await.prints(&["--prefix THE-SAME "]);

    let text = locks(&format!("list {filters}"), &cluster).await.stdout;
    let fix = text.split('`').nth(1).unwrap().strip_prefix("locktide locks ").unwrap();
    locks(fix, &cluster).await.exits(0);
    assert_eq!((listed.fate(), cluster.lock_count()), (Fate::RolledBack, 2));
}

#[tokio::test]
async fn the_limit_keeps_the_oldest_and_counts_the_rest() {
    let cluster = three_regions().await;
    orphan(&cluster, Debris::Prewritten, ["a", "i", "q"], 5);
    let oldest = orphan(&cluster, Debris::Prewritten, ["z"], 60).start_ts().to_string();
    let listing = locks("list --limit 1 --json", &cluster).await.exits(0).json();
    assert_eq!(column(&listing, "start_ts"), json!([oldest]));
    assert_eq!((&listing["locks"], &listing["omitted_locks"]), (&json!(4), &json!(3)));
    locks("list --limit 1", &cluster).await.prints(&["1 transaction with 1 lock", "Omitted  3"]);
}

#[tokio::test]
async fn bad_filters_are_refused_before_any_store_is_asked() {
    let cluster = three_regions().await;
    let tomorrow = cluster.now().saturating_add(24 * HOUR);
    let apart = format!("--region {} --prefix z", cluster.region("a").id);
    for (filter, cause) in [
        (&*format!("--older-than {tomorrow}"), "is in the future"),
        (&format!("--txn {tomorrow}"), "is in the future"),
        (&format!("--txn {}", Timestamp::MAX), "is in the future"),
        ("--older-than 4000-01-01", "is in the future"),
        ("--older-than 600", "an age has a unit"),
        ("--txn 3h", "18 digits"),
        ("--txn 4636", "18 digits"),
        (r"--prefix a\q", "a backslash starts"),
        ("--hex-prefix abc", "two hex digits"),
        ("--prefix a --hex-prefix 61", "cannot be used with"),
        ("--region 987654", "PD knows no region 987654"),
        (&apart, "can begin with that prefix"),
    ] {
        for command in ["list", "resolve"] {
            locks(&format!("{command} {filter}"), &cluster).await.exits(2).logs(&[cause]);
        }
    }
    assert_eq!(cluster.count(Rpc::ScanLock), 0);
}

#[tokio::test]
async fn keys_are_escaped_in_hex_or_redacted_in_rows_and_in_errors() {
    let cluster = three_regions().await;
    heartbeating(&cluster, ["secret\x1b[2J\n\u{9b}"]);
    break_middle_region(&cluster);
    for command in ["list", "resolve"] {
        let escaped = locks(command, &cluster).await.prints(&[r#""secret\x1b[2J\n\xc2\x9b""#]);
        assert!(!escaped.stdout.contains(['\x1b', '\u{9b}']));
        locks(&format!("{command} --hex"), &cluster).await.prints(&["7365637265741b5b324a0ac29b"]);
        for form in ["--redact", "--redact --json", "--redact --hex"] {
            let run = locks(&format!("{command} {form}"), &cluster).await.prints(&["?"]);
            let seen = run.stdout + &run.stderr;
            for key in ["secret", "736563726574", r#""h""#, r#""68""#] {
                assert!(!seen.contains(key), "{key} in {seen}");
            }
        }
    }
}

#[tokio::test]
async fn a_region_that_fails_is_named_and_does_not_stop_the_others() {
    let cluster = three_regions().await;
    let txn = orphan(&cluster, Debris::Prewritten, ["a", "x"], 60);
    break_middle_region(&cluster);
    let region = cluster.region("h").id;

    let listing = locks("list --json", &cluster).await.exits(1).json();
    assert_eq!((&listing["complete"], &listing["locks"]), (&json!(false), &json!(2)));
    assert_eq!(listing["failed_ranges"][0]["region"], region);
    let named = format!("in region {region}");
    locks("resolve", &cluster).await.exits(1).prints(&["1 rolled back", "INCOMPLETE", &named]);
    assert_eq!(txn.fate(), Fate::RolledBack);
}

#[tokio::test]
async fn a_primary_that_cannot_be_read_is_unknown_and_is_not_rolled_back() {
    let cluster = three_regions().await;
    let txn = orphan(&cluster, Debris::PrimaryCommitted, ["a", "x"], 60);
    for rpc in [Rpc::MvccGetByKey, Rpc::CheckTxnStatus] {
        cluster.inject(Fault::new(Effect::Refuse(RegionError::FlashbackInProgress)).on(rpc));
    }
    let listing = locks("list --json", &cluster).await.exits(1).json();
    assert_eq!(column(&listing, "state"), json!(["unknown"]));
    locks("list", &cluster).await.exits(1).prints(&["the state of 1 transaction", "Flashback"]);
    locks("resolve", &cluster).await.exits(1).prints(&["Settled  nothing", "Flashback"]);
    assert_eq!(txn.fate(), Fate::Locked);
}

#[tokio::test]
async fn resolving_ends_every_kind_of_orphan_as_it_must() {
    let cluster = three_regions().await;
    let plant = |debris: Debris| {
        let keys = ["a", "i", "q"].map(|region| format!("{region}{debris:?}/"));
        (debris, cluster.begin(keys).aged(HOUR).leave(debris))
    };
    let planted = Vec::from_iter(Debris::ALL.iter().copied().map(plant));
    let report = locks("resolve --json", &cluster).await.exits(0).json();
    for (debris, txn) in &planted {
        let committed = txn.commit_ts().filter(|_| debris.must_commit());
        assert_eq!(txn.fate(), committed.map_or(Fate::RolledBack, Fate::Committed), "{debris:?}");
    }
    assert_eq!(report["committed"], Debris::ALL.iter().filter(|d| d.must_commit()).count());
    assert_eq!((&report["alive"], cluster.lock_count()), (&json!([]), 0));
}

#[tokio::test]
async fn resolving_clears_a_young_orphan_and_spares_a_heartbeat_while_gc_is_blocked() {
    let cluster = three_regions().await;
    cluster.set_hold("backup", cluster.now().saturating_sub(72 * HOUR), HOUR);
    let expired = orphan(&cluster, Debris::Prewritten, ["a", "x"], 10);
    let mut live = heartbeating(&cluster, ["b", "y"]);
    let id = live.start_ts().to_string();

    locks("resolve", &cluster).await.exits(0).prints(&[
        "1 rolled back",
        "1 transaction still",
        &id,
    ]);
    let report = locks(&format!("resolve --json --txn {id}"), &cluster).await.exits(3).json();
    assert_eq!(report["alive"][0]["start_ts"], id);

    assert_eq!(expired.fate(), Fate::RolledBack);
    live.commit_all().unwrap();
    assert_eq!([cluster.txn_safe_point(), cluster.gc_safe_point()], [Timestamp::ZERO; 2]);
}

#[tokio::test]
async fn the_suggested_fix_reaches_the_cluster_that_was_listed() {
    let (listed, other) = (three_regions().await, three_regions().await);
    let orphans = [&listed, &other].map(|cluster| orphan(cluster, Debris::Prewritten, ["a"], 10));
    let listing = locks(&format!("list --pd {}", listed.pd_addresses()[0]), &other).await.exits(0);
    let fix = listing.stdout.split('`').nth(1).unwrap();
    locks(fix.strip_prefix("locktide locks ").unwrap(), &other).await.exits(0);
    assert_eq!(orphans.map(|txn| txn.fate()), [Fate::RolledBack, Fate::Locked], "{fix}");
}

#[tokio::test]
async fn resolving_one_transaction_leaves_the_others() {
    let cluster = three_regions().await;
    let older = orphan(&cluster, Debris::Prewritten, ["a", "x"], 90);
    let named = orphan(&cluster, Debris::PrimaryCommitted, ["b", "y"], 60);
    let command = format!("resolve --txn {}", named.start_ts());
    locks(&command, &cluster).await.exits(0).prints(&["1 transaction committed, 0 rolled back"]);
    assert_eq!(named.fate(), Fate::Committed(named.commit_ts().unwrap()));
    assert_eq!(older.fate(), Fate::Locked);
}

#[tokio::test]
async fn ages_and_ttls_follow_pds_clock_and_not_the_hosts() {
    for start in [std::time::SystemTime::now() - 24 * HOUR, std::time::SystemTime::now() + HOUR] {
        let cluster = serve(Cluster::builder().start_time(start)).await;
        orphan(&cluster, Debris::Prewritten, ["a"], 30);
        heartbeating(&cluster, ["b"]);
        let listing = locks("list --json", &cluster).await.exits(0).json();
        assert_eq!(column(&listing, "state"), json!(["expired", "alive"]));
        locks("resolve", &cluster).await.exits(0);
        assert_eq!((cluster.lock_count(), cluster.crashes()), (1, vec![]));
    }
}

#[tokio::test]
async fn a_write_in_flight_is_never_read_as_no_locks() {
    let cluster = three_regions().await;
    orphan(&cluster, Debris::Prewritten, ["a"], 60);
    let writer = cluster.now().saturating_sub(MINUTE);
    cluster.on_scan_locks(move |_, scan| {
        if scan.max_ts() >= writer {
            scan.answer_locked("b", writer);
        }
    });
    let listing = locks("list --json --prefix a", &cluster).await.exits(0).json();
    assert_eq!(
        (&listing["locks"], &listing["unseen_from"]),
        (&json!(1), &json!(writer.to_string()))
    );
    locks("resolve --prefix a", &cluster).await.exits(0).prints(&["1 rolled back", "may have hid"]);
}

#[tokio::test]
async fn the_store_concurrency_is_used_and_not_passed() {
    let cluster = serve(Cluster::builder().stores(1).regions(12)).await;
    cluster.inject(Fault::new(Effect::Delay(Duration::from_millis(100))).on(Rpc::ScanLock));
    for command in ["list", "resolve"] {
        cluster.reset_counts();
        locks(&format!("{command} --store-concurrency 3"), &cluster).await.exits(0);
        assert_eq!((cluster.peak_in_flight(1), cluster.count(Rpc::ScanLock)), (3, 12));
    }
}

#[tokio::test]
async fn a_closed_pipe_is_no_failure() {
    let cluster = three_regions().await;
    orphan(&cluster, Debris::Prewritten, ["a"], 60);
    for command in ["locks list", "locks list --json", "locks resolve"] {
        locktide(command).on(&cluster).with_closed_pipes().run().await.exits(0);
    }
    assert_eq!(cluster.lock_count(), 0);
}
