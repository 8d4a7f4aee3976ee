//! The etcd that PD embeds.

use anyhow::Result;
use bytes::Bytes;
use gcutil::{Key, KeyRange};
use locktide_proto::etcdserverpb::kv_client::KvClient;
use locktide_proto::etcdserverpb::{DeleteRangeRequest, PutRequest, RangeRequest};

use super::Wire;

impl Wire {
    /// The values of the keys that begin with `prefix`, in the order of their creation.
    pub async fn etcd_values(&self, prefix: &str) -> Result<Vec<Bytes>> {
        let range_end = KeyRange::prefix(prefix).end().cloned().map(Key::into_bytes);
        let (key, range_end) = (prefix.to_owned().into(), range_end.unwrap_or_default());
        let request = RangeRequest { key, range_end, ..Default::default() };
        let read = async |etcd, _| Ok(KvClient::new(etcd).range(request.clone()).await?);
        let mut entries = self.at_pd(read).await?.into_inner().kvs;
        entries.sort_by_key(|entry| entry.create_revision);
        Ok(entries.into_iter().map(|entry| entry.value).collect())
    }

    pub async fn etcd_put(&self, key: String, value: impl Into<Bytes>) -> Result<()> {
        let request = PutRequest { key: key.into(), value: value.into(), ..Default::default() };
        self.at_pd(async |etcd, _| Ok(KvClient::new(etcd).put(request.clone()).await.map(drop)?))
            .await
    }

    pub async fn etcd_delete(&self, key: String) -> Result<()> {
        let request = DeleteRangeRequest { key: key.into(), ..Default::default() };
        let delete = async |etcd, _| Ok(KvClient::new(etcd).delete_range(request.clone()).await?);
        self.at_pd(delete).await.map(drop)
    }
}
