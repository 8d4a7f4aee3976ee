//! Reaching the leader of a region that splits, merges, moves and fails.

use gcutil::ErrorKind::{Refused, Unavailable};
use gcutil::{Key, KeyRange, RegionLocator, StoreId};
use locktide_client::{Applied, Expiry, Outcome, StatusQuery};
use mockstore::{Cluster, Debris, Effect, Fate, Misreport, Node, RegionError, Rpc, region_key};
use tokio::time::{Instant, sleep};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn regions_are_listed_in_raw_keys_within_the_range_and_the_limit() {
    let (_cluster, client) = three_regions().await;
    let starts = async |range: KeyRange, limit| {
        let regions = client.scan_regions(&range, count(limit)).await.unwrap();
        regions.iter().map(|region| region.range.start().clone()).collect::<Vec<_>>()
    };
    assert_eq!(starts(KeyRange::all(), 10).await, keys(["", "h", "p"]));
    assert_eq!(starts(KeyRange::all(), 2).await, keys(["", "h"]));
    assert_eq!(starts(from("j"), 10).await, keys(["h", "p"]));
    assert_eq!(
        starts(KeyRange::new("a".into(), Some("p".into())).unwrap(), 10).await,
        keys(["", "h"])
    );
}

#[tokio::test(start_paused = true)]
async fn a_region_is_found_by_its_id_until_it_is_merged_away() {
    let (cluster, client) = three_regions().await;
    let middle = client.locate(&"h".into()).await.unwrap();
    assert_eq!(client.region(middle.id).await.unwrap().as_ref(), Some(&middle));
    cluster.merge("h");
    assert_eq!(client.region(middle.id).await.unwrap(), None);
}

#[tokio::test(start_paused = true)]
async fn a_listing_warms_the_cache_and_one_stream_serves_each_store() {
    let cluster = Cluster::builder().regions(300).build();
    let client = connect(&cluster).await;
    for region in client.scan_regions(&KeyRange::all(), count(1000)).await.unwrap() {
        assert_eq!(scan(&client, region.range.start().clone()).await.unwrap().region, region);
    }
    let counts = [Rpc::ScanRegions, Rpc::GetStore, Rpc::BatchCommands, Rpc::ScanLock];
    assert_eq!(counts.map(|rpc| cluster.count(rpc)), [1, 3, 3, 300]);
}

#[tokio::test(start_paused = true)]
async fn many_misses_at_once_cost_pd_few_calls() {
    let cluster = Cluster::builder().regions(60).build();
    let client = connect(&cluster).await;
    inject(&cluster, Effect::Delay(SECOND), Rpc::ScanRegions, u64::MAX);
    futures::future::try_join_all((1..60).map(|i| scan(&client, region_key(i)))).await.unwrap();
    assert!(cluster.count(Rpc::ScanRegions) <= 8);
    assert_eq!(cluster.count(Rpc::GetStore), 3);
}

#[tokio::test(start_paused = true)]
async fn a_moved_leader_and_a_split_are_followed_without_pd_or_a_pause() {
    let (cluster, client) = three_regions().await;
    scan(&client, "a").await.unwrap();
    let started = Instant::now();

    cluster.move_leader("a", 3);
    assert_eq!(scan(&client, "a").await.unwrap().region.leader, Some(StoreId(3)));
    cluster.split("d");
    assert_eq!(scan(&client, "a").await.unwrap().region.range.end(), Some(&"d".into()));
    assert_eq!(scan(&client, "e").await.unwrap().region.range.start(), &"d".into());

    assert!(started.elapsed().is_zero());
    assert_eq!((cluster.count(Rpc::ScanRegions), cluster.count(Rpc::ScanLock)), (1, 6));
}

#[tokio::test(start_paused = true)]
async fn a_scan_after_a_merge_covers_the_merged_region() {
    let (cluster, client) = three_regions().await;
    cluster.plant(Debris::Prewritten, ["a", "j", "x"]);
    assert_eq!(scan(&client, "a").await.unwrap().locks.len(), 1);
    cluster.merge("a");
    assert_eq!(scan(&client, "a").await.unwrap().locks.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn outcomes_follow_a_merge_but_report_a_split() {
    let (cluster, client) = three_regions().await;
    let txn = cluster.plant(Debris::PrimaryRolledBack, ["x", "a", "e"]);
    let outcomes = [(txn.start_ts(), Outcome::RolledBack)];

    let scanned = scan(&client, "a").await.unwrap().region;
    cluster.split("d");
    assert_eq!(
        client.resolve_in_region(&scanned, &outcomes).await.unwrap(),
        Applied::RegionChanged
    );
    assert_eq!(cluster.lock_count(), 2);

    cluster.merge("a");
    cluster.merge("a");
    // The client last saw the split, and it takes a request to learn of the merges.
    scan(&client, "a").await.unwrap();
    assert_eq!(client.resolve_in_region(&scanned, &outcomes).await.unwrap(), Applied::Done);
    assert_eq!(txn.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn keys_are_regrouped_after_a_split() {
    let (cluster, client) = three_regions().await;
    let txn = cluster.plant(Debris::Pessimistic, ["a", "e", "j", "x"]);
    let for_update_ts = lock_on(&client, "a").await.for_update_ts.unwrap();
    cluster.split("d");

    client.rollback_pessimistic(txn.start_ts(), for_update_ts, txn.keys()).await.unwrap();
    assert_eq!(cluster.lock_count(), 0);
}

#[tokio::test(start_paused = true)]
async fn keys_on_both_sides_of_bounds_that_do_not_decode_are_reached() {
    let cluster = Cluster::builder().build();
    // No transactional key lies between the last two.
    for bound in ["g", "m", "m\0"] {
        cluster.split_encoded(bound);
    }
    let txn = cluster.plant(Debris::Prewritten, ["f", "g", "l", "m", "n"]);
    let client = connect(&cluster).await;

    let mut found = Vec::<Key>::new();
    let regions = client.scan_regions(&KeyRange::all(), count(10)).await.unwrap();
    for region in &regions {
        let page = scan(&client, region.range.start().clone()).await.unwrap();
        found.extend(page.locks.into_iter().map(|lock| lock.key));
    }
    assert_eq!((cluster.region_count(), regions.len()), (4, 3));
    assert_eq!(found, txn.keys());
}

#[tokio::test(start_paused = true)]
async fn a_listing_stops_at_a_hole_and_never_skips_it() {
    let (cluster, client) = three_regions().await;
    cluster.misreport_region("j", Some(Misreport::Missing));
    assert_eq!(client.scan_regions(&KeyRange::all(), count(10)).await.unwrap().len(), 1);
    assert_fails(
        client.scan_regions(&from("h"), count(10)).await,
        Unavailable,
        "no region at \"h\"",
    );
}

#[tokio::test(start_paused = true)]
async fn a_scan_waits_out_a_peerless_region_and_then_a_hole() {
    let (cluster, client) = three_regions().await;
    cluster.plant(Debris::Prewritten, ["j"]);
    cluster.misreport_region("j", Some(Misreport::Peerless));
    let mend = async {
        sleep(5 * SECOND).await;
        cluster.misreport_region("j", Some(Misreport::Missing));
        sleep(5 * SECOND).await;
        cluster.heal();
    };
    assert_eq!(tokio::join!(scan(&client, "h"), mend).0.unwrap().locks.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_pd_does_not_know_is_found_among_the_voters() {
    let (cluster, client) = three_regions().await;
    let tiflash = cluster.add_tiflash();
    cluster.misreport_region("x", Some(Misreport::Leaderless));

    assert_eq!(scan(&client, "x").await.unwrap().region.leader, Some(StoreId(3)));
    assert_eq!(cluster.count_at(Node::Store(tiflash), Rpc::BatchCommands), 0);
}

#[tokio::test(start_paused = true)]
async fn a_primary_without_a_leader_is_an_error_and_no_verdict() {
    let (cluster, client) = three_regions().await;
    let txn = cluster.plant(Debris::Prewritten, ["a", "x"]);
    let query = StatusQuery::new(&lock_on(&client, "x").await, Expiry::Always);
    cluster.drop_leader("a");

    let started = Instant::now();
    let result = client.check_txn_status(&query).await;
    assert_fails(result.clone(), Unavailable, "the region has no leader");
    assert_fails(result, Unavailable, &format!("region {}", cluster.region("a").id));
    assert!((20 * SECOND..60 * SECOND).contains(&started.elapsed()));
    assert_eq!(txn.fate(), Fate::Locked);
    assert!((1..=3).all(|store| cluster.count_at(Node::Store(store), Rpc::CheckTxnStatus) > 0));
}

#[tokio::test(start_paused = true)]
async fn a_scan_outlasts_the_death_of_its_leader() {
    for fail in [Cluster::stop, Cluster::hang] {
        let (cluster, client) = three_regions().await;
        scan(&client, "a").await.unwrap();
        fail(&cluster, Node::Store(1));
        let elect = async {
            sleep(15 * SECOND).await;
            cluster.fail_over(1);
        };
        let (page, ()) = tokio::join!(scan(&client, "a"), elect);
        assert_ne!(page.unwrap().region.leader, Some(StoreId(1)));
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_that_stays_down_is_the_one_that_the_error_names() {
    let (cluster, client) = three_regions().await;
    cluster.stop(Node::Store(2));
    let named = format!("store 2 at {}", cluster.address(Node::Store(2)));
    // Each call gives up at another point in its cycle through the replicas.
    for key in ["h", "j", "k", "l"] {
        cluster.split(key);
        assert_fails(scan(&client, key).await, Unavailable, &named);
    }
}

#[tokio::test(start_paused = true)]
async fn stores_are_found_again_when_they_move_swap_addresses_or_leave() {
    let (cluster, client) = three_regions().await;
    let scan_all = async || {
        for key in ["a", "j", "x"] {
            scan(&client, key).await.unwrap();
        }
    };
    scan_all().await;
    cluster.readdress_store(1);
    scan_all().await;
    cluster.swap_store_addresses(2, 3);
    scan_all().await;
    cluster.remove_store(2);
    scan_all().await;
    cluster.drop_connections();
    scan_all().await;
}

#[tokio::test(start_paused = true)]
async fn the_store_list_leaves_out_tiflash_and_removed_stores() {
    let (cluster, client) = three_regions().await;
    cluster.add_tiflash();
    cluster.remove_store(2);
    cluster.stop(Node::Store(3));

    let stores = client.stores().await.unwrap();
    assert_eq!(stores.iter().map(|store| store.id.0).collect::<Vec<_>>(), [1, 3]);
    assert_eq!(stores[0].address, cluster.address(Node::Store(1)));
    let heartbeat = stores[0].last_heartbeat_ms.unwrap();
    assert!(cluster.now().physical_ms().abs_diff(heartbeat) < 60_000);
}

#[tokio::test(start_paused = true)]
async fn region_errors_that_pass_are_retried_and_the_rest_fail_at_once() {
    use RegionError::*;
    let (cluster, client) = three_regions().await;
    for error in [
        ServerIsBusy,
        StaleCommand,
        MaxTimestampNotSynced,
        ReadIndexNotReady,
        ProposalInMergingMode,
        RegionNotInitialized,
        RecoveryInProgress,
        IsWitness,
        EmptyEpochNotMatch,
        MessageOnly,
    ] {
        let fault = inject(&cluster, Effect::Refuse(error), Rpc::ScanLock, 3);
        scan(&client, "a").await.unwrap_or_else(|failure| panic!("{error:?}: {failure:#}"));
        assert_eq!(fault.hits(), 3);

        let fault = inject(&cluster, Effect::Refuse(error), Rpc::ScanLock, u64::MAX);
        assert_fails(scan(&client, "a").await, Unavailable, "gave up");
        assert!(fault.hits() < 200, "{error:?} was retried {} times", fault.hits());
        fault.clear();
    }
    for error in [FlashbackInProgress, RaftEntryTooLarge] {
        inject(&cluster, Effect::Refuse(error), Rpc::ScanLock, 1);
        assert_fails(scan(&client, "a").await, Refused, "cannot scan locks");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_without_a_message_is_named_by_its_kind() {
    for (error, words) in [
        (RegionError::ServerIsBusy, r#"it is busy: the store says "scheduler is busy""#),
        (RegionError::MaxTimestampNotSynced, "yet to get a time from PD"),
    ] {
        let (cluster, client) = three_regions().await;
        inject(&cluster, Effect::Refuse(error), Rpc::ScanLock, u64::MAX);
        assert_fails(scan(&client, "a").await, Unavailable, words);
    }
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_is_waited_for_and_stops_no_scan() {
    let (cluster, client) = three_regions().await;
    let start_ts = cluster.plant(Debris::Prewritten, ["a"]).start_ts();
    let roll_back = async || client.resolve_keys(start_ts, Outcome::RolledBack, &keys(["a"])).await;
    let full = mockstore::Fault::new(Effect::Refuse(RegionError::DiskFull));

    let fault = cluster.inject(full.clone());
    assert_eq!((scan(&client, "a").await.unwrap().locks.len(), fault.hits()), (1, 0));
    assert_fails(roll_back().await, Unavailable, "a disk is full");
    fault.clear();
    let fault = cluster.inject(full.times(3));
    roll_back().await.unwrap();
    assert_eq!((cluster.lock_count(), fault.hits()), (0, 3));
}

#[tokio::test(start_paused = true)]
async fn a_page_that_is_too_large_is_asked_for_alone_and_then_halved() {
    let (cluster, client) = three_regions().await;
    cluster.plant(Debris::Prewritten, ["a", "b", "c", "d"]);
    for (oversized, locks) in [(1, 4), (2, 2), (4, 1)] {
        inject(&cluster, Effect::OversizedReply, Rpc::ScanLock, oversized);
        let page = client.scan_locks(&from("a"), cluster.now(), count(4)).await.unwrap();
        assert_eq!((page.locks.len(), page.is_full), (locks, true));
    }
    inject(&cluster, Effect::OversizedReply, Rpc::ScanLock, u64::MAX);
    assert_fails(scan(&client, "a").await, gcutil::ErrorKind::Protocol, "too large");
}

#[tokio::test(start_paused = true)]
async fn a_store_without_batch_commands_is_served_by_unary_calls() {
    let (cluster, client) = three_regions().await;
    cluster.plant(Debris::Prewritten, ["a"]);
    inject(&cluster, Effect::Unimplemented, Rpc::BatchCommands, u64::MAX);
    for _ in 0..3 {
        assert_eq!(scan(&client, "a").await.unwrap().locks.len(), 1);
    }
    assert_eq!((cluster.count(Rpc::BatchCommands), cluster.count(Rpc::ScanLock)), (1, 3));
}

#[tokio::test(start_paused = true)]
async fn replies_that_overtake_each_other_reach_their_own_callers() {
    let (cluster, client) = three_regions().await;
    cluster.plant(Debris::Prewritten, ["a", "b"]);
    scan(&client, "a").await.unwrap();
    inject(&cluster, Effect::DelayReply(SECOND), Rpc::ScanLock, 1);

    let (slow, quick) = tokio::join!(biased; scan(&client, "a"), scan(&client, "b"));
    assert_eq!((slow.unwrap().locks.len(), quick.unwrap().locks.len()), (2, 1));
}
