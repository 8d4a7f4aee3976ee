//! The results as Markdown.

use super::results::{Client, Ending, Results, Run, Series, Sweep};
use super::verdict::Verdict;
use super::workload::Workload;

/// The requests that settle locks. All others go to PD and etcd, or open a stream.
const STORE_RPCS: [&str; 5] =
    ["ScanLock", "CheckTxnStatus", "CheckSecondaryLocks", "ResolveLock", "PessimisticRollback"];

pub fn targets(verdicts: &[Verdict]) -> String {
    let mut table = header(&["Workload", "Target", "Measured", "Result"]);
    for group in verdicts.chunk_by(|a, b| a.workload == b.workload) {
        for (index, Verdict { workload, target, measured, is_met }) in group.iter().enumerate() {
            let title = if index == 0 { workload.title() } else { "" };
            table += &row(&[title, target, measured, if *is_met { "met" } else { "**MISSED**" }]);
        }
    }
    table
}

/// Says where the runs took place, and how much else was going on there.
pub fn conditions(results: &Results) -> String {
    let runs = results.sweeps.values().flat_map(|sweep| sweep.runs.iter().chain(&sweep.baselines));
    // Each run counts alike, or the slow peers' minutes would hide a load on the short runs.
    // The kernel's samples can fall short, and that must not cancel a load on another run.
    let loads = runs.filter_map(|run| Some((run.other_cpu_seconds? / run.seconds).max(0.0)));
    let loads = Vec::from_iter(loads);
    let others = loads.iter().copied().reduce(f64::max).map_or(String::new(), |worst| {
        let mean = loads.iter().sum::<f64>() / loads.len() as f64;
        format!(
            " Other programs, interrupts and the hypervisor took {mean:.2} cores in the mean run, \
             and {worst:.2} in the worst."
        )
    });
    format!("Measured on {}, against `locktide mock` on loopback.{others}\n", results.machine)
}

/// Two tables for each workload: what each client used, and what it sent.
pub fn sweeps(results: &Results) -> String {
    let sections = results.sweeps.iter().map(|(workload, sweep)| {
        let parts = [usage(sweep), requests(sweep), notes(sweep)];
        format!("### {}\n\n{}\n", workload.title(), parts.join("\n").trim_end())
    });
    Vec::from_iter(sections).join("\n")
}

fn usage(sweep: &Sweep) -> String {
    let mut table = header(&["Client", "Runs", "Wall, s", "CPU, s", "Peak MiB", "Mock's CPU, s"]);
    for series in sweep.all_series() {
        table += &row(&[
            series.client.to_string(),
            series.runs.len().to_string(),
            wall(&series),
            spread(&series, 2, |run| run.cpu_seconds),
            spread(&series, 0, |run| run.peak_mib),
            spread(&series, 2, |run| Some(run.mock_cpu_seconds)),
        ]);
    }
    table
}

fn wall(series: &Series<'_>) -> String {
    match series.ending() {
        Ending::Right => spread(series, 2, |run| Some(run.seconds)),
        ending => outcome(ending, series.seconds()),
    }
}

fn requests(sweep: &Sweep) -> String {
    let is_sent = |rpc: &&str| sweep.runs.iter().any(|run| run.count(rpc) > 0);
    let kinds: Vec<_> = STORE_RPCS.into_iter().filter(is_sent).collect();
    let others = |run: &Run| {
        let others = run.requests.iter().filter(|(rpc, _)| !STORE_RPCS.contains(&rpc.as_str()));
        others.map(|(_, count)| count).sum()
    };
    let mut table = header(&[&["Requests"], &kinds[..], &["PD and other"]].concat());
    for series in sweep.all_series() {
        let median = |count: &dyn Fn(&Run) -> u64| {
            let median = series.median(|run| Some(count(run) as f64)).unwrap_or_default();
            format!("{}{}", bound(&series), grouped(median as u64))
        };
        let mut cells = vec![series.client.to_string()];
        cells.extend(kinds.iter().map(|rpc| median(&|run| run.count(rpc))));
        cells.push(median(&others));
        table += &row(&cells);
    }
    table
}

fn notes(sweep: &Sweep) -> String {
    let mut notes = String::new();
    let trials = sweep.trials.iter().filter_map(|run| match run.client {
        Client::Go(setting) => Some(format!("{} at {setting}", outcome(&run.ending, run.seconds))),
        _ => None,
    });
    if !sweep.trials.is_empty() {
        notes += &format!("- client-go's trials took {}.\n", Vec::from_iter(trials).join(", "));
    }
    if let Some(baseline) = sweep.baseline() {
        let (client, clean, wall) = (baseline.client, Workload::Clean.title(), wall(&baseline));
        notes +=
            &format!("- Wall time, s, of {client} on {clean}, just before each run: {wall}.\n");
    }
    for series in sweep.all_series() {
        if let Ending::Wrong(faults) = series.ending() {
            notes += &format!("- Wrong result from {} ({faults}).\n", series.client);
        }
    }
    notes
}

/// Words a time with what it is worth.
pub fn outcome(ending: &Ending, seconds: f64) -> String {
    match ending {
        Ending::Right => format!("{seconds:.2} s"),
        Ending::Stopped => format!("over {seconds:.0} s"),
        Ending::Wrong(_) => format!("wrong after {seconds:.1} s"),
    }
}

/// The median, then the least and the greatest if they differ.
fn spread(series: &Series<'_>, digits: usize, figure: impl Fn(&Run) -> Option<f64>) -> String {
    let Some((median, (least, most))) = series.median(&figure).zip(series.spread(&figure)) else {
        return String::new();
    };
    let [median, least, most] = [median, least, most].map(|figure| format!("{figure:.digits$}"));
    let bound = bound(series);
    if least == most {
        format!("{bound}{median}")
    } else {
        format!("{bound}{median} ({least}–{most})")
    }
}

/// A client that was stopped would have gone on to use and send more.
fn bound(series: &Series<'_>) -> &'static str {
    if *series.ending() == Ending::Stopped { "≥ " } else { "" }
}

pub fn grouped(number: u64) -> String {
    match number / 1000 {
        0 => number.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), number % 1000),
    }
}

fn header(names: &[&str]) -> String {
    row(names) + &"|---".repeat(names.len()) + "|\n"
}

fn row(cells: &[impl AsRef<str>]) -> String {
    format!("| {} |\n", Vec::from_iter(cells.iter().map(AsRef::as_ref)).join(" | "))
}
