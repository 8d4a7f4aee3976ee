//! What the demo measured, and its telling.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::output::{Age, Count, Grouped, Size};

#[derive(Serialize)]
pub struct Story {
    pub stores: u64,
    pub regions: u64,
    pub retention_seconds: Age,
    pub healthy: Healthy,
    pub crash: Crash,
    pub stuck: Stuck,
    pub cleared: Cleared,
    pub ending: Ending,
    pub reclaimed: Reclaimed,
}

/// How far the checkpoint and the GC safe point trail the clock.
#[derive(Serialize)]
pub struct Lags {
    pub checkpoint_seconds: Age,
    pub gc_safe_point_seconds: Age,
}

#[derive(Serialize)]
pub struct Healthy {
    pub lags: Lags,
    pub advancer_scans: u64,
}

#[derive(Serialize)]
pub struct Crash {
    pub clients: u64,
    pub locks: u64,
}

#[derive(Serialize)]
pub struct Stuck {
    pub after_seconds: Age,
    pub lags: Lags,
    pub gc_limited_by: String,
    pub locks_left: u64,
}

#[derive(Serialize)]
pub struct Cleared {
    pub took_seconds: Age,
    pub scans: u64,
    pub committed: u64,
    pub rolled_back: u64,
    pub spared: u64,
}

#[derive(Serialize)]
pub struct Ending {
    pub lags: Lags,
    pub records_intact: u64,
    pub versions_dropped: u64,
}

/// The totals are over all stores.
#[derive(Serialize)]
pub struct Reclaimed {
    pub versions_before: u64,
    pub versions_after: u64,
    pub bytes_before: u64,
    pub bytes_after: u64,
    pub ranges: u64,
}

impl Display for Story {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { healthy, crash, stuck, cleared, ending, reclaimed, .. } = self;
        let regions = Count(self.regions, "region");
        let lines = [
            format!("A mock cluster in virtual time: {}, {regions},", Count(self.stores, "store")),
            format!("a log backup, and GC that keeps {} of history.", self.retention_seconds),
            format!("\n1. All is well. The advancer sends {}.", scans(healthy.advancer_scans)),
            format!("   {}", healthy.lags),
            format!(
                "\n2. {} crash mid-commit and leave {}.",
                Count(crash.clients, "client"),
                Count(crash.locks, "orphan lock")
            ),
            format!(
                "\n3. Nobody clears the {} for {}. The checkpoint sticks,",
                Count(stuck.locks_left, "lock"),
                stuck.after_seconds
            ),
            format!("   and GC cannot pass the backup's {}.", stuck.gc_limited_by),
            format!("   {}", stuck.lags),
            format!("\n4. The advancer steps in, with {} for {regions}.", scans(cleared.scans)),
            format!(
                "   It commits {}, rolls back {}, and spares {} still alive.",
                Count(cleared.committed, "transaction"),
                cleared.rolled_back,
                cleared.spared
            ),
            format!("   The checkpoint moves within {}.", cleared.took_seconds),
            "\n5. The live transaction commits, and GC follows the checkpoint.".to_owned(),
            format!("   {}", ending.lags),
            format!(
                "\n6. GC has freed nothing yet: the stores hold {}, in {}.",
                Count(reclaimed.versions_before, "version"),
                Size(reclaimed.bytes_before)
            ),
            format!(
                "   Reclaim compacts {} on each, and leaves {}, in {}.",
                Count(reclaimed.ranges, "range"),
                Grouped(reclaimed.versions_after),
                Size(reclaimed.bytes_after)
            ),
            format!(
                "\n7. The data is intact: all {} records hold the right value,",
                Grouped(ending.records_intact)
            ),
            format!("   and {} are gone.", Count(ending.versions_dropped, "old version")),
        ];
        lines.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl Display for Lags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (checkpoint, safe_point) = (self.checkpoint_seconds, self.gc_safe_point_seconds);
        write!(f, "Checkpoint {checkpoint} old, GC safe point {safe_point} old.")
    }
}

fn scans(number: u64) -> Count {
    Count(number, "lock scan")
}
