//! The keys in `locktide locks`, given and shown, and the dry run of `locks resolve`.

use std::time::Duration;

use mockstore::{Cluster, Debris};
use serde_json::json;

use crate::harness::{Finished, locktide, serve};
use crate::read_only::assert_only_looked;

const HOUR: Duration = Duration::from_secs(3600);

const ENTRY: &[u8] = b"volc\xfdA\x04\x10\0\0\0\0\0\0Dfile.17";
const ENTRY_IN_WORDS: &str = "JuiceFS volume volc, directory inode 4100, entry file.17";
const ROW: &[u8] = b"t\x80\0\0\0\0\0\0\x2d_r\x80\0\0\0\0\0\0\x07";

async fn run(line: &str, cluster: &Cluster) -> Finished {
    locktide(line).on(cluster).run().await.exits(0)
}

#[tokio::test]
async fn keys_are_decoded_unless_hex_or_redaction_is_asked_for() {
    let cluster = serve(Cluster::builder()).await;
    let txn = cluster.begin([ENTRY]).aged(2 * HOUR).ttl(9 * HOUR).leave(Debris::Prewritten);
    let own_keys = format!("locks list --txn {}", txn.start_ts());
    for line in
        ["locks resolve", "locks resolve --dry-run", "gc --dry-run --retention 1h", &own_keys]
    {
        run(line, &cluster).await.prints(&[ENTRY_IN_WORDS]);
        run(&format!("{line} --hex"), &cluster).await.prints(&[&hex::encode(ENTRY)]);
        for form in ["--redact", "--redact --json"] {
            let seen = run(&format!("{line} {form}"), &cluster).await.stdout;
            assert!(!seen.contains("volc") && !seen.contains("JuiceFS"), "{seen}");
        }
    }
    let listed = &run("locks list --json", &cluster).await.json()["transactions"][0];
    assert_eq!(listed["primary"], hex::encode(ENTRY));
    assert_eq!(listed["primary_decoded"], ENTRY_IN_WORDS);
}

#[tokio::test]
async fn a_hashed_key_is_seaweedfss_only_if_the_user_says_so_and_a_long_one_is_cut() {
    let cluster = serve(Cluster::builder()).await;
    cluster.begin([[&[0xab; 20][..], b"a.txt"].concat()]).leave(Debris::Prewritten);
    cluster.begin(["k".repeat(3000)]).leave(Debris::Prewritten);
    let text = run("locks list", &cluster).await.prints(&[r"\xaba.txt", "... (3000 bytes)"]).stdout;
    assert!(text.len() < 1000, "{text}");
    run("locks list --layout SeaweedFS", &cluster).await.prints(&["SHA-1 abab", "entry a.txt"]);
}

#[tokio::test]
async fn one_transactions_first_keys_are_listed() {
    let cluster = serve(Cluster::builder().splits(["h", "u"])).await;
    let txn = cluster.begin([b"z", ENTRY, ROW, b"a"]).leave(Debris::Prewritten).start_ts();
    cluster.begin(["b"]).leave(Debris::Prewritten);

    let line = format!("locks list --txn {txn} --key-limit 2");
    run(&line, &cluster).await.prints(&[r#""t\x80\x00"#, "TiDB table 45, row 7", "2 more keys"]);
    assert_eq!(
        run(&format!("{line} --json"), &cluster).await.json()["transactions"][0]["keys"],
        json!([
            {"key": "61", "decoded": null},
            {"key": hex::encode(ROW), "decoded": "TiDB table 45, row 7"},
        ])
    );
    assert_only_looked(&cluster);
}

#[tokio::test]
async fn a_prefix_is_found_however_it_was_printed() {
    let cluster = serve(Cluster::builder()).await;
    // The second is a raw key that looks encoded.
    for key in [ROW, b"g\0\0\0\0\0\0\0\xf8", b"other"] {
        cluster.begin([key]).leave(Debris::Prewritten);
    }
    for filter in [
        "--hex-prefix 7480000000000000FF2D5F728000000000FF0000070000000000FA",
        "--hex-prefix 0X74",
        "--hex-prefix 6700000000000000f8",
        "--prefix 74800000000000002D5F72",
        r"--prefix t\200\000",
        r#"--prefix "other""#,
    ] {
        let listing = run(&format!("locks list --json {filter}"), &cluster).await.json();
        assert_eq!(listing["locks"], 1, "{filter}");
    }
}

#[tokio::test]
async fn an_empty_result_repeats_the_filter() {
    let cluster = serve(Cluster::builder()).await;
    let region = cluster.region("a").id;
    let filter = format!("--prefix 6f74686572 --region {region} --older-than 2024-01-02T08:00+08");
    let understood = format!(
        "Filter   keys that begin with \"6f74686572\" (as text; for hex, use --hex-prefix); \
         region {region}; started before 2024-01-02 00:00:00 UTC\n"
    );
    for command in ["list", "resolve", "resolve --dry-run"] {
        run(&format!("locks {command} {filter}"), &cluster).await.prints(&[&understood]);
        let redacted = run(&format!("locks {command} {filter} --redact"), &cluster).await;
        redacted.prints(&["keys that begin with ?;"]);
    }
}

#[tokio::test]
async fn a_dry_run_changes_nothing_and_foretells_the_real_one() {
    let cluster = serve(Cluster::builder().splits(["h", "p"])).await;
    for (&debris, ttl) in Debris::ALL.iter().flat_map(|it| [(it, HOUR / 60), (it, 9 * HOUR)]) {
        // Within their TTL, the resolver waits even for these locks of committed transactions.
        let is_waited_for = matches!(
            debris,
            Debris::PrimaryRelocked | Debris::StalePessimistic | Debris::StalePrimaryIsSecondary
        );
        if is_waited_for && ttl > HOUR {
            continue;
        }
        let keys = ["a", "i", "q"].map(|region| format!("{region}{debris:?}{ttl:?}/"));
        cluster.begin(keys).aged(HOUR).ttl(ttl).leave(debris);
    }
    let forecast = run("locks resolve --dry-run --json", &cluster).await.json();
    run("locks resolve --dry-run", &cluster).await.prints(&["roll back", "spare: alive"]);
    assert_only_looked(&cluster);

    let report = run("locks resolve --json", &cluster).await.json();
    for field in ["alive", "committed", "rolled_back"] {
        assert_eq!(forecast[field], report[field], "{field}");
        assert!(report[field] != 0 && report[field] != json!([]), "{field}");
    }
    // The real report also counts here a transaction that had other locks too.
    let [foretold, released] = [forecast, report].map(|it| it["released"].as_u64().unwrap());
    assert_eq!((foretold, released), (1, 4));
}
