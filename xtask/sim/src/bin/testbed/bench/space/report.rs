//! The figures side by side, and the targets of `reclaim`.

use std::io::{self, Write};

use super::trial::{Checks, Outcome, Replica};
use super::{Contender, MIB};
use crate::space::{VERSION_TOLERANCE, excess};

const BYTE_TOLERANCE: f64 = 0.2;

pub fn print_table(outcomes: &[Outcome], out: &mut impl Write) -> io::Result<()> {
    let mut row = |title: &str, cell: &dyn Fn(&Outcome) -> String| {
        writeln!(out, "| {title} | {} |", Vec::from_iter(outcomes.iter().map(cell)).join(" | "))
    };
    let change = |outcome: &Outcome, figure: fn(&Replica) -> String| {
        let each = |replicas: &[Replica]| Vec::from_iter(replicas.iter().map(figure)).join(", ");
        format!("{} to {}", each(&outcome.before), each(&outcome.after))
    };
    row("On each replica", &|o| format!("{:?}", o.contender))?;
    row("---", &|_| "---".to_owned())?;
    row("Live data of the ranges with garbage", &|o| {
        format!("{} versions, {} MiB", o.live.versions, mib(o.live.bytes))
    })?;
    row("Versions there", &|o| change(o, |replica| replica.stored.versions.to_string()))?;
    row("MiB there", &|o| change(o, |replica| mib(replica.stored.bytes)))?;
    row("MiB of all files", &|o| change(o, |replica| mib(replica.files.bytes_on_disk)))?;
    row("Files", &|o| change(o, |replica| replica.files.count.to_string()))?;
    row("MiB rewritten, on all stores", &|o| mib(o.rewritten()))?;
    row("Time", &|o| format!("{:.0?}", o.took))?;
    let timed = |outcome: &Outcome, times: &dyn ToString| match outcome.contender {
        Contender::Alone => "not timed".to_owned(),
        _ => times.to_string(),
    };
    row("p99 read in ms, idle just before", &|o| timed(o, &o.idle.reads))?;
    row("p99 read in ms, meanwhile", &|o| timed(o, &o.meanwhile.reads))?;
    row("p99 write in ms, idle just before", &|o| timed(o, &o.idle.writes))?;
    row("p99 write in ms, meanwhile", &|o| timed(o, &o.meanwhile.writes))?;
    writeln!(out)
}

/// Tells whether every target was measured and met.
pub fn print_targets(outcomes: &[Outcome]) -> bool {
    let of = |contender| outcomes.iter().find(|outcome| outcome.contender == contender);
    let mut targets = of(Contender::Reclaim).map(own_targets).unwrap_or_default();
    match of(Contender::Reclaim).zip(of(Contender::Full)) {
        Some((ours, full)) => targets.extend(beside_full_compactions(ours, full)),
        None => targets.push((false, "both `reclaim` and `full` must have a turn".to_owned())),
    }
    for (is_met, target) in &targets {
        println!("{}  {target}", if *is_met { "met   " } else { "MISSED" });
    }
    targets.iter().all(|(is_met, _)| *is_met)
}

fn own_targets(ours: &Outcome) -> Vec<(bool, String)> {
    let within = |what, tolerance: f64, live, figure: fn(&Replica) -> u64| {
        let over = excess(ours.after.iter().map(figure).max().unwrap_or(0), live);
        let [over_percent, limit] = [over, tolerance].map(|share| share * 100.0);
        (
            over <= tolerance,
            format!("{what} within {limit}% of the live data's: {over_percent:+.1}%"),
        )
    };
    let mut targets = vec![
        within("versions", VERSION_TOLERANCE, ours.live.versions, |one| one.stored.versions),
        within("bytes", BYTE_TOLERANCE, ours.live.bytes, |one| one.stored.bytes),
    ];
    if let Some(Checks { estimate, exact, unflushed_versions, reads, second_runs }) = &ours.checks {
        let difference = reads.as_ref().err().map(|error| format!(": {error}")).unwrap_or_default();
        let [held, released] = second_runs.map(mib);
        targets.extend([
            (
                reads.is_ok(),
                format!("reads at the safe point, holds and now are the same{difference}"),
            ),
            (
                second_runs[1] == 0,
                format!(
                    "a second run rewrites nothing: {released} MiB, and {held} under the holds"
                ),
            ),
            (
                estimate.is_close_to(*exact),
                format!(
                    "`space` within 25%: {} versions of {}, and {} of {} garbage, with \
                     {unflushed_versions} unflushed",
                    estimate.versions,
                    exact.versions,
                    estimate.garbage_versions,
                    exact.garbage_versions
                ),
            ),
        ]);
    }
    targets
}

fn beside_full_compactions(ours: &Outcome, full: &Outcome) -> [(bool, String); 3] {
    let share = ours.rewritten() as f64 / full.rewritten() as f64;
    let p99 = |what, times: [&super::client::Times; 2]| {
        let [ours, full] = times.map(|times| times.percentile(99));
        (ours < full, format!("p99 {what} below that of full compactions: {ours:.0?}, {full:.0?}"))
    };
    [
        (share <= 1.0 / 3.0, format!("at most a third of their bytes rewritten: {share:.2}")),
        p99("read", [&ours.meanwhile.reads, &full.meanwhile.reads]),
        p99("write", [&ours.meanwhile.writes, &full.meanwhile.writes]),
    ]
}

fn mib(bytes: u64) -> String {
    format!("{:.1}", bytes as f64 / MIB as f64)
}
