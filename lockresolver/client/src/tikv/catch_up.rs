//! Making sure that a replica has applied what its leader has.

use gcutil::{Key, Result, StoreId};
use locktide_proto::kvrpcpb::{ApiVersion, BatchGetRequest, Context};

use super::calls::wire;
use super::reads::BEFORE_ALL;
use super::refusals::reason;
use crate::{Client, unavailable};

impl Client {
    /// Returns one of `stores` whose replica of `key` has every write that was done before this
    /// call. That is `leader` if it can be. A follower proves it by serving a read.
    pub(crate) async fn current_replica(
        &self,
        key: &Key,
        leader: Option<StoreId>,
        stores: &[StoreId],
    ) -> Result<StoreId> {
        if let Some(leader) = leader.filter(|leader| stores.contains(leader)) {
            return Ok(leader);
        }
        let route = self.0.router.locate(key).await?;
        let id = route.region.id;
        let Some(replica) = route.replicas().find(|it| stores.contains(&it.store)) else {
            self.0.router.forget(&route);
            return Err(unavailable(format!("region {id} has no replica that can be read")));
        };
        let store = replica.store;
        // A store rejects a key of the other API version before it has caught up.
        for api_version in [ApiVersion::V1, ApiVersion::V2] {
            let own = Context {
                replica_read: true,
                api_version: api_version.into(),
                ..Default::default()
            };
            let context = Some(self.context::<BatchGetRequest>(&route, replica, own));
            let request = BatchGetRequest { context, keys: vec![wire(key)], version: BEFORE_ALL };
            let reply = self.0.stores.send(&self.0.stores.get(store), &request).await;
            let reply = reply.map_err(|unanswered| unanswered.error)?;
            if let Some(error) = &reply.region_error {
                self.0.router.forget(&route);
                return Err(unavailable(format!(
                    "store {store} cannot read region {id}: {}",
                    reason(error)
                )));
            }
            if reply.error.is_none() {
                return Ok(store);
            }
        }
        Err(unavailable(format!("store {store} does not serve reads of region {id}")))
    }
}
