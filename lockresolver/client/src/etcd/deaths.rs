//! The notes of stores that went down under a write.
//!
//! A note never changes, and its key follows from its content, so writers need no coordination.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use gcutil::{Key, Result, StoreId, Timestamp};
use serde::{Deserialize, Serialize};

use super::Etcd;
use super::ops::{Keys, delete, put, when};
use crate::transport::printable;

const PREFIX: &str = "/locktide/store-deaths/";
const VERSION: u64 = 1;
/// One death leaves a note for each write in flight, which is 16 at most by default.
const MOST_KEPT: usize = 256;
/// etcd allows 128 operations in a transaction.
const MOST_PRUNED_AT_ONCE: usize = 64;

/// One write that was in flight when a store went down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Death {
    pub(crate) store: StoreId,
    /// When the process that died had started, in Unix seconds. It tells two deaths of a store apart.
    pub(crate) store_started_at: u64,
    /// Completes "asked to …".
    pub(crate) request: String,
    /// The first key that the write could touch.
    pub(crate) key: Key,
    pub(crate) transactions: BTreeSet<Timestamp>,
}

#[derive(Deserialize, Serialize)]
struct Stored {
    version: u64,
    store: u64,
    store_started_at: u64,
    request: String,
    key: String,
    transactions: Vec<String>,
}

pub(crate) async fn write(etcd: &Etcd, death: &Death) -> Result<()> {
    let stored = Stored {
        version: VERSION,
        store: death.store.0,
        store_started_at: death.store_started_at,
        request: death.request.clone(),
        key: BASE64_STANDARD.encode(death.key.as_bytes()),
        transactions: death.transactions.iter().map(|txn| txn.get().to_string()).collect(),
    };
    let value = serde_json::to_vec(&stored).expect("a note is plain data");
    let mut digest = std::hash::DefaultHasher::new();
    std::hash::Hasher::write(&mut digest, &value);
    let key = format!("{PREFIX}{}/{:016x}", death.store, std::hash::Hasher::finish(&digest));
    etcd.txn("note that a store went down", when([], [put(key, value)])).await?;

    let mut entries = etcd.list(PREFIX).await?;
    entries.sort_by_key(|entry| entry.mod_revision);
    let surplus = entries.len().saturating_sub(MOST_KEPT).min(MOST_PRUNED_AT_ONCE);
    if surplus > 0 {
        let oldest = entries[..surplus].iter().map(|entry| delete(Keys::one(&entry.key)));
        etcd.txn("prune the notes of stores that went down", when([], Vec::from_iter(oldest)))
            .await?;
    }
    Ok(())
}

/// Returns the notes that this release can read, oldest first.
pub(crate) async fn read(etcd: &Etcd) -> Result<Vec<Death>> {
    let mut entries = etcd.list(PREFIX).await?;
    entries.sort_by_key(|entry| entry.mod_revision);
    Ok(entries.iter().filter_map(|entry| parse(&entry.value)).collect())
}

fn parse(value: &[u8]) -> Option<Death> {
    let stored = serde_json::from_slice::<Stored>(value).ok().filter(|it| it.version == VERSION)?;
    let transactions = stored.transactions.iter().map(|txn| txn.parse().ok().map(Timestamp::new));
    Some(Death {
        store: StoreId(stored.store),
        store_started_at: stored.store_started_at,
        request: printable(&stored.request),
        key: BASE64_STANDARD.decode(&stored.key).ok()?.into(),
        transactions: transactions.collect::<Option<_>>()?,
    })
}
