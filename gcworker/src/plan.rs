//! What a round would do, worked out without changing anything.

use gcutil::{Blocker, GcState, Timestamp};

use crate::{Backend, Config, Error, Outcome, Refusal, Step};

/// A forecast of a round that starts now.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Plan {
    /// PD's time.
    pub now: Timestamp,
    /// Where garbage collection stands.
    pub state: GcState,
    /// The safe point that the retention allows.
    pub target: Timestamp,
    /// The safe point that PD is expected to grant.
    pub safe_point: Timestamp,
    /// What keeps that below the target.
    pub limited_by: Option<Blocker>,
    /// How the round would end, if nothing fails.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub outcome: Outcome,
    /// Why the round would not run at all.
    pub refusal: Option<Refusal>,
}

impl Plan {
    pub(crate) async fn draw(backend: &Backend, config: &Config) -> Result<Self, Error> {
        let now = backend.clock.now().await.map_err(Step::Inspect.failed())?;
        let state = backend.safe_points.state().await.map_err(Step::Inspect.failed())?;
        let refusal = find_refusal(backend, config).await?;
        let target = now.saturating_sub(config.retention);
        let (safe_point, limited_by) = state.limit(target);
        let outcome = if refusal.is_some() {
            Outcome::Refused
        } else if target <= state.gc_safe_point {
            Outcome::Waiting { resumes_at: state.gc_safe_point.saturating_add(config.retention) }
        } else if safe_point <= state.gc_safe_point {
            Outcome::Blocked
        } else {
            Outcome::Advanced
        };
        Ok(Self { now, state, target, safe_point, limited_by, outcome, refusal })
    }
}

pub(crate) async fn find_refusal(
    backend: &Backend,
    config: &Config,
) -> Result<Option<Refusal>, Error> {
    let neighbours = backend.safe_points.neighbours().await.map_err(Step::Inspect.failed())?;
    Ok(Refusal::find(&neighbours, config))
}
