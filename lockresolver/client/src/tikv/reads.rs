//! The calls that read a key's records. They change nothing.

use std::collections::BTreeMap;

use gcutil::{Error, ErrorKind, Key, Region, Result, Timestamp};
use locktide_proto::kvrpcpb::{self as kv, ApiVersion, IsolationLevel};

use super::calls::wire;
use super::history::History;
use super::replies::quoted;
use super::request::RecordScan;
use super::stores::Unanswered;
use crate::routing::Route;
use crate::{Client, Newest, Outcome, refused};

/// Every record is newer than this, so a read here meets a conflict and never loads a value.
pub(super) const BEFORE_ALL: u64 = 1;
/// The first byte of the transactional keys of API V2.
const V2_PREFIX: &[u8] = b"x";
/// A stored key is the encoded key and then this many bytes of timestamp.
const TIMESTAMP_BYTES: usize = 8;
/// Allows for the other API version, and for a few writes in flight.
const ATTEMPTS: usize = 4;

#[doc(hidden)]
impl Client {
    /// Finds when each of `keys` got its newest record, looking past the locks of `holders`.
    /// It costs a store one seek for each key.
    pub async fn newest_records(
        &self,
        keys: &[Key],
        holders: &[Timestamp],
    ) -> Result<BTreeMap<Key, Newest>> {
        let (v2, v1) = keys.iter().cloned().partition(|key| key.as_bytes().starts_with(V2_PREFIX));
        let mut found = BTreeMap::new();
        for keys in [v1, v2] {
            self.read_conflicts(keys, holders, &mut found).await?;
        }
        Ok(found)
    }

    /// Reads every record of `key`. **This is heavy** on a key that is written often.
    ///
    /// Fails with `Refused` if it takes too long, or has lately.
    pub async fn history(&self, key: &Key) -> Result<History> {
        let read = |_: &Region| kv::MvccGetByKeyRequest { context: None, key: wire(key) };
        let history = match self.send(key, read).await {
            Ok((_, reply)) if reply.error.is_empty() => {
                Ok(History::new(reply.info.unwrap_or_default()))
            }
            Ok((route, reply)) => Box::pin(self.scan_records(&route, key, &reply.error)).await,
            Err(error) => Err(error),
        };
        history.map_err(|error| error.context(format!("cannot read key {key}")))
    }

    /// Reads from the [`history`](Self::history) of `key` how one transaction ended there.
    pub async fn recorded_outcome(
        &self,
        key: &Key,
        start_ts: Timestamp,
    ) -> Result<Option<Outcome>> {
        self.history(key).await?.outcome(start_ts)
    }

    /// A short RawKV key makes `MvccGetByKey` fail on the keys before it. The leader that has just
    /// said so is up to date, and its debug service looks at no other key.
    async fn scan_records(&self, route: &Route, key: &Key, complaint: &str) -> Result<History> {
        let Some(leader) = route.region.leader else { return Err(refused(quoted(complaint))) };
        match self.0.stores.send(&self.0.stores.get(leader), &RecordScan(key.clone())).await {
            Ok(info) => Ok(History::without_lock(info)),
            Err(Unanswered { error, .. }) if error.is_transient() => Err(error),
            Err(Unanswered { error, .. }) => {
                Err(Error::with_source(ErrorKind::Refused, quoted(complaint), error))
            }
        }
    }

    /// Under the isolation level `RCCheckTS`, a store refuses to read a key that has a newer
    /// record, and names the newest.
    async fn read_conflicts(
        &self,
        mut keys: Vec<Key>,
        holders: &[Timestamp],
        found: &mut BTreeMap<Key, Newest>,
    ) -> Result<()> {
        let mut context = kv::Context {
            isolation_level: IsolationLevel::RcCheckTs.into(),
            resolved_locks: holders.iter().map(|start_ts| start_ts.get()).collect(),
            ..Default::default()
        };
        for _ in 0..ATTEMPTS {
            let context_now = &context.clone();
            let get = |keys| kv::BatchGetRequest {
                context: Some(context_now.clone()),
                keys,
                version: BEFORE_ALL,
            };
            let keep = |reply, keys: &[Key]| Ok((reply, keys.to_vec()));
            for (reply, asked) in
                self.for_each_region(&std::mem::take(&mut keys), get, keep).await?
            {
                let Some(error) = &reply.error else {
                    found.extend(newest(&reply.pairs, asked));
                    continue;
                };
                match &error.conflict {
                    // A write in flight fails the whole request. Its key is not under our lock.
                    Some(conflict) => context.resolved_locks.push(conflict.conflict_ts),
                    // Unlike the calls about locks, a read must name a V2 store's API version.
                    None if asked[0].as_bytes().starts_with(V2_PREFIX) => {
                        context.set_api_version(ApiVersion::V2);
                    }
                    None => {}
                }
                keys.extend(asked);
            }
        }
        found.extend(keys.into_iter().map(|key| (key, Newest::Unknown)));
        Ok(())
    }
}

/// A reply leaves out the keys that have no record. So one entry that fits no key casts doubt on all.
fn newest(pairs: &[kv::KvPair], asked: Vec<Key>) -> BTreeMap<Key, Newest> {
    let mut found: BTreeMap<_, _> =
        asked.into_iter().map(|key| (key, Newest::At(Timestamp::ZERO))).collect();
    for pair in pairs {
        match conflict(pair).and_then(|(key, newest)| Some((found.get_mut(&key)?, newest))) {
            Some((entry, newest)) => *entry = newest,
            None => return found.into_keys().map(|key| (key, Newest::Unknown)).collect(),
        }
    }
    found
}

/// A conflict with a lock names the raw key, and one with a record names the stored key.
fn conflict(pair: &kv::KvPair) -> Option<(Key, Newest)> {
    let kv::WriteConflict { key, conflict_commit_ts, .. } =
        pair.error.as_ref()?.conflict.as_ref()?;
    if *conflict_commit_ts == 0 {
        return Some((key.clone().into(), Newest::LockedByAnother));
    }
    let encoded = gcutil::EncodedKey::from(key.slice(..key.len().checked_sub(TIMESTAMP_BYTES)?));
    Some((encoded.decode()?, Newest::At(Timestamp::new(*conflict_commit_ts))))
}
