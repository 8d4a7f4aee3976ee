//! PD's answers about regions. Every key here is encoded.

use locktide_proto::pdpb::{self, ErrorType};
use prost::Message;
use tonic::Status;

use super::Member;
use crate::model::pd::Misreport;
use crate::model::state::State;
use crate::model::topology::RegionInfo;

/// The ways to ask for one region.
#[derive(Clone, Copy)]
pub(super) enum Lookup<'a> {
    Holding(&'a [u8]),
    Before(&'a [u8]),
    Id(u64),
}

impl Member {
    /// A region that PD does not know is an empty reply, not an error.
    pub(super) fn region(
        &self,
        header: &Option<pdpb::RequestHeader>,
        lookup: Lookup<'_>,
    ) -> Result<pdpb::GetRegionResponse, Status> {
        let pdpb::Region { region, leader } = self.lead(header)?.find(lookup).unwrap_or_default();
        Ok(pdpb::GetRegionResponse { header: self.header(), region, leader })
    }

    pub(super) fn query(
        &self,
        request: pdpb::QueryRegionRequest,
    ) -> Result<pdpb::QueryRegionResponse, Status> {
        let state = self.lead(&request.header)?;
        let mut regions_by_id = std::collections::BTreeMap::new();
        // Clients index the id lists unchecked, so a miss still takes its place, as 0.
        let mut look_up = |lookup| {
            let Some(pdpb::Region { region, leader }) = state.find(lookup) else { return 0 };
            let id = region.as_ref().map_or(0, |region| region.id);
            regions_by_id.insert(id, pdpb::RegionResponse { region, leader });
            id
        };
        let key_id_map = request.keys.iter().map(|key| look_up(Lookup::Holding(key))).collect();
        let prev_key_id_map =
            request.prev_keys.iter().map(|key| look_up(Lookup::Before(key))).collect();
        for &id in &request.ids {
            look_up(Lookup::Id(id));
        }
        let header = self.header();
        Ok(pdpb::QueryRegionResponse { header, key_id_map, prev_key_id_map, regions_by_id })
    }

    pub(super) fn scan(
        &self,
        request: pdpb::ScanRegionsRequest,
    ) -> Result<pdpb::ScanRegionsResponse, Status> {
        let state = self.lead(&request.header)?;
        let overlapping = state.overlapping(&request.start_key, &request.end_key);
        let reported = overlapping.filter_map(|region| state.list(region));
        let regions: Vec<_> = reported.take(limit(request.limit)).collect();
        let metas = regions.iter().filter_map(|region| region.region.as_ref());
        // The two parallel lists are the older form of the reply, which PD still fills.
        Ok(pdpb::ScanRegionsResponse {
            header: self.header(),
            region_metas: metas.map(|meta| meta.encode_to_vec().into()).collect(),
            leaders: regions.iter().map(|region| region.leader.unwrap_or_default()).collect(),
            regions,
        })
    }

    pub(super) fn batch_scan(
        &self,
        request: pdpb::BatchScanRegionsRequest,
    ) -> Result<pdpb::BatchScanRegionsResponse, Status> {
        let state = self.lead(&request.header)?;
        let ranges = request.ranges.iter();
        let mut regions = Vec::new();
        let mut previous = None;
        for region in ranges.flat_map(|range| state.overlapping(&range.start_key, &range.end_key)) {
            if regions.len() == limit(request.limit) {
                break;
            }
            match state.list(region) {
                _ if previous.replace(region.id) == Some(region.id) => {}
                Some(reported) => regions.push(reported),
                None if request.contain_all_key_range => {
                    let message = "regions are not adjacent".into();
                    let header = self.failure(ErrorType::RegionsNotContainAllKeyRange, message);
                    return Ok(pdpb::BatchScanRegionsResponse { header, regions: Vec::new() });
                }
                None => {}
            }
        }
        Ok(pdpb::BatchScanRegionsResponse { header: self.header(), regions })
    }
}

impl State {
    fn find(&self, lookup: Lookup<'_>) -> Option<pdpb::Region> {
        let topology = &self.topology;
        self.report(match lookup {
            Lookup::Holding(key) => topology.locate(key),
            Lookup::Before(key) => topology.regions_before(topology.locate(key)).next()?,
            Lookup::Id(id) => topology.region(id)?,
        })
    }

    fn overlapping(&self, start: &[u8], end: &[u8]) -> impl Iterator<Item = &RegionInfo> {
        let regions = self.topology.regions_from(start);
        regions.take_while(move |region| end.is_empty() || region.start < end)
    }

    /// In a scan, a region without a leader has one whose id is 0.
    fn list(&self, region: &RegionInfo) -> Option<pdpb::Region> {
        let mut listed = self.report(region)?;
        listed.leader.get_or_insert_default();
        Some(listed)
    }

    fn report(&self, region: &RegionInfo) -> Option<pdpb::Region> {
        let mut meta = self.topology.meta(region);
        let mut leader = region.leader_peer();
        match self.pd.misreported.get(&region.id) {
            None => {}
            Some(Misreport::Missing) => return None,
            Some(Misreport::Leaderless) => leader = None,
            Some(Misreport::Peerless) => (meta.peers, leader) = (Vec::new(), None),
        }
        Some(pdpb::Region { region: Some(meta), leader })
    }
}

/// A limit of zero or less means none.
fn limit(requested: i32) -> usize {
    usize::try_from(requested).ok().filter(|&limit| limit > 0).unwrap_or(usize::MAX)
}
