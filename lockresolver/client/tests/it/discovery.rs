//! Finding PD, and finding it again.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::StreamExt;
use gcutil::ErrorKind::{InvalidInput, Refused, Unavailable};
use gcutil::backup::CheckpointStore;
use gcutil::{Clock, Election, Holds, Role, RoundLog, RoundRecord, SafePoints, Swept};
use locktide_client::{Client, Config, Connector};
use locktide_proto::{BoxError, Channel};
use mockstore::{Cluster, Effect, Node, PdCondition, Rpc};
use tokio::time::{Instant, sleep};
use tower::ServiceExt;

use crate::support::*;

fn three_members() -> Cluster {
    Cluster::builder().pd_members(3).build()
}

/// Connects through one member alone.
async fn connect_via(cluster: &Cluster, member: usize) -> Client {
    connect_with(cluster, |config| config.pd = vec![cluster.address(Node::Pd(member))]).await
}

#[tokio::test(start_paused = true)]
async fn one_follower_is_enough_to_find_the_leader() {
    let cluster = three_members();
    let client = connect_via(&cluster, 2).await;

    assert!(cluster.now() < client.now().await.unwrap());
    assert_eq!(cluster.count_at(Node::Pd(0), Rpc::Tso), 1);
    assert_eq!(client.cluster_id(), cluster.id());
}

#[tokio::test(start_paused = true)]
async fn dead_and_hung_addresses_in_the_list_are_passed_over() {
    let cluster = three_members();
    cluster.set_pd_leader(Some(2));
    cluster.stop(Node::Pd(0));
    cluster.hang(Node::Pd(1));

    let started = Instant::now();
    connect(&cluster).await.now().await.unwrap();
    assert!(started.elapsed() <= 3 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn an_unreachable_pd_is_reported_promptly_with_each_address() {
    let cluster = Cluster::builder().pd_members(2).build();
    cluster.stop(Node::Pd(0));
    cluster.hang(Node::Pd(1));

    let started = Instant::now();
    let result =
        Client::connect_with(Config::new(cluster.pd_addresses()), cluster.connector()).await;
    assert!(started.elapsed() <= 3 * SECOND);
    assert_fails(result.clone(), Unavailable, &cluster.address(Node::Pd(0)));
    assert_fails(result, Unavailable, &format!("{}: no answer", cluster.address(Node::Pd(1))));
}

#[tokio::test(start_paused = true)]
async fn a_store_given_as_pd_is_pointed_out() {
    let cluster = Cluster::builder().build();
    let config = Config::new([cluster.address(Node::Store(1))]);
    let result = Client::connect_with(config, cluster.connector()).await;
    assert_fails(result, Unavailable, "is that PD's client port?");
}

#[tokio::test]
async fn bad_addresses_are_refused_before_any_connection() {
    for (pd, reason) in [
        (" , ", "no PD address"),
        ("127.0.0.1", "expected a port"),
        ("https://127.0.0.1:1", "requires TLS"),
    ] {
        assert_fails(Client::connect(Config::new([pd])).await, InvalidInput, reason);
    }
}

#[tokio::test(start_paused = true)]
async fn the_client_follows_a_leader_that_it_was_never_told_of() {
    let cluster = three_members();
    let client = connect_via(&cluster, 0).await;
    cluster.stop(Node::Pd(0));
    cluster.set_pd_leader(Some(1));

    client.now().await.unwrap();
    client.state().await.unwrap();
    assert_eq!(cluster.count_at(Node::Pd(1), Rpc::Tso), 2);
}

#[tokio::test(start_paused = true)]
async fn a_call_outlasts_no_leader_then_a_hung_one_then_a_new_one() {
    let cluster = three_members();
    let client = connect(&cluster).await;
    cluster.set_pd_leader(None);
    let chaos = async {
        sleep(4 * SECOND).await;
        cluster.hang(Node::Pd(1));
        cluster.set_pd_leader(Some(1));
        sleep(8 * SECOND).await;
        cluster.set_pd_leader(Some(2));
    };

    let (now, ()) = tokio::join!(client.now(), chaos);
    now.unwrap();
    assert_eq!(cluster.count_at(Node::Pd(2), Rpc::Tso), 1);
}

#[tokio::test(start_paused = true)]
async fn a_client_can_start_during_an_election() {
    let cluster = three_members();
    cluster.set_pd_leader(None);
    let client = connect(&cluster).await;
    assert_fails(client.now().await, Unavailable, "PD has no leader");

    cluster.set_pd_leader(Some(1));
    client.now().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_hung_leader_that_stays_advertised_fails_the_call_in_bounded_time() {
    let cluster = three_members();
    let client = connect(&cluster).await;
    cluster.hang(Node::Pd(0));

    let started = Instant::now();
    assert_fails(client.now().await, Unavailable, "no answer within");
    assert!(started.elapsed() < 60 * SECOND);
}

#[tokio::test(start_paused = true)]
async fn a_pd_that_is_merely_slow_gets_through() {
    let (cluster, client) = three_regions().await;
    inject(&cluster, Effect::Delay(8 * SECOND), Rpc::ScanRegions, u64::MAX);
    assert_eq!(client.locate(&"j".into()).await.unwrap().id.0, cluster.region("j").id);
}

#[tokio::test(start_paused = true)]
async fn updates_whose_replies_were_lost_are_repeated_safely() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        let target = cluster.now();
        let updates = [
            Rpc::UpdateServiceGcSafePoint,
            Rpc::EtcdTxn,
            Rpc::UpdateGcSafePoint,
            Rpc::AdvanceTxnSafePoint,
            Rpc::AdvanceGcSafePoint,
        ];
        let faults = updates.map(|rpc| inject(&cluster, Effect::DropReply, rpc, 1));

        let grant = client.advance_txn_safe_point(target).await.unwrap();
        assert_eq!((grant.safe_point.timestamp(), grant.blocker), (target, None));
        assert_eq!(client.advance_gc_safe_point(Swept::assumed(target)).await.unwrap(), target);
        assert!(faults.iter().map(|fault| fault.hits()).sum::<u64>() >= 2);
        assert_eq!((cluster.txn_safe_point(), cluster.gc_safe_point()), (target, target));
    }
}

/// Two clusters with the same addresses. A call goes to the second if `is_second` says so.
struct TwoClusters<F>([Arc<dyn Connector>; 2], F);

impl<F: Fn(&str) -> bool + Clone + Send + Sync + 'static> Connector for TwoClusters<F> {
    fn connect(&self, address: &str) -> Result<Channel, BoxError> {
        let channels = [self.0[0].connect(address)?, self.0[1].connect(address)?];
        let (address, is_second) = (address.to_owned(), self.1.clone());
        Ok(Channel::new(tower::service_fn(move |request| {
            channels[usize::from(is_second(&address))].clone().oneshot(request)
        })))
    }
}

fn two_clusters() -> [Cluster; 2] {
    [1, 2].map(|id| Cluster::builder().id(id).pd_members(2).build())
}

#[tokio::test(start_paused = true)]
async fn addresses_of_two_clusters_are_refused() {
    let clusters = two_clusters();
    let second = clusters[1].address(Node::Pd(1));
    let connector =
        TwoClusters(clusters.each_ref().map(Cluster::connector), move |a: &str| a == second);

    let result =
        Client::connect_with(Config::new(clusters[0].pd_addresses()), Arc::new(connector)).await;
    assert_fails(result, InvalidInput, "different clusters");
}

#[tokio::test(start_paused = true)]
async fn another_cluster_at_the_same_address_is_never_adopted() {
    let clusters = two_clusters();
    let replaced = Arc::new(AtomicBool::new(false));
    let is_second = {
        let replaced = replaced.clone();
        move |_: &str| replaced.load(Ordering::Relaxed)
    };
    let connector = TwoClusters(clusters.each_ref().map(Cluster::connector), is_second);
    let config = Config::new(clusters[0].pd_addresses());
    let client = Client::connect_with(config, Arc::new(connector)).await.unwrap();
    let target = client.now().await.unwrap();

    replaced.store(true, Ordering::Relaxed);
    assert_fails(client.advance_gc_safe_point(Swept::assumed(target)).await, Refused, "cluster");
    // An outage makes the client look for the members again, which must not lead it there either.
    inject(&clusters[1], Effect::DropRequest, Rpc::GetGcState, 1);
    assert_fails(client.state().await, Refused, "is in cluster 2, not 1");
    assert_fails(client.advance_txn_safe_point(target).await, Refused, "is in cluster 2, not 1");
    assert_eq!((clusters[1].gc_safe_point().get(), clusters[1].txn_safe_point().get()), (0, 0));

    replaced.store(false, Ordering::Relaxed);
    client.now().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_stranger_at_the_old_leaders_address_is_left_for_the_new_leader() {
    // The stranger is another cluster's leader, or no PD at all. Our election may still be running.
    for (is_pd, election) in [(true, Duration::ZERO), (true, 5 * SECOND), (false, Duration::ZERO)] {
        let clusters = two_clusters();
        let [ours, theirs] = &clusters;
        let replaced = Arc::new(AtomicBool::new(false));
        let is_second = {
            let (replaced, first) = (replaced.clone(), ours.address(Node::Pd(0)));
            move |address: &str| address == first && replaced.load(Ordering::Relaxed)
        };
        let connector = TwoClusters(clusters.each_ref().map(Cluster::connector), is_second);
        let config = Config::new(ours.pd_addresses());
        let client = Client::connect_with(config, Arc::new(connector)).await.unwrap();
        if !is_pd {
            theirs.inject(mockstore::Fault::new(Effect::Unimplemented));
        }

        replaced.store(true, Ordering::Relaxed);
        let elect = async {
            if !election.is_zero() {
                sleep(election).await;
            }
            ours.set_pd_leader(Some(1));
        };
        tokio::join!(elect, client.now()).1.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_the_tso_service_or_of_etcd_behind_pd_is_waited_out() {
    for condition in [PdCondition::NoTsoService, PdCondition::EtcdLeaderChanging] {
        let cluster = three_members();
        let client = connect(&cluster).await;
        let at = client.now().await.unwrap();
        cluster.begin_pd_condition(condition);
        let heal = async {
            sleep(10 * SECOND).await;
            cluster.heal();
        };
        let (now, hold, neighbours, ()) =
            tokio::join!(client.now(), client.hold("dump", at, HOUR), client.neighbours(), heal);
        now.and(hold).and(neighbours).unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn clients_that_fail_together_do_not_retry_together() {
    for rpc in [Rpc::GetGcState, Rpc::EtcdRange, Rpc::ScanLock] {
        let mut waits = std::collections::BTreeSet::new();
        for _ in 0..8 {
            let cluster = three_members();
            let client = connect(&cluster).await;
            inject(&cluster, Effect::DropRequest, rpc, 5);
            let started = Instant::now();
            client.state().await.and(scan(&client, "a").await).unwrap();
            waits.insert(started.elapsed());
        }
        assert!(waits.len() > 1, "{rpc}: {waits:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_etcd_of_another_cluster_is_neither_believed_nor_written() {
    let clusters = two_clusters();
    let [ours, theirs] = &clusters;
    theirs.etcd().start_backup("theirs", theirs.now(), [("a", "z")]);
    // Their stores would write holds at each flush.
    theirs.etcd().pause_backup("theirs");
    let untouched = theirs.etcd().revision();

    // The member that etcd's calls go to is replaced just before each of them in turn.
    for step in 0..6 {
        let replaced = Arc::new(AtomicBool::new(false));
        let is_second = {
            let (replaced, first) = (replaced.clone(), ours.address(Node::Pd(0)));
            move |address: &str| address == first && replaced.load(Ordering::Relaxed)
        };
        let connector = TwoClusters(clusters.each_ref().map(Cluster::connector), is_second);
        let config = Config::new(ours.pd_addresses());
        let client = Client::connect_with(config, Arc::new(connector)).await.unwrap();
        let reach = |now| replaced.store(now >= step, Ordering::Relaxed);

        reach(0);
        assert_eq!(client.tasks().await.unwrap(), []);
        reach(1);
        let place = client.enter(Role::Advancer).await.unwrap();
        let fence = place.elected().await.unwrap();
        reach(2);
        client.clear(&fence).await.unwrap();
        reach(3);
        let mut watch = client.watch_tasks().await.unwrap();
        ours.etcd().pause_backup("ours");
        watch.next().await.unwrap().unwrap();
        reach(4);
        assert!(tokio::time::timeout(Duration::from_secs(90), place.lost()).await.is_err());
        // Last comes a swap between the read and the write of one call.
        let swap = replaced.clone();
        ours.on_request(move |_, _, rpc| {
            _ = swap.fetch_or(rpc == Rpc::EtcdRange, Ordering::Relaxed)
        });
        let round = RoundRecord::new(ours.now(), "us", Duration::ZERO, ours.gc_safe_point());
        client.record(&round).await.unwrap();
        ours.on_request(|_, _, _| {});
        place.resign().await.unwrap();

        assert_eq!(theirs.etcd().revision(), untouched, "replaced at step {step}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_client_leaves_no_task_running() {
    let cluster = Cluster::builder().build();
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let before = tasks();
    let client = connect(&cluster).await;
    scan(&client, "a").await.unwrap();
    let guard = client.keep_hold("dump", cluster.now(), HOUR).await.unwrap();
    assert!(tasks() > before);

    drop((client, guard));
    sleep(SECOND).await;
    assert_eq!(tasks(), before);
}
