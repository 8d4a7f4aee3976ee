//! Which processes look after the cluster, and with what settings.
//!
//! Each describes itself in one key under a lease. Who leads a job is read from that job's election,
//! which is `/locktide/<job>/owner/` for all but the advancer, so no list of jobs is kept here. A
//! release that describes nothing still shows by its candidacies.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use gcutil::Result;
use locktide_proto::mvccpb::KeyValue;
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::LONGEST_PAUSE;
use super::lease::Lease;
use super::ops::{absent, put_leased, when};
use crate::Client;

const OURS: &str = "/locktide/";
/// The id of the process's lease follows, in hex.
const PREFIX: &str = "/locktide/processes/";
const ADVANCERS: &str = "/tidb/br-stream/owner/";
const VERSION: u64 = 1;
/// Nothing waits for the listing, so it need not press an etcd that is in trouble.
const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// A job's settings, by the names of their flags.
pub type Settings = BTreeMap<String, String>;

/// A process that looks after the cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Process {
    /// The name that it goes by.
    pub name: String,
    /// Its release of locktide, if it says.
    pub version: Option<String>,
    /// Whether it has missed the renewal of a lease, and so is dead, frozen or cut off.
    #[serde(rename = "silent")]
    pub is_silent: bool,
    /// What it does.
    pub jobs: Vec<Job>,
}

/// One job of a [`Process`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Job {
    /// Its name, such as `gc`.
    pub job: String,
    /// The process's place in the job's election.
    pub role: Part,
    /// Its settings, if the process says.
    pub settings: Settings,
}

/// A place in an election.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Part {
    /// The first.
    Leader,
    /// Any other.
    Standby,
    /// None: the process only observes, runs one round, or has yet to enter.
    Unelected,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u64,
    name: String,
    release: String,
    jobs: BTreeMap<String, Settings>,
}

struct Candidate<'a> {
    job: &'a str,
    name: String,
    role: Part,
    is_silent: bool,
}

#[doc(hidden)]
impl Client {
    /// Lists this process with `jobs` for as long as `work` runs. No failure to do so affects `work`.
    pub async fn listed_while<T>(
        &self,
        jobs: BTreeMap<String, Settings>,
        work: impl Future<Output = T>,
    ) -> T {
        let (name, release) = (self.name().to_owned(), env!("CARGO_PKG_VERSION").to_owned());
        let entry = serde_json::to_vec(&Stored { version: VERSION, name, release, jobs });
        let entry = entry.expect("strings and integers always serialize");
        let mut lease = None;
        let listing = async {
            loop {
                if let Err(error) = self.stay_listed(&entry, &mut lease).await {
                    tracing::debug!("cannot list this process: {error:#}");
                }
                sleep(RETRY_PAUSE).await;
            }
        };
        let result = tokio::select! {
            biased;
            result = work => result,
            () = listing => unreachable!("the loop has no end"),
        };
        if let Some(lease) = lease {
            // The lease would end by itself, so an outage gets only a moment of the exit.
            let _ = timeout(LONGEST_PAUSE, lease.revoke()).await;
        }
        result
    }

    /// Returns the processes: those that describe themselves, oldest first, and then the others.
    pub async fn processes(&self) -> Result<Vec<Process>> {
        let etcd = self.etcd();
        let (mut entries, advancers) = futures::try_join!(etcd.list(OURS), etcd.list(ADVANCERS))?;
        entries.extend(advancers);
        entries.retain(|it| it.key.starts_with(PREFIX.as_bytes()) || job_of(it).is_some());
        entries.sort_by_key(|entry| entry.create_revision);
        let silences = entries.iter().map(|entry| async move {
            if entry.lease == 0 { Ok(false) } else { etcd.is_overdue(entry.lease).await }
        });
        let silences = try_join_all(silences).await?;
        Ok(assemble(entries.iter().zip(silences)))
    }

    /// Returns once the lease may be gone.
    async fn stay_listed(&self, entry: &[u8], slot: &mut Option<Lease>) -> Result<()> {
        // The grant revokes the lease that is dropped here, and so the entry of before an outage.
        *slot = None;
        let lease = slot.insert(self.etcd().grant().await?);
        let key = format!("{PREFIX}{:x}", lease.id());
        let write = when([absent(&key)], [put_leased(&key, entry, lease.id())]);
        self.etcd().txn("list this process", write).await?;
        lease.keep_alive().await;
        Ok(())
    }
}

/// Returns the job for which `entry` is a candidacy, if it is one.
fn job_of(entry: &KeyValue) -> Option<&str> {
    let key = str::from_utf8(&entry.key).ok()?;
    if key.starts_with(ADVANCERS) {
        return Some("advancer");
    }
    let (job, rest) = key.strip_prefix(OURS)?.split_once('/')?;
    rest.starts_with("owner/").then_some(job)
}

/// Matches descriptions with candidacies. They come oldest first, each with whether it is overdue.
fn assemble<'a>(entries: impl Iterator<Item = (&'a KeyValue, bool)>) -> Vec<Process> {
    let (mut described, mut candidates) = (Vec::new(), Vec::<Candidate>::new());
    for (entry, is_silent) in entries {
        if let Some(job) = job_of(entry) {
            let is_first = candidates.iter().all(|ahead| ahead.job != job);
            let role = if is_first { Part::Leader } else { Part::Standby };
            let name = String::from_utf8_lossy(&entry.value).into_owned();
            candidates.push(Candidate { job, name, role, is_silent });
        } else if let Ok(stored @ Stored { version: VERSION, .. }) =
            serde_json::from_slice(&entry.value)
        {
            described.push((stored, is_silent));
        }
    }
    let mut processes = Vec::new();
    for (Stored { name, release, jobs, .. }, is_silent) in described {
        let mut process = Process { name, version: Some(release), is_silent, jobs: Vec::new() };
        for (job, settings) in jobs {
            let found = take_candidacy(&mut candidates, &process, &job);
            process.is_silent |= found.as_ref().is_some_and(|it| it.is_silent);
            let role = found.map_or(Part::Unelected, |it| it.role);
            process.jobs.push(Job { job, role, settings });
        }
        processes.push(process);
    }
    // TiDB servers stand for advancer too, under ids that are no `host:pid`.
    candidates.retain(|it| it.job != "advancer" || it.name.contains(':'));
    for Candidate { job, name, role, is_silent } in candidates {
        let job = Job { job: job.to_owned(), role, settings: Settings::new() };
        match processes.iter_mut().find(|it| it.version.is_none() && it.name == name) {
            Some(process) => {
                process.is_silent |= is_silent;
                process.jobs.push(job);
            }
            None => processes.push(Process { name, version: None, is_silent, jobs: vec![job] }),
        }
    }
    processes
}

/// A container that restarts gets its old name back, so of two namesakes the silent go together.
fn take_candidacy<'a>(
    candidates: &mut Vec<Candidate<'a>>,
    process: &Process,
    job: &str,
) -> Option<Candidate<'a>> {
    let name = process.name.replace('_', "-");
    let namesakes =
        candidates.iter().enumerate().filter(|(_, it)| it.job == job && it.name == name);
    let (index, _) = namesakes.min_by_key(|(_, it)| it.is_silent != process.is_silent)?;
    Some(candidates.remove(index))
}
