//! The hours of the day in which to work.

use std::time::Duration;

use jiff::civil::Time;
use jiff::fmt::strtime::BrokenDownTime;
use locktide_ops::reclaim::Window;

const DAY_SECONDS: i64 = 24 * 60 * 60;
const FORM: &str = "expected two times of day, such as 01:00-05:00 or \"01:00-05:00 +08:00\"";

/// Reads `01:00-05:00`, in UTC unless an offset follows. Word processors turn the hyphen into a dash.
pub fn window(text: &str) -> Result<Window, String> {
    let (start, rest) = text.trim().split_once(['-', '–', '—']).ok_or(FORM)?;
    let rest = rest.trim_start();
    let (end, zone) =
        rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != ':').unwrap_or(rest.len()));
    let offset = offset_seconds(zone)?;
    let in_utc = |text: &str| {
        // The end of the day is its start.
        let text = if text == "24:00" { "00:00" } else { text };
        let time = Time::strptime("%H:%M", text).map_err(|_| FORM)?;
        let seconds = time.duration_since(Time::midnight()).as_secs() - offset;
        Ok::<_, &str>(Duration::from_secs(seconds.rem_euclid(DAY_SECONDS) as u64))
    };
    let window = Window::new(in_utc(start.trim())?, in_utc(end)?);
    window
        .ok_or_else(|| "it starts and ends at the same time; leave it out to allow any hour".into())
}

fn offset_seconds(zone: &str) -> Result<i64, String> {
    let zone = zone.trim().to_uppercase();
    let offset = zone.trim_start_matches("UTC").trim_start_matches('Z');
    if offset.is_empty() {
        return Ok(0);
    }
    let parsed =
        ["%:z", "%z"].iter().find_map(|form| BrokenDownTime::parse(form, offset).ok()?.offset());
    let unknown =
        || "the times must be on a 24-hour clock, in UTC or with an offset such as +08:00".into();
    parsed.map(|offset| offset.seconds().into()).ok_or_else(unknown)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_is_read_in_each_usual_form() {
        let forms = [
            "01:00-05:00",
            " 1:00 - 5:00\r",
            "01:00–05:00 utc",
            "09:00-13:00 +08:00",
            "20:00-24:00-0500",
        ];
        for text in forms {
            assert_eq!(window(text).unwrap().to_string(), "01:00-05:00 UTC", "{text}");
        }
        for (text, cause) in [
            ("01:00", "two times"),
            ("25:00-02:00", "two times"),
            ("01:00-01:00", "same time"),
            ("01:00-05:00 CST", "offset"),
            ("1:00-5:00pm", "24-hour"),
        ] {
            assert!(window(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
