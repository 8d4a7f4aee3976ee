use gcutil::StoreId;
use proptest::collection::vec;
use proptest::prelude::*;
use rangemap::RangeMap;

use super::*;
use crate::state::confirmation::Claims;

/// Keys are single bytes below this, and in the oracle this stands for "no end".
const END: u8 = 24;

type Bytes = std::ops::Range<u8>;

fn key_range(range: &Bytes) -> KeyRange {
    let start = if range.start == 0 { Key::MIN } else { vec![range.start].into() };
    KeyRange::new(start, (range.end < END).then(|| vec![range.end].into())).unwrap()
}

fn byte(key: &[u8]) -> u8 {
    key.first().copied().unwrap_or(0)
}

fn reported(checkpoint: u64, store: u64) -> Mark {
    Mark { checkpoint: Timestamp::new(checkpoint), store: Some(StoreId(store)) }
}

fn any_range() -> impl Strategy<Value = Bytes> {
    (0..END, 0..END).prop_map(|(a, b)| a.min(b)..a.max(b) + 1)
}

fn any_mark() -> impl Strategy<Value = Mark> {
    (0..12u64, 1..3u64).prop_map(|(checkpoint, store)| reported(checkpoint, store))
}

/// Applies the same reports to a span map and, key by key, to the oracle.
fn build(task: &[Bytes], reports: &[(Bytes, Mark)]) -> (SpanMap, RangeMap<u8, Mark>) {
    let floor = Mark { checkpoint: Timestamp::new(2), store: None };
    let mut map = SpanMap::new(&task.iter().map(key_range).collect(), floor.checkpoint);
    let mut oracle: RangeMap<_, _> = task.iter().map(|range| (range.clone(), floor)).collect();
    for (range, mark) in reports {
        let mut claims = Claims::new(mark.store.unwrap());
        let receipt = claims.receive(&[], Timestamp::new(1));
        claims.confirm(Timestamp::new(1));
        map.raise(&key_range(range), &Claim { checkpoint: mark.checkpoint, receipt });
        for key in range.clone() {
            if oracle.get(&key).is_some_and(|old| old.checkpoint <= mark.checkpoint) {
                oracle.insert(key..key + 1, *mark);
            }
        }
    }
    (map, oracle)
}

proptest! {
    #[test]
    fn agrees_with_the_oracle(
        task in vec(any_range(), 1..4),
        reports in vec((any_range(), any_mark()), 0..24),
        probe in any_range(),
        bound in (0..13u64).prop_map(Timestamp::new),
    ) {
        let (map, oracle) = build(&task, &reports);
        let lowest = |range: &Bytes| {
            oracle.overlapping(range).map(|(_, mark)| *mark).min_by_key(|mark| mark.checkpoint)
        };
        for range in (0..END).map(|key| key..key + 1).chain([probe]) {
            prop_assert_eq!(map.lowest_in(&key_range(&range)), lowest(&range), "in {:?}", range);
        }

        let (range, mark) = map.slowest().unwrap();
        prop_assert_eq!(Some(mark), lowest(&(0..END)));
        prop_assert_eq!(map.confirmed(), mark.checkpoint);
        let (run, _) = oracle.iter().find(|(_, other)| **other == mark).unwrap();
        prop_assert_eq!(byte(range.start().as_bytes()), run.start);
        prop_assert!(key_range(run).covers(&range));

        let mut behind: Vec<_> = map.behind(bound).map(|(at, mark)| (at.clone(), mark)).collect();
        prop_assert!(behind.is_sorted_by_key(|(_, mark)| mark.checkpoint));
        behind.sort_by_key(|(at, _)| at.clone());
        let spans = map.spans.iter().filter_map(|(at, span)| Some((at.clone(), span.mark()?)));
        let expected: Vec<_> = spans.filter(|(_, mark)| mark.checkpoint < bound).collect();
        prop_assert_eq!(behind, expected);
        prop_assert_eq!(map.by_checkpoint.len(), map.spans.values().filter_map(Span::mark).count());
    }
}

#[test]
fn merged_regions_leave_no_points_behind() {
    let mut reports: Vec<_> = (0..END).map(|key| (key..key + 1, reported(5, 1))).collect();
    let task = std::slice::from_ref(&(0..END));
    assert_eq!(build(task, &reports).0.spans.len(), usize::from(END));

    reports.push((0..END, reported(6, 1)));
    let (map, _) = build(task, &reports);

    assert_eq!(map.spans.len(), 1);
    assert_eq!(map.slowest(), Some((KeyRange::all(), reported(6, 1))));
}

#[test]
fn regions_outside_the_task_take_no_memory() {
    let reports: Vec<_> = (0..END).map(|key| (key..key + 1, reported(5, 1))).collect();

    let (map, _) = build(&[4..5, 9..10], &reports);

    assert_eq!(map.spans.len(), 4);
}
