//! Judging a store's table of checkpoints: whether to believe it, and when it was made.
//!
//! **Belief.** A table names no task and outlives one. And a pause discards a store's files but not
//! its values, which its first flush after the resume publishes beside fresh ones. A new owner
//! cannot know of either, so each value from before the session is doubted. It is believed only in
//! a table that follows a fresh one, where it can be nothing but a pinned region's.
//!
//! **Time.** A region is pinned if it trails the flush that reported it, but the table does not say
//! when that was. Its arrival will not do alone, because uploads can be slow and tables are sent
//! again to new subscribers. Regions without locks all carry the flush's own timestamp, so a
//! newest value that many share dates the table exactly. A store with few regions has no such
//! value, and there the arrival has to serve.
//!
//! A store also sends its table to every subscriber when a new one comes. That looks just like a
//! flush in which every region is pinned, so it takes two repeats to count as one.

use std::sync::Arc;

use gcutil::backup::Flushed;
use gcutil::{Error, ErrorKind, Result, StoreId, Timestamp};

use super::confirmation::{Claims, Receipt};

/// One transaction rarely has locks in every region of a store that leads this many.
const MANY_REGIONS: usize = 16;

/// How part of a table arrived.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    /// The store sent it unasked, as it does after a flush.
    Pushed,
    /// It opens a new subscription, and may be a whole flush period old.
    Initial,
    /// It answers a poll, and may be as old.
    Polled,
}

/// The judgement of part of a table.
#[derive(Clone, Debug)]
pub(crate) struct Reading {
    pub(crate) arrival: Arrival,
    pub(crate) received_at: Timestamp,
    pub(crate) flushed_at: Timestamp,
    pub(crate) receipt: Arc<Receipt>,
    doubted_up_to: Timestamp,
    /// Whether it has just confirmed earlier claims.
    pub(crate) confirms: bool,
    /// What had arrived by this time came from earlier flushes.
    pub(crate) confirmed_up_to: Timestamp,
}

impl Reading {
    pub(crate) fn believes(&self, entry: &Flushed) -> bool {
        entry.checkpoint > self.doubted_up_to
    }
}

/// Follows one ordered sequence of a store's tables. A subscription and polls overtake each other,
/// so each has its own.
pub(crate) struct TableReader {
    pub(crate) claims: Claims,
    doubted_up_to: Timestamp,
    /// When the first value later than that arrived.
    fresh_at: Timestamp,
    newest: Timestamp,
    is_newest_common: bool,
    /// The messages that were pushed since the last one with anything new.
    repeats: u32,
}

impl TableReader {
    pub(crate) fn new(store: StoreId, doubted_up_to: Timestamp) -> Self {
        Self {
            claims: Claims::new(store),
            doubted_up_to,
            fresh_at: Timestamp::MAX,
            newest: Timestamp::ZERO,
            is_newest_common: false,
            repeats: 0,
        }
    }

    /// Judges `entries`. PD must have issued `now` after they arrived.
    pub(crate) fn read(
        &mut self,
        entries: &[Flushed],
        arrival: Arrival,
        now: Timestamp,
    ) -> Result<Reading> {
        let newest = entries.iter().map(|entry| entry.checkpoint).max().unwrap_or_default();
        if newest > now {
            let message = format!("checkpoint {newest} lies in the future: PD is at {now}");
            return Err(Error::new(ErrorKind::Protocol, message));
        }
        if newest > self.newest {
            (self.newest, self.is_newest_common, self.repeats) = (newest, false, 0);
        } else if self.claims.has_news(entries) {
            self.repeats = 0;
        } else if arrival == Arrival::Pushed {
            self.repeats = self.repeats.saturating_add(1);
        }
        self.is_newest_common |=
            entries.iter().filter(|entry| entry.checkpoint == self.newest).count() >= MANY_REGIONS;
        let is_dated_by_arrival =
            arrival == Arrival::Pushed && !self.is_newest_common && self.repeats != 1;
        if newest > self.doubted_up_to {
            self.fresh_at = self.fresh_at.min(now);
        }
        let confirmed =
            self.claims.confirmed_by(entries).inspect(|&up_to| self.claims.confirm(up_to));
        Ok(Reading {
            arrival,
            received_at: now,
            flushed_at: if is_dated_by_arrival { now } else { self.newest },
            receipt: self.claims.receive(entries, now),
            doubted_up_to: if newest > self.fresh_at {
                Timestamp::ZERO
            } else {
                self.doubted_up_to
            },
            confirms: confirmed.is_some(),
            confirmed_up_to: self.claims.confirmed_up_to(),
        })
    }
}
