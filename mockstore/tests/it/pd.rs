//! Members, timestamps and both generations of the safe point API.

use std::time::Duration;

use gcutil::Timestamp;
use locktide_proto::keyspacepb::{GetAllKeyspacesRequest, keyspace_client::KeyspaceClient};
use locktide_proto::pdpb::{self, pd_client::PdClient};
use mockstore::{Cluster, Misreport, Node, PdApi};
use tonic::{Code, Status};

use crate::wire::*;

const MINUTE: Duration = Duration::from_secs(60);

async fn tso(cluster: &Cluster, count: u32) -> Timestamp {
    let request = pdpb::TsoRequest { header: header(cluster), count };
    let mut replies = pd(cluster).tso(tokio_stream::once(request)).await.unwrap().into_inner();
    let last = replies.message().await.unwrap().unwrap().timestamp.unwrap();
    Timestamp::from_parts(last.physical as u64, last.logical as u64)
}

/// Returns the name and the value of the lowest entry.
async fn service(cluster: &Cluster, id: &str, ts: u64, ttl: i64) -> Result<(String, u64), Status> {
    let (header, service_id) = (header(cluster), id.to_owned().into());
    let request = pdpb::UpdateServiceGcSafePointRequest { header, service_id, ttl, safe_point: ts };
    let reply = pd(cluster).update_service_gc_safe_point(request).await?.into_inner();
    Ok((String::from_utf8(reply.service_id.into()).unwrap(), reply.min_safe_point))
}

async fn update_gc(cluster: &Cluster, safe_point: u64) -> Result<u64, Status> {
    let request = pdpb::UpdateGcSafePointRequest { header: header(cluster), safe_point };
    Ok(pd(cluster).update_gc_safe_point(request).await?.into_inner().new_safe_point)
}

async fn advance_txn(cluster: &Cluster, target: u64) -> pdpb::AdvanceTxnSafePointResponse {
    let request =
        pdpb::AdvanceTxnSafePointRequest { header: header(cluster), keyspace_scope: None, target };
    pd(cluster).advance_txn_safe_point(request).await.unwrap().into_inner()
}

fn failure(header: Option<pdpb::ResponseHeader>) -> String {
    header.unwrap().error.expect("an error in the header").message
}

#[tokio::test(start_paused = true)]
async fn timestamps_follow_tokio_s_clock_and_its_jumps() {
    let cluster = Cluster::builder().build();
    let first = tso(&cluster, 1).await;
    assert_eq!(tso(&cluster, 10).await.get(), first.get() + 10, "a batch reports its last");

    tokio::time::sleep(MINUTE).await;
    cluster.advance_clock(MINUTE);

    assert_eq!(tso(&cluster, 1).await.duration_since(first), 2 * MINUTE);
}

#[tokio::test(start_paused = true)]
async fn a_batch_of_timestamps_stays_within_one_millisecond() {
    let cluster = Cluster::builder().build();
    let first = tso(&cluster, 200_000).await;

    let second = tso(&cluster, 200_000).await;

    assert_eq!((second.physical_ms(), second.logical()), (first.physical_ms() + 1, 200_000));
}

#[tokio::test]
async fn a_follower_names_the_leader_and_serves_nothing_else() {
    let cluster = Cluster::builder().pd_members(3).build();
    cluster.set_pd_leader(Some(2));

    let members = pd(&cluster).get_members(pdpb::GetMembersRequest::default()).await.unwrap();
    let url = members.into_inner().leader.unwrap().client_urls.remove(0);
    assert_eq!(url, format!("http://{}", cluster.address(Node::Pd(2))));
    assert_eq!(update_gc(&cluster, 0).await.unwrap_err().code(), Code::Unavailable);

    let request = pdpb::TsoRequest { header: header(&cluster), count: 1 };
    let mut replies = pd(&cluster).tso(tokio_stream::once(request)).await.unwrap().into_inner();
    assert_eq!(replies.message().await.unwrap_err().code(), Code::Unknown);

    let mut leader = PdClient::new(cluster.connector().connect(&url).unwrap());
    let foreign = leader.get_gc_safe_point(pdpb::GetGcSafePointRequest::default()).await;
    assert_eq!(foreign.unwrap_err().code(), Code::FailedPrecondition);
}

#[tokio::test]
async fn legacy_pd_stores_any_higher_gc_safe_point_whatever_the_holds() {
    let cluster = Cluster::builder().build();
    service(&cluster, "backup", 10, 60).await.unwrap();

    assert_eq!(update_gc(&cluster, 255).await.unwrap(), 255);
    assert_eq!(update_gc(&cluster, 20).await.unwrap(), 255);

    assert_eq!(cluster.etcd().get(format!("/pd/{}/gc/safe_point", cluster.id())).unwrap(), "ff");
    let probe = pd(&cluster).get_gc_state(pdpb::GetGcStateRequest::default()).await;
    assert_eq!(probe.unwrap_err().code(), Code::Unimplemented);
}

#[tokio::test(start_paused = true)]
async fn legacy_pd_answers_with_the_lowest_entry_and_drops_a_late_hold_silently() {
    let cluster = Cluster::builder().build();
    assert_eq!(service(&cluster, "backup", 100, 60).await.unwrap(), ("gc_worker".into(), 0));
    assert_eq!(
        service(&cluster, "gc_worker", 500, i64::MAX).await.unwrap(),
        ("backup".into(), 100)
    );

    assert_eq!(service(&cluster, "late", 99, 60).await.unwrap(), ("backup".into(), 100));
    assert_eq!(Vec::from_iter(cluster.holds().into_iter().map(|hold| hold.id)), ["backup"]);

    cluster.advance_clock(2 * MINUTE);
    assert_eq!(service(&cluster, "none", 0, 0).await.unwrap(), ("gc_worker".into(), 500));
    assert_eq!(service(&cluster, "gc_worker", 0, 0).await.unwrap_err().code(), Code::Unknown);
}

#[tokio::test]
async fn new_pd_stops_the_txn_safe_point_at_the_lowest_blocker_and_names_it() {
    let cluster = Cluster::builder().pd_api(PdApi::New).build();
    assert!(cluster.set_hold("backup", Timestamp::new(100), MINUTE));
    cluster.etcd().put("/tidb/server/minstartts/a", "200");

    let held = advance_txn(&cluster, 500).await;
    assert_eq!(held.new_txn_safe_point, 100);
    assert!(held.blocker_description.contains("BarrierID: \"backup\""));

    cluster.remove_hold("backup");
    assert!(advance_txn(&cluster, 500).await.blocker_description.starts_with("TiDBMinStartTS"));
    assert_eq!(cluster.etcd().get("/tidb/store/gcworker/saved_safe_point").unwrap(), "200");
    assert!(failure(advance_txn(&cluster, 199).await.header).contains("ErrDecreasingTxnSafePoint"));
}

#[tokio::test]
async fn new_pd_keeps_the_gc_safe_point_and_barriers_on_their_sides_of_the_txn_safe_point() {
    let cluster = Cluster::builder().pd_api(PdApi::New).build();
    advance_txn(&cluster, 200).await;
    let advance_gc = async |target| {
        let request = pdpb::AdvanceGcSafePointRequest {
            header: header(&cluster),
            keyspace_scope: None,
            target,
        };
        pd(&cluster).advance_gc_safe_point(request).await.unwrap().into_inner()
    };

    assert!(failure(advance_gc(201).await.header).contains("ErrGCSafePointExceedsTxnSafePoint"));
    assert_eq!(update_gc(&cluster, 201).await.unwrap_err().code(), Code::Unknown);
    assert_eq!(advance_gc(200).await.new_gc_safe_point, 200);
    assert!(failure(advance_gc(199).await.header).contains("ErrDecreasingGCSafePoint"));

    let late = pdpb::SetGcBarrierRequest {
        header: header(&cluster),
        keyspace_scope: None,
        barrier_id: "late".into(),
        barrier_ts: 199,
        ttl_seconds: 60,
    };
    let refused = pd(&cluster).set_gc_barrier(late).await.unwrap().into_inner();
    assert!(failure(refused.header).contains("ErrGCBarrierTSBehindTxnSafePoint"));
    assert_eq!(service(&cluster, "late", 199, 60).await.unwrap().1, 200);
    assert_eq!(cluster.holds(), []);
}

#[tokio::test]
async fn an_empty_keyspace_scope_is_keyspace_zero_and_cannot_advance() {
    let cluster = Cluster::builder().pd_api(PdApi::New).build();
    let keyspace_scope = Some(pdpb::KeyspaceScope::default());
    let request =
        pdpb::AdvanceTxnSafePointRequest { header: header(&cluster), keyspace_scope, target: 5 };

    let reply = pd(&cluster).advance_txn_safe_point(request).await.unwrap().into_inner();

    assert!(failure(reply.header).contains("ErrGCOnInvalidKeyspace"));
    assert_eq!(cluster.txn_safe_point(), Timestamp::new(0));
}

#[tokio::test(start_paused = true)]
async fn new_pd_cannot_purge_more_barriers_than_fit_in_one_etcd_transaction() {
    for (expired, has_claim, fits) in [(126, false, true), (127, false, false), (126, true, false)]
    {
        let cluster = Cluster::builder().build();
        if has_claim {
            service(&cluster, "gc_worker", 1, i64::MAX).await.unwrap();
        }
        cluster.set_pd_api(PdApi::New);
        for n in 0..expired {
            assert!(cluster.set_hold(&format!("h{n}"), Timestamp::new(100), MINUTE));
        }
        cluster.advance_clock(2 * MINUTE);

        let reply = advance_txn(&cluster, 500).await;
        match fits {
            true => assert_eq!(reply.new_txn_safe_point, 500),
            false => assert!(failure(reply.header).contains("too many operations")),
        }
    }
}

#[tokio::test]
async fn a_page_of_keyspaces_has_a_bound_on_its_start_and_on_its_size() {
    let cluster = Cluster::builder().build();
    (1..200).for_each(|id| cluster.add_keyspace(id, &id.to_string(), &[]));
    let page = async |start_id, limit| {
        let channel = cluster.connector().connect(&cluster.address(Node::Pd(0))).unwrap();
        let request = GetAllKeyspacesRequest { header: header(&cluster), start_id, limit };
        KeyspaceClient::new(channel).get_all_keyspaces(request).await.unwrap().into_inner()
    };

    assert_eq!(page(0, 128).await.keyspaces.len(), 128);
    assert!(failure(page(0, 129).await.header).contains("too many operations"));
    assert_eq!(page(0xFF_FFFF, 1).await.header.unwrap().error, None);
    assert!(failure(page(0x100_0000, 1).await.header).contains("16777216"));
}

#[tokio::test]
async fn the_states_of_all_keyspaces_leave_out_a_disabled_one() {
    let cluster = Cluster::builder().pd_api(PdApi::New).build();
    cluster.add_keyspace(1, "off", &[]);
    cluster.disable_keyspace(1);
    let request =
        pdpb::GetAllKeyspacesGcStatesRequest { header: header(&cluster), ..Default::default() };

    let reply = pd(&cluster).get_all_keyspaces_gc_states(request).await.unwrap().into_inner();

    let ids = reply.gc_states.iter().map(|state| state.keyspace_scope.unwrap().keyspace_id);
    assert_eq!(Vec::from_iter(ids), [u32::MAX, 0]);
}

#[tokio::test]
async fn a_scan_gives_a_leaderless_region_a_leader_with_id_zero() {
    let cluster = Cluster::builder().build();
    cluster.misreport_region("a", Some(Misreport::Leaderless));
    let request = pdpb::ScanRegionsRequest { header: header(&cluster), ..Default::default() };

    let reply = pd(&cluster).scan_regions(request).await.unwrap().into_inner();

    assert_eq!(reply.regions[0].leader.map(|peer| peer.id), Some(0));
}
