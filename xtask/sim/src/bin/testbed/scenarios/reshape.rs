//! Splitting, merging and moving regions under whatever else goes on.

use std::cell::Cell;
use std::convert::Infallible;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result};
use gcutil::Key;
use tokio::time::sleep;

use crate::bank::Bank;
use crate::cluster::Cluster;
use crate::wait::{PATIENCE, until};

const PAUSE: Duration = Duration::from_millis(500);

/// Counts only the changes that took effect.
pub struct Reshaper<'a> {
    cluster: &'a Cluster,
    keys: Vec<Key>,
    splits: Cell<usize>,
    merges: Cell<usize>,
    moves: Cell<usize>,
}

impl<'a> Reshaper<'a> {
    pub fn new(cluster: &'a Cluster, banks: &[Bank]) -> Self {
        let (splits, merges, moves) = Default::default();
        let keys = banks.iter().flat_map(Bank::account_keys).collect();
        Self { cluster, keys, splits, merges, moves }
    }

    pub async fn run(&self) -> Result<Infallible> {
        let key = || fastrand::choice(&self.keys).context("there is no account");
        let count = async |counter: &Cell<usize>, took_effect: bool| {
            counter.set(counter.get() + usize::from(took_effect));
            sleep(PAUSE).await;
        };
        loop {
            let bound = key()?;
            let start = self.cluster.wire.route(bound).await?.region.start_key;
            self.cluster.wire.split(std::slice::from_ref(bound)).await?;
            count(&self.splits, start != bound.encode().into_bytes()).await;
            count(&self.moves, self.cluster.move_leader(key()?).await?).await;
            count(&self.merges, self.cluster.merge(key()?).await?).await;
        }
    }

    /// Waits, beside `run`, until each kind of change has been made.
    pub async fn has_begun(&self) -> Result<()> {
        let counters = [&self.splits, &self.merges, &self.moves];
        let has_each = async || Ok(counters.iter().all(|counter| counter.get() > 0));
        until("a split, a merge and a leader move", PATIENCE, has_each).await.map(drop)
    }
}

impl fmt::Display for Reshaper<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [splits, merges, moves] = [&self.splits, &self.merges, &self.moves].map(Cell::get);
        write!(f, "{splits} splits, {merges} merges, {moves} leader moves")
    }
}
