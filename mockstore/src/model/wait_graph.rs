//! Which transaction waits for which, to find deadlocks.

use std::collections::BTreeSet;

/// `(waiter, holder)` for each waiting request and each holder in its way, by start timestamps.
#[derive(Default)]
pub(crate) struct WaitGraph(pub Vec<(u64, u64)>);

impl WaitGraph {
    pub fn leads_to(&self, from: u64, to: u64) -> bool {
        let (mut open, mut seen) = (vec![from], BTreeSet::new());
        while let Some(txn) = open.pop() {
            if seen.insert(txn) {
                open.extend(self.0.iter().filter(|edge| edge.0 == txn).map(|edge| edge.1));
            }
        }
        seen.contains(&to)
    }
}
