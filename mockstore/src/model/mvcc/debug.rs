//! The debug reads, which show a key's lock and records.

use bytes::Bytes;
use locktide_proto::kvrpcpb::{
    KeyError, MvccGetByKeyRequest, MvccGetByKeyResponse, MvccInfo, MvccLock, MvccValue,
};

use super::history::SHORT_VALUE;
use super::lock::Held;
use super::{Engine, Scope};
use crate::model::keys::encode;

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

    /// Each stored lock as `ScanMvcc` shows it, or why showing it would crash TiKV.
    pub fn stored_locks(&self) -> impl Iterator<Item = (&Bytes, Result<MvccInfo, &'static str>)> {
        self.stored.iter().map(|(key, held)| match held {
            Held::Shared(_) => (key, Err("it meets a shared lock")),
            Held::Exclusive(_) => (key, Ok(lock_info(held))),
        })
    }

    fn info(&self, key: &[u8]) -> MvccInfo {
        let mut info = self.lock(key).map(lock_info).unwrap_or_default();
        for record in self.history(key).up_to(u64::MAX) {
            info.writes.push(record.to_wire());
            if record.has_long_value() {
                info.values
                    .push(MvccValue { start_ts: record.start_ts, value: record.value.clone() });
            }
        }
        info.values.sort_by_key(|value| std::cmp::Reverse(value.start_ts));
        info
    }
}

/// Leaves out what TiKV 8.5 does: the TTL, the async flag, the secondaries, and all holders of a
/// shared lock but the first.
fn lock_info(held: &Held) -> MvccInfo {
    let Some(lock) = held.holders().first() else { return MvccInfo::default() };
    let (start_ts, value) = (lock.start_ts, lock.value.clone());
    let (short_value, values) = match value.len() <= SHORT_VALUE {
        true => (value, Vec::new()),
        false => (Bytes::new(), vec![MvccValue { start_ts, value }]),
    };
    let (r#type, primary) = (lock.op.into(), lock.primary.clone());
    let lock = MvccLock { r#type, start_ts, primary, short_value, ..Default::default() };
    MvccInfo { lock: Some(lock), writes: Vec::new(), values }
}
