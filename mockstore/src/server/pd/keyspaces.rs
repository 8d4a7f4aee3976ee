//! Keyspaces, which matter here only because one may claim to run its own GC.

use locktide_proto::keyspacepb::keyspace_server::Keyspace;
use locktide_proto::keyspacepb::{
    GetAllKeyspacesRequest, GetAllKeyspacesResponse, LoadKeyspaceRequest, LoadKeyspaceResponse,
};
use locktide_proto::pdpb::ErrorType;
use tonic::{Request, Response, Status};

use super::{MAX_KEYSPACE, Member};
use crate::model::pd::PdCondition;
use crate::model::pd::safe_points::{MAX_TXN_OPS, TOO_MANY_OPS};

#[tonic::async_trait]
impl Keyspace for Member {
    async fn load_keyspace(
        &self,
        request: Request<LoadKeyspaceRequest>,
    ) -> Result<Response<LoadKeyspaceResponse>, Status> {
        let request = request.into_inner();
        let state = self.lead(&request.header)?;
        let keyspace = state.pd.keyspaces.values().find(|k| k.name == request.name).cloned();
        let header = match keyspace {
            Some(_) => self.header(),
            None => self.failure(ErrorType::EntryNotFound, "keyspace does not exist".into()),
        };
        Ok(LoadKeyspaceResponse { header, keyspace }.into())
    }

    async fn get_all_keyspaces(
        &self,
        request: Request<GetAllKeyspacesRequest>,
    ) -> Result<Response<GetAllKeyspacesResponse>, Status> {
        let request = request.into_inner();
        let state = self.lead(&request.header)?;
        let limit = if request.limit == 0 { usize::MAX } else { request.limit as usize };
        let page = state.pd.keyspaces.range(request.start_id..).take(limit);
        let page: Vec<_> = page.map(|(_, keyspace)| keyspace.clone()).collect();
        let (header, keyspaces) = self.report(if request.start_id > MAX_KEYSPACE {
            Err(format!("the scan starts at {}, above {MAX_KEYSPACE}", request.start_id))
        } else if state.pd.conditions.contains(&PdCondition::EtcdLeaderChanging) {
            Err("etcdserver: leader changed".to_owned())
        } else if page.len() > MAX_TXN_OPS {
            Err(TOO_MANY_OPS.to_owned())
        } else {
            Ok(page)
        });
        Ok(GetAllKeyspacesResponse { header, keyspaces }.into())
    }
}
