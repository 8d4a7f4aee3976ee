//! The debug reads, which show a key's lock and records.

use bytes::Bytes;
use itertools::Itertools;
use locktide_proto::debugpb::{ScanMvccRequest, ScanMvccResponse};
use locktide_proto::kvrpcpb::{
    KeyError, MvccGetByKeyRequest, MvccGetByKeyResponse, MvccInfo, MvccLock, MvccValue, MvccWrite,
};

use super::history::Record;
use super::lock::Held;
use super::{Engine, Scope};
use crate::model::keys::encode;

/// TiKV keeps a value up to this long inside its lock or record, and a longer one apart.
const SHORT_VALUE: usize = 255;
const TIMESTAMP_BYTES: usize = 8;

impl Engine {
    pub fn mvcc_get_by_key(
        &mut self,
        scope: Scope<'_>,
        request: MvccGetByKeyRequest,
    ) -> MvccGetByKeyResponse {
        let key = &request.key;
        let failed = |error| MvccGetByKeyResponse { error, ..Default::default() };
        if let Err(refusal) = scope.check(key) {
            return failed(KeyError::from(refusal).abort);
        }
        // Looking for long values, TiKV cuts a timestamp from the next key before it compares.
        let is_in_region = |raw: &&Bytes| scope.end.is_none_or(|end| **raw < encode(end));
        let next = self.raw_keys.range(encode(key)..).next().filter(is_in_region);
        if next.is_some_and(|raw| raw.len() < TIMESTAMP_BYTES) {
            return failed("bad format key(length)".into());
        }
        MvccGetByKeyResponse { info: Some(self.info(key)), ..Default::default() }
    }

    /// Fails with the reason if the scan would crash TiKV.
    pub fn scan_mvcc(
        &self,
        request: &ScanMvccRequest,
    ) -> Result<Vec<ScanMvccResponse>, &'static str> {
        let ScanMvccRequest { from_key, to_key, limit } = request;
        let is_asked =
            |stored: &[u8]| *from_key <= stored && (to_key.is_empty() || *to_key > stored);
        let mut replies = Vec::new();
        for key in self.stored.keys().merge(self.histories.keys()).dedup() {
            let (stored, mut info) = ([b"z", &encode(key)[..]].concat(), self.info(key));
            match self.stored.get(key).filter(|_| is_asked(&stored)) {
                Some(Held::Shared(_)) => return Err("it meets a shared lock"),
                Some(Held::Exclusive(_)) => {}
                None => info.lock = None,
            }
            let has = |ts: u64| is_asked(&[&stored[..], &(!ts).to_be_bytes()].concat());
            info.writes.retain(|write| has(write.commit_ts));
            info.values.retain(|value| has(value.start_ts));
            if info.lock.is_some() || !info.writes.is_empty() {
                replies.push(ScanMvccResponse { key: stored.into(), info: Some(info) });
                if replies.len() as u64 == *limit {
                    break;
                }
            }
        }
        Ok(replies)
    }

    /// Leaves out what TiKV 8.5 does: a lock's TTL, async flag and secondaries, all holders of a
    /// shared lock but the first, and the flag of a commit that hides a rollback.
    fn info(&self, key: &[u8]) -> MvccInfo {
        let mut values = Vec::new();
        let mut short = |start_ts, value: &Bytes| {
            if value.len() <= SHORT_VALUE {
                return value.clone();
            }
            values.push(MvccValue { start_ts, value: value.clone() });
            Bytes::new()
        };
        let held = self.lock(key);
        let lock = held.and_then(|held| held.holders().first()).map(|lock| MvccLock {
            r#type: lock.op.into(),
            start_ts: lock.start_ts,
            primary: lock.primary.clone(),
            short_value: short(lock.start_ts, &lock.value),
            ..Default::default()
        });
        let write = |record: &Record| MvccWrite {
            r#type: record.op.into(),
            start_ts: record.start_ts,
            commit_ts: record.commit_ts,
            short_value: match record.is_protected {
                true => Bytes::from_static(b"p"),
                false => short(record.start_ts, &record.value),
            },
            ..Default::default()
        };
        let writes = self.history(key).up_to(u64::MAX).map(write).collect();
        values.sort_by_key(|value| std::cmp::Reverse(value.start_ts));
        MvccInfo { lock, writes, values }
    }
}
