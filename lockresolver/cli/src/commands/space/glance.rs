//! The line about garbage in `status` and `gc --dry-run`.

use std::fmt::{self, Display};
use std::time::Duration;

use locktide_ops::Cluster;
use locktide_ops::reclaim::Config;
use serde::Serialize;

use crate::output::{Count, Grouped};

/// The line is an aside, so a store that is down or compacting must not hold up its command.
const DEADLINE: Duration = Duration::from_secs(2);

/// What the files of all replicas show.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Glance {
    flushed_versions: u64,
    flushed_garbage_versions: u64,
}

impl Glance {
    /// Returns nothing if a store does not answer at once, or if nothing has been flushed.
    pub async fn take(cluster: &Cluster) -> Option<Self> {
        let reclaimer = cluster.reclaimer(Config::default()).ok()?;
        let counts = tokio::time::timeout(DEADLINE, reclaimer.glance()).await.ok()?.ok()?;
        let (flushed_versions, flushed_garbage_versions) =
            (counts.versions, counts.garbage_versions);
        (flushed_versions > 0).then_some(Self { flushed_versions, flushed_garbage_versions })
    }
}

impl Display for Glance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (garbage, all) =
            (Grouped(self.flushed_garbage_versions), Count(self.flushed_versions, "version"));
        write!(f, "about {garbage} of {all} in the files of all replicas; see `locktide space`")
    }
}
