//! Asking whichever member of PD leads.

use anyhow::{Context as _, Result, anyhow, ensure};
use gcutil::{EncodedKey, Key, Timestamp};
use locktide_proto::pdpb::pd_client::PdClient;
use locktide_proto::{metapb, pdpb};
use tonic::transport::Channel;

use super::{Wire, without_scheme};
use crate::wait::{PATIENCE, retry};

/// Calls a method of PD, filling in the request's header and checking the reply's.
macro_rules! ask {
    ($wire:expr, $method:ident, $request:expr) => {
        $wire
            .at_pd(async |channel, header| {
                let mut request = $request;
                request.header = Some(header);
                let reply = PdClient::new(channel).$method(request).await?.into_inner();
                let error = reply.header.as_ref().and_then(|header| header.error.as_ref());
                ensure!(error.is_none(), "PD refused {}: {error:?}", stringify!($method));
                Ok(reply)
            })
            .await
    };
}

#[derive(Clone)]
pub struct Leader {
    pub address: String,
    cluster_id: u64,
}

/// A region, and the peer that PD takes for its leader.
#[derive(Clone)]
pub struct Route {
    pub region: metapb::Region,
    pub leader: metapb::Peer,
}

impl Route {
    /// Where the region ends, unless it is the last.
    pub fn end(&self) -> Result<Option<Key>> {
        let end = &self.region.end_key;
        let decode = || EncodedKey::from(end.clone()).decode();
        let decoded = (!end.is_empty()).then(decode);
        decoded.map(|key| key.context("a region bound belongs to RawKV data")).transpose()
    }
}

impl Wire {
    pub async fn now(&self) -> Result<Timestamp> {
        self.at_pd(async |channel, header| {
            let request = tokio_stream::once(pdpb::TsoRequest { header: Some(header), count: 1 });
            let reply = PdClient::new(channel).tso(request).await?.into_inner().message().await?;
            let now = reply.and_then(|reply| reply.timestamp).context("PD sent no timestamp")?;
            Ok(Timestamp::from_parts(now.physical.try_into()?, now.logical.try_into()?))
        })
        .await
    }

    pub async fn gc_safe_point(&self) -> Result<Timestamp> {
        let reply = ask!(self, get_gc_safe_point, pdpb::GetGcSafePointRequest { header: None })?;
        Ok(Timestamp::new(reply.safe_point))
    }

    pub async fn stores(&self) -> Result<Vec<metapb::Store>> {
        let request = pdpb::GetAllStoresRequest { header: None, exclude_tombstone_stores: true };
        Ok(ask!(self, get_all_stores, request.clone())?.stores)
    }

    pub async fn store_address(&self, id: u64) -> Result<String> {
        if !self.0.store_addresses.borrow().contains_key(&id) {
            let stores = self.stores().await?.into_iter();
            self.0.store_addresses.replace(stores.map(|store| (store.id, store.address)).collect());
        }
        self.0.store_addresses.borrow().get(&id).cloned().context(format!("no store has id {id}"))
    }

    /// The oldest version that any store runs, as major, minor and patch.
    pub async fn oldest_version(&self) -> Result<Vec<u32>> {
        let numbers = |store: &metapb::Store| {
            let parts = store.version.trim_start_matches('v').split(['.', '-']);
            parts.map_while(|part| part.parse().ok()).collect()
        };
        self.stores().await?.iter().map(numbers).min().context("the cluster has no store")
    }

    /// Waits until PD knows a leader for the region of `key`.
    pub async fn route(&self, key: &Key) -> Result<Route> {
        let request =
            pdpb::GetRegionRequest { header: None, region_key: key.encode().into_bytes() };
        retry(PATIENCE, async || {
            let found = ask!(self, get_region, request.clone())?;
            let route = found.region.zip(found.leader.filter(|leader| leader.id != 0));
            let (region, leader) = route.with_context(|| format!("{key} has no leader"))?;
            let route = Route { region, leader };
            self.0.routes.borrow_mut().insert(route.region.start_key.clone(), route.clone());
            Ok(route)
        })
        .await
    }

    /// What `route` last said of the region of `key`, which may no longer be true.
    pub(super) fn known_route(&self, key: &Key) -> Option<Route> {
        let (routes, key) = (self.0.routes.borrow(), key.encode().into_bytes());
        let (_, route) = routes.range(..=key.clone()).next_back()?;
        (route.region.end_key.is_empty() || key < route.region.end_key).then(|| route.clone())
    }

    pub async fn regions(&self) -> Result<Vec<pdpb::Region>> {
        let all = pdpb::ScanRegionsRequest::default();
        Ok(ask!(self, scan_regions, all.clone())?.regions)
    }

    pub async fn pd_leader(&self) -> Result<String> {
        Ok(retry(PATIENCE, async || self.find_pd_leader().await).await?.address)
    }

    /// Repeats `call` until it succeeds, and looks for the leader again after each failure.
    pub(super) async fn at_pd<R>(
        &self,
        call: impl AsyncFn(Channel, pdpb::RequestHeader) -> Result<R>,
    ) -> Result<R> {
        retry(PATIENCE, async || {
            let known = self.0.pd_leader.borrow().clone();
            let Leader { address, cluster_id } = match known {
                Some(leader) => leader,
                None => self.find_pd_leader().await?,
            };
            let header = pdpb::RequestHeader { cluster_id, ..Default::default() };
            call(self.channel(&address)?, header).await.inspect_err(|_| _ = self.0.pd_leader.take())
        })
        .await
    }

    pub(super) async fn find_pd_leader(&self) -> Result<Leader> {
        let mut failure = anyhow!("PD has no address");
        for address in self.pd_addresses() {
            match self.leader_named_by(address).await {
                Ok(leader) => return Ok(self.0.pd_leader.borrow_mut().insert(leader).clone()),
                Err(error) => failure = error.context(format!("cannot reach PD at {address}")),
            }
        }
        Err(failure)
    }

    pub async fn leader_named_by(&self, member: &str) -> Result<Leader> {
        let mut member = PdClient::new(self.channel(member)?);
        let reply = member.get_members(pdpb::GetMembersRequest::default()).await?.into_inner();
        let url = reply.leader.and_then(|leader| leader.client_urls.into_iter().next());
        Ok(Leader {
            address: without_scheme(&url.context("PD has no leader")?).to_owned(),
            cluster_id: reply.header.context("PD sent no header")?.cluster_id,
        })
    }
}
