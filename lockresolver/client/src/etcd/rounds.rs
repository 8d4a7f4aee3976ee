//! The last GC rounds, as one JSON value for each.
//!
//! Releases run side by side during an upgrade. A record that this release cannot read may be a
//! later one's, so it is never overwritten or pruned. Fields can be added within a version.

use std::time::Duration;

use async_trait::async_trait;
use gcutil::{
    Error, ErrorKind, Result, RoundLog, RoundOutcome, RoundRecord, RunnerKind, Timestamp,
};
use locktide_proto::mvccpb::KeyValue;
use serde::{Deserialize, Serialize};

use super::kv::{MAX_RACES, contended};
use super::ops::{Keys, delete, put, unchanged, when};
use crate::Client;

/// A round's start timestamp follows, padded so that keys sort by time.
const PREFIX: &str = "/locktide/gc/rounds/";
const VERSION: u64 = 1;
/// Five hours of rounds at the default interval.
const KEPT_ROUNDS: usize = 32;
/// Well within the 128 operations that etcd allows a transaction.
const MAX_PRUNED: usize = 64;
/// An error may list thousands of ranges, and PD's etcd is no place for them.
const MAX_TEXT_BYTES: usize = 2048;

const OUTCOMES: [(RoundOutcome, &str); 5] = [
    (RoundOutcome::Unfinished, "unfinished"),
    (RoundOutcome::Advanced, "advanced"),
    (RoundOutcome::Blocked, "blocked"),
    (RoundOutcome::Waiting, "waiting"),
    (RoundOutcome::Failed, "failed"),
];

const RUNNER_KINDS: [(RunnerKind, &str); 2] =
    [(RunnerKind::Daemon, "daemon"), (RunnerKind::Command, "command")];

#[async_trait]
impl RoundLog for Client {
    async fn record(&self, round: &RoundRecord) -> Result<()> {
        let key = format!("{PREFIX}{:020}", round.started_at.get());
        let value = encode(round)?;
        for _ in 0..MAX_RACES {
            let entries = self.etcd().list(PREFIX).await?;
            let (same, others): (Vec<_>, Vec<_>) = entries.iter().partition(|it| it.key == key);
            same.iter().try_for_each(|entry| refuse_later_version(entry))?;

            let ours = others.iter().rev().filter(|entry| decode(&entry.value).is_some());
            let surplus = ours.skip(KEPT_ROUNDS - 1).take(MAX_PRUNED);
            let mut operations = vec![put(&key, &value)];
            operations.extend(surplus.map(|entry| delete(Keys::one(&entry.key))));
            let write = when([unchanged(&key, same.first().copied())], operations);
            if self.etcd().txn("record a GC round", write).await?.succeeded {
                return Ok(());
            }
        }
        Err(contended(key))
    }

    /// Fails if the newest round is in a later format: the older ones alone would mislead.
    async fn recent(&self) -> Result<Vec<RoundRecord>> {
        let entries = self.etcd().list(PREFIX).await?;
        entries.last().map_or(Ok(()), refuse_later_version)?;
        Ok(entries.iter().rev().filter_map(|entry| decode(&entry.value)).collect())
    }
}

/// Version 1. Timestamps are decimal strings, because many JSON readers round large numbers.
#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    started_at: String,
    took_ms: Option<u64>,
    runner: String,
    retention_ms: u64,
    outcome: String,
    safe_point_before: String,
    granted: Option<String>,
    limited_by: Option<String>,
    regions: u64,
    locks: u64,
    committed: u64,
    rolled_back: u64,
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    runner_kind: Option<String>,
    /// Not an outcome of its own: earlier releases skip a round whose outcome they do not know.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    stopped: bool,
}

pub(super) fn encode(round: &RoundRecord) -> Result<Vec<u8>> {
    let whole_ms = |duration: Duration| u64::try_from(duration.as_millis()).unwrap_or(u64::MAX);
    let outcome = OUTCOMES.iter().find(|(outcome, _)| *outcome == round.outcome);
    let (_, outcome) = outcome.ok_or_else(|| {
        Error::new(ErrorKind::Unsupported, format!("cannot record the outcome {:?}", round.outcome))
    })?;
    let runner_kind = RUNNER_KINDS.iter().find(|(kind, _)| *kind == round.runner_kind);
    let stored = Stored {
        version: VERSION,
        started_at: round.started_at.to_string(),
        took_ms: round.took.map(whole_ms),
        runner: shortened(&round.runner),
        retention_ms: whole_ms(round.retention),
        outcome: (*outcome).to_owned(),
        safe_point_before: round.safe_point_before.to_string(),
        granted: round.granted.map(|granted| granted.to_string()),
        limited_by: round.limited_by.as_deref().map(shortened),
        regions: round.regions,
        locks: round.locks,
        committed: round.committed,
        rolled_back: round.rolled_back,
        error: round.error.as_deref().map(shortened),
        runner_kind: runner_kind.map(|(_, name)| (*name).to_owned()),
        stopped: round.is_stopped,
    };
    Ok(serde_json::to_vec(&stored).expect("strings and integers always serialize"))
}

pub(super) fn decode(value: &[u8]) -> Option<RoundRecord> {
    let stored = serde_json::from_slice::<Stored>(value).ok().filter(|it| it.version == VERSION)?;
    let timestamp = |text: &str| text.parse().ok().map(Timestamp::new);
    let mut round = RoundRecord::new(
        timestamp(&stored.started_at)?,
        stored.runner,
        Duration::from_millis(stored.retention_ms),
        timestamp(&stored.safe_point_before)?,
    );
    round.took = stored.took_ms.map(Duration::from_millis);
    round.outcome = OUTCOMES.iter().find(|(_, name)| *name == stored.outcome)?.0;
    if let Some(granted) = &stored.granted {
        round.granted = Some(timestamp(granted)?);
    }
    round.limited_by = stored.limited_by;
    round.regions = stored.regions;
    round.locks = stored.locks;
    round.committed = stored.committed;
    round.rolled_back = stored.rolled_back;
    round.error = stored.error;
    let kind = RUNNER_KINDS.iter().find(|(_, name)| Some(*name) == stored.runner_kind.as_deref());
    round.runner_kind = kind.map(|(kind, _)| *kind).unwrap_or_default();
    round.is_stopped = stored.stopped;
    Some(round)
}

fn refuse_later_version(entry: &KeyValue) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    match serde_json::from_slice(&entry.value) {
        Ok(Versioned { version }) if version > VERSION => {
            let key = entry.key.escape_ascii();
            let message = format!("{key} is in format {version}; a later locktide wrote it");
            Err(Error::new(ErrorKind::Unsupported, message))
        }
        _ => Ok(()),
    }
}

fn shortened(text: &str) -> String {
    match text.char_indices().find(|(offset, _)| *offset >= MAX_TEXT_BYTES) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}
