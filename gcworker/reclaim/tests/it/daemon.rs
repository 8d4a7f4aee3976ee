//! Runs that follow the safe point.

use std::sync::Arc;
use std::time::Duration;

use mockstore::{Cluster, Rpc};
use reclaim::{Ending, Event, Window};
use tokio::time::sleep;

use crate::support::*;

/// Runs one process for `length`, and returns how its runs ended.
async fn endings(cluster: &Cluster, window: Option<Window>, length: Duration) -> Vec<Ending> {
    let reclaimer = reclaimer_with(cluster, |it| it.window = window).await;
    let mut endings = Vec::new();
    let note = |event| {
        if let Event::Run(report) = event {
            endings.push(report.ending);
        }
    };
    reclaimer.run(Arc::new(connect(cluster).await), sleep(length), note).await;
    endings
}

#[tokio::test(start_paused = true)]
async fn one_of_two_processes_runs_once_for_each_move_of_the_safe_point() {
    let cluster = littered();
    let next_round = async {
        sleep(10 * MINUTE).await;
        overwrite(&cluster, "a", 4);
        cluster.force_gc_safe_point(cluster.now());
    };
    let process = |minutes| endings(&cluster, None, minutes * MINUTE);
    let standby = async {
        sleep(MINUTE).await;
        process(25).await
    };
    let (leader, standby, ()) = tokio::join!(process(30), standby, next_round);
    assert_eq!((leader, standby), (vec![Ending::Finished; 2], vec![]));
    assert_eq!(stored(&cluster), [CLEAN; 3]);
}

#[tokio::test(start_paused = true)]
async fn outside_the_window_it_only_measures_and_it_compacts_once_the_window_opens() {
    let cluster = littered();
    let now = Duration::from_millis(cluster.now().physical_ms());
    let window = Window::new(now + 20 * MINUTE, now + 40 * MINUTE);
    assert_eq!(endings(&cluster, window, 5 * MINUTE).await, [Ending::Planned]);
    assert_eq!(cluster.count(Rpc::Compact), 0);
    assert_eq!(endings(&cluster, window, 60 * MINUTE).await, [Ending::Planned, Ending::Finished]);
    assert_eq!(stored(&cluster), [CLEAN; 3]);
}
