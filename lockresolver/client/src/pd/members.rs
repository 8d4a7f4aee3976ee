//! Finding PD's leader, and never another cluster's.
//!
//! Any member says who the others are and who leads. All of them are asked at once, so a dead or
//! hung one costs no more than its deadline. The cluster id of the first contact is kept for good:
//! an address that later answers for another cluster is not followed, because safe points that
//! were earned in one cluster would destroy data in another.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use gcutil::{Error, ErrorKind, Result};
use locktide_proto::pdpb::pd_client::PdClient;
use locktide_proto::pdpb::{self, GetMembersRequest};
use locktide_proto::{Channel, Connector};
use parking_lot::Mutex;
use tonic::{Response, Status};

use crate::transport::{Address, broke_after_dialling, failure, printable, within};
use crate::{broken, invalid, refused, unavailable};

/// Long enough to dial, with TLS, and for PD to answer from memory.
const DEADLINE: Duration = Duration::from_secs(3);
/// A real PD has three to seven members. This bounds the fan-out that a wrong reply can cause.
const MOST_ADDRESSES: usize = 64;

/// One address of one member.
#[derive(Clone)]
pub(super) struct Member {
    pub(super) address: Arc<str>,
    pub(super) channel: Channel,
}

/// What was known of the members at one time.
pub(super) struct View {
    /// The leader's addresses first, then those of the other members, then the configured ones.
    pub(super) members: Vec<Member>,
    /// The leader, or why there is none to talk to.
    pub(super) leader: Result<Member>,
}

pub(super) struct Members {
    connector: Arc<dyn Connector>,
    cluster_id: u64,
    seeds: Vec<Member>,
    view: Mutex<Arc<View>>,
    refreshing: tokio::sync::Mutex<()>,
}

type Answer = Result<Response<pdpb::GetMembersResponse>, Status>;

/// One member's account of the cluster.
struct MemberList {
    cluster_id: u64,
    leader: Vec<String>,
    members: Vec<String>,
}

impl Members {
    /// Asks every configured address, and insists that those which answer agree on the cluster.
    pub(super) async fn connect(pd: &[String], connector: Arc<dyn Connector>) -> Result<Self> {
        let addresses = Address::parse_all(pd).map_err(invalid)?;
        if addresses.is_empty() {
            return Err(invalid("no PD address is given"));
        }
        let seeds = (addresses.iter().map(|address| dial(&*connector, &address.to_string())))
            .collect::<Result<Vec<_>>>()?;
        let (mut lists, mut errors) = (Vec::new(), Vec::new());
        for (seed, reply) in seeds.iter().zip(join_all(seeds.iter().map(ask)).await) {
            let hung_up = reply.as_ref().is_err_and(broke_after_dialling);
            match read_list(seed, reply) {
                Ok(list) => lists.push((seed, list)),
                Err(error) if hung_up => {
                    errors.push(unavailable(format!("{error}; it may require TLS, or not be PD")));
                }
                Err(error) => errors.push(error),
            }
        }
        let Some((first, list)) = lists.iter().min_by_key(|(_, r)| r.leader.is_empty()) else {
            return Err(none_answered(&errors));
        };
        let cluster_id = list.cluster_id;
        if let Some((other, _)) = lists.iter().find(|(_, r)| r.cluster_id != cluster_id) {
            let (first, other) = (&first.address, &other.address);
            return Err(invalid(format!("PD {first} and PD {other} belong to different clusters")));
        }
        for error in errors {
            tracing::warn!("{error:#}");
        }
        let view = Mutex::new(Arc::new(View::new(list, &seeds, &seeds, &*connector, None)));
        Ok(Self { connector, cluster_id, seeds, view, refreshing: tokio::sync::Mutex::new(()) })
    }

    pub(super) fn cluster_id(&self) -> u64 {
        self.cluster_id
    }

    pub(super) fn view(&self) -> Arc<View> {
        self.view.lock().clone()
    }

    /// Replaces `stale`, whose leader has failed a call. Callers that fail together ask once.
    pub(super) async fn refresh(&self, stale: &Arc<View>) {
        let _turn = self.refreshing.lock().await;
        if !Arc::ptr_eq(stale, &self.view()) {
            return;
        }
        let failed = stale.leader.as_ref().ok().map(|leader| &*leader.address);
        let view = match self.ask_all(&stale.members, failed).await {
            Ok(list) => View::new(&list, &self.seeds, &stale.members, &*self.connector, failed),
            Err(error) => View { members: stale.members.clone(), leader: Err(error) },
        };
        if let Some(leader) = view.leader.as_ref().ok().filter(|l| Some(&*l.address) != failed) {
            tracing::info!(address = &*leader.address, "found PD's leader");
        }
        *self.view.lock() = Arc::new(view);
    }

    /// Returns the first list with news. A member that is cut off may name the failed leader
    /// for a long time, and be the quickest to answer, so such a list is only the last resort.
    async fn ask_all(&self, members: &[Member], failed: Option<&str>) -> Result<MemberList> {
        let mut answers: FuturesUnordered<_> =
            members.iter().map(|member| async move { (member, ask(member).await) }).collect();
        let (mut fallback, mut errors, mut foreign) = (None, Vec::new(), Vec::new());
        while let Some((member, answer)) = answers.next().await {
            match read_list(member, answer) {
                Ok(list) if list.cluster_id != self.cluster_id => {
                    let (address, ours) = (&member.address, self.cluster_id);
                    let theirs = list.cluster_id;
                    errors.push(refused(format!("{address} is in cluster {theirs}, not {ours}")));
                    foreign.push(address);
                }
                Ok(list) if list.leader.is_empty() => _ = fallback.get_or_insert(list),
                Ok(list) if list.leader.iter().any(|url| Some(&**url) == failed) => {
                    fallback = Some(list);
                }
                Ok(list) => return Ok(list),
                Err(error) => errors.push(error),
            }
        }
        let mut list = fallback.ok_or_else(|| none_answered(&errors))?;
        // A leader whose address another cluster has taken is gone, though no election has told yet.
        list.leader.retain(|url| !foreign.iter().any(|other| ***other == **url));
        Ok(list)
    }
}

impl View {
    /// Tells whether both views have a leader, at the same address.
    pub(super) fn has_leader_of(&self, other: &Self) -> bool {
        matches!((&self.leader, &other.leader), (Ok(a), Ok(b)) if a.address == b.address)
    }

    /// Reuses the connections in `known`. Of a leader's addresses it takes the one after `failed`.
    fn new(
        list: &MemberList,
        seeds: &[Member],
        known: &[Member],
        connector: &dyn Connector,
        failed: Option<&str>,
    ) -> Self {
        let mut members = Vec::<Member>::new();
        let mut add = |address: &str| {
            let same = |member: &&Member| &*member.address == address;
            if let Some(member) = members.iter().find(same) {
                return Ok(member.clone());
            }
            let member = known.iter().find(same).cloned();
            let member = member.map_or_else(|| dial(connector, address), Ok)?;
            members.push(member.clone());
            Ok::<_, Error>(member)
        };
        let urls = &list.leader;
        let next = urls.iter().position(|url| Some(&**url) == failed).map_or(0, |at| at + 1);
        let leader = match urls.get(next).or(urls.first()) {
            Some(url) => add(url).map_err(|error| error.context("cannot use PD's leader")),
            None => Err(unavailable("PD has no leader")),
        };
        let others = list.members.iter().map(String::as_str).take(MOST_ADDRESSES);
        for address in others.chain(seeds.iter().map(|seed| &*seed.address)) {
            if let Err(error) = add(address) {
                tracing::debug!("ignoring a member of PD: {error:#}");
            }
        }
        Self { members, leader }
    }
}

fn dial(connector: &dyn Connector, address: &str) -> Result<Member> {
    let channel = connector.connect(address).map_err(|error| invalid(error.to_string()))?;
    Ok(Member { address: address.into(), channel })
}

async fn ask(member: &Member) -> Answer {
    let mut client = PdClient::new(member.channel.clone());
    within(DEADLINE, client.get_members(GetMembersRequest::default())).await
}

fn read_list(member: &Member, reply: Answer) -> Result<MemberList> {
    let address = &member.address;
    let reply = match reply.map_err(|status| failure(address, &status)) {
        Err(error) if !error.is_transient() => {
            return Err(unavailable(format!("{error}; is that PD's client port?")));
        }
        reply => reply?.into_inner(),
    };
    let header = reply.header.unwrap_or_default();
    if let Some(error) = header.error.filter(super::reply::is_error) {
        return Err(unavailable(format!("{address}: {}", printable(&error.message))));
    }
    if header.cluster_id == 0 {
        return Err(broken(format!("{address}: the reply has no cluster id")));
    }
    // One spelling for each address, so that a configured and an advertised one share a connection.
    let urls = |member: pdpb::Member| {
        let spell = |url: String| Address::parse(&url).map_or(printable(&url), |a| a.to_string());
        member.client_urls.into_iter().map(spell)
    };
    Ok(MemberList {
        cluster_id: header.cluster_id,
        leader: reply.leader.into_iter().flat_map(urls).collect(),
        members: reply.members.into_iter().flat_map(urls).collect(),
    })
}

fn none_answered(errors: &[Error]) -> Error {
    let lasting = errors.first().filter(|_| !errors.iter().any(Error::is_transient));
    let kind = lasting.map_or(ErrorKind::Unavailable, Error::kind);
    let reasons: Vec<_> = errors.iter().map(|error| format!("{error:#}")).collect();
    Error::new(kind, format!("cannot reach PD at {}", reasons.join("; ")))
}
