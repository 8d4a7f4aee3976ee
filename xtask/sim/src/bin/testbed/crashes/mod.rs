//! Every kind of crashed transaction, planted through the wire and read back after each command.

mod cases;
pub mod guard;
mod judge;
mod plant;
mod site;

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;

pub use self::cases::{CASES, Case};
pub use self::judge::{Traces, check_settled};
pub use self::plant::{Age, Crashed};
pub use self::site::{RETENTION, Site};
use crate::program::Program;
use crate::wire::Wire;

/// An older store dies of a request for a shared lock.
const FIRST_WITH_SHARED_LOCKS: &[u32] = &[8, 5, 6];

/// Nobody else reads a throwaway cluster, so there is no reader to wait for.
pub const GC: &str = "gc --retention 10m --reader-wait 0s";

/// The kinds that the cluster's stores can hold.
pub async fn cases(wire: &Wire) -> Result<Vec<&'static Case>> {
    let has_shared_locks = wire.oldest_version().await?.as_slice() >= FIRST_WITH_SHARED_LOCKS;
    let (cases, left_out): (_, Vec<_>) =
        CASES.iter().partition(|case| has_shared_locks || !case.uses_shared_locks());
    for case in left_out {
        println!("not run, as it needs TiKV 8.5.6: {}", case.name);
    }
    Ok(cases)
}

/// Returns a summary of what was checked.
pub async fn run(wire: &Wire, locktide: &Program) -> Result<String> {
    let cases = cases(wire).await?;
    let among = |test: fn(&Case) -> bool| Vec::from_iter(cases.iter().copied().filter(|c| test(c)));
    let mut suite = Suite::prepare(wire, locktide).await?;
    let safe_point = wire.gc_safe_point().await?;

    suite.plant(&cases, Age::Expired).await?;
    suite.plant(&among(|case| !case.is_decided()), Age::Heartbeating).await?;
    // What these change is found after the dry run.
    locktide.read("locks list").await?;
    suite.check_listing().await?;
    suite.run(&format!("{GC} --dry-run"), &[]).await?;

    // This scan misses the key that transactions share, and a `ResolveLock` for the region does not.
    let locks = suite.site.locks().await?;
    locktide.read(&format!("locks resolve --prefix {}c/0", suite.typed_prefix())).await?;
    ensure!(suite.site.locks().await? != locks, "`locks resolve --prefix` settled nothing");
    suite.run("locks resolve", &[Age::Expired]).await?;
    ensure!(wire.gc_safe_point().await? == safe_point, "the safe point moved without GC");

    for age in [Age::Expired, Age::Heartbeating, Age::Recent] {
        suite.plant(&cases, age).await?;
    }
    suite.run(GC, &[Age::Expired, Age::Heartbeating]).await?;
    suite.check_safe_point().await?;
    suite.run("locks resolve", &[Age::Recent]).await?;
    Ok(suite.summary(&cases))
}

/// One listing and one GC round, for a cluster that differs only in how it is reached.
pub async fn run_briefly(wire: &Wire, locktide: &Program) -> Result<String> {
    let cases = cases(wire).await?;
    let mut suite = Suite::prepare(wire, locktide).await?;
    suite.plant(&cases, Age::Expired).await?;
    suite.check_listing().await?;
    suite.run(GC, &[Age::Expired]).await?;
    suite.check_safe_point().await?;
    Ok(suite.summary(&cases))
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
    state: String,
}

struct Suite<'a> {
    locktide: &'a Program,
    site: Site,
    planted: Vec<Crashed>,
    /// For each of them, as it was last seen.
    traces: Vec<Traces>,
}

impl<'a> Suite<'a> {
    async fn prepare(wire: &Wire, locktide: &'a Program) -> Result<Self> {
        let site = Site::prepare(wire.clone()).await?;
        Ok(Self { locktide, site, planted: Vec::new(), traces: Vec::new() })
    }

    fn summary(&self, cases: &[&Case]) -> String {
        format!("{} transactions of {} kinds ended rightly", self.planted.len(), cases.len())
    }

    async fn plant(&mut self, cases: &[&'static Case], age: Age) -> Result<()> {
        let first = self.planted.len();
        for case in cases {
            self.planted.push(Crashed::plant(&mut self.site, case, age).await?);
        }
        for (crashed, traces) in self.planted[first..].iter().zip(self.read_traces(first).await?) {
            ensure!(traces.is_locked(), "{crashed} left no lock");
            self.traces.push(traces);
        }
        Ok(())
    }

    /// Runs a command that must settle the transactions of the given ages, and touch no other.
    async fn run(&mut self, command: &str, settles: &[Age]) -> Result<()> {
        self.locktide.read(command).await?;
        let after = self.read_traces(0).await?;

        let mut wrong = Vec::new();
        for (crashed, (before, after)) in self.planted.iter().zip(self.traces.iter().zip(&after)) {
            let outcome = if settles.contains(&crashed.age) {
                check_settled(&self.site.wire, crashed, after).await
            } else {
                (before == after).then_some(()).ok_or_else(|| anyhow!("it was not left alone"))
            };
            wrong.extend(outcome.err().map(|error| format!("  {crashed}: {error:#}")));
        }
        ensure!(wrong.is_empty(), "after `locktide {command}`:\n{}", wrong.join("\n"));
        self.traces = after;
        Ok(())
    }

    fn typed_prefix(&self) -> String {
        self.site.prefix().as_bytes().escape_ascii().to_string()
    }

    async fn read_traces(&self, first: usize) -> Result<Vec<Traces>> {
        let mut locks = self.site.locks().await?;
        let mut traces = Vec::new();
        for crashed in &self.planted[first..] {
            let locks = locks.remove(&crashed.start_ts).unwrap_or_default();
            traces.push(Traces::read(&self.site.wire, crashed, locks).await?);
        }
        Ok(traces)
    }

    async fn check_listing(&self) -> Result<()> {
        let command = format!("locks list --json --prefix {}", self.typed_prefix());
        let listing: Listing = serde_json::from_str(&self.locktide.read(&command).await?)?;
        let listed = listing.transactions.iter().map(|txn| (txn.start_ts.clone(), txn.locks));
        let locks = self.site.locks().await?;
        let held = locks.iter().map(|(txn, locks)| (txn.to_string(), locks.len()));
        let (listed, held) = (Vec::from_iter(listed), Vec::from_iter(held));
        ensure!(
            listed == held,
            "`locktide {command}` lists {listed:?}, but the locks are {held:?}"
        );

        // Both are in the order of their start.
        for (crashed, Listed { state, .. }) in self.planted.iter().zip(&listing.transactions) {
            let is_right = !crashed.case.has_committed_primary() || state == "committed";
            ensure!(is_right && state != "unknown", "`locktide {command}` calls {crashed} {state}");
        }
        Ok(())
    }

    async fn check_safe_point(&mut self) -> Result<()> {
        let safe_point = self.site.wire.gc_safe_point().await?;
        let limit = self.site.wire.now().await?.saturating_sub(RETENTION);
        ensure!(
            safe_point > self.site.long_ago(),
            "the safe point {safe_point} is behind the crashes"
        );
        ensure!(safe_point <= limit, "the safe point {safe_point} is inside the retention");
        Ok(())
    }
}
