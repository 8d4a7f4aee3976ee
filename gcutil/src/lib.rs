//! The lock walk that TiKV's garbage collection and log backup share.
//!
//! A client that dies mid-transaction leaves locks behind. Three parties need
//! them gone, for different reasons and with different rights:
//!
//! | Caller | Scans | [`Policy`] |
//! |---|---|---|
//! | The GC worker | every region, once a round | `Force`: ends each transaction below the safe point |
//! | The log-backup advancer | only ranges whose checkpoint is stuck | `Expired`: ends only what has outlived its TTL |
//! | The janitor | only regions whose resolved timestamp is stuck | `Expired` |
//!
//! All run the same loop, [`resolve_locks_for_range`], over the same trait,
//! [`LockResolver`]. A [`Sweeper`] runs that loop on many regions at once, and
//! is the only source of [`Swept`], the proof that GC needs before it may move
//! its safe point.
//!
//! This crate holds that loop, the domain types and the traits. It does no I/O:
//! `locktide-client` and `locktide-lockresolver` implement the traits over
//! gRPC, and the `mock` feature adds a mockall double of each.
//!
//! ```
//! use gcutil::{Clock, KeyRange, LockResolver, Policy, WalkOptions, resolve_locks_for_range};
//!
//! /// Settles the expired transactions under `user/`, and spares the live ones.
//! async fn clear_orphans(clock: &dyn Clock, resolver: &dyn LockResolver) -> gcutil::Result<()> {
//!     let now = clock.now().await?;
//!     let policy = Policy::expired(now, now);
//!     let range = KeyRange::prefix("user/");
//!     let tally = resolve_locks_for_range(resolver, &range, policy, &WalkOptions::default()).await?;
//!     println!("{} rolled back, {} alive", tally.rolled_back(), tally.alive().count());
//!     Ok(())
//! }
//! ```

mod backoff;
pub mod backup;
mod clock;
mod codec;
mod election;
mod error;
mod hold;
mod key;
mod key_style;
mod listing;
mod lock;
mod page;
mod pin;
mod range;
mod range_set;
mod region;
mod resolved_ts;
mod resolver;
mod round_log;
mod safe_point;
#[cfg(feature = "serde")]
mod serialize;
pub mod storage;
mod sweep;
mod tally;
mod timestamp;
mod walk;

/// The attribute that implementations of this crate's traits need.
pub use async_trait::async_trait;
pub use backoff::Backoff;
pub use clock::Clock;
pub use codec::EncodedKey;
pub use election::{Campaign, Candidacy, Election, Fence, Role};
pub use error::{Error, ErrorKind, Result};
pub use hold::{Hold, Holds};
pub use key::Key;
pub use key_style::{KeyStyle, Redactable};
pub use listing::Listing;
pub use lock::{Lock, LockKind};
pub use page::Page;
pub use pin::{PinScan, PinnedRange};
pub use range::KeyRange;
pub use range_set::RangeSet;
pub use region::{Region, RegionId, RegionLocator, Store, StoreId};
pub use resolved_ts::{LeaderProgress, ResolvedTs};
pub use resolver::{LockResolver, Policy, Resolution};
pub use round_log::{RoundLog, RoundOutcome, RoundRecord, RunnerKind, moved_by_rival};
pub use safe_point::{Blocker, GcState, Grant, Neighbours, PdApi, SafePoints, TxnSafePoint};
#[cfg(feature = "serde")]
#[doc(hidden)]
pub use serialize::seconds;
pub use sweep::{FailedRange, Progress, Sweep, SweepOptions, Sweeper, Swept};
pub use tally::{Ending, LiveTxn, Tally};
pub use timestamp::Timestamp;
pub use walk::{WalkOptions, resolve_locks_for_range};

/// mockall doubles of the traits, for testing call order and error paths.
#[cfg(feature = "mock")]
pub mod mock {
    pub use crate::backup::flush::MockRegionCheckpoints;
    pub use crate::backup::task::MockCheckpointStore;
    pub use crate::clock::MockClock;
    pub use crate::election::{MockCandidacy, MockElection};
    pub use crate::hold::MockHolds;
    pub use crate::region::MockRegionLocator;
    pub use crate::resolved_ts::MockResolvedTs;
    pub use crate::resolver::MockLockResolver;
    pub use crate::round_log::MockRoundLog;
    pub use crate::safe_point::MockSafePoints;
}
