//! The keys and timestamps of one run.
//!
//! Retention cannot be under ten minutes, and the clock of a cluster that we were given must not jump. But TiKV
//! accepts any start timestamp, and cannot tell a backdated transaction from one whose client
//! fetched its timestamp long ago. So old transactions take their timestamps from before the retention.
//! They are above the safe point, and on fresh keys, so they break no rule of the protocol.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use gcutil::{Key, KeyRange, Timestamp};
use locktide_proto::kvrpcpb::LockInfo;

use super::guard::PREFIX;
use crate::wire::Wire;

pub const RETENTION: Duration = Duration::from_secs(10 * 60);

/// Backdated timestamps count up from one instant, and there are too few to fill this.
const BACKDATED_SPAN: Duration = Duration::from_millis(10);

/// More than the 1,024 of a scan's first page.
const MANY_KEYS: usize = 1100;

const REGIONS: [&str; 3] = ["a", "b", "c"];

pub struct Site {
    pub wire: Wire,
    root: String,
    backdated: Timestamp,
    transactions: usize,
}

impl Site {
    /// Splits off three fresh regions.
    pub async fn prepare(wire: Wire) -> Result<Self> {
        let now = wire.now().await?;
        let backdated = now.saturating_sub(2 * RETENTION).max(wire.gc_safe_point().await?);
        let wait = backdated.saturating_add(BACKDATED_SPAN + RETENTION).duration_since(now);
        if !wait.is_zero() {
            println!("waiting {wait:.0?} for the safe point to be older than the retention");
            tokio::time::sleep(wait).await;
        }
        let root = format!("{}{PREFIX}/{now}", wire.api().key_prefix());
        for region in REGIONS {
            wire.split(&[format!("{root}/{region}/").into()]).await?;
        }
        Ok(Self { wire, root, backdated, transactions: 0 })
    }

    /// A timestamp of its own that is older than the retention.
    pub fn long_ago(&mut self) -> Timestamp {
        self.backdated = self.backdated.next();
        self.backdated
    }

    /// What every key of this run begins with.
    pub fn prefix(&self) -> String {
        format!("{}/", self.root)
    }

    /// Keys that no other transaction uses.
    pub fn fresh_keys(&mut self) -> Keys {
        self.transactions += 1;
        Keys { root: self.root.clone(), number: self.transactions }
    }

    /// The one key on which shared locks meet.
    pub fn shared_key(&self) -> Key {
        format!("{}/c/shared", self.root).into()
    }

    /// This run's locks, by start timestamp.
    pub async fn locks(&self) -> Result<BTreeMap<u64, Vec<LockInfo>>> {
        let mut locks = BTreeMap::<_, Vec<_>>::new();
        for lock in self.wire.locks(&KeyRange::prefix(self.prefix())).await? {
            locks.entry(lock.lock_version).or_default().push(lock);
        }
        Ok(locks)
    }
}

/// Turns the short key names of a case into one transaction's keys.
pub struct Keys {
    root: String,
    number: usize,
}

impl Keys {
    pub fn key(&self, name: &str) -> Key {
        let (region, rest) = name.split_at(1);
        format!("{}/{region}/{:04}/{rest}", self.root, self.number).into()
    }

    /// The keys of one name. They lie in one region, and so fit one request.
    pub fn batch(&self, name: &str) -> Vec<Key> {
        match name.ends_with('*') {
            true => (0..MANY_KEYS).map(|n| self.key(&format!("{name}{n:04}"))).collect(),
            false => vec![self.key(name)],
        }
    }
}
