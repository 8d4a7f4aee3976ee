//! `SplitRegion`, whose failures are all region errors.

use bytes::Bytes;
use locktide_proto::kvrpcpb::{SplitRegionRequest, SplitRegionResponse};
use locktide_proto::metapb;
use tonic::Status;

use super::routing::{self, RegionResult, key_not_in_region, message_only};
use super::store::{Applied, Store};
use crate::model::faults::Rpc;
use crate::model::keys::encode;
use crate::model::mvcc::Writes;

impl Store {
    pub(super) fn split(
        &self,
        request: SplitRegionRequest,
    ) -> Result<Applied<SplitRegionResponse>, Status> {
        let regions = match self.split_region_at(&request) {
            Ok(regions) => regions,
            Err(error) => return Ok(Applied::refusal::<SplitRegionRequest>(error)),
        };
        let (left, right) = match regions.as_slice() {
            [left, right] => (Some(left.clone()), Some(right.clone())),
            _ => (None, None),
        };
        let reply = SplitRegionResponse { left, right, regions, ..Default::default() };
        Ok(Applied { reply, writes: Writes { locks: 0, records: 1 } })
    }

    fn split_region_at(&self, request: &SplitRegionRequest) -> RegionResult<Vec<metapb::Region>> {
        let bounds = bounds(request);
        let topology = &mut self.cluster.state().topology;
        let region = routing::check(topology, self.id, request.context.as_ref(), Rpc::SplitRegion)?;
        if let Some(foreign) = bounds.iter().find(|bound| !region.contains(bound)) {
            return Err(key_not_in_region(foreign.clone(), region));
        }
        let inside: Vec<_> = bounds.into_iter().filter(|bound| *bound != region.start).collect();
        if inside.is_empty() {
            return Err(message_only("no valid key found for split"));
        }
        let parts = topology.split(region.id, inside);
        Ok(parts
            .into_iter()
            .filter_map(|id| topology.region(id))
            .map(|r| topology.meta(r))
            .collect())
    }
}

fn bounds(request: &SplitRegionRequest) -> Vec<Bytes> {
    let single = std::slice::from_ref(&request.split_key);
    let keys = if request.split_key.is_empty() { &request.split_keys } else { single };
    let bound = |key: &Bytes| if request.is_raw_kv { key.clone() } else { encode(key) };
    let mut bounds: Vec<_> = keys.iter().map(bound).collect();
    bounds.sort();
    bounds.dedup();
    bounds
}
