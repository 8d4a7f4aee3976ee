//! Asking about each transaction once, however many regions it touched.

use std::num::NonZeroUsize;
use std::sync::Arc;

use gcutil::{Key, Lock, Result, Timestamp};
use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::verdict::Fate;

/// This many take about 15 MiB. Forgetting costs only a repeated question.
const MOST_TRANSACTIONS: NonZeroUsize = NonZeroUsize::new(65_536).unwrap();

/// The primary is part of the name, because a pessimistic lock may point at a former one.
type TxnName = (Timestamp, Key);

/// `None` if the inquiry ended in a fate that holds only for the lock and policy that began it.
type Answer = Arc<OnceCell<Result<Option<Fate>>>>;

/// Remembers final outcomes, and lets concurrent askers share one inquiry.
pub(crate) struct VerdictCache(Mutex<LruCache<TxnName, Answer>>);

impl VerdictCache {
    pub(crate) fn new() -> Self {
        Self(Mutex::new(LruCache::sparse(MOST_TRANSACTIONS)))
    }

    /// Returns the known outcome of `lock`'s transaction, or else what `inquire` finds.
    ///
    /// Those who wait on an inquiry share its failure too. Otherwise each in
    /// turn would spend a retry budget on the same unreachable primary.
    pub(crate) async fn fate_of<F>(&self, lock: &Lock, inquire: impl Fn() -> F) -> Result<Fate>
    where
        F: Future<Output = Result<Fate>>,
    {
        let name = (lock.start_ts, lock.primary.detached());
        let answer = self.0.lock().get_or_insert_ref(&name, Answer::default).clone();
        let mut own_fate = None;
        let shared = answer.get_or_init(|| async {
            let fate = inquire().await;
            if let Ok(ended @ (Fate::Ended(_) | Fate::NeverCommitted)) = fate {
                return Ok(Some(ended));
            }
            self.0.lock().pop(&name);
            own_fate = Some(fate?);
            Ok(None)
        });
        match (shared.await.clone()?, own_fate) {
            (Some(fate), _) | (None, Some(fate)) => Ok(fate),
            (None, None) => inquire().await,
        }
    }
}
