//! A black-box test of the `locktide` binary on any throwaway cluster.
//!
//! It plants every kind of crash debris through the wire, runs a command, and reads back what
//! became of each transaction. It uses nothing that only a mock offers. `cargo xtask acceptance`
//! builds and starts it.

mod cases;
mod guard;
mod judge;
mod plant;
mod site;
mod wire;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use serde::Deserialize;
use tokio::process::Command;

use crate::cases::{CASES, Case};
use crate::judge::Traces;
use crate::plant::{Age, Debris};
use crate::site::{RETENTION, Site};
use crate::wire::Wire;

/// An older store dies of a request for a shared lock.
const FIRST_WITH_SHARED_LOCKS: &[u32] = &[8, 5, 6];

/// Nobody else reads a throwaway cluster, so there is no reader to wait for.
const GC: &str = "gc --retention 10m --reader-wait 0s";

#[derive(Parser)]
struct Args {
    /// The binary under test.
    locktide: PathBuf,
    /// PD of a throwaway cluster.
    pd: String,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    let wire = Wire::connect(&args.pd).await?;
    guard::refuse_other_data(&wire).await?;
    let has_shared_locks = wire.oldest_version().as_slice() >= FIRST_WITH_SHARED_LOCKS;
    let (cases, left_out): (Vec<_>, Vec<_>) =
        CASES.iter().partition(|case| has_shared_locks || !case.uses_shared_locks());
    let undecided: Vec<_> = cases.iter().copied().filter(|case| !case.is_decided()).collect();

    let mut suite = Suite { args, site: Site::prepare(wire).await?, planted: Vec::new() };
    let safe_point = suite.site.wire.gc_safe_point().await?;

    suite.plant(&cases, Age::Expired).await?;
    suite.plant(&undecided, Age::Heartbeating).await?;
    suite.run(&format!("{GC} --dry-run"), &[]).await?;
    suite.run("locks list", &[]).await?;
    suite.check_listing().await?;
    suite.run("locks resolve", &[Age::Expired]).await?;
    ensure!(
        suite.site.wire.gc_safe_point().await? == safe_point,
        "the safe point moved without GC"
    );

    for age in [Age::Expired, Age::Heartbeating, Age::Recent] {
        suite.plant(&cases, age).await?;
    }
    suite.run(GC, &[Age::Expired, Age::Heartbeating]).await?;
    suite.check_safe_point().await?;
    suite.run("locks resolve", &[Age::Expired, Age::Heartbeating, Age::Recent]).await?;

    for case in left_out {
        println!("not run, as it needs TiKV 8.5.6: {}", case.name);
    }
    println!("acceptance passed: {} transactions of {} kinds", suite.planted.len(), cases.len());
    Ok(())
}

/// The part of `locks list --json` that the suite can verify.
#[derive(Deserialize)]
struct Listing {
    transactions: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    start_ts: String,
    locks: usize,
}

struct Suite {
    args: Args,
    site: Site,
    planted: Vec<Debris>,
}

impl Suite {
    async fn plant(&mut self, cases: &[&'static Case], age: Age) -> Result<()> {
        let first = self.planted.len();
        for case in cases {
            self.planted.push(Debris::plant(&mut self.site, case, age).await?);
        }
        let locks = self.site.locks().await?;
        for debris in &self.planted[first..] {
            ensure!(locks.contains_key(&debris.start_ts), "{debris} left no lock");
        }
        Ok(())
    }

    /// Runs a command that must settle the debris of the given ages, and touch no other.
    async fn run(&self, command: &str, settles: &[Age]) -> Result<()> {
        let before = self.traces().await?;
        self.locktide(command).await?;
        let after = self.traces().await?;

        let (mut settled, mut spared, mut wrong) = (0, 0, Vec::new());
        for (debris, (before, after)) in self.planted.iter().zip(before.iter().zip(&after)) {
            let outcome = if settles.contains(&debris.age) || !before.is_locked() {
                settled += usize::from(before.is_locked());
                judge::check_settled(&self.site.wire, debris, after).await
            } else {
                spared += 1;
                (before == after).then_some(()).ok_or_else(|| anyhow!("it was not left alone"))
            };
            wrong.extend(outcome.err().map(|error| format!("  {debris}: {error:#}")));
        }
        ensure!(wrong.is_empty(), "after `locktide {command}`:\n{}", wrong.join("\n"));
        println!("locktide {command}: {settled} settled rightly, {spared} left alone");
        Ok(())
    }

    async fn traces(&self) -> Result<Vec<Traces>> {
        let mut locks = self.site.locks().await?;
        let mut traces = Vec::new();
        for debris in &self.planted {
            let locks = locks.remove(&debris.start_ts).unwrap_or_default();
            traces.push(Traces::read(&self.site.wire, debris, locks).await?);
        }
        Ok(traces)
    }

    /// Returns what the command printed.
    async fn locktide(&self, command: &str) -> Result<String> {
        let mut process = Command::new(&self.args.locktide);
        // With no environment, no `LOCKTIDE_*` variable can change what the command does.
        process.env_clear().args(command.split(' ')).args(["--pd", &self.args.pd]);
        let output = process.output().await.context("cannot start locktide")?;
        let [stdout, stderr] = [&output.stdout, &output.stderr].map(|o| String::from_utf8_lossy(o));
        let status = output.status;
        ensure!(status.success(), "`locktide {command}` failed ({status})\n{stdout}{stderr}");
        Ok(stdout.into_owned())
    }

    async fn check_listing(&self) -> Result<()> {
        let command = format!("locks list --json --prefix {}", self.site.prefix());
        let listing: Listing = serde_json::from_str(&self.locktide(&command).await?)?;
        let listed: Vec<_> =
            listing.transactions.into_iter().map(|t| (t.start_ts, t.locks)).collect();
        let locks = self.site.locks().await?;
        let held: Vec<_> =
            locks.iter().map(|(txn, locks)| (txn.to_string(), locks.len())).collect();
        ensure!(
            listed == held,
            "`locktide {command}` lists {listed:?}, but the locks are {held:?}"
        );
        println!("locktide locks list: {} transactions listed rightly", listed.len());
        Ok(())
    }

    async fn check_safe_point(&mut self) -> Result<()> {
        let safe_point = self.site.wire.gc_safe_point().await?;
        let limit = self.site.wire.now().await?.saturating_sub(RETENTION);
        ensure!(
            safe_point > self.site.long_ago(),
            "the safe point {safe_point} is behind the debris"
        );
        ensure!(safe_point <= limit, "the safe point {safe_point} is inside the retention");
        Ok(())
    }
}
