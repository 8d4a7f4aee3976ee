//! Making sure that the etcd which answers is our cluster's.
//!
//! An address can pass to another cluster, and unlike PD, etcd serves a request whichever cluster
//! it was meant for. One cluster's checkpoint or safe point would destroy data in another.
//!
//! Each of etcd's answers names its etcd cluster, which settles reads, and fenced writes too: they
//! fail where their fence is unknown. Any other write would be done by the time its answer came,
//! so the PD at that address is asked first.

use locktide_proto::Channel;
use locktide_proto::etcdserverpb::ResponseHeader;
use locktide_proto::pdpb::GetMembersRequest;
use locktide_proto::pdpb::pd_client::PdClient;
use tonic::Status;

use super::Etcd;
use crate::transport::describe;

impl Etcd {
    /// Fails unless the answer that came with `header` over `channel` is from our cluster.
    pub(super) async fn check_answer(
        &self,
        channel: Channel,
        header: Option<&ResponseHeader>,
    ) -> Result<(), Status> {
        let id = header.map(|header| header.cluster_id);
        if id.is_none() || id != *self.0.verified_id.lock() {
            self.check_member(channel).await?;
            *self.0.verified_id.lock() = id;
        }
        Ok(())
    }

    /// Fails unless the PD behind `channel` is ours. The failure is transient, so the next member is tried.
    pub(super) async fn check_member(&self, channel: Channel) -> Result<(), Status> {
        let reply = PdClient::new(channel).get_members(GetMembersRequest::default()).await;
        let reply = reply.map_err(|status| Status::unavailable(describe(&status)))?.into_inner();
        let (theirs, ours) =
            (reply.header.unwrap_or_default().cluster_id, self.0.members.cluster_id());
        if theirs != ours {
            return Err(Status::unavailable(format!("it is in cluster {theirs}, not {ours}")));
        }
        Ok(())
    }
}
