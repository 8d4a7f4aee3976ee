//! Reading every version of some keys, which is the only way to see into a store's memtables.
//!
//! **`ScanMvcc` crashes a store that meets a shared lock.** So the leader is first asked for its
//! locks, a follower must catch up with it, and one shared lock ends all sampling. One could still
//! arrive between the calls. TiDB is the one client known to take them, so beside it nothing is sampled at all.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::time::Duration;

use gcutil::storage::{Change, Sample, Version};
use gcutil::{Backoff, EncodedKey, Error, Key, KeyRange, Result, SafePoints, StoreId, Timestamp};
use locktide_proto::debugpb::{ScanMvccRequest, ScanMvccResponse};
use locktide_proto::kvrpcpb::Op;
use tokio::time::sleep;

use super::{Debug, READ_DEADLINE, stored_bounds};
use crate::tikv::has_shared_locks;
use crate::{Client, broken, refused, unavailable};

/// A sample ends after this much, so that long values do not keep the store's thread for long.
const SAMPLE_BYTES: u64 = 8 << 20;
/// What a record takes beside its key and value: two timestamps, and a few bytes.
const RECORD_BYTES: usize = 20;
const FIRST_DOUBT: Duration = Duration::from_millis(300);
const LEADER_WAIT: Duration = Duration::from_secs(10);
const LOCKS_PER_SCAN: NonZeroU32 = NonZeroU32::new(1024).unwrap();

pub(super) async fn hazard(client: &Client) -> Result<Option<String>> {
    let stores = client.0.stores.list().await?;
    if !stores.iter().any(|store| has_shared_locks(&store.version)) {
        return Ok(None);
    }
    let is_beside_tidb = !client.neighbours().await?.live_tidb.is_empty();
    Ok(is_beside_tidb
        .then(|| "TiDB may take a shared lock, and sampling one crashes a store".into()))
}

pub(super) async fn read(
    client: &Client,
    stores: &[StoreId],
    range: &KeyRange,
    limit: u32,
) -> Result<Sample> {
    let (store, range) = without_shared_locks(client, stores, range).await?;
    let (from_key, to_key) = stored_bounds(&range);
    let limit = limit.max(1);
    let request = ScanMvccRequest { from_key, to_key, limit: limit.into() };
    let scan = |mut debug: Debug| async move {
        let mut replies = debug.scan_mvcc(request).await?.into_inner();
        let (mut keys, mut bytes) = (Vec::new(), 0);
        while let Some(reply) = replies.message().await? {
            let (key, versions) = versions(reply);
            bytes += versions.iter().map(|version| version.bytes).sum::<u64>();
            keys.push((key, versions));
            if keys.len() >= limit as usize || bytes >= SAMPLE_BYTES {
                return Ok((keys, true));
            }
        }
        Ok((keys, false))
    };
    let (keys, is_cut) = client.debug(store, "sample its keys", READ_DEADLINE, scan).await?;
    let is_in_order = keys.is_sorted_by(|(a, _), (b, _)| a < b);
    if !is_in_order || !keys.iter().all(|(key, _)| range.contains(key)) {
        return Err(broken(format!("store {store} sampled keys that were not asked for")));
    }
    let end = keys.last().filter(|_| is_cut).map(|(last, _)| last.successor());
    Ok(Sample::new(range.ending_at(end.as_ref()).unwrap_or(range), keys))
}

/// Returns a store, and the first part of `range` in which its replica has no shared lock.
async fn without_shared_locks(
    client: &Client,
    stores: &[StoreId],
    range: &KeyRange,
) -> Result<(StoreId, KeyRange)> {
    let attempt = async || {
        let page = client.scan_locks(range, Timestamp::MAX, LOCKS_PER_SCAN).await?;
        let store = client.current_replica(range.start(), page.region.leader, stores).await?;
        Result::<_>::Ok((store, page))
    };
    let (first, longest) = (Duration::from_millis(20), Duration::from_secs(1));
    let mut backoff = Backoff::new(first, longest, Duration::from_secs(3));
    let retried = async {
        loop {
            match attempt().await {
                Err(error) if error.is_transient() => backoff.pause_after(error).await?,
                // Only a shared lock is a reason to stop sampling everywhere.
                found => return found.map_err(|error| unavailable(format!("{error:#}"))),
            }
        }
    };
    // A scan would wait long for a new leader, and the other regions have no time for that.
    let (store, page) = tokio::select! {
        biased;
        found = retried => found?,
        error = lost_leader(client, range.start()) => return Err(error),
    };
    if page.locks.iter().any(|lock| lock.shared) {
        return Err(refused("a client takes shared locks, and sampling one crashes a store"));
    }
    let last = page.locks.last().filter(|_| page.is_full).map(|lock| lock.key.successor());
    let scanned = range.ending_at(last.as_ref().or(page.region.range.end()));
    Ok((store, scanned.ok_or_else(|| broken("a scan ended before the keys asked for"))?))
}

/// Returns once the leader of `key` is found to be down, or has taken too long.
async fn lost_leader(client: &Client, key: &Key) -> Error {
    sleep(FIRST_DOUBT).await;
    let leader = client.locate(key).await.ok().and_then(|region| region.leader);
    if let Some(leader) = leader
        && !client.0.stores.is_serving(&client.0.stores.get(leader)).await
    {
        return unavailable(format!("store {leader} leads a region and does not answer"));
    }
    sleep(LEADER_WAIT).await;
    unavailable("a region's leader gave no answer in time")
}

fn versions(reply: ScanMvccResponse) -> (Key, Vec<Version>) {
    let encoded = reply.key.slice(reply.key.len().min(1)..);
    let (key, info) = (EncodedKey::from(encoded).ceiling(), reply.info.unwrap_or_default());
    let long: BTreeMap<_, _> = info.values.iter().map(|it| (it.start_ts, it.value.len())).collect();
    let versions = info.writes.iter().map(|write| {
        let change = match Op::try_from(write.r#type) {
            Ok(Op::Put) if write.short_value.is_empty() => Change::PutLong,
            Ok(Op::Put) => Change::PutShort,
            Ok(Op::Del) => Change::Delete,
            _ => Change::None,
        };
        let value = long.get(&write.start_ts).copied().unwrap_or(write.short_value.len());
        let bytes = key.as_bytes().len() + RECORD_BYTES + value;
        Version::new(Timestamp::new(write.commit_ts), change, bytes as u64)
    });
    let versions = versions.collect();
    (key, versions)
}
