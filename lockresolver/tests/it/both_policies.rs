//! What a dead client's transaction becomes does not depend on who ends it.

use std::num::NonZeroU32;

use gcutil::{Clock, KeyRange};
use lockresolver::Filter;
use mockstore::{Cluster, Debris, Fate, Rpc};

use crate::support::{ENDINGS, HOUR, KEYS, Stack, due_fate, keys};

#[tokio::test(start_paused = true)]
async fn every_kind_of_orphan_ends_whole_wherever_its_keys_lie() {
    let layouts = [KEYS, ["x", "h", "a"], ["h", "x", "a"], ["a", "b", "c"], ["a", "x", "y"]];
    for (ending, debris) in
        ENDINGS.into_iter().flat_map(|e| Debris::ALL.iter().map(move |&d| (e, d)))
    {
        for layout in layouts {
            let stack = Stack::new().await;
            let txn = stack.cluster.plant(debris, layout);
            stack.end(ending).await;
            assert_eq!(txn.fate(), due_fate(&txn, debris), "{ending:?} {debris:?} {layout:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn mixed_orphans_end_whole_on_pages_of_any_size_and_are_counted_by_transaction() {
    for (ending, page_size) in ENDINGS.into_iter().flat_map(|e| [(e, 1), (e, 4), (e, 1024)]) {
        let mut stack = Stack::new().await;
        stack.options.walk.page_size = NonZeroU32::new(page_size).unwrap();
        let planted: Vec<_> = (Debris::ALL.iter().copied().enumerate())
            .map(|(n, debris)| (stack.cluster.plant(debris, keys(n)), debris))
            .collect();
        let tally = stack.end(ending).await;
        for (txn, debris) in planted {
            assert_eq!(txn.fate(), due_fate(&txn, debris), "{ending:?} {debris:?} {page_size}");
        }
        // The one that is only pessimistic has no outcome to count.
        assert_eq!((tally.committed(), tally.rolled_back()), (8, 7), "{ending:?} {page_size}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_lone_lock_that_is_its_own_primary_goes() {
    for debris in [Debris::Pessimistic, Debris::Prewritten, Debris::AsyncPrewritten] {
        for ending in ENDINGS {
            let stack = Stack::new().await;
            let txn = stack.cluster.plant(debris, ["a"]);
            stack.end(ending).await;
            assert_eq!(txn.fate(), due_fate(&txn, debris), "{ending:?} {debris:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_async_commit_takes_the_timestamp_of_its_primary_when_that_is_the_largest() {
    for ending in ENDINGS {
        let stack = Stack::new().await;
        let mut txn = stack.cluster.begin(KEYS).async_commit();
        txn.prewrite(["h", "x"]).unwrap();
        let of_secondaries = txn.commit_ts().unwrap();
        // A scan raises the store's max ts, and so the timestamp of the next prewrite.
        stack.cluster.advance_clock(HOUR / 3600);
        let now = stack.client.now().await.unwrap();
        stack.client.scan_locks(&KeyRange::prefix("a"), now, NonZeroU32::MIN).await.unwrap();
        txn.prewrite(["a"]).unwrap();
        assert!(txn.commit_ts().unwrap() > of_secondaries);

        stack.end(ending).await;
        assert_eq!(txn.fate(), Fate::Committed(txn.commit_ts().unwrap()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_was_never_written_is_barred_from_a_late_prewrite() {
    for (debris, late) in [(Debris::PrimaryMissing, "a"), (Debris::AsyncSecondaryMissing, "x")] {
        for ending in ENDINGS {
            let stack = Stack::new().await;
            let mut txn = stack.cluster.plant(debris, KEYS);
            stack.end(ending).await;
            assert!(txn.prewrite([late]).is_err(), "{ending:?} {debris:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stale_pessimistic_lock_met_first_does_not_speak_for_its_transaction() {
    for debris in [Debris::StalePessimistic, Debris::StalePrimaryIsSecondary] {
        for ending in ENDINGS {
            let stack = Stack::new().await;
            let txn = stack.cluster.plant(debris, KEYS);
            stack.cluster.advance_clock(HOUR);
            let mut only_stale = Filter::default();
            only_stale.ranges = KeyRange::prefix("h").into();
            let tally = stack.resolver.resolve_expired(&only_stale).await.unwrap().tally;
            assert_eq!((tally.released(), tally.rolled_back()), (1, 0));

            stack.end(ending).await;
            assert_eq!(txn.fate(), due_fate(&txn, debris), "{ending:?} {debris:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_recorded_on_a_primary_is_not_remembered_as_a_rollback() {
    for ending in ENDINGS {
        let stack = Stack::new().await;
        let mut txn = stack.cluster.begin(["a", "x"]);
        let mut first_attempt = txn.clone();
        first_attempt.lock(["h"]).unwrap();
        stack.end(crate::support::Ending::Expired).await;

        // The slow client goes on, and commits under the very primary that had no record.
        txn.prewrite_all().unwrap();
        let commit_ts = txn.commit(["a"]).unwrap();
        stack.end(ending).await;
        assert_eq!(txn.fate(), Fate::Committed(commit_ts));
    }
}

#[tokio::test(start_paused = true)]
async fn a_transaction_larger_than_a_page_ends_whole() {
    for debris in [Debris::Prewritten, Debris::PrimaryCommitted, Debris::Pessimistic] {
        for ending in ENDINGS {
            let stack = Stack::new().await;
            let txn = stack.cluster.plant(debris, (0..1100).flat_map(keys));
            stack.end(ending).await;
            assert_eq!(txn.fate(), due_fate(&txn, debris), "{ending:?} {debris:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_page_cut_among_the_holders_of_a_shared_lock_loses_none() {
    for ending in ENDINGS {
        let mut stack = Stack::new().await;
        stack.options.walk.page_size = NonZeroU32::new(4).unwrap();
        let holders = (0..6).map(|n| stack.cluster.plant(Debris::Shared, [&keys(n)[0], "s"]));
        let holders: Vec<_> = holders.collect();
        let after = stack.cluster.plant(Debris::PrimaryCommitted, ["b", "t"]);
        stack.end(ending).await;
        assert!(holders.iter().all(|txn| txn.fate() == Fate::RolledBack));
        assert_eq!(after.fate(), due_fate(&after, Debris::PrimaryCommitted));
    }
}

#[tokio::test(start_paused = true)]
async fn a_committed_primary_that_others_now_share_still_gives_its_outcome() {
    let stack = Stack::new().await;
    let txn = stack.cluster.plant(Debris::PrimaryCommitted, KEYS);
    let sharer = stack.cluster.begin(["b", "a"]).ttl(HOUR).leave(Debris::Shared);
    assert!(stack.expired_only().await.is_complete());
    assert_eq!(txn.fate(), due_fate(&txn, Debris::PrimaryCommitted));
    assert_eq!(sharer.fate(), Fate::Locked);
    assert_eq!(stack.cluster.count(Rpc::MvccGetByKey), 1);
}

#[tokio::test(start_paused = true)]
async fn keys_of_any_prefix_and_beside_raw_bounds_are_swept() {
    for ending in ENDINGS {
        let stack = Stack::on(Cluster::builder().splits(["r", "x"])).await;
        for bound in [&b"raw"[..], b"raw\0", b"raw\0\0\0\0\0\xfb", b"\xff\xff"] {
            assert!(stack.cluster.split_encoded(bound));
        }
        let keys = [&b"a"[..], b"rat", b"raw", b"raw\0", b"raw1", b"x\0\0\x01k", b"\xff\xff\xff"];
        let txn = stack.cluster.plant(Debris::AsyncPrewritten, keys);
        stack.end(ending).await;
        assert_eq!(txn.fate(), due_fate(&txn, Debris::AsyncPrewritten));
    }
}
