//! Locks that pin nothing, as TiKV 8.5.6 leaves among clients that contend for the same keys.

use std::time::Duration;

use mockstore::{Cluster, Debris, Effect, Fate, Fault, Misreport, Node, Rpc, Txn};
use tokio::time::sleep;

use crate::rig::{HOUR, MINUTE, Running, SECOND, key_in};

const TTL: Duration = Duration::from_secs(3);

/// Crashes a client whose lock a rival has met, and then rolled itself back on.
fn plant_hidden(cluster: &Cluster, region: usize, ttl: Duration) -> Txn {
    let key = key_in(region, "contended");
    let holder = cluster.begin([&key]).ttl(ttl).leave(Debris::Prewritten);
    cluster.begin([&key]).rollback([&key]).unwrap();
    holder
}

async fn scans_in(cluster: &Cluster, time: Duration) -> u64 {
    cluster.reset_counts();
    sleep(time).await;
    cluster.count(Rpc::ScanLock)
}

#[tokio::test(start_paused = true)]
async fn one_that_is_all_that_a_crash_left_shows_nowhere() {
    let cluster = Cluster::builder().regions(9).build();
    let _janitor = Running::on(&cluster).await;
    let hidden = plant_hidden(&cluster, 4, TTL);
    assert_eq!((scans_in(&cluster, MINUTE * 5).await, hidden.fate()), (0, Fate::Locked));
}

#[tokio::test(start_paused = true)]
async fn on_a_small_cluster_one_goes_with_any_other_orphan_of_its_time() {
    for (later_by, ttl) in [(0, 3), (10, 3), (25, 3), (44, 3), (0, 200)] {
        let cluster = Cluster::builder().regions(128).build();
        let _janitor = Running::on(&cluster).await;
        let seen = cluster.plant(Debris::Prewritten, [key_in(1, "a")]);
        sleep(later_by * SECOND).await;
        let hidden = plant_hidden(&cluster, 127, ttl * SECOND);

        sleep((ttl * SECOND).max(SECOND * 29)).await;
        assert_eq!(hidden.fate(), Fate::Locked, "{later_by} s later");
        sleep(ttl * SECOND + MINUTE - (ttl * SECOND).max(SECOND * 29)).await;
        assert_eq!([seen.fate(), hidden.fate()], [Fate::RolledBack; 2], "{later_by} s later");
        sleep(MINUTE).await;
        assert_eq!(scans_in(&cluster, MINUTE * 2).await, 0);
    }
}

#[tokio::test(start_paused = true)]
async fn one_that_is_found_is_itself_the_sign_of_a_crash() {
    let cluster = Cluster::builder().regions(9).build();
    let _janitor = Running::on(&cluster).await;
    cluster.plant(Debris::Prewritten, [key_in(1, "a")]);
    let mut hidden = Vec::new();
    for region in 0..9 {
        sleep(SECOND * 30).await;
        hidden.push(plant_hidden(&cluster, region, TTL));
    }
    sleep(TTL + MINUTE).await;
    assert_eq!(Vec::from_iter(hidden.iter().map(Txn::fate)), [Fate::RolledBack; 9]);
}

#[tokio::test(start_paused = true)]
async fn one_beside_a_live_transaction_is_still_watched_when_that_ends() {
    let cluster = Cluster::builder().regions(9).build();
    let _janitor = Running::on(&cluster).await;
    let mut live = cluster.begin([key_in(4, "live")]).ttl(HOUR).leave(Debris::Prewritten);
    let hidden = plant_hidden(&cluster, 4, MINUTE * 5);
    cluster.plant(Debris::Prewritten, [key_in(1, "a")]);
    sleep(MINUTE * 3).await;
    live.commit_all().unwrap();
    sleep(MINUTE * 3).await;
    assert_eq!(hidden.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_hole_in_the_list_of_regions_is_not_taken_for_a_large_cluster() {
    let cluster = Cluster::builder().regions(9).build();
    let _janitor = Running::on(&cluster).await;
    let seen = cluster.plant(Debris::Prewritten, [key_in(1, "a")]);
    let hidden = plant_hidden(&cluster, 7, TTL);
    cluster.on_scan_locks(|cluster, _| {
        cluster.misreport_region(key_in(4, ""), Some(Misreport::Missing));
    });
    while seen.fate() == Fate::Locked {
        sleep(SECOND).await;
    }
    cluster.on_scan_locks(|_, _| {});
    cluster.misreport_region(key_in(4, ""), None);
    sleep(SECOND * 10).await;
    assert_eq!(hidden.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_fails_is_repeated_in_time() {
    let cluster = Cluster::builder().regions(9).build();
    let _janitor = Running::on(&cluster).await;
    cluster.plant(Debris::Prewritten, [key_in(1, "a")]);
    // A little too young for the first scans, so the second are the ones that fail.
    sleep(SECOND * 22).await;
    let hidden = plant_hidden(&cluster, 7, TTL);
    sleep(SECOND * 40).await;
    cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::ScanLock));
    sleep(SECOND * 12).await;
    assert_eq!(hidden.fate(), Fate::Locked);
    cluster.heal();
    sleep(SECOND * 11).await;
    assert_eq!(hidden.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn regions_whose_scans_hang_keep_no_other_from_its_turn() {
    let cluster = Cluster::builder().regions(90).build();
    let _janitor = Running::on(&cluster).await;
    let slow = cluster.region(key_in(0, "")).leader.unwrap();
    cluster.inject(Fault::new(Effect::Hang).on(Rpc::ScanLock).at(Node::Store(slow)));
    cluster.plant(Debris::Prewritten, [key_in(1, "a")]);
    let hidden = plant_hidden(&cluster, 89, TTL);
    sleep(TTL + MINUTE).await;
    assert_eq!(hidden.fate(), Fate::RolledBack);

    sleep(MINUTE * 11).await;
    assert_eq!(scans_in(&cluster, MINUTE * 2).await, 0, "they are left to GC in the end");
}

#[tokio::test(start_paused = true)]
async fn a_crash_costs_a_small_cluster_three_scans_a_region_and_a_larger_one_none() {
    for (regions, looking_for_hidden) in [(128, 3 * 128), (129, 0)] {
        let cluster = Cluster::builder().regions(regions).build();
        let _janitor = Running::on(&cluster).await;
        cluster.plant(Debris::Prewritten, [key_in(1, "a")]);
        assert_eq!(scans_in(&cluster, MINUTE * 5).await, 1 + looking_for_hidden);
    }
}

#[tokio::test(start_paused = true)]
async fn crashes_without_end_cost_a_region_three_scans_a_minute() {
    let cluster = Cluster::builder().regions(100).build();
    let _janitor = Running::on(&cluster).await;
    for second in 0..600 {
        cluster.plant(Debris::Prewritten, [key_in(1, &second.to_string())]);
        sleep(SECOND).await;
    }
    // The orphans' own region is also scanned as a pin.
    let scans = cluster.count(Rpc::ScanLock);
    assert!((25 * 100..=30 * 101).contains(&scans), "{scans}");
}

#[tokio::test(start_paused = true)]
async fn a_lock_that_its_own_rollback_hides_from_the_resolved_ts_goes_too() {
    let (contended, own) = (key_in(1, "contended"), key_in(2, "own"));
    for (debris, keys) in [
        (Debris::PrimaryMissing, [&contended, &own]),
        (Debris::AsyncSecondaryMissing, [&own, &contended]),
    ] {
        for (later_by, ttl) in [(15, 3), (40, 3), (15, 200)] {
            // Too large for a crash to have every region scanned.
            let cluster = Cluster::builder().regions(129).build();
            let _janitor = Running::on(&cluster).await;
            let loser = cluster.plant(debris, keys);
            sleep(later_by * SECOND).await;
            let holder = cluster.begin([&contended]).ttl(ttl * SECOND).leave(Debris::Prewritten);

            sleep(ttl * SECOND).await;
            assert_eq!(holder.fate(), Fate::Locked, "{debris:?}");
            sleep(MINUTE).await;
            assert_eq!([loser.fate(), holder.fate()], [Fate::RolledBack; 2], "{debris:?}");

            sleep(MINUTE).await;
            cluster.reset_counts();
            sleep(MINUTE).await;
            assert_eq!(cluster.count(Rpc::ScanLock), 0);
        }
    }
}
