//! Every version that one replica holds in some ranges.

use anyhow::Result;
use bytes::Bytes;
use gcutil::{KeyRange, Timestamp};
use locktide_proto::kvrpcpb::{MvccInfo, MvccWrite, Op};

use crate::wire::Wire;

/// What an entry's key has beyond the user's: a timestamp, and RocksDB's sequence number.
const KEY_SUFFIX_BYTES: usize = 16;

/// A write record's type and start timestamp.
const RECORD_BYTES: usize = 10;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Amount {
    pub versions: u64,
    /// Of keys and values, before compression.
    pub bytes: u64,
}

pub struct Census {
    keys: Vec<(Bytes, MvccInfo)>,
}

impl Census {
    pub async fn take(wire: &Wire, store: &str, ranges: &[KeyRange]) -> Result<Self> {
        let mut keys = Vec::new();
        for range in ranges {
            let stored = wire.stored(store, range).await?.into_iter();
            keys.extend(stored.map(|key| (key.key, key.info.unwrap_or_default())));
        }
        Ok(Self { keys })
    }

    pub fn stored(&self) -> Amount {
        self.amount(|_, _| true)
    }

    /// What a reader at `safe_point` or later can need.
    pub fn live(&self, safe_point: Timestamp) -> Amount {
        self.amount(|info, start_ts| {
            let is_later = |record: &&MvccWrite| record.commit_ts > safe_point.get();
            let mut needed = info.writes.iter().filter(is_later).chain(visible(info, safe_point));
            needed.any(|record| record.start_ts == start_ts)
        })
    }

    /// The keys that have a value at `at`, and those values.
    pub fn read(&self, at: Timestamp) -> Vec<(&Bytes, &Bytes)> {
        let pairs = self.keys.iter().filter_map(|(key, info)| {
            let put = visible(info, at)?;
            let long = info.values.iter().find(|value| value.start_ts == put.start_ts);
            Some((key, long.map_or(&put.short_value, |long| &long.value)))
        });
        pairs.collect()
    }

    /// Adds up the records and long values whose start timestamps `counts` accepts.
    fn amount(&self, counts: impl Fn(&MvccInfo, u64) -> bool) -> Amount {
        let mut sum = Amount::default();
        for (key, info) in &self.keys {
            let entry = |value_bytes: usize| (key.len() + KEY_SUFFIX_BYTES + value_bytes) as u64;
            for record in info.writes.iter().filter(|record| counts(info, record.start_ts)) {
                sum.versions += 1;
                sum.bytes += entry(RECORD_BYTES + record.short_value.len());
            }
            let values = info.values.iter().filter(|value| counts(info, value.start_ts));
            sum.bytes += values.map(|value| entry(value.value.len())).sum::<u64>();
        }
        sum
    }
}

/// The Put that a reader at `at` sees.
fn visible(info: &MvccInfo, at: Timestamp) -> Option<&MvccWrite> {
    let changes = info.writes.iter().filter(|record| matches!(record.r#type(), Op::Put | Op::Del));
    let past = changes.filter(|record| record.commit_ts <= at.get());
    past.max_by_key(|record| record.commit_ts).filter(|record| record.r#type() == Op::Put)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_live_versions_are_the_one_at_the_safe_point_and_all_later_ones() {
        let record = |(op, commit_ts): (Op, u64)| MvccWrite {
            r#type: op.into(),
            start_ts: commit_ts - 1,
            commit_ts,
            ..Default::default()
        };
        let history = [(Op::Put, 40), (Op::Del, 30), (Op::Put, 20), (Op::Put, 10)];
        let info = MvccInfo { writes: history.map(record).into(), ..Default::default() };
        let census = Census { keys: vec![(Bytes::new(), info)] };

        let at = [5, 15, 25, 35, 45].map(Timestamp::new);
        assert_eq!(at.map(|at| census.live(at).versions), [4, 4, 3, 1, 1]);
        assert_eq!(at.map(|at| census.read(at).len()), [0, 1, 1, 0, 1]);
    }
}
