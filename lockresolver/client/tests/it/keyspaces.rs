//! Keyspaces that collect their own garbage, and the holds that legacy PD keeps for one keyspace.

use std::time::Duration;

use gcutil::ErrorKind::{InvalidInput, Refused};
use gcutil::{Blocker, Hold, Holds, SafePoints, Swept, Timestamp};
use mockstore::PdApi;

use crate::support::*;

const DUMP: &str = "/keyspace/7/dump";

#[tokio::test(start_paused = true)]
async fn keyspaces_that_collect_themselves_are_found_on_every_page() {
    let (cluster, client) = on(PdApi::Legacy).await;
    (1..250).for_each(|id| cluster.add_keyspace(id, &format!("plain-{id}"), &[]));
    cluster.add_keyspace(300, "new", &[("gc_management_type", "keyspace_level")]);
    cluster.add_keyspace(301, "8.5", &[("gc_management_type", "keyspace_level_gc")]);
    cluster.add_keyspace(
        302,
        "unified",
        &[("gc_management_type", "unified"), ("safe_point_version", "v2")],
    );
    cluster.add_keyspace(303, "disabled", &[("gc_management_type", "keyspace_level")]);
    cluster.disable_keyspace(303);
    cluster.add_keyspace(304, "archived", &[("gc_management_type", "keyspace_level")]);
    cluster.archive_keyspace(304);
    cluster.add_keyspace(0xFF_FFFF, "old", &[("safe_point_version", "v2")]);

    assert_eq!(
        client.neighbours().await.unwrap().self_collecting_keyspaces,
        ["new", "8.5", "disabled", "old"]
    );
}

/// New PD ignores one that is left from before its upgrade, but its owner has been promised.
#[tokio::test(start_paused = true)]
async fn a_keyspace_hold_is_listed_and_obeyed_until_it_is_removed() {
    for api in BOTH_APIS {
        let (cluster, client) = on(api).await;
        cluster.set_keyspace_hold(7, "gc_worker", Timestamp::ZERO, Duration::MAX);
        cluster.set_keyspace_hold(7, "lapsed", cluster.now(), SECOND);
        cluster.advance_clock(HOUR);
        let (at, target) = (cluster.now(), cluster.now());
        cluster.set_keyspace_hold(7, "dump", at, HOUR);

        assert_eq!(client.state().await.unwrap().holds, [Hold::new(DUMP, at, Some(HOUR))]);
        assert_eq!(claim(&client, target).await, (at, Some(Blocker::Hold(DUMP.into()))));
        assert_eq!(cluster.txn_safe_point(), at);
        assert_fails(client.hold(DUMP, at, HOUR).await, InvalidInput, "cannot name a hold");

        client.release(DUMP).await.unwrap();
        assert_eq!(claim(&client, target).await, (target, None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_keyspace_hold_that_is_taken_after_the_claim_is_not_passed() {
    let (cluster, client) = on(PdApi::Legacy).await;
    let (at, target) = (cluster.now(), cluster.now());
    claim(&client, target).await;
    cluster.set_keyspace_hold(7, "dump", at, HOUR);

    assert_fails(client.advance_gc_safe_point(Swept::assumed(target)).await, Refused, DUMP);
    assert_eq!(cluster.gc_safe_point(), Timestamp::ZERO);
    assert_eq!(claim(&client, target).await.0, at);
    assert_eq!(client.advance_gc_safe_point(Swept::assumed(at)).await.unwrap(), at);
}
