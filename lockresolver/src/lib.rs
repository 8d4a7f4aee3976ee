//! Decides the fate of the transactions behind TiKV's locks, and applies it.
//!
//! A transaction locks each key that it writes, and every lock names one of
//! those keys as the *primary*. Committing the primary commits the transaction;
//! the other locks are cleaned up afterwards, if the client lives that long:
//!
//! ```text
//!              a (primary)        b              c
//! prewrite     lock -> a          lock -> a      lock -> a
//! commit       committed @20      lock -> a      lock -> a      the client dies
//! resolve      committed @20      committed @20  committed @20
//! ```
//!
//! So a lock is never judged by itself. The [`Resolver`] asks its primary,
//! which either has the outcome or can be given one, and then tells the lock's
//! region. An async-commit transaction is the exception: it is committed as
//! soon as all its locks are in place, so there every key is asked.
//!
//! Asking writes. The [`Inspector`] reads the same facts and changes nothing.
//!
//! ```no_run
//! use lockresolver::{Filter, Inspector, Resolver};
//! use locktide_client::{Client, Config};
//!
//! # async fn tidy() -> gcutil::Result<()> {
//! let client = Client::connect(Config::new(["127.0.0.1:2379"])).await?;
//! for txn in Inspector::new(client.clone()).census(&Filter::default()).await?.transactions {
//!     println!("{} holds {} locks and is {:?}", txn.start_ts, txn.locks, txn.state);
//! }
//! // Safe at any time: a transaction within its TTL is left alone.
//! let sweep = Resolver::new(client).resolve_expired(&Filter::default()).await?;
//! println!("{} rolled back", sweep.tally.rolled_back());
//! # Ok(())
//! # }
//! ```

mod checker;
mod failures;
mod filter;
mod group;
mod histories;
mod inspect;
mod marked_keys;
mod outages;
mod own_commit;
mod region_scans;
mod resolver;
mod settle;
mod verdict;
mod verdict_cache;

pub use filter::Filter;
pub use inspect::{Census, Inspector, Transaction, TxnKind, TxnState};
pub use locktide_client::Outcome;
pub use resolver::Resolver;
