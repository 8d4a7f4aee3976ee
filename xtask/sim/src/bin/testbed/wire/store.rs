//! Calling the store that leads a key, and reading what the stores hold.

use anyhow::{Context as _, Result, anyhow, ensure};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use gcutil::{Key, KeyRange, Timestamp};
use locktide_proto::kvrpcpb::{
    self, ApiVersion, Context, KvPair, LockInfo, MvccWrite, ScanRequest,
};
use locktide_proto::logbackup::FlushNowRequest;
use locktide_proto::logbackup::log_backup_client::LogBackupClient;
use locktide_proto::tikvpb::tikv_client::TikvClient;
use tonic::transport::Channel;

use super::{Api, Route, Wire};
use crate::wait::{PATIENCE, retry};

/// Calls a method of the store that leads `$key`, filling in the request's context.
macro_rules! call {
    ($wire:expr, $key:expr, $method:ident, $request:expr) => {
        $wire
            .at_leader($key, async |mut store, context, _| {
                let mut request = $request;
                request.context = Some(context);
                let mut reply = store.$method(request).await?.into_inner();
                let refusal = reply.region_error.take();
                refusal.map_or(Ok(reply), |error| Err(anyhow::anyhow!("{error:?}")))
            })
            .await
    };
}
pub(crate) use call;

impl Wire {
    /// Makes a region start at each of `keys`, which must be in order.
    pub async fn split(&self, mut keys: &[Key]) -> Result<()> {
        while let Some(first) = keys.first() {
            // No store would tell us that a bound which we remember has been merged away.
            self.0.routes.borrow_mut().clear();
            let split = async |mut store: TikvClient<Channel>, context, route: &Route| {
                if route.region.start_key == first.encode().into_bytes() {
                    return Ok(1);
                }
                let end = route.end()?;
                let inside =
                    keys.iter().take_while(|&key| end.as_ref().is_none_or(|end| key < end));
                let split_keys = Vec::from_iter(inside.cloned().map(Key::into_bytes));
                let (count, context) = (split_keys.len(), Some(context));
                let request =
                    kvrpcpb::SplitRegionRequest { context, split_keys, ..Default::default() };
                let refusal = store.split_region(request).await?.into_inner().region_error;
                refusal.map_or(Ok(count), |error| Err(anyhow!("{error:?}")))
            };
            keys = &keys[self.at_leader(first, split).await?..];
        }
        Ok(())
    }

    /// The locks in `range`, one for each holder.
    pub async fn locks(&self, range: &KeyRange) -> Result<Vec<LockInfo>> {
        let max_version = self.now().await?.get();
        let scan = async |mut store: TikvClient<Channel>, context, start_key, end_key| {
            let request =
                kvrpcpb::ScanLockRequest { context, max_version, start_key, end_key, limit: 0 };
            let reply = store.kv_scan_lock(request).await?.into_inner();
            ensure!(reply.region_error.is_none(), "{:?}", reply.region_error);
            ensure!(reply.error.is_none(), "cannot scan locks: {:?}", reply.error);
            Ok(reply.locks)
        };
        let holders = |lock: LockInfo| match lock.shared_lock_infos.is_empty() {
            true => vec![lock],
            false => lock.shared_lock_infos,
        };
        Ok(self.in_each_region(range, scan).await?.into_iter().flat_map(holders).collect())
    }

    /// The keys in `range` that have a value now, up to `limit` in each region. Fails if it meets
    /// a lock.
    pub async fn keys(&self, range: &KeyRange, limit: u32) -> Result<Vec<Key>> {
        let version = self.now().await?.get();
        let request = ScanRequest { key_only: true, version, limit, ..Default::default() };
        Ok(self.scan(range, request).await?.into_iter().map(|pair| pair.key.into()).collect())
    }

    /// What a reader at `at` sees in `range`. Fails if it meets a lock.
    pub async fn pairs(&self, range: &KeyRange, at: Timestamp) -> Result<Vec<KvPair>> {
        let request = ScanRequest { version: at.get(), limit: 1 << 20, ..Default::default() };
        self.scan(range, request).await
    }

    async fn scan(&self, range: &KeyRange, request: ScanRequest) -> Result<Vec<KvPair>> {
        let scan = async |store: TikvClient<Channel>, context, start_key, end_key| {
            let request = ScanRequest { context, start_key, end_key, ..request.clone() };
            let mut store = store.max_decoding_message_size(usize::MAX);
            let reply = store.kv_scan(request).await?.into_inner();
            ensure!(reply.region_error.is_none(), "{:?}", reply.region_error);
            ensure!(reply.error.is_none(), "cannot scan keys: {:?}", reply.error);
            Ok(reply.pairs)
        };
        let pairs = self.in_each_region(range, scan).await?;
        let error = pairs.iter().find_map(|pair| pair.error.as_ref());
        ensure!(error.is_none(), "cannot read a key: {error:?}");
        Ok(pairs)
    }

    /// Every commit and rollback record of `key`.
    pub async fn history(&self, key: &Key) -> Result<Vec<MvccWrite>> {
        let request = kvrpcpb::MvccGetByKeyRequest { context: None, key: key.clone().into_bytes() };
        let reply = call!(self, key, mvcc_get_by_key, request.clone())?;
        ensure!(reply.error.is_empty(), "cannot read {key}: {}", reply.error);
        Ok(reply.info.unwrap_or_default().writes)
    }

    /// Every key of `range` that has a value now, with the timestamp of each Put of it.
    pub async fn commits(&self, range: &KeyRange) -> Result<Vec<(Key, u64)>> {
        let read = async |key: Key| {
            let mut records = self.history(&key).await?;
            records.retain(|record| record.r#type() == kvrpcpb::Op::Put);
            anyhow::Ok(Vec::from_iter(records.iter().map(|put| (key.clone(), put.commit_ts))))
        };
        stream::iter(self.keys(range, 1 << 20).await?).map(read).buffered(16).try_concat().await
    }

    /// The resolved timestamp of the region of `key`, at its leader.
    pub async fn resolved_ts(&self, key: &Key) -> Result<Timestamp> {
        let [start_key, end_key] =
            [key.clone(), key.successor()].map(|it| it.encode().into_bytes());
        let request = kvrpcpb::StoreSafeTsRequest {
            key_range: Some(kvrpcpb::KeyRange { start_key, end_key }),
        };
        let ask = async |mut store: TikvClient<Channel>, _, _: &Route| {
            Ok(store.get_store_safe_ts(request.clone()).await?.into_inner().safe_ts)
        };
        self.at_leader(key, ask).await.map(Timestamp::new)
    }

    pub async fn ping_store(&self, address: &str) -> Result<()> {
        let request = kvrpcpb::StoreSafeTsRequest::default();
        Ok(TikvClient::new(self.channel(address)?).get_store_safe_ts(request).await.map(drop)?)
    }

    /// Makes a store flush its log backup.
    pub async fn flush(&self, store: u64) -> Result<()> {
        let mut store = LogBackupClient::new(self.channel(&self.store_address(store).await?)?);
        Ok(store.flush_now(FlushNowRequest {}).await.map(drop)?)
    }

    /// Runs `call` on the leader of `key` until it succeeds. Use [`call!`].
    pub async fn at_leader<R>(
        &self,
        key: &Key,
        call: impl AsyncFn(TikvClient<Channel>, Context, &Route) -> Result<R>,
    ) -> Result<R> {
        let mut known = self.known_route(key);
        let attempt = async || {
            let route = match known.take() {
                Some(route) => route,
                None => self.route(key).await?,
            };
            let store = self.channel(&self.store_address(route.leader.store_id).await?)?;
            let context = Context {
                region_id: route.region.id,
                region_epoch: route.region.region_epoch,
                peer: Some(route.leader),
                api_version: if self.api() == Api::V2 { ApiVersion::V2 } else { ApiVersion::V1 }
                    .into(),
                ..Default::default()
            };
            call(TikvClient::new(store), context, &route).await
        };
        retry(PATIENCE, attempt).await.with_context(|| format!("cannot reach {key}"))
    }

    /// Calls `scan` with the bounds of each region's share of `range`.
    async fn in_each_region<T>(
        &self,
        range: &KeyRange,
        scan: impl AsyncFn(TikvClient<Channel>, Option<Context>, Bytes, Bytes) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let (mut found, mut start) = (Vec::new(), range.start().clone());
        loop {
            // No retry mends a bound that does not decode.
            self.route(&start).await?.end()?;
            let scan_one = async |store, context, route: &Route| {
                let stop = route.end()?.into_iter().chain(range.end().cloned()).min();
                let end_key = stop.clone().map(Key::into_bytes).unwrap_or_default();
                Ok((scan(store, Some(context), start.clone().into_bytes(), end_key).await?, stop))
            };
            let (items, stop) = self.at_leader(&start, scan_one).await?;
            found.extend(items);
            match stop {
                Some(stop) if Some(&stop) != range.end() => start = stop,
                _ => return Ok(found),
            }
        }
    }
}
