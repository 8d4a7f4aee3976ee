//! One queue of pieces for each store, so that the others can run ahead of a slow one.

use std::collections::{BTreeMap, VecDeque};

use crate::StoreId;
use crate::listing::Piece;

pub(super) struct Lanes {
    /// Leaderless regions share the lane of no store.
    by_store: BTreeMap<Option<StoreId>, Lane>,
    /// Walks in flight per lane.
    width: usize,
    queued: usize,
}

#[derive(Default)]
struct Lane {
    queue: VecDeque<Piece>,
    in_flight: usize,
    outages_in_a_row: usize,
    /// Every further piece would spend a whole retry budget to learn the same.
    is_closed: bool,
}

/// What a finished walk says about its store.
#[derive(Clone, Copy)]
pub(super) enum Reach {
    Answered,
    Unavailable,
}

impl Lanes {
    pub(super) fn new(width: usize) -> Self {
        Self { by_store: BTreeMap::new(), width, queued: 0 }
    }

    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    /// Tells whether pieces have been passed over because their store seems to be down.
    pub(super) fn any_closed(&self) -> bool {
        self.by_store.values().any(|lane| lane.is_closed)
    }

    /// Returns the piece if it can start at once, and otherwise queues it.
    pub(super) fn admit(&mut self, piece: Piece) -> Option<Piece> {
        let lane = self.by_store.entry(piece.region.leader).or_default();
        if lane.is_closed {
            None
        } else if lane.in_flight < self.width {
            lane.in_flight += 1;
            Some(piece)
        } else {
            lane.queue.push_back(piece);
            self.queued += 1;
            None
        }
    }

    /// Returns the piece that takes the place of one that has ended on `store`.
    pub(super) fn finish(&mut self, store: Option<StoreId>, reach: Reach) -> Option<Piece> {
        let lane = self.by_store.entry(store).or_default();
        lane.outages_in_a_row = match reach {
            Reach::Answered => 0,
            Reach::Unavailable => lane.outages_in_a_row + 1,
        };
        if lane.outages_in_a_row >= self.width.max(FEWEST_OUTAGES_TO_CLOSE) {
            lane.is_closed = true;
            self.queued -= std::mem::take(&mut lane.queue).len();
        }
        let next = lane.queue.pop_front();
        match next {
            Some(_) => self.queued -= 1,
            None => lane.in_flight -= 1,
        }
        next
    }
}

/// Fewer failures in a row may be a few bad regions on a good store.
const FEWEST_OUTAGES_TO_CLOSE: usize = 16;
