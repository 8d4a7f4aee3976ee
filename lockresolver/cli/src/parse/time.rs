//! Points in time, written as a TSO, a date or an age.

use std::time::Duration;

use locktide_ops::gcutil::Timestamp;

use super::date::{Parsed, date};
use super::duration;
use crate::exit::Usage;
use crate::output::Date;

/// The TSO of a day in 1982. A smaller number is a Unix time, or an age that lacks its unit.
const SMALLEST_TSO: u64 = 100_000_000_000_000_000;

const FORMS: &str = "write a TSO, a date (2026-03-01 09:12:04 UTC), an age (3h) or `now`";

/// A time as the user gave it. Only PD's clock can turn it into a timestamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeSpec {
    /// A TSO or a date.
    At(Timestamp),
    /// A date with no time zone, taken to be in UTC.
    Unzoned(Timestamp),
    /// So long before now.
    Ago(Duration),
}

impl TimeSpec {
    /// Returns the timestamp meant, given PD's time. It is never in the future, because a request
    /// that carries a future timestamp can crash a store.
    pub fn resolve(self, now: Timestamp) -> Result<Timestamp, Usage> {
        match self {
            Self::Ago(Duration::ZERO) => Ok(now),
            Self::Ago(age) => Ok(now.saturating_sub(age)),
            // The date may come from any machine's log, so this host's zone is no guide either.
            Self::Unzoned(at) => {
                tracing::warn!(
                    "the date has no time zone, and is read as {}; if it is a local time, add its \
                     offset, such as +08:00",
                    Date(at)
                );
                Self::At(at).resolve(now)
            }
            Self::At(at) if at <= now => Ok(at),
            Self::At(at) => {
                Err(Usage(format!("{} is in the future; PD's time is {}", Date(at), Date(now))))
            }
        }
    }
}

/// Reads a TSO, a date (UTC unless it has an offset), an age, or `now`.
pub fn time(text: &str) -> Result<TimeSpec, String> {
    let text = super::unquoted(text);
    let lowercase = text.to_lowercase();
    if lowercase == "now" {
        Ok(TimeSpec::Ago(Duration::ZERO))
    } else if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
        tso(text).map(TimeSpec::At)
    } else if let Some(date) = date(text) {
        let Parsed { instant, has_zone } = date?;
        at(instant).map(if has_zone { TimeSpec::At } else { TimeSpec::Unzoned })
    } else if lowercase.contains("e+") && text.parse::<f64>().is_ok() {
        Err("this number has been rounded; a TSO needs all of its 18 digits".to_owned())
    } else if text.get(4..5).is_some_and(|it| "-/".contains(it)) && text[..4].parse::<u16>().is_ok()
    {
        Err(format!("this is not a valid date; {FORMS}"))
    } else {
        let age = if lowercase.ends_with("ago") { &text[..text.len() - 3] } else { text };
        let age = duration(age).map(TimeSpec::Ago);
        age.map_err(|why| format!("this is not a time; {FORMS}. As an age: {why}"))
    }
}

fn tso(digits: &str) -> Result<Timestamp, String> {
    match digits.parse() {
        Ok(tso) if tso >= SMALLEST_TSO => Ok(Timestamp::new(tso)),
        _ => Err(format!("a TSO has 18 digits, and an age has a unit; {FORMS}")),
    }
}

fn at(instant: jiff::Timestamp) -> Result<Timestamp, String> {
    u64::try_from(instant.as_millisecond())
        .ok()
        .filter(|&millis| millis <= Timestamp::MAX.physical_ms())
        .map(|millis| Timestamp::from_parts(millis, 0))
        .ok_or_else(|| "no TSO can express this date".to_owned())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// 2026-03-01 09:12:04 UTC.
    const MORNING: Timestamp = Timestamp::new(1_772_356_324_000 << 18);

    #[test]
    fn reads_each_form() {
        let now = Timestamp::new((1_772_356_324_000 + 5_400_000) << 18);
        for text in [
            "464612576198656000",
            "2026-03-01 09:12:04 UTC",
            "2026-03-01T09:12:04Z",
            "2026-03-01 09:12:04",
            "2026-03-01 17:12:04.000 +0800",
            "2026-03-01T04:12:04-05:00",
            "2026-03-01 17:12:04.000 +0800 CST",
            "2026-03-01 09:12:04 +0000 UTC m=+0.001",
            "2026-03-01 17:12:04 +0800 +08",
            "20260301-17:12:04.000 +0800",
            "20260301-17:12:04 +0800 CST",
            "[2026/03/01 17:12:04.000 +08:00]",
            "2026/03/01 9:12:04.000000",
            "2026-03-01T17:12:04+08:00[Asia/Shanghai]",
            "2026-03-01 17:12:04 utc+8",
            "2026-03-01t09:12:04z\r",
            "Sun Mar  1 09:12:04 UTC 2026",
            "Sun, 01 Mar 2026 09:12:04 GMT",
            "Sun 2026-03-01 09:12:04 UTC",
            "\"464612576198656000\"",
            "1H30M AGO",
            "1h30m",
            "90m ago",
        ] {
            assert_eq!(time(text).unwrap().resolve(now).unwrap(), MORNING, "{text}");
        }
        assert_eq!(time("NOW").unwrap().resolve(now).unwrap(), now);
        assert_eq!(time("2026-03-01"), time("2026-03-01 00:00"));
    }

    #[test]
    fn says_what_is_wrong() {
        for (text, cause) in [
            ("600", "an age has a unit"),
            ("1772356324", "a TSO has 18 digits"),
            ("99999999999999999999999", "a TSO has 18 digits"),
            ("2026-02-30", "not a valid date"),
            ("2026-13-01", "not a valid date"),
            ("2026-03-01 25:00", "not a valid date"),
            ("2026-03-01 09:12:04 CST", "as an offset"),
            ("2026-03-01 09:12:04 PM", "24-hour"),
            ("4.64612576198656e+17", "rounded"),
            ("1,5h", "decimal point"),
            ("01/03/26", "not a time"),
            ("01/03/2026", "not a time"),
            ("1969-01-01", "no TSO"),
            ("9000-01-01", "no TSO"),
            ("2026-03-01T09:00[Asia/Tokyo]", "as an offset"),
        ] {
            let error = time(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }

    #[test]
    fn refuses_the_future() {
        let error = time("2026-03-02").unwrap().resolve(MORNING).unwrap_err();
        assert_eq!(
            error.0,
            "2026-03-02 00:00:00 UTC is in the future; PD's time is 2026-03-01 09:12:04 UTC"
        );
    }

    proptest! {
        #[test]
        fn no_text_yields_a_future_time(
            text in r"\PC{0,20}|[0-9]{1,21}[dhs]?|[0-9]{4}-[01][0-9]-[0-3][0-9]([ T][0-9:.+-]{0,14})?",
            now: u64,
        ) {
            let now = Timestamp::new(now);
            if let Ok(Ok(resolved)) = time(&text).map(|time| time.resolve(now)) {
                prop_assert!(resolved <= now);
            }
        }

        #[test]
        fn a_printed_date_reads_back(seconds in 1..60_000_000_000u64) {
            let at = Timestamp::new((seconds * 1000) << 18);
            prop_assert_eq!(time(&Date(at).to_string()), Ok(TimeSpec::At(at)));
        }
    }
}
