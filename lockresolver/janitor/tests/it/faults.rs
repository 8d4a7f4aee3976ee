//! The janitor on a cluster that is unwell, old, or configured otherwise.

use gcutil::Clock;
use janitor::Cause;
use mockstore::{Cluster, Debris, Effect, Fate, Fault, Node, Rpc};
use tokio::time::{sleep, timeout};

use crate::rig::{MINUTE, Running, SECOND, assert_orphans_go, connect, janitor_on, key_in};

#[tokio::test(start_paused = true)]
async fn a_store_that_hangs_or_stops_delays_no_other_orphan() {
    for fail in [Cluster::hang, Cluster::stop] {
        let cluster = Cluster::builder().regions(9).build();
        let janitor = Running::on(&cluster).await;
        fail(&cluster, Node::Store(1));
        cluster.fail_over(1);
        assert_orphans_go(&cluster, &[0, 4, 8]).await;
        let failed = Vec::from_iter(janitor.latest().stores.iter().map(|it| it.error.is_some()));
        assert_eq!(failed, [true, false, false]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_without_the_debug_call_is_served_all_the_same() {
    let cluster = Cluster::builder().regions(9).build();
    cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::GetRegionReadProgress));
    let _janitor = Running::on(&cluster).await;
    assert_orphans_go(&cluster, &[4]).await;
}

#[tokio::test(start_paused = true)]
async fn an_orphan_that_cannot_be_settled_is_named_and_goes_once_it_can() {
    let cluster = Cluster::builder().regions(9).build();
    let janitor = Running::on(&cluster).await;
    cluster.inject(Fault::new(Effect::Unimplemented).on(Rpc::CheckTxnStatus));
    let orphan = cluster.plant(Debris::Prewritten, [key_in(4, "a")]);
    sleep(MINUTE * 2).await;
    let report = janitor.latest();
    assert!(matches!(&report.pins[..], [pin] if matches!(pin.cause, Cause::Failed(_))));
    assert_eq!(report.oldest_lock(), Some(orphan.start_ts()));

    cluster.heal();
    sleep(MINUTE / 2).await;
    assert_eq!(orphan.fate(), Fate::RolledBack);
}

#[tokio::test(start_paused = true)]
async fn without_resolved_timestamps_it_says_so_and_scans_nothing() {
    let cluster = Cluster::builder().build();
    let janitor = Running::on(&cluster).await;
    assert!(!janitor.latest().is_resolved_ts_off());
    cluster.disable_resolved_ts();
    cluster.plant(Debris::Prewritten, ["a"]);
    sleep(MINUTE * 2).await;
    assert!(janitor.latest().is_resolved_ts_off());
    assert_eq!(cluster.count(Rpc::ScanLock), 0);
}

#[tokio::test(start_paused = true)]
async fn one_janitor_works_and_a_standby_takes_over() {
    let cluster = Cluster::builder().regions(9).build();
    let (leader, standby) = (Running::on(&cluster).await, Running::on(&cluster).await);
    assert_orphans_go(&cluster, &[1]).await;
    assert_eq!((leader.cleared().len(), standby.ticks()), (1, 0));
    drop(leader);
    sleep(MINUTE).await;
    assert_orphans_go(&cluster, &[2]).await;
    assert_eq!(standby.cleared().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_orphan_whose_primary_is_out_of_reach_delays_no_other() {
    let cluster = Cluster::builder().regions(9).build();
    let _janitor = Running::on(&cluster).await;
    let stuck = cluster.plant(Debris::Prewritten, [key_in(0, "primary"), key_in(1, "a")]);
    cluster.hang(Node::Store(cluster.region(stuck.primary()).leader.unwrap()));
    for _ in 0..10 {
        assert_orphans_go(&cluster, &[2]).await;
    }
    assert_eq!(stuck.fate(), Fate::Locked);
}

#[tokio::test(start_paused = true)]
async fn regions_whose_leader_hangs_hide_no_orphan_after_them() {
    let cluster = Cluster::builder().regions(90).build();
    let _janitor = Running::on(&cluster).await;
    for region in (0..87).step_by(3) {
        cluster.plant(Debris::Prewritten, [key_in(region, "a")]);
    }
    cluster.hang(Node::Store(cluster.region(key_in(0, "")).leader.unwrap()));
    assert_orphans_go(&cluster, &[89]).await;
}

#[tokio::test(start_paused = true)]
async fn a_scan_that_outlasts_its_tick_blocks_nobody_who_shares_the_client() {
    let cluster = Cluster::builder().pd_members(3).build();
    let client = connect(&cluster).await;
    let orphan = cluster.plant(Debris::Prewritten, ["a"]);
    sleep(MINUTE).await;
    // The scan is then the one that looks for PD's leader, which one caller does for all.
    cluster.on_scan_locks(|cluster, _| {
        cluster.set_pd_leader(None);
        cluster.inject(Fault::new(Effect::Hang).on(Rpc::GetMembers));
    });
    let mut janitor = janitor_on(&client);
    assert_eq!(janitor.run_once().await.unwrap().scans, 0);

    cluster.on_scan_locks(|_, _| {});
    cluster.heal();
    cluster.set_pd_leader(Some(1));
    timeout(MINUTE, client.now()).await.expect("the client is free").unwrap();
    for _ in 0..12 {
        janitor.run_once().await.unwrap();
        sleep(SECOND * 5).await;
    }
    assert_eq!(orphan.fate(), Fate::RolledBack);
}
