//! Finding a pause that has come and gone.
//!
//! A resume deletes the pause key and leaves no trace, and a watch cannot say that it has caught
//! up. So the key is read as of each revision since the last look.

use futures::{StreamExt, TryStreamExt, stream};
use gcutil::Result;
use locktide_proto::etcdserverpb::RangeRequest;

use super::Etcd;
use super::kv::revision_in;
use super::ops::{Keys, read, when};

/// etcd's limit on the operations of a transaction.
const READS_PER_TXN: usize = 128;
const TXNS_AT_ONCE: usize = 4;
/// An idle PD makes this many in a day. After a longer gap it is cheaper to assume a pause.
const MOST_REVISIONS: i64 = 1 << 16;

impl Etcd {
    /// Returns the present revision, if `key` is known not to have existed in it, nor at any time
    /// after `since`.
    pub(super) async fn absent_through(
        &self,
        key: &str,
        since: Option<i64>,
    ) -> Result<Option<i64>> {
        let at = |revision| RangeRequest { revision, keys_only: true, ..Keys::one(key).request() };
        let present = self.range(at(0)).await?;
        let last = revision_in(present.header)?;
        let since = since.unwrap_or(last);
        if !present.kvs.is_empty() || !(0..=MOST_REVISIONS).contains(&last.saturating_sub(since)) {
            return Ok(None);
        }
        let look = |first: i64| {
            let reads = (first..last).take(READS_PER_TXN).map(|revision| read(at(revision)));
            self.txn("look for a past pause", when([], Vec::from_iter(reads)))
        };
        let firsts = (since.saturating_add(1)..last).step_by(READS_PER_TXN);
        let looks = stream::iter(firsts).map(look).buffered(TXNS_AT_ONCE);
        match looks.try_any(|reply| std::future::ready(reply.found_any())).await {
            Ok(has_existed) => Ok((!has_existed).then_some(last)),
            // If etcd answers for the present, then it is the past that has been compacted.
            Err(_) => self.range(at(0)).await.map(|_| None),
        }
    }
}
