//! Measuring and compacting a store, through its debug service.
//!
//! These calls take none of the store's slots, so a long compaction never holds up a lock scan.

mod replies;
mod sample;

use std::time::Duration;

use bytes::Bytes;
use gcutil::storage::{Condition, Family, Files, Placement, Sample, Storage};
use gcutil::{Key, KeyRange, Listing, Result, StoreId, async_trait};
use locktide_proto::Channel;
use locktide_proto::debugpb::debug_client::DebugClient;
use locktide_proto::debugpb::{
    BottommostLevelCompaction, CompactRequest, Db, GetMetricsRequest, GetRangePropertiesRequest,
    GetStoreInfoRequest,
};
use locktide_proto::pdpb::GetStoreRequest;
use tonic::Status;

use crate::transport::{STORE_ENCODINGS, within};
use crate::{Client, unavailable};

/// A measurement may wait behind somebody else's compaction of a few regions.
const READ_DEADLINE: Duration = Duration::from_secs(60);
const COMPACT_DEADLINE: Duration = Duration::from_secs(10 * 60);
/// One call waits this long, since each further one would queue on the store as well.
const IDLE_DEADLINE: Duration = Duration::from_secs(60 * 60);
/// Holds the names of a million files, or a key's history of several hundred thousand versions.
const MAX_REPLY_BYTES: usize = 32 << 20;

#[async_trait]
impl Storage for Client {
    async fn placements(&self, range: &KeyRange) -> Result<Vec<Placement>> {
        let routes = self.0.router.list(range, Listing::PAGE).await?;
        let placements = routes.iter().filter_map(|route| {
            let stores = route.replicas().map(|replica| replica.store).collect();
            Some(Placement::new(route.region.range.intersection(range)?, stores))
        });
        Ok(placements.collect())
    }

    async fn condition(&self, store: StoreId) -> Result<Condition> {
        let read = |mut debug: Debug| async move { debug.get_metrics(GetMetricsRequest {}).await };
        let reply = self.debug(store, "give its metrics", READ_DEADLINE, read).await?.into_inner();
        confirm(store, reply.store_id)?;
        let mut condition = replies::condition(&reply.prometheus);

        let reply = self.pd().call("look up a store's disk", |pd| async move {
            pd.client().get_store(GetStoreRequest { header: pd.header, store_id: store.0 }).await
        });
        let disk = reply.await?.stats.unwrap_or_default();
        (condition.capacity_bytes, condition.available_bytes) = (disk.capacity, disk.available);
        Ok(condition)
    }

    async fn files(&self, store: StoreId, range: &KeyRange) -> Result<Files> {
        let request = GetRangePropertiesRequest {
            start_key: range.start().encode().into_bytes(),
            end_key: range.end().map(|end| end.encode().into_bytes()).unwrap_or_default(),
        };
        let read = |mut debug: Debug| async move { debug.get_range_properties(request).await };
        let reply = self.debug(store, "describe its files", READ_DEADLINE, read).await?;
        replies::files(reply.into_inner()).map_err(|error| error.context(format!("store {store}")))
    }

    async fn sampling_hazard(&self) -> Result<Option<String>> {
        sample::hazard(self).await
    }

    async fn sample(&self, stores: &[StoreId], range: &KeyRange, keys: u32) -> Result<Sample> {
        sample::read(self, stores, range, keys).await
    }

    async fn compact(&self, store: StoreId, family: Family, range: &KeyRange) -> Result<()> {
        let (from_key, to_key) = stored_bounds(range);
        let request = CompactRequest {
            db: Db::Kv.into(),
            cf: if family == Family::Write { "write" } else { "default" }.into(),
            from_key,
            to_key,
            threads: 1,
            // TiKV's default skips the bottom level, which is where old garbage lies.
            bottommost_level_compaction: BottommostLevelCompaction::IfHaveCompactionFilter.into(),
        };
        let compact = |mut debug: Debug| async move { debug.compact(request).await };
        self.debug(store, "compact", COMPACT_DEADLINE, compact).await.map(drop)
    }

    async fn idle(&self, store: StoreId) -> Result<()> {
        let ask =
            |mut debug: Debug| async move { debug.get_store_info(GetStoreInfoRequest {}).await };
        let reply = self.debug(store, "finish its compaction", IDLE_DEADLINE, ask).await?;
        confirm(store, reply.into_inner().store_id)
    }
}

type Debug = DebugClient<Channel>;

impl Client {
    /// Makes one attempt. The work may go on after a failure, so nothing is repeated here.
    async fn debug<T, F: Future<Output = Result<T, Status>>>(
        &self,
        store: StoreId,
        what: &str,
        deadline: Duration,
        call: impl FnOnce(Debug) -> F,
    ) -> Result<T> {
        let store = self.0.stores.get(store);
        let link = self.0.stores.link(&store).await?;
        let debug = Debug::new(link.channel.clone()).max_decoding_message_size(MAX_REPLY_BYTES);
        let debug = STORE_ENCODINGS.into_iter().fold(debug, Debug::accept_compressed);
        within(deadline, call(debug)).await.map_err(|status| store.failed(&link, what, &status))
    }
}

/// A debug request names no store, so whichever has the address now would serve it.
fn confirm(asked: StoreId, answered: u64) -> Result<()> {
    if asked.0 == answered {
        return Ok(());
    }
    Err(unavailable(format!("store {answered} answers at the address of store {asked}")))
}

/// On disk each key starts with `z`. No bound is left empty, as that would take in Raft's own keys.
fn stored_bounds(range: &KeyRange) -> (Bytes, Bytes) {
    let stored = |key: &Key| [b"z", key.encode().as_bytes()].concat().into();
    (stored(range.start()), range.end().map_or(Bytes::from_static(b"{"), stored))
}
