//! Reading back what became of a transaction, through calls that change nothing.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use gcutil::Key;
use locktide_proto::kvrpcpb::{BatchGetRequest, LockInfo, MvccWrite, Op};

use super::cases::Verdict;
use super::plant::{Crashed, OLD_VALUE};
use crate::wire::txn::bytes_of;
use crate::wire::{Wire, call};

/// All that the cluster holds of one transaction.
#[derive(Debug, PartialEq)]
pub struct Traces {
    locks: Vec<LockInfo>,
    /// Its commit and rollback records, on the first and last key of each name.
    records: BTreeMap<Key, Vec<MvccWrite>>,
}

impl Traces {
    pub async fn read(wire: &Wire, crashed: &Crashed, locks: Vec<LockInfo>) -> Result<Self> {
        let mut records = BTreeMap::new();
        for name in crashed.committed_values.keys() {
            let mut keys = crashed.keys.batch(name).into_iter();
            for key in [keys.next(), keys.next_back()].into_iter().flatten() {
                let mut writes = wire.history(&key).await?;
                writes.retain(|write| write.start_ts == crashed.start_ts);
                records.insert(key, writes);
            }
        }
        Ok(Self { locks, records })
    }

    pub fn is_locked(&self) -> bool {
        !self.locks.is_empty()
    }
}

/// Fails unless the transaction has ended as its case says, on every key.
pub async fn check_settled(wire: &Wire, crashed: &Crashed, traces: &Traces) -> Result<()> {
    ensure!(!traces.is_locked(), "{} locks are left", traces.locks.len());
    let version = wire.now().await?.get();
    for (name, committed_value) in &crashed.committed_values {
        let expected = match crashed.case.verdict {
            Verdict::Committed => committed_value.clone(),
            Verdict::RolledBack => Some(OLD_VALUE),
        };
        let keys = crashed.keys.batch(name);
        let request = BatchGetRequest { context: None, keys: bytes_of(&keys), version };
        let reply = call!(wire, &keys[0], kv_batch_get, request.clone())?;
        ensure!(reply.error.is_none(), "cannot read {name}: {:?}", reply.error);
        let values: BTreeMap<_, _> = reply.pairs.into_iter().map(|p| (p.key, p.value)).collect();
        for key in &keys {
            let value = values.get(key.as_bytes());
            ensure!(value == expected.as_ref(), "{key} reads {value:?}, not {expected:?}");
        }
    }
    check_commit_ts(traces, crashed.commit_ts)
}

fn check_commit_ts(traces: &Traces, expected: u64) -> Result<()> {
    for (key, records) in &traces.records {
        for change in records.iter().filter(|record| matches!(record.r#type(), Op::Put | Op::Del)) {
            let found = change.commit_ts;
            ensure!(found == expected, "{key} committed at {found}, not at {expected}");
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_and_a_deletion_must_commit_at_their_transactions_timestamp() {
        for op in [Op::Put, Op::Del] {
            let record = MvccWrite { r#type: op.into(), commit_ts: 20, ..Default::default() };
            let traces = Traces { locks: Vec::new(), records: [("a".into(), vec![record])].into() };
            assert!(check_commit_ts(&traces, 20).is_ok(), "{op:?}");
            assert!(check_commit_ts(&traces, 21).is_err(), "{op:?}");
        }
    }
}
