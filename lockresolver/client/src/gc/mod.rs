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
//! bypass its barriers.

mod barriers;
mod guard;
mod legacy;
mod neighbours;

use std::time::Duration;

use gcutil::{
    Error, ErrorKind, GcState, Grant, Holds, Neighbours, Result, SafePoints, Swept, Timestamp,
    async_trait,
};

pub use self::guard::HoldGuard;
use crate::{Client, invalid};

/// The name under which legacy PD keeps the GC worker's claim. New PD reserves it.
const CLAIM_ID: &str = "gc_worker";
/// To PD this TTL means "never expires".
const FOREVER: i64 = i64::MAX;

#[async_trait]
impl SafePoints for Client {
    async fn state(&self) -> Result<GcState> {
        let mut state = match barriers::probe(self.pd()).await? {
            Some(state) => state,
            None => legacy::state(self).await?,
        };
        state.holds.sort_by(|a, b| (a.at, &a.id).cmp(&(b.at, &b.id)));
        state.tidb_min_start_ts = neighbours::tidb_min_start_ts(self.etcd()).await?;
        Ok(state)
    }

    async fn neighbours(&self) -> Result<Neighbours> {
        neighbours::find(self).await
    }

    async fn advance_txn_safe_point(&self, target: Timestamp) -> Result<Grant> {
        // Neither generation checks this, and the move cannot be undone.
        self.pd().ensure_reached("the safe point", target).await?;
        match barriers::probe(self.pd()).await? {
            Some(_) => barriers::claim(self, target).await,
            None => legacy::claim(self, target).await,
        }
    }

    async fn advance_gc_safe_point(&self, swept: Swept) -> Result<Timestamp> {
        let target = swept.safe_point();
        self.pd().ensure_reached("the safe point", target).await?;
        match barriers::probe(self.pd()).await? {
            Some(_) => barriers::collect(self.pd(), target).await,
            None => legacy::collect(self.pd(), target).await,
        }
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
        match barriers::probe(self.pd()).await? {
            Some(_) => barriers::hold(self.pd(), id, at, seconds).await,
            None => legacy::hold(self.pd(), id, at, seconds).await,
        }
    }

    async fn release(&self, id: &str) -> Result<()> {
        check_id(id)?;
        match barriers::probe(self.pd()).await? {
            Some(_) => barriers::release(self.pd(), id).await,
            None => legacy::release(self.pd(), id).await,
        }
    }
}

fn check_id(id: &str) -> Result<()> {
    // PD joins the name to a path, so these parts would make it another hold's name.
    let is_plain = id.split('/').all(|part| !matches!(part, "" | "." | ".."));
    match id {
        CLAIM_ID => Err(invalid(format!("the name {id:?} is reserved for GC itself"))),
        _ if !is_plain => Err(invalid(format!("{id:?} cannot name a hold"))),
        _ => Ok(()),
    }
}

fn collected(at: Timestamp, safe_point: Timestamp) -> Error {
    let message =
        format!("cannot hold {at}: GC has already claimed everything before {safe_point}");
    Error::new(ErrorKind::collected(safe_point), message)
}
