//! One GC round of `locktide gc` on a fresh `locktide mock`, and a check of what it leaves.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::mock::{Mock, Usage};

const GC: &str = "gc --retention 1h --reader-wait 0s --store-concurrency 64";

/// A cluster, and the crashed transactions in it.
#[derive(Clone, Copy)]
pub struct Workload {
    pub regions: u64,
    /// A shape of the mock's `plant`.
    pub shape: &'static str,
    pub transactions: u64,
    pub locks_each: u64,
}

/// What a round cost.
pub struct Round {
    pub requests: BTreeMap<String, u64>,
    pub usage: Usage,
}

impl Round {
    /// Fails unless the round scans every region and ends every transaction rightly.
    pub fn run(locktide: &Path, workload: Workload) -> Result<Self> {
        let Workload { regions, shape, transactions, locks_each } = workload;
        let mut mock = Mock::start(locktide, regions)?;
        if transactions > 0 {
            mock.ask(&format!("plant {shape} {transactions} {locks_each}"))?;
        }
        mock.ask("advance 2h")?;
        let usage = mock.measure(GC)?;
        check(workload, &mock.ask("counters")?, &mock.ask("audit")?, &mock.ask("safe-points")?)?;
        Ok(Self { requests: mock.requests()?, usage })
    }

    pub fn count(&self, rpc: &str) -> u64 {
        self.requests.get(rpc).copied().unwrap_or(0)
    }
}

fn check(workload: Workload, counters: &Value, audit: &Value, safe_points: &Value) -> Result<()> {
    let Workload { regions, transactions, .. } = workload;
    let (crashes, scanned) = (&counters["crashes"], &counters["regions_scanned"]);
    ensure!(crashes.as_array().is_some_and(Vec::is_empty), "TiKV would have crashed: {crashes}");
    // Regions and not requests, so that scanning one twice does not make up for another.
    ensure!(*scanned == regions, "{scanned} of {regions} regions were scanned");
    ensure!(audit["right"] == transactions, "not every transaction ended rightly: {audit}");
    let has_moved = safe_points["gc_safe_point"].as_str().is_some_and(|ts| ts != "0");
    ensure!(has_moved, "the GC safe point did not move");
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_one_fault_fails_a_round() {
        let workload = Workload { regions: 3, shape: "mixed", transactions: 2, locks_each: 1 };
        let sound = json!({"crashes": [], "regions_scanned": 3, "right": 2, "gc_safe_point": "7"});
        check(workload, &sound, &sound, &sound).unwrap();

        let faults =
            json!({"crashes": ["why"], "regions_scanned": 2, "right": 1, "gc_safe_point": "0"});
        for (field, fault) in faults.as_object().unwrap() {
            for value in [fault.clone(), Value::Null] {
                let mut state = sound.clone();
                state[field] = value;
                assert!(check(workload, &state, &state, &state).is_err(), "{state}");
            }
        }
    }
}
