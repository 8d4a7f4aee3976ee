//! A say, before each claim, for whoever knows more than the holds.

use std::time::Duration;

use gcutil::{Result, async_trait};

use crate::Plan;

/// Looks at a round before it claims anything. See [`Backend::checked_by`](crate::Backend::checked_by).
///
/// A claim cannot be taken back, so this is the last moment at which to place a hold.
#[async_trait]
pub trait ClaimCheck: Send + Sync {
    /// Decides on the round that `plan` forecasts. An error fails it, with nothing claimed.
    async fn check(&self, plan: &Plan) -> Result<Clearance>;
}

/// The answer of a [`ClaimCheck`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clearance {
    /// The round may claim.
    Go,
    /// Wait this long, plan afresh, and ask again. The check must bound its own waiting.
    AskAgainIn(Duration),
}
