//! The report as an operator reads it: verdicts first, then what they rest on.

use std::fmt::{self, Display, Formatter};

use locktide_ops::diagnosis::{BackupVerdict, GcVerdict, LockStatus, Part, RoundState};

use super::{Backup, Finding, Gc, HoldRow, NoAnswer, Report};
use crate::output::{Age, Escaped, Grouped, Table, part};

/// Enough to show a pattern. The JSON has all that are kept.
const SHOWN_ROUNDS: usize = 5;
const COMPACTION: &str = "versions below the safe point stay on disk until TiKV compacts them";

impl Display for Report {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        self.gc.fmt(f)?;
        for backup in self.backups.iter().flatten() {
            writeln!(f)?;
            backup.write(f, &self.gc)?;
        }
        if !self.warnings.is_empty() {
            writeln!(f, "\nAlso worth a look:")?;
            self.warnings.iter().try_for_each(|warning| warning.write(f, "Note"))?;
        }
        if !self.unread.is_empty() {
            writeln!(f, "\nCould not read:")?;
            for unread in &self.unread {
                writeln!(f, "  {}: {}", Escaped(&unread.what), Escaped(&unread.error))?;
            }
        }
        writeln!(f)?;
        self.write_cluster(f)?;
        self.write_tables(f)
    }
}

impl Display for NoAnswer {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        writeln!(f, "CANNOT TELL how GC and log backup are doing: could not read PD.")?;
        let member = self.cluster_id.as_ref().map(|id| format!("a member of cluster {id} answers"));
        labelled(f, "PD", member.as_deref())
    }
}

impl Display for Gc {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self.verdict {
            GcVerdict::Healthy => "GC is HEALTHY.",
            GcVerdict::Waiting => "GC is WAITING.",
            GcVerdict::OtherRunner => "GC is run by ANOTHER PROGRAM.",
            GcVerdict::NeverRan => "GC has NEVER RUN.",
            GcVerdict::Blocked => "GC is BLOCKED.",
            GcVerdict::Contested => "GC is CONTESTED.",
            _ => "CANNOT TELL how GC is doing.",
        })?;
        match self.safe_point.zip(self.age) {
            Some((date, age)) => writeln!(f, " Safe point {date}, {age} old.")?,
            None if self.verdict == GcVerdict::Unknown => writeln!(f)?,
            None => writeln!(f, " There is no safe point, so every old version is kept.")?,
        }
        let is_healthy = self.verdict == GcVerdict::Healthy;
        let label = if is_healthy { "Note" } else { "Cause" };
        self.findings.iter().try_for_each(|finding| finding.write(f, label))?;
        if is_healthy {
            labelled(f, "Disk", [COMPACTION])?;
        }
        Ok(())
    }
}

impl Backup {
    fn write(&self, f: &mut Formatter<'_>, gc: &Gc) -> fmt::Result {
        let task = &self.task;
        let mut is = |state| write!(f, "Backup task {task:?} is {state}.");
        match self.verdict {
            BackupVerdict::Healthy => is("HEALTHY"),
            BackupVerdict::Unprotected => is("UNPROTECTED"),
            BackupVerdict::Stalled => is("STALLED"),
            BackupVerdict::Ownerless => is("OWNERLESS"),
            BackupVerdict::Paused => is("PAUSED"),
            BackupVerdict::Broken => is("BROKEN"),
            BackupVerdict::Failed => write!(f, "Backup task {task:?} has FAILED."),
            _ => write!(f, "CANNOT TELL how backup task {task:?} is doing."),
        }?;
        let checkpoint = part(" Checkpoint ", &self.checkpoint, ",");
        writeln!(f, "{checkpoint}{}", part(" ", &self.lag, " behind."))?;
        for finding in &self.findings {
            match gc.findings.iter().any(|above| above.ends_in(finding)) {
                true => labelled(f, "Cause", ["as above"])?,
                false => finding.write(f, "Cause")?,
            }
        }
        Ok(())
    }
}

impl Finding {
    fn write(&self, f: &mut Formatter<'_>, label: &str) -> fmt::Result {
        labelled(f, label, self.lines())?;
        let fix = self.fix.command.iter().chain(&self.fix.advice);
        labelled(f, "Fix", fix.map(String::as_str))
    }

    fn lines(&self) -> Vec<&str> {
        self.causes.iter().map(|link| link.text.as_str()).collect()
    }

    fn ends_in(&self, other: &Self) -> bool {
        self.lines().ends_with(&other.lines())
    }
}

impl Report {
    fn write_cluster(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let api = part(", ", &self.pd_api, " GC API");
        labelled(f, "PD", [&*format!("cluster {}{api}, time {}", self.cluster_id, self.now)])?;

        let is_silent =
            |name: &String| self.daemons.iter().any(|it| it.name == *name && it.is_silent);
        let runner = match &self.gc.leader {
            _ if self.gc.tidb => "run by TiDB".to_owned(),
            Some(leader) if is_silent(leader) => format!("led by {leader:?}, which is silent"),
            Some(leader) => format!("led by {leader:?}"),
            None if self.daemons.is_empty() => "no daemon seen".to_owned(),
            None => "no daemon has a --retention".to_owned(),
        };
        labelled(
            f,
            "GC",
            [&*format!("{runner}, retention {}", or(&self.gc.retention, "unknown"))],
        )?;

        labelled(
            f,
            "Locks",
            self.locks.iter().flat_map(lock_lines).collect::<Vec<_>>().iter().map(String::as_str),
        )?;
        labelled(f, "Space", self.garbage.map(|it| format!("garbage is {it}")).as_deref())?;

        let backup = match self.backups.as_deref() {
            None => return Ok(()),
            Some([]) => "no task".to_owned(),
            Some([Backup { advancer: None, .. }, ..]) => "no advancer seen".to_owned(),
            Some([Backup { advancer: Some(name), .. }, ..]) => format!("advanced by {name:?}"),
        };
        labelled(f, "Backup", [&*backup])
    }

    fn write_daemons(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut table = Table::new(["DAEMON", "VERSION", "JOB", "ROLE", "SETTINGS"]);
        for daemon in &self.daemons {
            for job in &daemon.jobs {
                let role = match job.role {
                    _ if daemon.is_silent => "silent",
                    Part::Leader => "leader",
                    Part::Standby => "standby",
                    _ => "-",
                };
                let settings = job.settings.iter().filter(|(_, value)| *value != "false");
                let settings =
                    Vec::from_iter(settings.map(|(name, value)| format!("{name}={value}")));
                table.row([
                    &daemon.name,
                    &or(&daemon.version, "-"),
                    &job.job,
                    &role,
                    &settings.join(" "),
                ]);
            }
        }
        write!(f, "\n{table}")
    }

    fn write_tables(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if !self.daemons.is_empty() {
            self.write_daemons(f)?;
        }
        if !self.stores.is_empty() {
            let mut table = Table::new(["STORE", "ADDRESS", "VERSION", "STATE"]);
            for store in &self.stores {
                table.row([&store.id, &store.address, &store.version, &store.state]);
            }
            write!(f, "\n{table}")?;
        }
        if !self.holds.is_empty() {
            let mut table = Table::new(["HOLD", "AT", "AGE", "EXPIRES IN", "LIKELY OWNER"]);
            for HoldRow { hold, owner } in &self.holds {
                let (expiry, owner) = (or(&hold.expires_in_seconds, "never"), or(owner, "-"));
                table.row([&hold.id, &hold.at, &hold.age_seconds, &expiry, &owner]);
            }
            write!(f, "\n{table}")?;
        }
        if !self.rounds.is_empty() {
            let mut table = Table::new(["ROUND", "RUNNER", "TOOK", "REGIONS", "LOCKS", "OUTCOME"]);
            for round in self.rounds.iter().take(SHOWN_ROUNDS) {
                let outcome = match round.state {
                    RoundState::Running => "running",
                    RoundState::Stopped => "stopped",
                    RoundState::Crashed => "crashed",
                    _ => round.outcome,
                };
                let outcome = outcome.to_owned() + &part(", limited by ", &round.limited_by, "");
                let (regions, locks) = (Grouped(round.regions), Grouped(round.locks));
                let took = or(&round.took, "-");
                table.row([&round.started_at, &round.runner, &took, &regions, &locks, &outcome]);
            }
            write!(f, "\n{table}")?;
        }
        Ok(())
    }
}

fn lock_lines(locks: &LockStatus) -> Vec<String> {
    if locks.resolved_ts_off {
        return vec!["the stores keep no resolved ts, so orphans wait for a GC round".to_owned()];
    }
    let lag = locks.resolved_ts_lag.map(|lag| match locks.region {
        Some(region) => format!("resolved ts {} behind, in region {region}", Age(lag)),
        None => format!("resolved ts {} behind", Age(lag)),
    });
    let oldest = locks.oldest.as_ref().map(|txn| {
        let (age, start_ts, region) = (Age(txn.age), txn.start_ts, txn.region);
        format!(
            "oldest lock {age} old: transaction {start_ts} in region {region}, primary {}",
            txn.primary
        )
    });
    lag.into_iter().chain(oldest).collect()
}

/// Writes `lines` in a column, with `label` beside the first.
fn labelled<'a>(
    f: &mut Formatter<'_>,
    label: &str,
    lines: impl IntoIterator<Item = &'a str>,
) -> fmt::Result {
    let labels = [label].into_iter().chain(std::iter::repeat(""));
    labels.zip(lines).try_for_each(|(label, line)| writeln!(f, "{label:<6} {}", Escaped(line)))
}

fn or(value: &Option<impl Display>, otherwise: &str) -> String {
    value.as_ref().map_or(otherwise.to_owned(), ToString::to_string)
}
