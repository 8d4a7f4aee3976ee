//! Times, ages and counts, as people read them and as JSON holds them.

use std::fmt::{self, Display};
use std::time::Duration;

use gcutil::Timestamp;

/// A timestamp that is a point in time: `2026-03-01 09:12:04 UTC` in text, a TSO in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Date(pub Timestamp);

/// A length of time: its two largest units in text (`3d 2h`), a number of seconds in JSON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Age(#[cfg_attr(feature = "serde", serde(with = "gcutil::seconds"))] pub Duration);

/// A length of time as a flag takes it, in the largest unit that is exact: `90m`.
#[derive(Clone, Copy, Debug)]
pub struct Exact(pub Duration);

/// A number with its thousands marked: `12,000`.
#[derive(Clone, Copy, Debug)]
pub struct Grouped(pub u64);

/// A number with a noun whose plural is regular: `1 lock`, `12,000 locks`.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub u64, pub &'static str);

/// A number of bytes: `18.5 MiB`.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

impl Date {
    /// Returns the date of a safe point, unless it was never set.
    pub fn if_set(safe_point: Timestamp) -> Option<Self> {
        (safe_point > Timestamp::ZERO).then_some(Self(safe_point))
    }
}

impl Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The physical part has 46 bits, which reach the year 4199: always a valid date.
        let millis = self.0.physical_ms() as i64;
        let time = jiff::Timestamp::from_millisecond(millis).unwrap_or(jiff::Timestamp::MAX);
        f.pad(&time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string())
    }
}

impl Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seconds = self.0.as_secs();
        let pair = |large: u64, large_unit, small: u64, small_unit| match small {
            0 => format!("{large}{large_unit}"),
            _ => format!("{large}{large_unit} {small}{small_unit}"),
        };
        f.pad(&match seconds {
            0 if self.0.subsec_millis() > 0 => format!("{}ms", self.0.subsec_millis()),
            0..60 => format!("{seconds}s"),
            60..3_600 => pair(seconds / 60, 'm', seconds % 60, 's'),
            3_600..86_400 => pair(seconds / 3_600, 'h', seconds / 60 % 60, 'm'),
            _ => pair(seconds / 86_400, 'd', seconds / 3_600 % 24, 'h'),
        })
    }
}

impl Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Any rounding is up, which for a retention keeps more data.
        match self.0.as_nanos().div_ceil(1_000_000) {
            0 => f.write_str("0s"),
            millis if millis % 3_600_000 == 0 => write!(f, "{}h", millis / 3_600_000),
            millis if millis % 60_000 == 0 => write!(f, "{}m", millis / 60_000),
            millis if millis % 1000 == 0 => write!(f, "{}s", millis / 1000),
            millis => write!(f, "{millis}ms"),
        }
    }
}

impl Display for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            0..1000 => self.0.fmt(f),
            n => f.pad(&format!("{},{:03}", Self(n / 1000), n % 1000)),
        }
    }
}

impl Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        bytesize::ByteSize(self.0).fmt(f)
    }
}

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(number, noun) = *self;
        write!(f, "{} {noun}{}", Grouped(number), if number == 1 { "" } else { "s" })
    }
}

/// Returns `value` between its two affixes, or nothing if there is no value.
pub fn part(before: &str, value: &Option<impl Display>, after: &str) -> String {
    value.as_ref().map(|value| format!("{before}{value}{after}")).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_age_shows_its_two_largest_units() {
        for (millis, text) in [
            (0, "0s"),
            (250, "250ms"),
            (59_999, "59s"),
            (100_000, "1m 40s"),
            (3_600_000, "1h"),
            (5_430_000, "1h 30m"),
            (266_460_000, "3d 2h"),
        ] {
            assert_eq!(Age(Duration::from_millis(millis)).to_string(), text);
        }
    }

    #[test]
    fn a_flag_value_loses_nothing() {
        for (millis, text) in
            [(0, "0s"), (7_200_000, "2h"), (5_400_000, "90m"), (600_001, "600001ms")]
        {
            assert_eq!(Exact(Duration::from_millis(millis)).to_string(), text);
        }
    }

    #[test]
    fn json_keeps_every_bit_of_a_timestamp() {
        let last = Timestamp::new(u64::MAX);
        assert_eq!(Date(last).to_string(), "4199-11-24 01:22:57 UTC");
        assert_eq!(json!(Date(last)), json!("18446744073709551615"));
        assert_eq!(json!(Age(Duration::from_millis(1500))), json!(1.5));
    }

    #[test]
    fn a_count_agrees_with_its_noun() {
        assert_eq!(Count(1, "lock").to_string(), "1 lock");
        assert_eq!(Count(12_000, "lock").to_string(), "12,000 locks");
        assert_eq!(Grouped(1_002_030).to_string(), "1,002,030");
    }
}
