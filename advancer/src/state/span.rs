//! What is known of one span of keys: the highest claim, and how much of it is confirmed.

use std::sync::Arc;

use gcutil::{StoreId, Timestamp};

use super::confirmation::Receipt;

/// The highest checkpoint that a store has claimed for a span, confirmed or not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    pub(crate) checkpoint: Timestamp,
    /// The store that claimed it. `None` while the span is where the map began.
    pub(crate) store: Option<StoreId>,
}

#[derive(Clone, Debug)]
pub(crate) struct Claim {
    pub(crate) checkpoint: Timestamp,
    pub(crate) receipt: Arc<Receipt>,
}

/// There is one for each region, so it is kept small.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Span {
    /// Outside the task's ranges.
    Gap,
    /// Still at the checkpoint that the session began with.
    Unreported(Timestamp),
    Claimed {
        highest: Claim,
        /// A lower claim that awaits its own store's next flush. Without it, a region that keeps
        /// moving between stores would never count.
        lower: Option<Box<Claim>>,
        /// What was confirmed when the span last changed.
        floor: Timestamp,
    },
}

impl PartialEq for Claim {
    fn eq(&self, other: &Self) -> bool {
        self.checkpoint == other.checkpoint && Arc::ptr_eq(&self.receipt, &other.receipt)
    }
}

impl Span {
    pub(crate) fn mark(&self) -> Option<Mark> {
        match self {
            Self::Gap => None,
            &Self::Unreported(checkpoint) => Some(Mark { checkpoint, store: None }),
            Self::Claimed { highest: Claim { checkpoint, receipt }, .. } => {
                Some(Mark { checkpoint: *checkpoint, store: Some(receipt.store()) })
            }
        }
    }

    /// Returns the timestamp up to which every commit in the span is in storage.
    pub(crate) fn confirmed(&self) -> Option<Timestamp> {
        match self {
            Self::Gap => None,
            Self::Unreported(checkpoint) => Some(*checkpoint),
            Self::Claimed { highest, lower, floor } => {
                let claims = [highest].into_iter().chain(lower.as_deref());
                let confirmed = claims.filter(|claim| claim.receipt.is_confirmed());
                Some(confirmed.map(|claim| claim.checkpoint).fold(*floor, Timestamp::max))
            }
        }
    }

    pub(crate) fn note(&mut self, new: &Claim) {
        let Some(confirmed) = self.confirmed().filter(|&it| it <= new.checkpoint) else { return };
        let Self::Claimed { highest, lower, floor } = self else {
            *self = Self::Claimed { highest: new.clone(), lower: None, floor: confirmed };
            return;
        };
        *floor = confirmed;
        let is_awaited = |claim: &Claim| claim.receipt.is_pending() && claim.checkpoint > confirmed;
        lower.take_if(|claim| !is_awaited(claim));
        // Of two equal claims by one store, the earlier is confirmed first.
        let is_repeat = new.checkpoint == highest.checkpoint
            && new.receipt.store() == highest.receipt.store()
            && highest.receipt.is_pending();
        if is_repeat {
            return;
        }
        let mut loser = new.clone();
        if loser.checkpoint >= highest.checkpoint {
            std::mem::swap(&mut loser, highest);
        }
        if lower.is_none() && is_awaited(&loser) {
            *lower = Some(Box::new(loser));
        }
    }
}
