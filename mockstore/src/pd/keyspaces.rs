//! Keyspaces, which matter here only because one may claim to run its own GC.

use locktide_proto::keyspacepb::keyspace_server::Keyspace;
use locktide_proto::keyspacepb::{
    GetAllKeyspacesRequest, GetAllKeyspacesResponse, KeyspaceMeta, KeyspaceState,
    LoadKeyspaceRequest, LoadKeyspaceResponse,
};
use locktide_proto::pdpb::ErrorType;
use tonic::{Request, Response, Status};

use super::{MAX_KEYSPACE, MAX_TXN_OPS, Member, PdCondition, TOO_MANY_OPS};
use crate::Cluster;

impl Cluster {
    /// Adds an enabled keyspace with these settings. Keyspace 0 exists from the start.
    pub fn add_keyspace(&self, id: u32, name: &str, config: &[(&str, &str)]) {
        let config = config.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let keyspace = KeyspaceMeta { id, name: name.into(), config, ..Default::default() };
        self.state().pd.keyspaces.insert(id, keyspace);
    }

    /// Disables a keyspace. Returns false if there is none with this id.
    pub fn disable_keyspace(&self, id: u32) -> bool {
        self.set_keyspace_state(id, KeyspaceState::Disabled)
    }

    /// Archives a keyspace, which PD never undoes. Returns false if there is none with this id.
    pub fn archive_keyspace(&self, id: u32) -> bool {
        self.set_keyspace_state(id, KeyspaceState::Archived)
    }

    fn set_keyspace_state(&self, id: u32, new: KeyspaceState) -> bool {
        let mut state = self.state();
        let keyspace = state.pd.keyspaces.get_mut(&id);
        keyspace.map(|keyspace| keyspace.set_state(new)).is_some()
    }
}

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
