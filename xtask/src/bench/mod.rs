//! The benchmarks: the lock sweep beside client-go and tikv-client, and log backup.
//!
//! `docs/performance.md` describes the method. `schedule` picks the next run and `bed` makes it.
//! `results` keeps the figures, and everything else is drawn from them.

mod args;
mod bed;
mod chart;
mod fingerprint;
mod machine;
pub mod meter;
mod page;
mod results;
mod schedule;
mod table;
#[cfg(test)]
mod tests;
mod verdict;
mod workload;

use std::path::Path;
use std::process::{Command, Stdio, exit};
use std::time::Duration;

use anyhow::{Result, bail};

pub use self::args::Args;
use self::bed::Bed;
use self::fingerprint::Fingerprint;
use self::results::{Backup, Results, Sweep};
use self::schedule::{Schedule, Step};
use self::workload::Workload;
use crate::build::{self, Profile};
use crate::metadata::Metadata;
use crate::process::finish;

pub fn run(args: &Args) -> Result<()> {
    let (workloads, has_backup) = (args.workloads(), args.has_backup());
    let path = args.results_path(&Metadata::load()?.target_directory);
    let mut results = args.starting_results(&path)?;

    // Every build comes before the first run, so that none fails when the time is spent.
    let backup = has_backup.then(|| build::binary("backup_bench", Profile::Release)).transpose()?;
    if let Some(program) = &backup {
        let fingerprint = Fingerprint::default().setting("the machine", &machine::describe());
        fingerprint.program("backup_bench", program)?.record(&mut results.backup_fingerprint)?;
    }
    if !workloads.is_empty() {
        let bed = Bed::build(Duration::from_secs(args.limit.get()))?;
        let bed = if args.no_peers { bed } else { bed.with_peers()? };
        bed.fingerprint()?.record(&mut results.sweep_fingerprint)?;
        results.machine = machine::describe();
        for &workload in workloads {
            sweep(args.schedule(), &bed, workload, &mut results, &path)?;
        }
    }
    if let Some(program) = backup.filter(|_| results.backup.is_none()) {
        results.backup = Some(log_backup(&program)?);
        results.save(&path)?;
    }
    // A saved part that was not asked for has not had its fingerprint checked.
    if args.docs && !workloads.is_empty() {
        page::rewrite_sweep(&results)?;
    }
    if let Some(backup) = results.backup.as_ref().filter(|_| args.docs && has_backup) {
        page::rewrite_backup(backup)?;
    }
    if !report(&results, workloads, has_backup) && args.check {
        // An error would print a line of its own after the summary.
        exit(1);
    }
    Ok(())
}

fn sweep(
    schedule: Schedule,
    bed: &Bed,
    workload: Workload,
    results: &mut Results,
    path: &Path,
) -> Result<()> {
    eprintln!("== {}", workload.title());
    loop {
        let sweep: &mut Sweep = results.sweeps.entry(workload).or_default();
        let step = schedule.next(workload, sweep);
        sweep.is_complete = step.is_none();
        let (client, swept, list, kind) = match step {
            Some(Step::Trial(client)) => (client, workload, &mut sweep.trials, " (trial)"),
            Some(Step::Run(client)) => (client, workload, &mut sweep.runs, ""),
            Some(Step::Baseline(client)) => {
                (client, Workload::Clean, &mut sweep.baselines, " (baseline)")
            }
            None => return results.save(path),
        };
        let run = bed.run(swept, client)?;
        eprintln!("  {client}{kind}: {}", table::outcome(&run.ending, run.seconds));
        list.push(run);
        results.save(path)?;
    }
}

fn log_backup(program: &Path) -> Result<Backup> {
    eprintln!("== Log backup");
    let output = finish(Command::new(program).arg("--check").stdout(Stdio::piped()))?;
    let markdown = String::from_utf8(output.stdout)?;
    match output.status.code() {
        Some(0) => Ok(Backup { markdown, met_targets: true }),
        Some(1) if !markdown.is_empty() => Ok(Backup { markdown, met_targets: false }),
        _ => bail!("the log-backup benchmark failed ({})", output.status),
    }
}

/// Prints the results, sums them up in the last line, and tells whether every target is met.
fn report(results: &Results, workloads: &[Workload], has_backup: bool) -> bool {
    let verdicts = verdict::judge(results, workloads.iter().copied());
    let met = verdicts.iter().filter(|verdict| verdict.is_met).count();
    let (mut passed, mut parts) = (met == verdicts.len(), Vec::new());
    if !workloads.is_empty() {
        println!("{}", table::sweeps(results));
        println!("{}\n{}", table::conditions(results), table::targets(&verdicts));
        parts.push(format!("{met} of {} sweep targets met", verdicts.len()));
    }
    if let Some(backup) = results.backup.as_ref().filter(|_| has_backup) {
        println!("{}", backup.markdown);
        passed &= backup.met_targets;
        let state = if backup.met_targets { "every" } else { "not every" };
        parts.push(format!("{state} log-backup target met"));
    }
    println!("bench {}: {}", if passed { "ok" } else { "MISSED" }, parts.join(", "));
    passed
}
