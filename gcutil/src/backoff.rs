//! Pauses between attempts, and the budget that ends them.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::{Error, Result};

/// Doubling pauses with jitter, for as long as a budget lasts.
///
/// The budget is time since the first failure, so slow attempts spend it too.
/// Each draws its jitter from [`fastrand`]'s generator of the thread, so callers
/// who fail together do not retry together. A simulation seeds that to replay exactly.
#[derive(Clone, Debug)]
pub struct Backoff {
    next_pause: Duration,
    longest_pause: Duration,
    budget: Duration,
    first_failure: Option<Instant>,
    jitter: fastrand::Rng,
}

impl Backoff {
    /// Starts at `first_pause`. A `budget` of [`Duration::MAX`] never runs out.
    pub fn new(first_pause: Duration, longest_pause: Duration, budget: Duration) -> Self {
        let jitter = fastrand::Rng::new();
        Self { next_pause: first_pause, longest_pause, budget, first_failure: None, jitter }
    }

    /// Fixes the jitter: all that have the same seed pause alike.
    #[must_use]
    pub fn seeded(mut self, seed: u64) -> Self {
        self.jitter.seed(seed);
        self
    }

    /// Returns the next pause, or nothing once the budget is spent.
    pub fn next_pause(&mut self) -> Option<Duration> {
        let spent = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let left = self.budget.checked_sub(spent).filter(|left| !left.is_zero())?;
        let full = self.next_pause.min(self.longest_pause);
        self.next_pause = full.saturating_mul(2);
        Some((full - (full / 2).mul_f64(self.jitter.f64())).min(left))
    }

    /// Pauses before another attempt.
    ///
    /// # Errors
    ///
    /// Returns `cause` once the budget is spent.
    pub async fn pause_after(&mut self, cause: Error) -> Result<()> {
        match self.next_pause() {
            Some(pause) => {
                sleep(pause).await;
                Ok(())
            }
            None => Err(cause.context(format!("gave up after {:?}", self.budget))),
        }
    }
}
