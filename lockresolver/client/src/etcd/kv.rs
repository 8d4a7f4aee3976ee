//! Reads and transactions. Every read is linearizable.

use bytes::Bytes;
use gcutil::{Error, ErrorKind, Fence, Result, Timestamp};
use locktide_proto::Channel;
use locktide_proto::etcdserverpb::kv_client::KvClient;
use locktide_proto::etcdserverpb::response_op::Response;
use locktide_proto::etcdserverpb::{
    RangeRequest, RangeResponse, ResponseHeader, TxnRequest, TxnResponse,
};
use locktide_proto::mvccpb::KeyValue;
use tonic::Status;

use super::Etcd;
use super::ops::{Keys, created_at, delete, get, put, unchanged, when};
use crate::broken;
use crate::transport::MAX_MESSAGE_BYTES;

/// Keeps each reply small enough not to slow PD down.
const PAGE_KEYS: i64 = 512;

/// A conditional write loses only to another writer's success, and writers are few.
pub(super) const MAX_RACES: usize = 8;

/// What a transaction did.
pub(super) struct TxnReply {
    /// Whether its conditions held.
    pub(super) succeeded: bool,
    /// The revision of the store afterwards.
    pub(super) revision: i64,
    /// The first entry that each read of the branch found.
    reads: Vec<Option<KeyValue>>,
}

impl TxnReply {
    fn new(reply: TxnResponse) -> Result<Self> {
        let reads = reply.responses.into_iter().filter_map(|op| match op.response? {
            Response::ResponseRange(range) => Some(range.kvs.into_iter().next()),
            _ => None,
        });
        let (succeeded, revision) = (reply.succeeded, revision_in(reply.header)?);
        Ok(Self { succeeded, revision, reads: reads.collect() })
    }

    pub(super) fn found_any(&self) -> bool {
        self.reads.iter().any(Option::is_some)
    }

    /// Takes the result of the last read that has not been taken.
    pub(super) fn take_read(&mut self) -> Result<Option<KeyValue>> {
        self.reads.pop().ok_or_else(|| broken("etcd left a read out of its answer"))
    }
}

impl Etcd {
    pub(crate) async fn get(&self, key: impl AsRef<[u8]>) -> Result<Option<KeyValue>> {
        Ok(self.range(Keys::one(key).request()).await?.kvs.pop())
    }

    /// Returns the entries under `prefix` as of one revision, in key order.
    pub(crate) async fn list(&self, prefix: impl AsRef<[u8]>) -> Result<Vec<KeyValue>> {
        Ok(self.list_at(prefix, None).await?.0)
    }

    /// Raises the decimal number at `key` to at least `number`, unless `guard` is no longer as it was.
    pub(crate) async fn raise_decimal(
        &self,
        key: &str,
        number: u64,
        (guard, as_it_was): (&str, Option<&KeyValue>),
    ) -> Result<()> {
        for _ in 0..MAX_RACES {
            let seen = self.get(key).await?;
            if published_timestamp(seen.as_ref())?.get() >= number {
                return Ok(());
            }
            let conditions = [unchanged(key, seen.as_ref()), unchanged(guard, as_it_was)];
            let raise = when(conditions, [put(key, number.to_string())]);
            if self.txn(&format!("write {key}"), raise).await?.succeeded {
                return Ok(());
            }
            if self.get(guard).await?.as_ref() != as_it_was {
                return Err(contended(guard));
            }
        }
        Err(contended(key))
    }

    /// Deletes the key of `seen`, unless it has been written since.
    pub(crate) async fn remove_if_unchanged(&self, seen: &KeyValue) -> Result<()> {
        let remove = when([unchanged(&seen.key, Some(seen))], [delete(Keys::one(&seen.key))]);
        self.txn(&format!("delete {}", seen.key.escape_ascii()), remove).await.map(drop)
    }

    /// Lists `prefix` at `revision`, or else at the current one, which it also returns.
    pub(super) async fn list_at(
        &self,
        prefix: impl AsRef<[u8]>,
        revision: Option<i64>,
    ) -> Result<(Vec<KeyValue>, i64)> {
        let revision = revision.unwrap_or(0);
        let mut request =
            RangeRequest { limit: PAGE_KEYS, revision, ..Keys::prefix(prefix).request() };
        let mut entries = Vec::new();
        loop {
            let page = self.range(request.clone()).await?;
            if request.revision == 0 {
                request.revision = revision_in(page.header)?;
            }
            // Callers cut the prefix from each key, and the loop ends because each page moves on.
            let is_asked = |key: &Bytes| request.key <= *key && *key < request.range_end;
            if !page.kvs.iter().all(|entry| is_asked(&entry.key)) {
                return Err(broken("etcd listed a key that was not asked for"));
            }
            let next = page.kvs.last().map(|last| [&last.key[..], &[0]].concat());
            entries.extend(page.kvs);
            if !page.more {
                return Ok((entries, request.revision));
            }
            request.key = next.ok_or_else(|| broken("etcd sent an empty page of a list"))?.into();
        }
    }

    pub(super) async fn range(&self, request: RangeRequest) -> Result<RangeResponse> {
        let what = format!("read {}", request.key.escape_ascii());
        let request = &request;
        let attempt = |channel: Channel| async move {
            let reply = kv_client(channel.clone()).range(request.clone()).await?.into_inner();
            self.check_answer(channel, reply.header.as_ref()).await.map(|()| reply)
        };
        self.call(&what, attempt).await
    }

    pub(super) async fn txn(&self, what: &str, request: TxnRequest) -> Result<TxnReply> {
        let request = &request;
        let attempt = |channel: Channel| async move {
            self.check_member(channel.clone()).await?;
            self.send_txn(channel, request).await
        };
        TxnReply::new(self.call(what, attempt).await?)
    }

    async fn send_txn(
        &self,
        channel: Channel,
        request: &TxnRequest,
    ) -> Result<TxnResponse, Status> {
        let reply = kv_client(channel.clone()).txn(request.clone()).await?.into_inner();
        self.check_answer(channel, reply.header.as_ref()).await.map(|()| reply)
    }

    /// Runs a transaction that has `fence` as one more condition, and fails if that one is broken.
    pub(super) async fn fenced(
        &self,
        fence: &Fence,
        what: &str,
        mut request: TxnRequest,
    ) -> Result<TxnReply> {
        request.compare.push(created_at(&fence.key, fence.revision));
        request.failure.push(get(&fence.key));
        let mut reply = TxnReply::new(self.call(what, |it| self.send_txn(it, &request)).await?)?;
        let stands = reply.succeeded
            || reply.take_read()?.is_some_and(|entry| entry.create_revision == fence.revision);
        if !stands {
            let message = format!("cannot {what}: this process has lost its place in the election");
            return Err(Error::new(ErrorKind::Deposed, message));
        }
        Ok(reply)
    }
}

/// The error after [`MAX_RACES`] lost races.
pub(super) fn contended(key: impl AsRef<[u8]>) -> Error {
    let message = format!("another process keeps writing {} in etcd", key.as_ref().escape_ascii());
    Error::new(ErrorKind::Unavailable, message)
}

/// Reads a timestamp that is kept as decimal text.
pub(crate) fn decimal_timestamp(entry: &KeyValue) -> Result<Timestamp> {
    let unreadable =
        || broken(format!("the etcd key {} holds no timestamp", entry.key.escape_ascii()));
    parse_decimal(&entry.value).map(Timestamp::new).ok_or_else(unreadable)
}

/// Reads the readers' safe point. An absent or empty value is zero, as it is to client-go.
pub(crate) fn published_timestamp(entry: Option<&KeyValue>) -> Result<Timestamp> {
    entry.filter(|entry| !entry.value.is_empty()).map_or(Ok(Timestamp::ZERO), decimal_timestamp)
}

pub(super) fn parse_decimal(value: &[u8]) -> Option<u64> {
    str::from_utf8(value).ok()?.parse().ok()
}

fn kv_client(channel: Channel) -> KvClient<Channel> {
    KvClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

pub(super) fn revision_in(header: Option<ResponseHeader>) -> Result<i64> {
    let revision = header.map(|header| header.revision).filter(|&revision| revision > 0);
    revision.ok_or_else(|| broken("etcd's answer names no revision"))
}
