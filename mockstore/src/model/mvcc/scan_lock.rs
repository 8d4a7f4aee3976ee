//! Listing the locks of a region.

use bytes::Bytes;
use itertools::{EitherOrBoth, Itertools};
use locktide_proto::kvrpcpb::{LockInfo, ScanLockRequest, ScanLockResponse};

use super::lock::Held;
use super::{Engine, Refusal, Scope, range};

impl Engine {
    /// Lists what lies in both the request's range and the region.
    pub fn scan_lock(
        &mut self,
        mut scope: Scope<'_>,
        request: ScanLockRequest,
    ) -> ScanLockResponse {
        let ScanLockRequest { max_version, start_key, end_key, limit, .. } = request;
        let end = (!end_key.is_empty()).then_some(&end_key[..]);
        if end.is_some_and(|end| end < &start_key[..]) {
            let reason = "ScanLock ends before it starts";
            self.crash = Some(reason);
            let error = Some(Refusal::Crash(reason).into());
            return ScanLockResponse { error, ..Default::default() };
        }
        scope.read_at(max_version);
        let (start, end) = (scope.start.max(&start_key), end.into_iter().chain(scope.end).min());
        let limit = if limit == 0 { usize::MAX } else { limit as usize };

        let [stored, in_memory] = [&self.stored, &self.in_memory].map(|map| {
            range(map, start, end)
                .filter_map(|(key, held)| Some((key, held.filter(|l| l.start_ts <= max_version)?)))
        });
        let mut in_memory = in_memory.peekable();
        let locks = if in_memory.peek().is_none() {
            first_holders(stored, limit)
        } else {
            // On this path TiKV counts keys, and shows a stored lock over the one that hides it.
            let keys =
                stored.merge_join_by(in_memory, |a, b| a.0.cmp(b.0)).map(EitherOrBoth::into_left);
            keys.take(limit).map(|(key, held)| held.info(key)).collect()
        };
        ScanLockResponse { locks, ..Default::default() }
    }
}

/// Counts each holder of a shared lock, so the page can end among them, after the oldest.
fn first_holders<'a>(keys: impl Iterator<Item = (&'a Bytes, Held)>, limit: usize) -> Vec<LockInfo> {
    let (mut locks, mut room) = (Vec::new(), limit);
    for (key, held) in keys {
        if held.holders().len() > room {
            let mut starts: Vec<_> = held.holders().iter().map(|lock| lock.start_ts).collect();
            starts.sort_unstable();
            locks.extend(held.filter(|lock| lock.start_ts < starts[room]).map(|h| h.info(key)));
            break;
        }
        room -= held.holders().len();
        locks.push(held.info(key));
        if room == 0 {
            break;
        }
    }
    locks
}
