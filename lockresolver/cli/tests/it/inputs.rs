//! Values as other tools print them, and requests for a dry run from every source.

use std::io::Write;
use std::time::Duration;

use gcutil::Timestamp;
use mockstore::{Cluster, Debris};
use tempfile::NamedTempFile;

use crate::daemon::{Daemon, QUICK_GC};
use crate::harness::{assert_contains, locktide, serve};
use crate::read_only::assert_only_looked;

const HOUR: Duration = Duration::from_secs(3600);

fn file(content: &str) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(content.as_bytes()).unwrap();
    file
}

#[tokio::test]
async fn whatever_asks_for_a_dry_run_nothing_is_changed() {
    let cluster = serve(Cluster::builder()).await;
    cluster.begin(["a"]).aged(3 * HOUR).leave(Debris::Prewritten);
    cluster.set_hold("dump", cluster.now(), HOUR);
    let (on, off) = (file("dry-run = true"), file("dry-run = false"));
    let (on, off) = (on.path().to_str().unwrap(), off.path().to_str().unwrap());
    let sources: [&[(&str, &str)]; 8] = [
        &[("LOCKTIDE_DRY_RUN_MODE", "true")],
        &[("LOCKTIDE_DRY_RUN", "true")],
        &[("LOCKTIDE_DRYRUN", "Yes\r"), ("LOCKTIDE_DRY_RUN", "0")],
        &[("LOCKTIED_DRY_RUN", "1")],
        &[("LOCKTIDEDRY_RUN", "1")],
        &[("locktide_gc_dry_run", "\"1\"")],
        &[("LOCKTIDE_DRY_RUN", "on"), ("LOCKTIDE_CONFIG", off)],
        &[("LOCKTIDE_DRY_RUN", "false"), ("LOCKTIDE_CONFIG", on)],
    ];
    for source in sources {
        let run = |line| {
            let invocation = locktide(line).on(&cluster);
            source.iter().fold(invocation, |it, (name, value)| it.env(name, value)).run()
        };
        for line in ["gc --json --retention 1h", "locks resolve --json", "hold remove dump --json"]
        {
            assert_eq!(run(line).await.exits(0).json()["dry_run"], true, "{line} {source:?}");
        }
        for line in ["run --retention 1h", "hold add more --ttl 1h", "hold run -- true"] {
            run(line).await.exits(2).logs(&["asks for a dry run", "nothing was done"]);
        }
        run("locks list").await.exits(0);
    }
    let gc = |value| {
        locktide("gc --retention 1h --reader-wait 0s").env("LOCKTIDE_DRY_RUN", value).on(&cluster)
    };
    let overridden = gc("").env("LOCKTIDE_CONFIG", on).arg("--config").arg(off);
    overridden.run().await.exits(0).prints(&["Dry run."]);
    gc("perhaps").run().await.exits(2).logs(&["LOCKTIDE_DRY_RUN", "true or false"]);
    assert_only_looked(&cluster);

    gc("false").run().await.exits(0);
    assert!(cluster.gc_safe_point() > Timestamp::ZERO);
}

#[tokio::test]
async fn only_a_near_miss_among_the_variables_is_warned_of() {
    let cluster = serve(Cluster::builder()).await;
    let run = |variables: &[&str]| {
        let invocation = locktide("hold list").on(&cluster);
        variables.iter().fold(invocation, |it, name| it.env(name, "24h")).run()
    };
    let slips = ["LOCKTIDE_RETENSION", "LOCKTIDE_GC_LIFE_TIME", "locktide_pd", "LOCKTIDE_PREFIX"];
    run(&slips).await.exits(0).logs(&[
        "LOCKTIDE_RETENSION is ignored; did you mean LOCKTIDE_RETENTION?",
        "LOCKTIDE_GC_LIFE_TIME is ignored; did you mean LOCKTIDE_RETENTION?",
        "locktide_pd is ignored; did you mean LOCKTIDE_PD?",
        "--prefix can be given only as a flag",
    ]);
    let others = ["PORT", "PORT_9479_TCP", "SERVICE_HOST", "SERVICE_PORT", "HOLD_TS", "HOLD_ID"];
    let others = others.map(|name| format!("LOCKTIDE_{name}"));
    assert_eq!(run(&others.each_ref().map(String::as_str)).await.exits(0).stderr, "");
}

#[tokio::test]
async fn variables_may_keep_the_quotes_and_line_ends_of_their_file() {
    let cluster = serve(Cluster::builder()).await;
    let settings = file("retention = '1h'");
    let gc = |retention| {
        locktide("gc --dry-run")
            .env("LOCKTIDE_CONFIG", format!("{}\r", settings.path().display()))
            .env("LOCKTIDE_PD", format!("\"{}\"\r", cluster.pd_addresses()[0]))
            .env("LOCKTIDE_JSON", "TRUE\r")
            .env("LOCKTIDE_LOG_LEVEL", "Warn\r")
            .env("LOCKTIDE_CA", "\r")
            .env("LOCKTIDE_RETENTION", retention)
    };
    assert_eq!(gc("24H\r").run().await.exits(0).json()["retention_seconds"], 86_400.0);
    let flag = gc("24H\r").arg("--retention=2h").run().await;
    assert_eq!(flag.exits(0).json()["retention_seconds"], 7_200.0);
    gc("1,5h\r").run().await.exits(2).logs(&["LOCKTIDE_RETENTION", "decimal point"]);
}

#[tokio::test]
async fn addresses_and_flags_may_be_written_as_for_other_tools() {
    let cluster = serve(Cluster::builder()).await;
    let pd = &cluster.pd_addresses()[0];
    for line in ["-u PD hold list", "hold --pd=PD --json list", "-uPD --dry-run gc --retention 1h"]
    {
        locktide(&line.replace("PD", pd)).run().await.exits(0);
    }
    let list = |pd: String| locktide("hold list --pd").arg(pd).run();
    list(format!("{pd} {pd}")).await.exits(0);
    list(format!("tikv://{pd},{pd}/volume?gc-interval=0")).await.exits(0).logs(&["whole cluster"]);
    list(format!("tikv://{pd}/volume?ca=ca.pem")).await.exits(2).logs(&["--ca, --cert and --key"]);
    locktide(&format!("hold list --pd {pd} {pd}")).run().await.exits(2).logs(&["with commas"]);
    let tls = locktide("--cacert none.pem --cert a.pem --key b.pem hold list").on(&cluster);
    tls.run().await.exits(2).logs(&["cannot read the CA file none.pem"]);
    locktide("--dry-run hold add a --ttl 1h")
        .on(&cluster)
        .run()
        .await
        .exits(2)
        .logs(&["--dry-run"]);
    assert_only_looked(&cluster);
}

#[tokio::test]
async fn a_date_without_a_zone_is_utc_and_says_so() {
    let cluster = serve(Cluster::builder()).await;
    let add = |id: &str, at: &str| {
        let invocation = locktide(&format!("hold add {id} --ttl 1h --at")).arg(at);
        invocation.env("TZ", "Asia/Shanghai").on(&cluster).run()
    };
    let bare = add("a", "2024-01-02 15:04:05").await.exits(0);
    bare.prints(&["2024-01-02 15:04:05 UTC"]).logs(&["no time zone", "add its offset"]);
    let zoned = add("b", "2024-01-02 15:04:05.123 +0800 CST").await.exits(0);
    assert_eq!(zoned.prints(&["2024-01-02 07:04:05 UTC"]).stderr, "");
}

#[tokio::test]
async fn a_huge_value_is_not_repeated_whole() {
    let huge = "k".repeat(900_000);
    let lines = [
        "HUGE = 1",
        "[HUGE]",
        "retention = '1HUGE'",
        "pd = 'HUGE'",
        "pd = 'HUGE'\nlayout = 'HUGE'",
    ];
    for line in lines {
        let settings = file(&line.replacen("HUGE", &huge, 1));
        let run = locktide("hold list --config").arg(settings.path()).run().await.exits(2);
        assert!(run.stderr.len() < 500, "{line}: {} bytes", run.stderr.len());
    }
    for flag in ["--older-than=", "--hex-prefix=", "--log-level=", "--", ""] {
        let run = locktide("locks list").arg(format!("{flag}{}", &huge[..100_000])).run().await;
        assert!(run.exits(2).stderr.len() < 700, "{flag}");
    }
}

#[tokio::test]
async fn a_name_from_the_cluster_reaches_the_metrics_as_text() {
    let cluster = serve(Cluster::builder()).await;
    cluster.set_hold("a\x1b[2J\r\"b", cluster.now().saturating_sub(72 * HOUR), HOUR);
    let daemon = Daemon::start(&cluster, QUICK_GC).await;
    daemon.reaches("locktide_cluster_readable", 1.0).await;
    assert_contains(&daemon.metrics().await, &[r#"{hold="a\\u001b[2J\\u000d\"b"}"#]);
}
