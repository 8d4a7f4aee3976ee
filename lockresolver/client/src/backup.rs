//! The stores' side of log backup: their checkpoints, and flushes on request.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::{StreamExt, TryFutureExt};
use gcutil::backup::{FlushStream, Flushed, Polled, RegionCheckpoints};
use gcutil::{ErrorKind, KeyRange, Region, Result, StoreId, Timestamp, async_trait};
use locktide_proto::Channel;
use locktide_proto::logbackup::log_backup_client::LogBackupClient;
use locktide_proto::logbackup::{
    FlushEvent, FlushNowRequest, GetLastFlushTsOfRegionRequest, RegionCheckpoint, RegionIdentity,
    SubscribeFlushEventRequest,
};
use tonic::{Response, Status};

use crate::tikv::Link;
use crate::transport::{MAX_MESSAGE_BYTES, STORE_ENCODINGS, printable, within};
use crate::{Client, broken, unavailable};

/// A store answers a poll from a table in memory.
const POLL_DEADLINE: Duration = Duration::from_secs(10);
/// A store that lacks subscriptions, or is down, makes that known sooner than this.
const REFUSAL_WAIT: Duration = Duration::from_secs(1);
/// A flush uploads up to 256 MiB.
const FLUSH_DEADLINE: Duration = Duration::from_secs(120);

#[async_trait]
impl RegionCheckpoints for Client {
    async fn poll(&self, store: StoreId, regions: &[Region]) -> Result<Vec<Polled>> {
        let identity =
            |region: &Region| RegionIdentity { id: region.id.0, epoch_version: region.version };
        let request =
            GetLastFlushTsOfRegionRequest { regions: regions.iter().map(identity).collect() };
        // A poll of no regions is a probe, which has nothing to do with backup.
        let what = if regions.is_empty() { "be reached" } else { "report checkpoints" };
        let reply = self.call_backup(store, what, POLL_DEADLINE, |mut client| async move {
            client.get_last_flush_ts_of_region(request).await
        });
        // Every release that has log backup has this call, but serves it only if that is on.
        let reply = reply.await.map_err(|error| match error.kind() {
            ErrorKind::Unsupported => error.context(format!(
                "store {store} has log backup switched off; set log-backup.enable and restart it"
            )),
            _ => error,
        })?;
        // The answers come in any order.
        let mut answers = BTreeMap::new();
        for answer in reply.checkpoints {
            let nameless = || broken(format!("store {store} reported a checkpoint of no region"));
            answers.insert(answer.region.ok_or_else(nameless)?.id, answer);
        }
        Ok(regions.iter().map(|region| polled(region, answers.get(&region.id.0))).collect())
    }

    async fn subscribe(&self, store: StoreId) -> Result<FlushStream> {
        const WHAT: &str = "report its flushes";
        let target = self.0.stores.get(store);
        let link = self.0.stores.link(&target).await?;
        let mut client = client(&link);
        // A store with nothing to report sends not even the headers of its reply, for minutes.
        // So silence counts as acceptance, and a late refusal is the stream's first item.
        let opening = async move {
            let request = SubscribeFlushEventRequest { client_id: "locktide".to_owned() };
            client.subscribe_flush_event(request).await.map(Response::into_inner)
        };
        let mut opening = Box::pin(opening);
        let messages = match tokio::time::timeout(REFUSAL_WAIT, &mut opening).await {
            Ok(opened) => opened.map_err(|status| target.failed(&link, WHAT, &status))?.boxed(),
            Err(_) => opening.try_flatten_stream().boxed(),
        };
        let flushes = messages.map(move |message| match message {
            Ok(message) => Ok(message.events.into_iter().filter_map(flushed).collect()),
            Err(status) => Err(target.failed(&link, WHAT, &status)),
        });
        Ok(flushes.boxed())
    }

    async fn flush(&self, store: StoreId) -> Result<()> {
        let reply = self.call_backup(store, "flush", FLUSH_DEADLINE, |mut client| async move {
            client.flush_now(FlushNowRequest {}).await
        });
        match reply.await?.results.iter().find(|result| !result.success) {
            // The store's reason is left out, since it may quote a signed URL.
            Some(failed) => Err(unavailable(format!(
                "store {store} cannot flush task \"{}\"; its log has the reason",
                printable(&failed.task_name)
            ))),
            None => Ok(()),
        }
    }
}

impl Client {
    async fn call_backup<R, F: Future<Output = Result<Response<R>, Status>>>(
        &self,
        store: StoreId,
        what: &str,
        deadline: Duration,
        send: impl FnOnce(LogBackupClient<Channel>) -> F,
    ) -> Result<R> {
        let target = self.0.stores.get(store);
        let _slot = target.slot().await;
        let link = self.0.stores.link(&target).await?;
        let reply = within(deadline, send(client(&link))).await;
        reply.map(Response::into_inner).map_err(|status| target.failed(&link, what, &status))
    }
}

fn client(link: &Link) -> LogBackupClient<Channel> {
    let client =
        LogBackupClient::new(link.channel.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    STORE_ENCODINGS.into_iter().fold(client, LogBackupClient::accept_compressed)
}

fn polled(asked: &Region, answer: Option<&RegionCheckpoint>) -> Polled {
    let Some(answer) = answer else { return Polled::NotLeader };
    match &answer.err {
        Some(error) if error.epoch_not_match.is_some() => Polled::EpochNotMatch,
        Some(_) => Polled::NotLeader,
        // A checkpoint of other bounds would vouch for keys that it does not cover.
        None if answer.region.is_none_or(|region| region.epoch_version != asked.version) => {
            Polled::EpochNotMatch
        }
        None => Polled::Flushed(Timestamp::new(answer.checkpoint)),
    }
}

fn flushed(event: FlushEvent) -> Option<Flushed> {
    let range = KeyRange::from_bounds(&event.start_key.into(), &event.end_key.into())?;
    Some(Flushed::new(range, Timestamp::new(event.checkpoint)))
}
