//! No stored value can make a parser panic, and what is written reads back.

use std::time::Duration;

use gcutil::{RoundRecord, Timestamp};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::kv::parse_decimal;
use super::{pause, rounds};

/// Values that get past the JSON parser, and often past the parser of their field.
fn field() -> impl Strategy<Value = Value> {
    let date =
        "[+-]?[0-9]{4,6}-(0[1-9]|1[0-2])-[0-3][0-9]T[0-2][0-9]:00:[0-6]0(Z|[+-][0-2][0-9]:30)";
    prop_oneof![
        Just(Value::Null),
        any::<u64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        prop_oneof![".{0,8}", "[0-9]{1,21}", "([A-Za-z0-9+/]{4}){0,8}", date].prop_map(Value::from),
    ]
}

fn round(started_at: u64, runner: String, retention_ms: u64) -> RoundRecord {
    let retention = Duration::from_millis(retention_ms);
    RoundRecord::new(Timestamp::new(started_at), runner, retention, Timestamp::ZERO)
}

proptest! {
    #[test]
    fn arbitrary_bytes_are_no_round_and_an_unexplained_pause(value: Vec<u8>) {
        prop_assert_eq!(rounds::decode(&value), None);
        prop_assert_eq!(pause::decode(&value), Default::default());
        prop_assert!(!pause::describe_store_error(&value).is_empty());
        prop_assert!(parse_decimal(&value).is_none() || value.is_ascii());
    }

    #[test]
    fn a_damaged_pause_note_keeps_its_severity(
        time in field(),
        payload in field(),
        media_type in "text/plain|brpb.StreamBackupError|.{0,4}",
    ) {
        let note = json!({
            "severity": "ERROR", "operation_time": time, "payload": payload, "payload_type": media_type,
        });
        prop_assert!(pause::decode(note.to_string().as_bytes()).is_error);
    }

    #[test]
    fn a_damaged_round_is_refused_or_can_be_stored_again(index in 0..14usize, damage in field()) {
        let stored = rounds::encode(&round(1, "db-1".into(), 2)).unwrap();
        let mut stored: Value = serde_json::from_slice(&stored).unwrap();
        *stored.as_object_mut().unwrap().values_mut().nth(index).unwrap() = damage;
        if let Some(read) = rounds::decode(stored.to_string().as_bytes()) {
            prop_assert_eq!(rounds::decode(&rounds::encode(&read).unwrap()), Some(read));
        }
    }

    #[test]
    fn what_is_written_reads_back(number: u64, text in "[^?]{1,40}") {
        prop_assert_eq!(parse_decimal(number.to_string().as_bytes()), Some(number));

        let round = round(number, text.clone(), number);
        prop_assert_eq!(rounds::decode(&rounds::encode(&round).unwrap()), Some(round));

        let at = Timestamp::new(number);
        let pause = pause::decode(pause::encode_error("db-1", at, &text).unwrap().as_bytes());
        prop_assert_eq!((pause.at, pause.message), (Some(at.to_system_time()), Some(text)));
    }
}
