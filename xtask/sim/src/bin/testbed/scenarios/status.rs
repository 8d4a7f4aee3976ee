//! `status` names what is wrong, and answers in time, while one thing after another breaks.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::stage::{DATA, Stage};
use crate::wait::PATIENCE;
use crate::wire::txn::{Txn, USUAL_TTL};

/// Without the janitor, an orphan stays long enough to be named.
const DAEMON: &str = "run --retention 10m --reader-wait 0s --no-janitor";

/// How long `status` may take, whoever fails to answer.
const PROMISE: Duration = Duration::from_secs(15);

struct Probe<'a> {
    stage: &'a Stage<'a>,
    slowest: Duration,
}

pub async fn run(stage: &Stage<'_>) -> Result<String> {
    let (cluster, mut probe) = (stage.cluster, Probe { stage, slowest: Duration::ZERO });
    let stores = stage.wire.store_addresses().await?;
    let two_stores = &stores[..2];
    let daemon = stage.start(DAEMON)?;
    probe.until("a healthy cluster", |report| report["verdict"] == "healthy").await?;
    let orphan = Txn::begin(stage.wire, [format!("{DATA}/orphan")]).await?;
    orphan.prewrite(USUAL_TTL).await?;

    // PD has yet to miss them, so only `status` itself can notice.
    two_stores.iter().try_for_each(|store| cluster.servers.freeze(store))?;
    let report = probe.read().await?;
    ensure!(report["verdict"] != "healthy", "healthy with two stores frozen: {report}");
    for store in two_stores {
        cluster.revive(store).await?;
    }

    daemon.kill().await?;
    probe.until("the daemon's death", |report| is_blocked_by(report, "no_runner")).await?;
    let start_ts = orphan.start_ts.get().to_string();
    probe.until("the orphan", |report| report["locks"]["oldest"]["start_ts"] == *start_ts).await?;

    for store in two_stores {
        cluster.servers.kill(store).await?;
    }
    probe.until("the lost quorum", |report| is_blocked_by(report, "no_quorum")).await?;

    stage.wire.pd_addresses().iter().try_for_each(|member| cluster.servers.freeze(member))?;
    let report = probe.read().await?;
    let names_the_gap = report["unread"].as_array().is_some_and(|unread| !unread.is_empty());
    ensure!(report["verdict"] == "unknown" && names_the_gap, "with PD frozen: {report}");
    Ok(format!("each of 5 faults showed, and the slowest answer took {:.1?}", probe.slowest))
}

impl Probe<'_> {
    async fn read(&mut self) -> Result<Value> {
        let started = Instant::now();
        let output = self.stage.locktide.output("status --json").await?;
        self.slowest = self.slowest.max(started.elapsed());
        ensure!(self.slowest <= PROMISE, "`status` took {:.1?}", self.slowest);
        let report: Value = serde_json::from_slice(&output.stdout)
            .with_context(|| String::from_utf8_lossy(&output.stderr).into_owned())?;
        let is_healthy = report["verdict"] == "healthy";
        ensure!(output.status.success() == is_healthy, "{} for {report}", output.status);
        Ok(report)
    }

    async fn until(&mut self, what: &str, shows: impl Fn(&Value) -> bool) -> Result<()> {
        let started = Instant::now();
        loop {
            let report = self.read().await?;
            if shows(&report) {
                return Ok(());
            }
            ensure!(started.elapsed() < PATIENCE, "`status` does not show {what}: {report}");
            sleep(Duration::from_secs(2)).await;
        }
    }
}

fn is_blocked_by(report: &Value, kind: &str) -> bool {
    let findings = report["gc"]["findings"].as_array().into_iter().flatten();
    let mut causes = findings.filter_map(|finding| finding["causes"].as_array()).flatten();
    report["gc"]["verdict"] == "blocked" && causes.any(|cause| cause["kind"] == kind)
}
