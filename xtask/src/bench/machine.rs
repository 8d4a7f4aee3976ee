//! The machine that the benchmark runs on: what it is, and how busy.

use std::{env, fs, thread};

/// Linux shows CPU time to programs in hundredths of a second, whatever its own tick.
const TICKS_PER_SECOND: f64 = 100.0;

/// The CPU time that all processes together have used since boot, where the system tells.
pub fn busy_seconds() -> Option<f64> {
    let stat = fs::read_to_string("/proc/stat").ok()?;
    // User, nice and system time are the first three figures.
    let ticks = stat.split_whitespace().skip(1).take(3).map(|ticks| ticks.parse::<f64>().ok());
    Some(ticks.sum::<Option<f64>>()? / TICKS_PER_SECOND)
}

/// Names the processor and the system.
pub fn describe() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let model = model.map_or(env::consts::ARCH, |(_, model)| model);
    format!("{cores} cores of {model}, {}", env::consts::OS)
}
