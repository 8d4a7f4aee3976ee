//! Which region holds a key, and which replica to ask.
//!
//! PD's view trails the stores' and may have holes, so every route is only a guess. A wrong one
//! is harmless, because a store checks the region's version before it serves a request. This is
//! also where keys change form: PD speaks in encoded keys, and everything above in raw ones.

mod cache;
mod route;

use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;

use gcutil::{Key, KeyRange, Region, RegionId, RegionLocator, Result, Store, async_trait};
use locktide_proto::pdpb::{GetRegionByIdRequest, ScanRegionsRequest};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use self::cache::Cache;
pub(crate) use self::route::{Replica, Route};
use crate::pd::{Pd, RETRY_BUDGET};
use crate::{Client, broken, unavailable};

/// Far more than a sweep lists ahead of its scans. They take about 20 MiB.
const CACHED_ROUTES: NonZeroUsize = NonZeroUsize::new(50_000).unwrap();
/// A miss loads the following regions too. Primary keys lie all over the key space, and would
/// otherwise cost PD a call each.
const REGIONS_PER_MISS: NonZeroU32 = NonZeroU32::new(64).unwrap();
/// Misses beyond this many wait, and then mostly find what the others have loaded.
const CONCURRENT_MISSES: usize = 8;

pub(crate) struct Router {
    pd: Arc<Pd>,
    cache: Mutex<Cache>,
    misses: Semaphore,
}

impl Router {
    pub(crate) fn new(pd: Arc<Pd>) -> Self {
        let cache = Mutex::new(Cache::new(CACHED_ROUTES));
        Self { pd, cache, misses: Semaphore::new(CONCURRENT_MISSES) }
    }

    /// Returns a route that holds `key` and has at least one voter.
    pub(crate) async fn locate(&self, key: &Key) -> Result<Arc<Route>> {
        match self.cached(key) {
            Some(route) => Ok(route),
            None => Box::pin(self.load(key)).await,
        }
    }

    /// Records what a store has said about a region.
    pub(crate) fn learn(&self, route: Route) -> Arc<Route> {
        let route = Arc::new(route);
        self.remember(std::slice::from_ref(&route));
        route
    }

    /// Makes the next call for these keys ask PD.
    pub(crate) fn forget(&self, route: &Arc<Route>) {
        self.cache.lock().remove(route);
    }

    /// Returns the first regions of `range`, at least one.
    pub(crate) async fn list(
        &self,
        range: &KeyRange,
        limit: NonZeroU32,
    ) -> Result<Vec<Arc<Route>>> {
        let mut backoff = self.pd.backoff();
        loop {
            let routes = self.list_once(range, limit).await?;
            if !routes.is_empty() {
                return Ok(routes);
            }
            let fault = format!("PD knows no region at {}", range.start());
            backoff.pause_after(unavailable(fault)).await?;
        }
    }

    fn cached(&self, key: &Key) -> Option<Arc<Route>> {
        self.cache.lock().get(key).cloned()
    }

    fn remember(&self, routes: &[Arc<Route>]) {
        let mut cache = self.cache.lock();
        let usable = routes.iter().filter(|route| !route.voters.is_empty());
        usable.for_each(|route| cache.insert(route.clone()));
    }

    async fn load(&self, key: &Key) -> Result<Arc<Route>> {
        let onwards = KeyRange::new(key.clone(), None).expect("an unbounded range is never empty");
        let mut backoff = self.pd.backoff();
        loop {
            let turn = timeout(2 * RETRY_BUDGET, self.misses.acquire()).await;
            let turn = turn.map_err(|_| unavailable("PD is too slow to locate regions"))?;
            if let Some(route) = self.cached(key) {
                return Ok(route);
            }
            let listed = self.list_once(&onwards, REGIONS_PER_MISS).await?;
            drop(turn);
            let fault = match listed.into_iter().next() {
                Some(route) if !route.voters.is_empty() => {
                    return Ok(self.cached(key).unwrap_or(route));
                }
                Some(route) => format!("PD knows no replica of region {}", route.region.id),
                None => format!("PD knows no region at {key}"),
            };
            backoff.pause_after(unavailable(fault)).await?;
        }
    }

    /// Returns the regions up to PD's first hole, which is none if that is at the start.
    async fn list_once(&self, range: &KeyRange, limit: NonZeroU32) -> Result<Vec<Arc<Route>>> {
        let start = range.start().encode();
        let request = &ScanRegionsRequest {
            header: None,
            start_key: start.clone().into_bytes(),
            end_key: range.end().map(|end| end.encode().into_bytes()).unwrap_or_default(),
            limit: limit.get().try_into().unwrap_or(i32::MAX),
        };
        let reply = self.pd.call("list regions", |pd| async move {
            pd.client()
                .scan_regions(ScanRegionsRequest { header: pd.header, ..request.clone() })
                .await
        });
        let routes = Route::parse_run(&reply.await?.regions, &start)?.into_iter();
        let routes: Vec<_> = routes
            .take_while(|route| range.end().is_none_or(|end| route.region.range.start() < end))
            .take(limit.get() as usize)
            .map(Arc::new)
            .collect();
        self.remember(&routes);
        Ok(routes)
    }
}

impl Client {
    /// Returns the region that holds `key`, as last seen.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](gcutil::ErrorKind::Unavailable) if PD knows none for some time.
    pub async fn locate(&self, key: &Key) -> Result<Region> {
        Ok(self.0.router.locate(key).await?.region.clone())
    }

    /// Returns the stores that hold a voting replica of `region`, if it has just been listed.
    #[doc(hidden)]
    pub fn voters(&self, region: &Region) -> Vec<gcutil::StoreId> {
        let route = self.0.router.cached(region.range.start());
        let route = route.filter(|route| route.region.id == region.id);
        route.iter().flat_map(|route| &route.voters).map(|voter| voter.store).collect()
    }

    /// Asks PD for the region `id`. Returns nothing if there is none, as after a merge, or if it
    /// can hold only RawKV data.
    ///
    /// # Errors
    ///
    /// [`Unavailable`](gcutil::ErrorKind::Unavailable) if PD does not answer.
    pub async fn region(&self, id: RegionId) -> Result<Option<Region>> {
        let reply = self.pd().call("look up a region", |pd| async move {
            let (header, region_id) = (pd.header.clone(), id.0);
            pd.client().get_region_by_id(GetRegionByIdRequest { header, region_id }).await
        });
        let reply = reply.await?;
        let Some(region) = reply.region else { return Ok(None) };
        if region.id != id.0 {
            return Err(broken(format!("PD was asked for region {id}, and gave {}", region.id)));
        }
        let leader = reply.leader.as_ref().and_then(Replica::voter).map(|leader| leader.store);
        Ok(Route::parse(region, leader)?.map(|route| route.region))
    }
}

#[async_trait]
impl RegionLocator for Client {
    async fn scan_regions(&self, range: &KeyRange, limit: NonZeroU32) -> Result<Vec<Region>> {
        let routes = self.0.router.list(range, limit).await?;
        Ok(routes.iter().map(|route| route.region.clone()).collect())
    }

    async fn stores(&self) -> Result<Vec<Store>> {
        self.0.stores.list().await
    }
}
