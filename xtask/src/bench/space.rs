//! What `locktide space` costs on many regions, and how close it comes.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::MEMORY_LIMIT_MIB;
use super::mock::Mock;

const REGIONS: u64 = 100_000;
/// Of one key in each region.
const VERSIONS: u64 = 5;
const STORES: u64 = 3;
/// The bounds that `docs/space.md` states.
const PROPERTY_CALLS_PER_STORE: u64 = 1028;
const SAMPLE_PAGES: u64 = 2048;

/// Prints the table as Markdown, and tells whether every target is met.
pub fn run(locktide: &Path, divisor: u64) -> Result<bool> {
    let regions = REGIONS / divisor;
    let mut mock = Mock::start(locktide, regions)?;
    mock.ask(&format!("overwrite {regions} {VERSIONS}"))?;
    mock.ask("flush-memtables")?;
    let usage = mock.measure("space --json")?;
    let requests = mock.requests()?;
    let count = |rpc| requests.get(rpc).copied().unwrap_or(0);

    let report: Value = serde_json::from_str(&usage.stdout)?;
    let garbage = report["garbage_versions"].as_u64().context("`space` gave no garbage")?;
    let exact = regions * (VERSIONS - 1);
    println!("`locktide space` on {regions} regions of `locktide mock` sent {requests:?}");
    Ok(super::print_targets(&[
        ("MiB of memory", MEMORY_LIMIT_MIB, usage.peak_mib),
        (
            "Calls for properties, per store",
            PROPERTY_CALLS_PER_STORE,
            count("GetRangeProperties").div_ceil(STORES),
        ),
        ("Pages of the sample, on all stores", SAMPLE_PAGES, count("ScanMvcc")),
        ("Error of the garbage count, in %", 25, (100 * garbage.abs_diff(exact)).div_ceil(exact)),
    ]))
}
