//! The stores, their addresses, and the limits on what is sent to each.
//!
//! The limits apply to each attempt, so retries count against them too. A request holds a slot
//! only at the store that it is sent to, and never while it sleeps between attempts. That is why a
//! store that hangs or is busy uses up its own slots and nobody else's.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use gcutil::{Error, ErrorKind, Result, Store, StoreId};
use locktide_proto::Connector;
use locktide_proto::metapb::{self, StoreState};
use locktide_proto::pdpb::{GetAllStoresRequest, GetStoreRequest};
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, sleep_until};
use tonic::{Code, Status};

use super::cause::Cause;
use super::history::TimedOutReads;
use super::link::Link;
use super::pacer::Pacer;
use super::request::Request;
use crate::pd::Pd;
use crate::transport::{failure, printable, within};
use crate::{Config, unavailable};

/// How long a store gets nothing new from us after it has called itself busy. The cause may be
/// one region, so this is short, and the request that was turned away waits longer by itself.
const BUSY_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Stores {
    pd: Arc<Pd>,
    connector: Arc<dyn Connector>,
    concurrency: NonZeroU32,
    scan_pacer: Option<Pacer>,
    timed_out: TimedOutReads,
    by_id: Mutex<BTreeMap<StoreId, Arc<StoreHandle>>>,
}

/// What is known of one store, whatever its address.
pub(crate) struct StoreHandle {
    id: StoreId,
    slots: Semaphore,
    /// Lets one scan at a time hold a slot while it waits for the pacer.
    scan_turn: tokio::sync::Mutex<()>,
    /// Held while the store reads a key's history for us.
    history_turn: tokio::sync::Mutex<()>,
    busy_until: Mutex<Option<Instant>>,
    link: Mutex<Option<Arc<Link>>>,
    /// Held while asking PD for the address. Those who waited for it share a failure.
    failed_lookup: tokio::sync::Mutex<Option<(Instant, Error)>>,
}

/// An attempt that got no reply.
pub(super) struct Unanswered {
    pub(super) error: Error,
    /// Whether the request left for a store that was up. If so it may be why the store is not now.
    pub(super) was_sent: bool,
}

impl Stores {
    pub(crate) fn new(pd: Arc<Pd>, connector: Arc<dyn Connector>, config: &Config) -> Self {
        let (concurrency, scan_pacer) =
            (config.store_concurrency, config.scan_rate.map(Pacer::new));
        Self {
            pd,
            connector,
            concurrency,
            scan_pacer,
            timed_out: TimedOutReads::default(),
            by_id: Mutex::default(),
        }
    }

    pub(crate) fn get(&self, id: StoreId) -> Arc<StoreHandle> {
        let slots = (self.concurrency.get() as usize).min(Semaphore::MAX_PERMITS);
        let new = || StoreHandle {
            id,
            slots: Semaphore::new(slots),
            scan_turn: Default::default(),
            history_turn: Default::default(),
            busy_until: Mutex::new(None),
            link: Mutex::new(None),
            failed_lookup: Default::default(),
        };
        self.by_id.lock().entry(id).or_insert_with(|| Arc::new(new())).clone()
    }

    /// Makes one attempt at `request`, within the limits.
    pub(super) async fn send<R: Request>(
        &self,
        store: &StoreHandle,
        request: &R,
    ) -> Result<R::Reply, Unanswered> {
        let Some(key) = request.history_of() else { return self.attempt(store, request).await };
        let _turn = store.history_turn.lock().await;
        self.timed_out.check(store.id, &key).map_err(Unanswered::unsent)?;
        match Box::pin(self.attempt(store, request)).await {
            // A store that answers is not down but still reading, and nothing can stop it.
            Err(Unanswered { error, was_sent })
                if Cause::TimedOut.marks(&error) && Box::pin(self.is_serving(store)).await =>
            {
                Err(Unanswered { error: self.timed_out.note(store.id, key), was_sent })
            }
            reply => reply,
        }
    }

    /// Asks the store whether it is up.
    pub(crate) async fn is_serving(&self, store: &StoreHandle) -> bool {
        let Ok(link) = self.link(store).await else { return false };
        link.check_health().await.map_err(|status| store.failed(&link, "answer", &status)).is_ok()
    }

    async fn attempt<R: Request>(
        &self,
        store: &StoreHandle,
        request: &R,
    ) -> Result<R::Reply, Unanswered> {
        let pacer = self.scan_pacer.as_ref().filter(|_| R::IS_SCAN);
        let turn = match pacer {
            Some(_) => Some(store.scan_turn.lock().await),
            None => None,
        };
        let _slot = store.slot().await;
        let link = self.link(store).await.map_err(Unanswered::unsent)?;
        // A write is blamed for a store's death only if the store was alive when it left.
        if !link.is_up() && !request.writes_for().is_empty() {
            let health = Box::pin(link.check_health()).await;
            health.map_err(|status| Unanswered::unsent(store.failed(&link, R::WHAT, &status)))?;
        }
        // Last of all the waits, so that scans which were held up do not leave in a burst.
        if let Some(pacer) = pacer {
            pacer.wait().await;
        }
        drop(turn);
        let reply = within(R::DEADLINE, link.send(request)).await;
        reply.map_err(|status| {
            let error = store.failed(&link, R::WHAT, &status);
            let error = match status.code() {
                Code::DeadlineExceeded => Cause::TimedOut.mark(error),
                Code::OutOfRange => Cause::TooLarge.mark(error),
                _ => error,
            };
            Unanswered { error, was_sent: true }
        })
    }

    /// Returns the connection to `store`. After a failure its address is looked up afresh.
    pub(crate) async fn link(&self, store: &StoreHandle) -> Result<Arc<Link>> {
        match store.current_link() {
            Some(link) => Ok(link),
            None => Box::pin(self.relink(store)).await,
        }
    }

    async fn relink(&self, store: &StoreHandle) -> Result<Arc<Link>> {
        let arrived = Instant::now();
        let mut failed = store.failed_lookup.lock().await;
        if let Some(link) = store.current_link() {
            return Ok(link);
        }
        if let Some((_, error)) = failed.as_ref().filter(|(at, _)| *at > arrived) {
            return Err(error.clone());
        }
        let link = self.look_up(store.id).await;
        *failed = link.as_ref().err().map(|error| (Instant::now(), error.clone()));
        Ok(store.link.lock().insert(Arc::new(link?)).clone())
    }

    async fn look_up(&self, id: StoreId) -> Result<Link> {
        let what = format!("look up store {id}");
        let reply = self.pd.try_call(&what, |pd| async move {
            pd.client().get_store(GetStoreRequest { header: pd.header, store_id: id.0 }).await
        });
        // A route that names a removed store is stale, so the error is transient.
        let gone = || format!("store {id} is not in the cluster");
        let store = match reply.await? {
            Ok(reply) => reply.store.filter(|store| store.state() != StoreState::Tombstone),
            Err(declined) => {
                return Err(Error::with_source(
                    ErrorKind::Unavailable,
                    gone(),
                    Error::from(declined),
                ));
            }
        };
        let address = store.ok_or_else(|| unavailable(gone()))?.address;
        let channel = self.connector.connect(&address);
        let channel = channel.map_err(|error| unavailable(format!("store {id}: {error}")))?;
        Ok(Link::new(printable(&address), channel))
    }

    /// Lists the TiKV stores by id.
    pub(crate) async fn list(&self) -> Result<Vec<Store>> {
        let reply = self.pd.call("list stores", |pd| async move {
            let header = pd.header.clone();
            let request = GetAllStoresRequest { header, exclude_tombstone_stores: true };
            pd.client().get_all_stores(request).await
        });
        let mut stores: Vec<_> = reply.await?.stores.into_iter().filter_map(tikv_store).collect();
        stores.sort_by_key(|store| store.id);
        // A daemon outlives many stores. One that is in use keeps its limits and its connection.
        self.by_id.lock().retain(|id, target| {
            let Ok(at) = stores.binary_search_by_key(id, |store| store.id) else {
                return Arc::strong_count(target) > 1;
            };
            target.link.lock().take_if(|link| link.address != stores[at].address);
            true
        });
        Ok(stores)
    }
}

impl Unanswered {
    fn unsent(error: Error) -> Self {
        Self { error, was_sent: false }
    }
}

impl StoreHandle {
    /// Waits until the store may be sent one more request.
    pub(crate) async fn slot(&self) -> SemaphorePermit<'_> {
        let slot = self.slots.acquire().await.expect("the semaphore is never closed");
        let busy_until = *self.busy_until.lock();
        if let Some(until) = busy_until.filter(|&until| until > Instant::now()) {
            sleep_until(until).await;
        }
        slot
    }

    pub(super) fn note_busy(&self) {
        *self.busy_until.lock() = Some(Instant::now() + BUSY_PAUSE);
    }

    /// Drops the connection, since its address now belongs to another store.
    pub(super) fn unlink(&self) {
        *self.link.lock() = None;
    }

    /// Describes a failed call, and drops the connection unless the store merely lacks the call.
    /// Others that are in flight on it go on until they end.
    pub(crate) fn failed(&self, link: &Arc<Link>, what: &str, status: &Status) -> Error {
        // A status with no source may be the store's own, whose text can quote keys.
        let own = Status::new(status.code(), gcutil::Redactable(status.message()).to_string());
        let status = if std::error::Error::source(status).is_some() { status } else { &own };
        let error =
            failure(format_args!("store {} at {} cannot {what}", self.id, link.address), status);
        if error.kind() != ErrorKind::Unsupported {
            self.link.lock().take_if(|current| Arc::ptr_eq(current, link));
        }
        error
    }

    fn current_link(&self) -> Option<Arc<Link>> {
        self.link.lock().clone()
    }
}

fn tikv_store(found: metapb::Store) -> Option<Store> {
    let mut engines = found.labels.iter().filter(|label| label.key == "engine");
    let is_tiflash = engines.any(|label| label.value.starts_with("tiflash"));
    if is_tiflash || found.state() == StoreState::Tombstone {
        return None;
    }
    let positive = |value: i64| u64::try_from(value).ok().filter(|&value| value > 0);
    let mut store = Store::new(StoreId(found.id), printable(&found.address));
    store.version = printable(found.version.trim_start_matches('v'));
    store.started_at = positive(found.start_timestamp);
    store.last_heartbeat_ms = positive(found.last_heartbeat / 1_000_000);
    Some(store)
}
