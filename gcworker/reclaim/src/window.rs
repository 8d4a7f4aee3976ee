//! A time of day.

use std::fmt;
use std::time::Duration;

use gcutil::Timestamp;

const DAY: u64 = 24 * 60 * 60;

/// The same hours of every day, in UTC. They may run past midnight.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    start_seconds: u64,
    length_seconds: u64,
}

impl Window {
    /// Takes two times since midnight in UTC. Returns nothing if they are the same time of day.
    pub fn new(start: Duration, end: Duration) -> Option<Self> {
        let (start_seconds, end) = (start.as_secs() % DAY, end.as_secs() % DAY);
        let length_seconds = (end + DAY - start_seconds) % DAY;
        (length_seconds > 0).then_some(Self { start_seconds, length_seconds })
    }

    /// Returns how long the window stays open after `now`, or nothing if it is shut.
    pub(crate) fn left(self, now: Timestamp) -> Option<Duration> {
        let open_for = (now.physical_ms() / 1000 + DAY - self.start_seconds) % DAY;
        let left = self.length_seconds.saturating_sub(open_for);
        (left > 0).then(|| Duration::from_secs(left))
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ends = [self.start_seconds, (self.start_seconds + self.length_seconds) % DAY];
        let [start, end] = ends.map(|at| format!("{:02}:{:02}", at / 3600, at / 60 % 60));
        write!(f, "{start}-{end} UTC")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_may_run_past_midnight() {
        let hours = |hours: u64| Duration::from_secs(hours * 3600);
        let window = Window::new(hours(22), hours(2)).unwrap();
        let left = |hour: u64| window.left(Timestamp::from_parts((240 + hour) * 3_600_000, 0));
        assert_eq!([21, 22, 1, 2].map(left), [None, Some(hours(4)), Some(hours(1)), None]);
        assert_eq!(window.to_string(), "22:00-02:00 UTC");
        assert_eq!(Window::new(hours(0), hours(24)), None);
    }
}
