//! One queue of pieces for each store, so that the others can run ahead of a slow one.

use std::collections::{BTreeMap, VecDeque};

use crate::StoreId;
use crate::listing::Piece;

pub(super) struct StoreQueues {
    /// Leaderless regions share the queue of no store.
    by_store: BTreeMap<Option<StoreId>, StoreQueue>,
    /// Walks in flight per queue.
    width: usize,
    queued: usize,
}

#[derive(Default)]
struct StoreQueue {
    waiting: VecDeque<Piece>,
    in_flight: usize,
    outages_in_a_row: usize,
    /// Every further piece would spend a whole retry budget to learn the same.
    is_closed: bool,
}

/// What a finished walk says about its store.
#[derive(Clone, Copy)]
pub(super) enum StoreHealth {
    Answered,
    Unavailable,
}

impl StoreQueues {
    pub(super) fn new(width: usize) -> Self {
        Self { by_store: BTreeMap::new(), width, queued: 0 }
    }

    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    /// Tells whether pieces have been passed over because their store seems to be down.
    pub(super) fn any_closed(&self) -> bool {
        self.by_store.values().any(|queue| queue.is_closed)
    }

    /// Returns the piece if it can start at once, and otherwise queues it.
    pub(super) fn admit(&mut self, piece: Piece) -> Option<Piece> {
        let queue = self.by_store.entry(piece.region.leader).or_default();
        if queue.is_closed {
            None
        } else if queue.in_flight < self.width {
            queue.in_flight += 1;
            Some(piece)
        } else {
            queue.waiting.push_back(piece);
            self.queued += 1;
            None
        }
    }

    /// Returns the piece that takes the place of one that has ended on `store`.
    pub(super) fn finish(&mut self, store: Option<StoreId>, health: StoreHealth) -> Option<Piece> {
        let queue = self.by_store.entry(store).or_default();
        queue.outages_in_a_row = match health {
            StoreHealth::Answered => 0,
            StoreHealth::Unavailable => queue.outages_in_a_row + 1,
        };
        if queue.outages_in_a_row >= self.width.max(FEWEST_OUTAGES_TO_CLOSE) {
            queue.is_closed = true;
            self.queued -= std::mem::take(&mut queue.waiting).len();
        }
        let next = queue.waiting.pop_front();
        match next {
            Some(_) => self.queued -= 1,
            None => queue.in_flight -= 1,
        }
        next
    }
}

/// Fewer failures in a row may be a few bad regions on a good store.
const FEWEST_OUTAGES_TO_CLOSE: usize = 16;
