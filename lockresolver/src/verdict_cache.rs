//! Asking about each transaction once, however many regions it touched.

use std::collections::HashMap;
use std::sync::Arc;

use gcutil::{Key, Lock, Result, Timestamp};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::verdict::Fate;

/// Two generations of this size take about 15 MiB. Forgetting costs only a repeated question.
const GENERATION: usize = 32_768;

/// The primary is part of the name, because a pessimistic lock may point at a former one.
type TxnName = (Timestamp, Key);

/// `None` if the inquiry ended in a fate that holds only for the lock and policy that began it.
type Answer = Arc<OnceCell<Result<Option<Fate>>>>;

/// Remembers final outcomes, and lets concurrent askers share one inquiry.
#[derive(Default)]
pub(crate) struct VerdictCache {
    generations: Mutex<Generations>,
}

#[derive(Default)]
struct Generations {
    young: HashMap<TxnName, Answer>,
    old: HashMap<TxnName, Answer>,
}

impl VerdictCache {
    /// Returns the known outcome of `lock`'s transaction, or else what `inquire` finds.
    ///
    /// Those who wait on an inquiry share its failure too. Otherwise each in
    /// turn would spend a retry budget on the same unreachable primary.
    pub(crate) async fn fate_of<F>(&self, lock: &Lock, inquire: impl Fn() -> F) -> Result<Fate>
    where
        F: Future<Output = Result<Fate>>,
    {
        let name = (lock.start_ts, lock.primary.clone());
        let answer = self.generations.lock().answer_for(&name);
        let mut own_fate = None;
        let shared = answer.get_or_init(|| async {
            let fate = inquire().await;
            if let Ok(ended @ (Fate::Ended(_) | Fate::NeverCommitted)) = fate {
                return Ok(Some(ended));
            }
            self.generations.lock().forget(&name);
            own_fate = Some(fate?);
            Ok(None)
        });
        match (shared.await.clone()?, own_fate) {
            (Some(fate), _) | (None, Some(fate)) => Ok(fate),
            (None, None) => inquire().await,
        }
    }
}

impl Generations {
    fn answer_for(&mut self, name: &TxnName) -> Answer {
        if let Some(answer) = self.young.get(name) {
            return answer.clone();
        }
        let answer = self.old.remove(name).unwrap_or_default();
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
        self.young.insert((name.0, name.1.detached()), answer.clone());
        answer
    }

    fn forget(&mut self, name: &TxnName) {
        self.young.remove(name);
        self.old.remove(name);
    }
}
