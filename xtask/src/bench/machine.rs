//! The machine that the benchmark runs on: what it is, and how busy.

use std::{env, fs, thread};

/// Linux shows CPU time to programs in hundredths of a second, whatever its own tick.
const TICKS_PER_SECOND: f64 = 100.0;

/// The time since boot for which the cores were not free, where the system tells.
pub fn busy_seconds() -> Option<f64> {
    parse_busy_seconds(&fs::read_to_string("/proc/stat").ok()?)
}

/// Names the processor and the system.
pub fn describe() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let model = model.map_or(env::consts::ARCH, |(_, model)| model);
    format!("{cores} cores of {model}, {}", env::consts::OS)
}

fn parse_busy_seconds(stat: &str) -> Option<f64> {
    let figures = stat.lines().next()?.split_whitespace().skip(1);
    let ticks: Vec<f64> = figures.map(|ticks| ticks.parse().ok()).collect::<Option<_>>()?;
    // The guest times that follow are part of user and nice already.
    let [user, nice, system, _idle, _iowait, irq, softirq, steal, ..] = ticks[..] else {
        return None;
    };
    Some((user + nice + system + irq + softirq + steal) / TICKS_PER_SECOND)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interrupts_and_stolen_time_count_as_busy() {
        let stat = "cpu  100 200 400 800 1600 3200 6400 12800 50 50\ncpu0 1 1 1 1 1 1 1 1 0 0\n";
        assert_eq!(parse_busy_seconds(stat), Some(231.0));
        assert_eq!(parse_busy_seconds("cpu  1 2 3"), None);
    }
}
