//! The guard against writes that crash a store in a way that nobody knows yet.
//!
//! A retry follows the region's leader, and so would carry such a write to one replica after
//! another. Hence each store that goes down under a write is noted against the write's transactions:
//!
//! ```text
//! first death    wait a little for the store; the caller reads the keys again, and may resend
//! second death   nothing is sent for that transaction until all those stores are back
//! ```
//!
//! The notes are kept in etcd, so they bind later rounds and other processes too.

use std::collections::BTreeSet;
use std::time::Duration;

use gcutil::{Error, Key, Result, StoreId, Timestamp};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::cause::Cause;
use crate::etcd::deaths::{self, Death};
use crate::{Client, refused, unavailable};

/// A supervised store is back in about this time, and then a second death costs no quorum. If it is
/// not, its regions needed much of that time to elect leaders anyway.
const WAIT_FOR_RESTART: Duration = Duration::from_secs(20);
const HEALTH_INTERVAL: Duration = Duration::from_millis(500);
/// Far shorter than an election, so a note is seen before its write could reach another leader.
const NOTES_FRESH_FOR: Duration = Duration::from_secs(1);
/// Without etcd the guard still works within the process, which is better than settling nothing.
const PAUSE_WITHOUT_ETCD: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct CrashGuard {
    notes: Mutex<Vec<Note>>,
    preparation: tokio::sync::Mutex<Preparation>,
}

struct Note {
    death: Death,
    /// From when etcd is known to have it.
    stored_at: Option<Instant>,
}

#[derive(Default)]
struct Preparation {
    /// PD admits no store that is older than the cluster, so a success holds for good.
    versions: Option<(Instant, Result<()>)>,
    notes_due: Option<Instant>,
}

impl CrashGuard {
    pub(super) fn suspects_any(&self, transactions: &[Timestamp]) -> bool {
        let notes = self.notes.lock();
        transactions
            .iter()
            .any(|txn| notes.iter().any(|note| note.death.transactions.contains(txn)))
    }

    /// Returns the deaths of a transaction that has more than one against it, oldest first.
    fn repeated_deaths(&self, txn: Timestamp) -> Option<Vec<Death>> {
        let notes = self.notes.lock();
        let deaths = notes.iter().map(|note| &note.death);
        // Several writes of one transaction can be in flight at one death.
        let mut seen = BTreeSet::new();
        let deaths: Vec<_> = deaths
            .filter(|death| death.transactions.contains(&txn))
            .filter(|death| seen.insert((death.store, death.store_started_at)))
            .cloned()
            .collect();
        (deaths.len() > 1).then_some(deaths)
    }
}

#[doc(hidden)]
impl Client {
    /// Comes before each batch of writes. It learns of the deaths that other processes have seen,
    /// and fails with `Unsupported` if a store is too old for its locks to be settled safely.
    pub async fn prepare_to_settle(&self) -> Result<()> {
        let arrived = Instant::now();
        let mut done = self.0.guard.preparation.lock().await;
        match &done.versions {
            // Those who waited for a check share its failure.
            Some((at, checked)) if checked.is_ok() || *at > arrived => checked.clone()?,
            _ => {
                let checked = Box::pin(self.require_current_stores()).await;
                done.versions.insert((Instant::now(), checked)).1.clone()?;
            }
        }
        if done.notes_due.is_none_or(|due| due <= arrived) {
            let pause = Box::pin(self.read_notes()).await;
            done.notes_due = Some(Instant::now() + pause);
        }
        Ok(())
    }

    /// Tells whether a store has died under a write for this transaction. If so, read its keys
    /// before writing, and give it requests of its own.
    pub fn is_suspected(&self, start_ts: Timestamp) -> bool {
        self.0.guard.suspects_any(&[start_ts])
    }

    /// Tells whether `error` says that a store died under a write, which was not resent.
    pub fn is_death(error: &Error) -> bool {
        Cause::Death.marks(error)
    }
}

impl Client {
    /// Fails if a write for `transactions` must wait for stores to come back.
    pub(super) async fn admit(&self, transactions: &[Timestamp]) -> Result<()> {
        for &txn in transactions {
            let Some(deaths) = self.0.guard.repeated_deaths(txn) else { continue };
            // A store that has been removed is not waited for.
            for store in self.0.stores.list().await? {
                if deaths.iter().any(|death| death.store == store.id)
                    && !self.is_serving(store.id).await
                {
                    return Err(held_back(txn, &deaths, store.id));
                }
            }
        }
        Ok(())
    }

    /// Follows a write that got no reply. It succeeds if `store` is up, so that a retry is safe.
    pub(super) async fn look_for_death(
        &self,
        store: StoreId,
        what: &str,
        key: &Key,
        transactions: &[Timestamp],
    ) -> Result<()> {
        if self.is_serving(store).await {
            return Ok(());
        }
        let listed = self.0.stores.list().await.unwrap_or_default();
        let started_at = listed.iter().find(|it| it.id == store).and_then(|it| it.started_at);
        self.note(Death {
            store,
            store_started_at: started_at.unwrap_or(0),
            request: what.to_owned(),
            key: key.detached(),
            transactions: transactions.iter().copied().collect(),
        })
        .await;
        for &txn in transactions {
            if let Some(deaths) = self.0.guard.repeated_deaths(txn) {
                return Err(held_back(txn, &deaths, store));
            }
        }
        let restart = async {
            while !self.is_serving(store).await {
                sleep(HEALTH_INTERVAL).await;
            }
        };
        let _ = timeout(WAIT_FOR_RESTART, restart).await;
        Err(Cause::Death.mark(unavailable(format!("store {store} went down when asked to {what}"))))
    }

    async fn is_serving(&self, store: StoreId) -> bool {
        self.0.stores.is_serving(&self.0.stores.get(store)).await
    }

    async fn note(&self, death: Death) {
        let Death { store, request, .. } = &death;
        tracing::warn!("store {store} went down when asked to {request}");
        let notes = &self.0.guard.notes;
        notes.lock().push(Note { death: death.clone(), stored_at: None });
        match deaths::write(self.etcd(), &death).await {
            Ok(()) => {
                let mut notes = notes.lock();
                let own = notes.iter_mut().filter(|note| note.death == death);
                own.for_each(|note| note.stored_at = Some(Instant::now()));
            }
            Err(error) => tracing::warn!("cannot note that in etcd for other processes: {error:#}"),
        }
    }

    /// Returns how long to wait before the next read.
    async fn read_notes(&self) -> Duration {
        let began = Instant::now();
        match deaths::read(self.etcd()).await {
            Ok(stored) => {
                let mut notes = self.0.guard.notes.lock();
                notes.retain(|note| note.stored_at.is_none_or(|at| at > began));
                notes.splice(
                    ..0,
                    stored.into_iter().map(|death| Note { death, stored_at: Some(began) }),
                );
                NOTES_FRESH_FOR
            }
            Err(error) => {
                tracing::warn!("cannot read the notes of earlier store crashes: {error:#}");
                PAUSE_WITHOUT_ETCD
            }
        }
    }
}

fn held_back(txn: Timestamp, deaths: &[Death], awaited: StoreId) -> Error {
    let stores: Vec<_> = deaths.iter().map(|death| format!("store {}", death.store)).collect();
    let Death { request, key, .. } = deaths.last().expect("there were several");
    refused(format!(
        "transaction {txn} may crash TiKV: {} went down during writes for it, the last when asked \
         to {request} at key {key}; nothing is sent for it until store {awaited} is back",
        stores.join(", then ")
    ))
}
