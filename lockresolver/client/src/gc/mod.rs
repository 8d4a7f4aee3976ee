//! Safe points and holds, on either generation of PD.
//!
//! | | Legacy (every release up to 8.5) | New |
//! |---|---|---|
//! | Claim | a service safe point named `gc_worker` | `AdvanceTxnSafePoint` |
//! | Publish to readers | we write a key in etcd | PD writes it |
//! | Hold | a service safe point | a GC barrier |
//! | A hold that is too old | is dropped, or even stored, in silence | is refused |
//!
//! PD can be upgraded under a running daemon, so every operation first asks which one it is. Only
//! `Unimplemented` means legacy: after a timeout, writing the readers' key on a new PD would
//! bypass its barriers. The answer can be stale by the next request. New PD emulates the legacy
//! calls, and an older member that takes the lead answers the new ones with `Unimplemented`.

mod barriers;
mod guard;
mod keyspace_holds;
mod legacy;
mod neighbours;
mod purge;
mod stored;

use std::time::Duration;

use gcutil::{
    Error, ErrorKind, GcState, Grant, Hold, Holds, Neighbours, PdApi, Result, SafePoints, Swept,
    Timestamp, async_trait,
};

pub use self::guard::HoldGuard;
use crate::{Client, invalid, refused};

/// The name under which legacy PD keeps the GC worker's claim. New PD reserves it.
const CLAIM_ID: &str = "gc_worker";
/// To PD this TTL means "never expires".
const FOREVER: i64 = i64::MAX;

#[async_trait]
impl SafePoints for Client {
    async fn state(&self) -> Result<GcState> {
        self.state_from(barriers::probe(self.pd()).await?.as_ref()).await
    }

    async fn neighbours(&self) -> Result<Neighbours> {
        neighbours::find(self).await
    }

    async fn advance_txn_safe_point(&self, target: Timestamp) -> Result<Grant> {
        // Neither generation checks this, and the move cannot be undone.
        self.pd().ensure_reached("the safe point", target).await?;
        if let Some(listing) = barriers::probe(self.pd()).await?
            && let Some(grant) = if_supported(barriers::claim(self, &listing, target).await)?
        {
            return Ok(grant);
        }
        let grant = legacy::claim(self, target).await;
        // After an upgrade in the middle, only a claim through new PD counts, and reaches its readers.
        match barriers::probe(self.pd()).await {
            Ok(Some(listing)) => barriers::claim(self, &listing, target).await,
            Ok(None) => grant,
            Err(error) => grant.and(Err(error)),
        }
    }

    async fn advance_gc_safe_point(&self, swept: Swept) -> Result<Timestamp> {
        let target = swept.safe_point();
        self.pd().ensure_reached("the safe point", target).await?;
        let state = self.state().await?;
        // A claim blocks neither the holds of keyspaces, nor those that an older member of PD accepts.
        if let Some(hold) = state.holds.first()
            && hold.at.max(state.gc_safe_point) < target
        {
            let Hold { id, at, .. } = hold;
            return Err(refused(format!(
                "PD has accepted the hold {id:?} at {at}, behind this round's safe point {target}; \
                 the next round will stop there"
            )));
        }
        if state.api == PdApi::New
            && let Some(stored) = if_supported(barriers::collect(self.pd(), target).await)?
        {
            return Ok(stored);
        }
        legacy::collect(self.pd(), target).await
    }
}

impl Client {
    /// Completes what the probe found, which is nothing on legacy PD.
    async fn state_from(&self, listing: Option<&barriers::Listing>) -> Result<GcState> {
        let mut state = match listing {
            Some(listing) => listing.state(self.pd()).await?,
            None => legacy::state(self).await?,
        };
        state.holds.extend(keyspace_holds::list(self).await?);
        state.holds.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
        // Zero stops TiDB's own worker on legacy PD, and is nothing to new PD.
        let counts = |&start_ts: &Timestamp| listing.is_none() || start_ts > Timestamp::ZERO;
        state.tidb_min_start_ts = neighbours::tidb_min_start_ts(self.etcd()).await?.filter(counts);
        Ok(state)
    }
}

#[async_trait]
impl Holds for Client {
    async fn hold(&self, id: &str, at: Timestamp, ttl: Duration) -> Result<()> {
        check_id(id)?;
        // PD counts whole seconds, and takes zero as a request to remove the hold.
        let seconds = i64::try_from(ttl.as_nanos().div_ceil(1_000_000_000)).unwrap_or(FOREVER);
        if seconds == 0 {
            return Err(invalid("a hold needs a TTL above zero"));
        }
        // PD would accept it, and it would protect no snapshot that exists.
        self.pd().ensure_reached("the hold at", at).await?;
        if let Some(listing) = barriers::probe(self.pd()).await?
            && if_supported(barriers::hold(self.pd(), &listing, id, at, seconds).await)?.is_some()
        {
            return Ok(());
        }
        legacy::hold(self, id, at, seconds).await
    }

    async fn release(&self, id: &str) -> Result<()> {
        if let Some(key) = keyspace_holds::key_of(self, id) {
            return keyspace_holds::release(self, &key).await;
        }
        check_id(id)?;
        if let Some(listing) = barriers::probe(self.pd()).await?
            && if_supported(barriers::release(self.pd(), &listing, id).await)?.is_some()
        {
            return Ok(());
        }
        legacy::release(self.pd(), id).await
    }
}

/// Returns nothing if an older member has taken PD's lead since the probe.
fn if_supported<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn check_id(id: &str) -> Result<()> {
    // PD joins the name to a path, so these parts would make it another hold's name.
    let is_plain = id.split('/').all(|part| !matches!(part, "" | "." | ".."));
    match id {
        CLAIM_ID => Err(invalid(format!("the name {id:?} is reserved for GC itself"))),
        _ if !is_plain => Err(invalid(format!(
            "{id:?} cannot name a hold: no part between slashes may be empty, \".\" or \"..\""
        ))),
        _ => Ok(()),
    }
}

fn collected(at: Timestamp, safe_point: Timestamp) -> Error {
    let message =
        format!("cannot hold {at}: GC has already claimed everything before {safe_point}");
    Error::new(ErrorKind::collected(safe_point), message)
}
