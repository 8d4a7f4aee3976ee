//! The small rules that the value types carry.

use std::time::Duration;

use gcutil::{
    Blocker, GcState, Hold, LockKind, PdApi, RoundRecord, Tally, Timestamp, moved_by_rival,
};

use crate::support::{lock, ts};

#[test]
fn a_lock_is_alive_through_the_last_millisecond_of_its_ttl() {
    let mut lock = lock("a", Timestamp::from_parts(1000, 5).get());
    lock.ttl = Duration::from_millis(30);
    assert!(!lock.is_expired(Timestamp::from_parts(1031, 0).prev()));
    assert!(lock.is_expired(Timestamp::from_parts(1031, 0)));
}

#[test]
fn timestamp_arithmetic_saturates() {
    assert_eq!(ts(5).saturating_sub(Duration::MAX), Timestamp::ZERO);
    assert_eq!(ts(5).saturating_add(Duration::MAX).physical_ms(), Timestamp::MAX.physical_ms());
    assert_eq!(ts(5).duration_since(Timestamp::MAX), Duration::ZERO);
    assert_eq!((Timestamp::ZERO.prev(), Timestamp::MAX.next()), (Timestamp::ZERO, Timestamp::MAX));
}

#[test]
fn a_transaction_counts_once_across_regions() {
    let mut pessimistic = lock("b", 3);
    pessimistic.kind = LockKind::Pessimistic;
    let (mut left, mut right) = (Tally::default(), Tally::default());
    for tally in [&mut left, &mut right] {
        tally.note_committed(ts(1));
        tally.note_rolled_back(ts(2));
    }
    left.note_alive(&lock("a", 3), ts(50));
    right.note_alive(&pessimistic, ts(60));
    left.merge(right);
    assert_eq!((left.committed(), left.rolled_back()), (1, 1));
    let alive: Vec<_> = left.alive().map(|txn| (txn.expires_at, txn.prewritten)).collect();
    assert_eq!(alive, [(ts(60), true)]);
}

#[test]
fn the_earliest_blocker_below_the_target_limits_it() {
    let mut state = GcState::new(PdApi::Legacy, ts(0), ts(0));
    state.holds = vec![Hold::new("dump", ts(70), None)];
    assert_eq!(state.limit(ts(70)), (ts(70), None));
    assert_eq!(state.limit(ts(90)), (ts(70), Some(Blocker::Hold("dump".into()))));
    state.tidb_min_start_ts = Some(ts(60));
    assert_eq!(state.limit(ts(90)), (ts(60), Some(Blocker::TidbTransaction)));
}

#[test]
fn a_safe_point_that_no_round_explains_shows_another_runner() {
    let mut round = RoundRecord::new(ts(900), "us", Duration::ZERO, ts(100));
    round.granted = Some(ts(200));
    let rounds = [round];
    let verdicts = [100, 150, 200, 300].map(|safe_point| moved_by_rival(&rounds, ts(safe_point)));
    assert_eq!(verdicts, [false, true, false, true]);
    assert!(!moved_by_rival(&[], ts(300)));
}
