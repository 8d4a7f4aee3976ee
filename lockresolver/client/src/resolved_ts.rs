//! The stores' resolved timestamps. Both calls are answered from memory, and wait for no compaction.

use std::time::Duration;

use gcutil::{
    KeyRange, LeaderProgress, Region, ResolvedTs, Result, StoreId, Timestamp, async_trait,
};
use locktide_proto::Channel;
use locktide_proto::debugpb::GetRegionReadProgressRequest;
use locktide_proto::debugpb::debug_client::DebugClient;
use locktide_proto::kvrpcpb::{self, StoreSafeTsRequest};
use locktide_proto::tikvpb::tikv_client::TikvClient;
use tonic::{Response, Status};

use crate::transport::{STORE_ENCODINGS, within};
use crate::{Client, unavailable};

const DEADLINE: Duration = Duration::from_secs(3);

#[async_trait]
impl ResolvedTs for Client {
    async fn lowest_on(&self, store: StoreId, range: &KeyRange) -> Result<Option<Timestamp>> {
        // A store answers for all its replicas without taking a lock, if both bounds are empty.
        let start = Some(range.start()).filter(|start| !start.as_bytes().is_empty());
        let [start_key, end_key] = [start, range.end()]
            .map(|bound| bound.map(|key| key.encode().into_bytes()).unwrap_or_default());
        let request =
            StoreSafeTsRequest { key_range: Some(kvrpcpb::KeyRange { start_key, end_key }) };
        let reply = self.ask(store, |channel| async move {
            let tikv = TikvClient::new(channel);
            let mut tikv = STORE_ENCODINGS.into_iter().fold(tikv, TikvClient::accept_compressed);
            tikv.get_store_safe_ts(request).await
        });
        Ok(if_set(reply.await?.safe_ts))
    }

    async fn at_leader(&self, region: &Region) -> Result<LeaderProgress> {
        let id = region.id;
        let leader =
            region.leader.ok_or_else(|| unavailable(format!("region {id} has no leader")))?;
        let reply = self.ask(leader, |channel| async move {
            let debug = DebugClient::new(channel);
            let mut debug = STORE_ENCODINGS.into_iter().fold(debug, DebugClient::accept_compressed);
            debug.get_region_read_progress(GetRegionReadProgressRequest { region_id: id.0 }).await
        });
        let (resolved_ts, locks) = match reply.await {
            Ok(reply) => {
                (if_set(reply.resolved_ts).filter(|_| reply.resolver_exist), Some(reply.num_locks))
            }
            Err(error) if error.is_transient() => return Err(error),
            // TiKV has the call from 6.5.4, and a proxy may keep the debug service closed.
            Err(_) => (self.lowest_on(leader, &region.range).await?, None),
        };
        let unknown = || format!("store {leader} keeps no resolved timestamp for region {id}");
        Ok(LeaderProgress::new(resolved_ts.ok_or_else(|| unavailable(unknown()))?, locks))
    }
}

impl Client {
    /// Takes no slot: the call costs a store next to nothing, and must not queue behind a sweep.
    async fn ask<R, F: Future<Output = Result<Response<R>, Status>>>(
        &self,
        store: StoreId,
        send: impl FnOnce(Channel) -> F,
    ) -> Result<R> {
        let target = self.0.stores.get(store);
        let link = self.0.stores.link(&target).await?;
        let reply = within(DEADLINE, send(link.channel.clone())).await;
        let failed = |status| target.failed(&link, "give its resolved timestamp", &status);
        reply.map(Response::into_inner).map_err(failed)
    }
}

fn if_set(timestamp: u64) -> Option<Timestamp> {
    (timestamp != 0).then_some(Timestamp::new(timestamp))
}
