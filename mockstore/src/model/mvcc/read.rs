//! Snapshot reads.
//!
//! A read waits for any lock that could still commit inside its snapshot, whatever its TTL.
//! Nothing refuses a read below the GC safe point: it returns whatever is left.

use bytes::Bytes;
use itertools::Itertools;
use locktide_proto::kvrpcpb::write_conflict::Reason;
use locktide_proto::kvrpcpb::{
    BatchGetRequest, BatchGetResponse, Context, GetRequest, GetResponse, IsolationLevel, KeyError,
    KvPair, Op, ScanRequest, ScanResponse,
};

use super::history::Record;
use super::lock::Held;
use super::prewrite::conflict;
use super::{Engine, Refusal, Scope, range};
use crate::model::keys::encode;

impl Engine {
    pub fn get(&mut self, mut scope: Scope<'_>, request: GetRequest) -> GetResponse {
        let context = begin(&mut scope, request.context, request.version);
        let key = &request.key;
        let mut response = GetResponse::default();
        match scope.check(key).and_then(|()| self.read(&context, key, request.version)) {
            Ok(Some(value)) => response.value = value,
            Ok(None) => response.not_found = true,
            Err(refusal) => response.error = Some(refusal.into()),
        }
        response
    }

    pub fn batch_get(
        &mut self,
        mut scope: Scope<'_>,
        request: BatchGetRequest,
    ) -> BatchGetResponse {
        let context = begin(&mut scope, request.context, request.version);
        let pairs = request.keys.iter().filter_map(|key| {
            pair(key, scope.check(key).and_then(|()| self.read(&context, key, request.version)))
        });
        BatchGetResponse { pairs: pairs.collect(), ..Default::default() }
    }

    pub fn scan(&mut self, mut scope: Scope<'_>, mut request: ScanRequest) -> ScanResponse {
        let context = begin(&mut scope, request.context.take(), request.version);
        match self.scan_pairs(&scope, &context, &request) {
            Ok(pairs) => ScanResponse { pairs, ..Default::default() },
            Err(refusal) => {
                let error = KeyError::from(refusal);
                let pairs = vec![KvPair { error: Some(error.clone()), ..Default::default() }];
                ScanResponse { pairs, error: Some(error.into()), ..Default::default() }
            }
        }
    }

    fn read(&self, context: &Context, key: &[u8], ts: u64) -> Result<Option<Bytes>, Refusal> {
        let history = self.history(key);
        let lock = match self.stored.get(key) {
            Some(Held::Exclusive(lock)) => Some(lock),
            _ => None,
        };
        let lock =
            lock.filter(|l| l.changes_value() && !context.resolved_locks.contains(&l.start_ts));
        match (context.isolation_level(), lock) {
            (IsolationLevel::Si, Some(lock)) if lock.start_ts.max(lock.min_commit_ts) <= ts => {
                // Reading "the latest" from a primary lock, which proves nothing has committed.
                let is_undecided = ts == u64::MAX && *key == *lock.primary && !lock.is_async;
                if !is_undecided {
                    if !context.committed_locks.contains(&lock.start_ts) {
                        return Err(Refusal::locked(lock.info(key)));
                    }
                    return Ok((lock.op == Op::Put).then(|| lock.value.clone()));
                }
            }
            (IsolationLevel::RcCheckTs, Some(lock)) => {
                let pending = Record { start_ts: lock.start_ts, ..Record::default() };
                return Err(conflict(key, &lock.primary, ts, &pending, Reason::RcCheckTs));
            }
            (IsolationLevel::RcCheckTs, None) => {
                if let Some(newer) = history.newest().filter(|record| record.commit_ts > ts) {
                    // Here TiKV names the record as it is stored, and not the raw key.
                    let stored = [&encode(key)[..], &(!newer.commit_ts).to_be_bytes()].concat();
                    let newer = Record { commit_ts: newer.commit_ts, ..Record::default() };
                    return Err(conflict(&stored, &[], ts, &newer, Reason::RcCheckTs));
                }
            }
            _ => {}
        }
        Ok(history.visible(ts).map(|put| put.value.clone()))
    }

    fn scan_pairs(
        &self,
        scope: &Scope<'_>,
        context: &Context,
        request: &ScanRequest,
    ) -> Result<Vec<KvPair>, Refusal> {
        let first = Some(&request.start_key[..]);
        let last = (!request.end_key.is_empty()).then_some(&request.end_key[..]);
        let (start, end) = if request.reverse { (last, first) } else { (first, last) };
        let (start, end) = (start.unwrap_or(scope.start), end.or(scope.end));
        if start < scope.start || scope.end.is_some_and(|edge| end > Some(edge)) {
            return Err(Refusal::Abort("InvalidReqRange"));
        }
        let locked = range(&self.stored, start, end).map(|(key, _)| key);
        let written = range(&self.histories, start, end).map(|(key, _)| key);
        let keys: Box<dyn Iterator<Item = &Bytes>> = match request.reverse {
            true => Box::new(locked.rev().merge_by(written.rev(), |a, b| a > b).dedup()),
            false => Box::new(locked.merge(written).dedup()),
        };
        let mut rows = 0..;
        let step = u64::from(request.sample_step.max(1));
        let pairs = keys
            .filter_map(|key| pair(key, self.read(context, key, request.version)))
            .filter(|pair| pair.error.is_some() || rows.next().is_some_and(|row| row % step == 0))
            .map(
                |pair| if request.key_only { KvPair { value: Bytes::new(), ..pair } } else { pair },
            );
        Ok(pairs.take(request.limit as usize).collect())
    }
}

fn begin(scope: &mut Scope<'_>, context: Option<Context>, ts: u64) -> Context {
    let context = context.unwrap_or_default();
    if !context.stale_read {
        scope.read_at(ts);
    }
    context
}

fn pair(key: &[u8], read: Result<Option<Bytes>, Refusal>) -> Option<KvPair> {
    match read {
        Ok(value) => Some(KvPair { value: value?, key: Bytes::copy_from_slice(key), error: None }),
        Err(refusal) => Some(KvPair { error: Some(refusal.into()), ..Default::default() }),
    }
}
