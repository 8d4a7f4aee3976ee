//! When a store's claim counts: once the same process has flushed again.
//!
//! After a failed upload, TiKV uploads only the files of the failed attempt, and yet publishes its
//! current checkpoints. Nothing on the wire marks such a table. But the flush after it starts by
//! taking every file that is left, so its success makes the earlier table true:
//!
//! ```text
//! time       100     110        120        121
//! store      fails   commit C   retries    flushes
//! uploads                       up to 100  up to 121
//! claims                        120        121
//! counts                                   120
//! ```
//!
//! A restart or a pause in between discards those files. So claims are confirmed only within one
//! unbroken subscription, or between polls of one process, and a pause ends the whole session.
//!
//! A table names no flush, spans messages, and is sent again to each new subscriber. Two things show
//! that one is newer than a claim: a value that PD issued after the claim arrived, and a higher
//! value for the same region. The second serves a store whose every region has a lock.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use gcutil::backup::Flushed;
use gcutil::{KeyRange, StoreId, Timestamp};

/// A table this small comes in one message. A larger one might name a range in two, once for a
/// region that is no more.
const FEW_REGIONS: usize = 512;

/// Follows one ordered sequence of tables from one process. Dropping it voids what is unconfirmed.
pub(crate) struct Claims {
    source: Arc<Source>,
    first_received_at: Timestamp,
    /// Each region's unconfirmed value and when it first arrived, while there are few.
    recent: HashMap<KeyRange, (Timestamp, Timestamp)>,
}

/// It changes only while the session's progress is locked, or to void claims, so needs no ordering.
#[derive(Debug)]
struct Source {
    store: StoreId,
    /// The claims that had arrived by this time are true.
    confirmed_up_to: AtomicU64,
    has_ended: AtomicBool,
}

/// Says of the claims in one message who made them, and whether they have come true.
#[derive(Debug)]
pub(crate) struct Receipt {
    source: Arc<Source>,
    received_at: Timestamp,
}

impl Claims {
    pub(crate) fn new(store: StoreId) -> Self {
        let source = Source { store, confirmed_up_to: 0.into(), has_ended: false.into() };
        Self { source: source.into(), first_received_at: Timestamp::MAX, recent: HashMap::new() }
    }

    pub(crate) fn confirmed_up_to(&self) -> Timestamp {
        Timestamp::new(self.source.confirmed_up_to.load(Relaxed))
    }

    /// If `entries` show a new flush, returns the time of arrival up to which they confirm claims.
    pub(crate) fn confirmed_by(&self, entries: &[Flushed]) -> Option<Timestamp> {
        let newest = entries.iter().map(|entry| entry.checkpoint.prev()).max();
        let risen = entries.iter().filter_map(|entry| {
            let &(claimed, received_at) = self.few()?.get(&entry.range)?;
            (entry.checkpoint > claimed).then_some(received_at)
        });
        let up_to = risen.max().max(newest)?;
        (up_to >= self.first_received_at && up_to > self.confirmed_up_to()).then_some(up_to)
    }

    /// Tells whether `entries` are seen to be more than a repeat.
    pub(crate) fn has_news(&self, entries: &[Flushed]) -> bool {
        self.few().filter(|recent| !recent.is_empty()).is_some_and(|recent| {
            entries.iter().any(|it| recent.get(&it.range).is_none_or(|&(v, _)| v != it.checkpoint))
        })
    }

    pub(crate) fn confirm(&mut self, up_to: Timestamp) {
        self.source.confirmed_up_to.fetch_max(up_to.get(), Relaxed);
        self.recent.retain(|_, &mut (_, received_at)| received_at > up_to);
    }

    /// Takes in `entries`. PD must have issued `now` after they arrived.
    pub(crate) fn receive(&mut self, entries: &[Flushed], now: Timestamp) -> Arc<Receipt> {
        self.first_received_at = self.first_received_at.min(now);
        for entry in entries {
            if self.few().is_some() {
                let (claimed, _) =
                    self.recent.entry(entry.range.clone()).or_insert((entry.checkpoint, now));
                *claimed = entry.checkpoint.max(*claimed);
            }
        }
        Arc::new(Receipt { source: self.source.clone(), received_at: now })
    }

    fn few(&self) -> Option<&HashMap<KeyRange, (Timestamp, Timestamp)>> {
        (self.recent.len() < FEW_REGIONS).then_some(&self.recent)
    }
}

impl Drop for Claims {
    fn drop(&mut self) {
        self.source.has_ended.store(true, Relaxed);
    }
}

impl Receipt {
    pub(crate) fn store(&self) -> StoreId {
        self.source.store
    }

    pub(crate) fn is_confirmed(&self) -> bool {
        self.received_at.get() <= self.source.confirmed_up_to.load(Relaxed)
    }

    /// Tells whether the claims are unconfirmed, and may yet be confirmed.
    pub(crate) fn is_pending(&self) -> bool {
        !self.is_confirmed() && !self.source.has_ended.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table(values: impl IntoIterator<Item = (usize, u64)>) -> Vec<Flushed> {
        let range = |region: usize| KeyRange::prefix(format!("{region:05}").into_bytes());
        values.into_iter().map(|(at, ts)| Flushed::new(range(at), Timestamp::new(ts))).collect()
    }

    #[test]
    fn neither_a_repeat_nor_the_rest_of_a_table_confirms_it() {
        let mut claims = Claims::new(StoreId(1));
        claims.receive(&table([(0, 10), (1, 20), (1, 25)]), Timestamp::new(30));

        assert_eq!(claims.confirmed_by(&table([(0, 10), (1, 20), (1, 25)])), None);
        assert_eq!(claims.confirmed_by(&table([(2, 29)])), None);
        assert_eq!(claims.confirmed_by(&table([(2, 31)])), Some(Timestamp::new(30)));
    }

    #[test]
    fn a_region_that_rises_confirms_only_what_had_arrived_with_it() {
        let mut claims = Claims::new(StoreId(1));
        let first = claims.receive(&table([(0, 10)]), Timestamp::new(30));
        let second = claims.receive(&table([(1, 20)]), Timestamp::new(40));

        claims.confirm(claims.confirmed_by(&table([(0, 11)])).unwrap());
        assert!(first.is_confirmed() && second.is_pending());

        drop(claims);
        assert!(first.is_confirmed() && !second.is_confirmed() && !second.is_pending());
    }

    #[test]
    fn a_range_that_one_large_table_names_twice_confirms_nothing() {
        let mut claims = Claims::new(StoreId(1));
        claims.receive(&table((0..1024).map(|region| (region, 10))), Timestamp::new(30));

        assert_eq!(claims.confirmed_by(&table([(0, 20)])), None);
    }
}
