//! One store's debug service, which reads that store's own disk. A store is named by its address.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use futures::TryStreamExt;
use gcutil::{Key, KeyRange, Timestamp};
use locktide_proto::debugpb::debug_client::DebugClient;
use locktide_proto::debugpb::{self, BottommostLevelCompaction, ScanMvccResponse};
use tonic::transport::Channel;

use super::Wire;

impl Wire {
    pub async fn store_addresses(&self) -> Result<Vec<String>> {
        let mut stores = self.stores().await?;
        stores.sort_by_key(|store| store.id);
        Ok(stores.into_iter().map(|store| store.address).collect())
    }

    /// Every record and long value that `store` can read in `range`, memtables included.
    pub async fn stored(&self, store: &str, range: &KeyRange) -> Result<Vec<ScanMvccResponse>> {
        let as_stored = |key: &Key| Bytes::from([b"z", &key.encode().into_bytes()[..]].concat());
        let request = debugpb::ScanMvccRequest {
            from_key: as_stored(range.start()),
            to_key: range.end().map_or(Bytes::from_static(b"{"), as_stored),
            limit: 0,
        };
        Ok(self.debug(store)?.scan_mvcc(request).await?.into_inner().try_collect().await?)
    }

    /// One pass over a whole column family, with the threads that `tikv-ctl` asks for.
    pub async fn compact(&self, store: &str, family: &str) -> Result<()> {
        let request = debugpb::CompactRequest {
            db: debugpb::Db::Kv.into(),
            cf: family.to_owned(),
            threads: 8,
            bottommost_level_compaction: BottommostLevelCompaction::IfHaveCompactionFilter.into(),
            ..Default::default()
        };
        Ok(self.debug(store)?.compact(request).await.map(drop)?)
    }

    /// What the files of `store` say of themselves. Their names are among it.
    pub async fn file_properties(&self, store: &str) -> Result<BTreeMap<String, String>> {
        let everything = debugpb::GetRangePropertiesRequest::default();
        let reply = self.debug(store)?.get_range_properties(everything).await?.into_inner();
        Ok(reply.properties.into_iter().map(|property| (property.key, property.value)).collect())
    }

    /// Whether `store` has heard of `safe_point`. It asks PD every 10 s.
    pub async fn knows_safe_point(&self, store: &str, safe_point: Timestamp) -> Result<bool> {
        let reply = self.debug(store)?.get_metrics(debugpb::GetMetricsRequest {}).await?;
        let mut lines = reply.get_ref().prometheus.lines();
        let known = lines.find_map(|line| line.strip_prefix("tikv_gcworker_autogc_safe_point "));
        let known = known.map_or(Ok(0.0), str::parse::<f64>).context("a metric is no number")?;
        Ok(known >= safe_point.get() as f64)
    }

    /// It has no deadline, since a compaction answers only when it is done.
    fn debug(&self, store: &str) -> Result<DebugClient<Channel>> {
        let channel = self.endpoint(store)?.connect_lazy();
        Ok(DebugClient::new(channel).max_decoding_message_size(usize::MAX))
    }
}
