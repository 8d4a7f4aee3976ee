//! `space` counts the garbage, and `reclaim` removes it and nothing else. The benchmark, in small.

use anyhow::{Result, ensure};
use futures::future::try_join_all;

use super::stage::Stage;
use crate::space::{Reads, Totals, VERSION_TOLERANCE, Workload, excess};

const RANGES: usize = 40;
const VALUES_PER_RANGE: usize = 200;

pub async fn run(stage: &Stage<'_>) -> Result<String> {
    let (wire, locktide) = (stage.wire, &stage.locktide.patiently());
    let (workload, stores) =
        (Workload::new(RANGES, VALUES_PER_RANGE), wire.store_addresses().await?);
    workload.load(stage.cluster).await?;
    // With no safe point yet, this only flushes.
    for family in ["write", "default"] {
        try_join_all(stores.iter().map(|store| wire.compact(store, family))).await?;
    }
    let snapshots = workload.finish(stage.cluster, locktide).await?;
    let before = Reads::take(wire, &workload, &snapshots).await?;

    let exact = Totals::exact(&workload, &before.replicas[0], snapshots[0]);
    let estimate = Totals::estimated_by(locktide).await?;
    ensure!(estimate.is_close_to(exact), "`space` says {estimate:?}, of {exact:?}");

    let report = locktide.read("reclaim").await?;
    let after = Reads::take(wire, &workload, &snapshots).await?;
    after.check_same_as(&before)?;
    let live = before.replicas[0].live(snapshots[0]).versions;
    let left = Vec::from_iter(after.replicas.iter().map(|replica| replica.stored().versions));
    let is_clean = left.iter().all(|&left| excess(left, live) <= VERSION_TOLERANCE);
    ensure!(is_clean, "the replicas keep {left:?} versions, where {live} are live:\n{report}");

    Workload::release(locktide).await?;
    locktide.read("reclaim").await?;
    let files = async || try_join_all(stores.iter().map(|s| wire.file_properties(s))).await;
    let files_before = files().await?;
    let report = locktide.read("reclaim").await?;
    ensure!(files().await? == files_before, "a second run rewrote files:\n{report}");
    Ok(format!(
        "`space` found {} of {} garbage versions, and `reclaim` left {left:?} for {live} live ones",
        estimate.garbage_versions, exact.garbage_versions
    ))
}
