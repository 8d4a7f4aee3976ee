//! Dates, as Go programs, TiDB's tables, server logs and `date` print them.

use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// The ways to write a day in which the month cannot be taken for the day.
const DAYS: [&str; 5] = ["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d-", "%d %b %Y", "%b %d %Y"];

const WEEKDAYS: [&str; 7] = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];

pub struct Parsed {
    pub instant: jiff::Timestamp,
    /// Without one, the date was taken to be in UTC.
    pub has_zone: bool,
}

/// Returns nothing if `text` does not start with a day.
pub fn date(text: &str) -> Option<Result<Parsed, String>> {
    // Logs put the date in brackets.
    let text = text.strip_prefix('[').map_or(text, |text| text.trim_end_matches(']'));
    let text = text.to_uppercase();
    // Go ends a date with a reading of its monotonic clock.
    let mut words: Vec<_> = text.split_whitespace().filter(|it| !it.starts_with("M=")).collect();
    if WEEKDAYS.contains(&words.first()?.trim_end_matches(',')) {
        words.remove(0);
    }
    // `date` puts the year last.
    if words.len() >= 4 && words[0].chars().all(char::is_alphabetic) && words[2].contains(':') {
        words[2..].rotate_right(1);
    }
    let text = words.join(" ");
    // A shorter year would be one of the first millennium, and is a day or a month.
    let (day, length) = DAYS.iter().find_map(|form| {
        let parsed = BrokenDownTime::parse_prefix(form, &text).ok();
        parsed.filter(|(day, _)| day.year().is_some_and(|year| year >= 1000))
    })?;
    let day = day.to_date().map_err(invalid);
    Some(day.and_then(|day| on_day(day, text[length..].trim_start_matches(['T', ' ']))))
}

/// Reads the time of day and the zone by spelling them as RFC 3339 does.
fn on_day(day: jiff::civil::Date, text: &str) -> Result<Parsed, String> {
    let is_clock = |c: char| c.is_ascii_digit() || ":.,".contains(c);
    let (clock, zone) = text.split_at(text.find(|c| !is_clock(c)).unwrap_or(text.len()));
    let clock = match clock.find(':') {
        _ if clock.is_empty() => "00:00".to_owned(),
        Some(1) => format!("0{clock}"),
        _ => clock.to_owned(),
    };
    let zone = zone.trim();
    let text = format!("{day}T{clock}{}", offset(zone)?);
    let pieces = Pieces::parse(&text).map_err(invalid)?;
    let civil = day.to_datetime(pieces.time().unwrap_or(Time::midnight()));
    let offset = pieces.to_numeric_offset().unwrap_or(Offset::UTC);
    Ok(Parsed { instant: offset.to_timestamp(civil).map_err(invalid)?, has_zone: !zone.is_empty() })
}

/// Returns the offset in `zone`. A name after it adds nothing, and one without it is ambiguous.
fn offset(zone: &str) -> Result<String, String> {
    if zone.split(' ').any(|word| ["AM", "PM"].contains(&word)) {
        return Err("write the time on a 24-hour clock".to_owned());
    }
    let zone = zone.trim_start_matches("UTC").trim_start_matches("GMT").trim_start();
    let (offset, name) = zone.split_at(zone.find([' ', '[']).unwrap_or(zone.len()));
    match offset.as_bytes() {
        _ if name.trim().contains(' ') => Err("there is more text after the date".to_owned()),
        [] if name.is_empty() => Ok(String::new()),
        [b'Z'] => Ok(String::new()),
        [b'+' | b'-', _] | [b'+' | b'-', _, b':', ..] => {
            Ok(format!("{}0{}", &offset[..1], &offset[1..]))
        }
        [b'+' | b'-', ..] => Ok(offset.to_owned()),
        _ => Err("write the time zone as an offset, such as +08:00; a name such as CST has \
                  several meanings"
            .to_owned()),
    }
}

fn invalid(error: jiff::Error) -> String {
    format!("this is not a valid date ({error})")
}
