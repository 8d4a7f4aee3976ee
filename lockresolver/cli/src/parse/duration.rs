//! Durations in Go's syntax, which TiDB's tools use, plus days.
//!
//! The general-purpose parsers are too generous for a value that decides what is deleted: they
//! read `10M` as ten months and `1 5m` as fifteen minutes.

use std::time::Duration;

use crate::output::Brief;

const SECOND: u128 = 1_000_000_000;
const DAY: u128 = 86_400 * SECOND;

/// A century is longer than any setting needs, and far from overflowing a deadline.
const MAX_NANOS: u128 = 36_500 * DAY;

/// Digits further right than this are worth less than a nanosecond, even in days.
const FRACTION_DIGITS: usize = 15;

const EXPECTED: &str = "expected a duration such as 90s, 1h30m or 2d";

/// Reads a duration such as `3h`, `1h30m`, `1.5h`, `2d` or `24 hours`, in either case.
pub fn duration(text: &str) -> Result<Duration, String> {
    let text = super::unquoted(text);
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest.starts_with('-') {
        return Err("a duration cannot be negative".to_owned());
    }
    if rest == "0" {
        return Ok(Duration::ZERO);
    }
    let mut nanos: u128 = 0;
    loop {
        let (number, after) = split_while(rest, |c| c.is_ascii_digit() || c == '.');
        let (unit, after) = split_while(after.trim_start(), char::is_alphabetic);
        match (unit, after.chars().next()) {
            ("", Some(',')) => return Err("write a decimal point and no comma, as in 1.5h".into()),
            ("", Some(other)) if !other.is_ascii_digit() => return Err(EXPECTED.to_owned()),
            // Beside hours, as in 1H30M, it can only be minutes.
            ("M", _) if !text.contains(['h', 'H']) => {
                return Err("unknown unit `M`, which could be months; write m for minutes".into());
            }
            _ => {}
        }
        nanos = nanos.saturating_add(term(number, unit)?);
        rest = after.trim_start();
        if rest.is_empty() {
            break;
        }
    }
    if nanos > MAX_NANOS {
        return Err("a duration cannot be longer than 100 years".to_owned());
    }
    Ok(Duration::from_nanos(nanos as u64))
}

/// Reads a duration that is the period of something, and so cannot be zero.
pub fn positive_duration(text: &str) -> Result<Duration, String> {
    match duration(text)? {
        Duration::ZERO => Err("this duration cannot be zero".to_owned()),
        duration => Ok(duration),
    }
}

/// Returns the nanoseconds in `number` times `unit`.
fn term(number: &str, unit: &str) -> Result<u128, String> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
        return Err(EXPECTED.to_owned());
    }
    let (number, shown) = (Brief::value(number), Brief::value(unit));
    let scale = match unit.to_lowercase().as_str() {
        "ns" => 1,
        "us" | "µs" | "μs" => 1_000,
        "ms" => 1_000_000,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "m" | "min" | "mins" | "minute" | "minutes" => 60 * SECOND,
        "h" | "hr" | "hrs" | "hour" | "hours" => 3_600 * SECOND,
        "d" | "day" | "days" => DAY,
        "w" | "week" | "weeks" => 7 * DAY,
        "" => return Err(format!("{number} has no unit; add one of ms, s, m, h or d")),
        _ => return Err(format!("unknown unit `{shown}`; use ms, s, m, h or d")),
    };
    let fraction = &fraction[..fraction.len().min(FRACTION_DIGITS)];
    let part = digits(fraction) * scale / 10u128.pow(fraction.len() as u32);
    Ok(digits(whole).saturating_mul(scale).saturating_add(part))
}

fn digits(text: &str) -> u128 {
    text.bytes().fold(0, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn reads_go_syntax_and_days() {
        for (text, millis) in [
            ("3h", 10_800_000),
            ("+3h", 10_800_000),
            ("1h30m", 5_400_000),
            ("30m1h", 5_400_000),
            ("1.5h", 5_400_000),
            ("10m0s", 600_000),
            ("2d", 172_800_000),
            (" 3d 2h ", 266_400_000),
            ("24 h", 86_400_000),
            ("24H\r", 86_400_000),
            ("1H30M", 5_400_000),
            ("\"1 hour 30 min\"", 5_400_000),
            ("1w", 604_800_000),
            (".5s", 500),
            ("200ms", 200),
            ("2000µs", 2),
            ("0s", 0),
            ("0", 0),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
    }

    #[test]
    fn says_what_is_wrong() {
        for (text, cause) in [
            ("600", "600 has no unit"),
            ("1h30", "30 has no unit"),
            ("1 5m", "1 has no unit"),
            ("1,5h", "decimal point"),
            ("01:30:00", "expected a duration"),
            ("1 month", "unknown unit `month`"),
            ("10M", "unknown unit `M`"),
            ("-1h", "negative"),
            ("", "expected a duration"),
            ("h", "expected a duration"),
            ("1.2.3s", "expected a duration"),
            ("36501d", "100 years"),
            ("999999999999999999999999999999999999999999d1s", "100 years"),
        ] {
            let error = duration(text).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
        assert!(positive_duration("0s").unwrap_err().contains("zero"));
    }

    proptest! {
        #[test]
        fn any_text_is_refused_or_within_bounds(text in r"\PC{0,20}|([0-9.]{0,45}[a-zµ -]{0,2}){1,4}") {
            if let Ok(duration) = duration(&text) {
                prop_assert!(duration.as_nanos() <= MAX_NANOS);
            }
        }

        #[test]
        fn terms_add_up(d in 0..999u64, h in 0..99u64, s in 0..99u64, ms in 0..1000u64) {
            let expected = Duration::from_millis(((d * 24 + h) * 3600 + s) * 1000 + ms);
            prop_assert_eq!(duration(&format!("{d}d{h}h{s}.{ms:03}s")), Ok(expected));
        }
    }
}
