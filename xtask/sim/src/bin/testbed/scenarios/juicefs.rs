//! A real JuiceFS volume is churned, its clients are killed, and the daemon cleans up after both.
//!
//! The clients are `juicefs sync`, which runs the same transactions as a mount and needs no FUSE.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use gcutil::{Key, KeyRange};
use nix::sys::signal::Signal;
use tokio::time::{Instant, sleep};

use super::deadlines::Deadlines;
use super::stage::Stage;
use crate::crashes::RETENTION;
use crate::program::{Program, Running};
use crate::space::{Census, VERSION_TOLERANCE, excess};
use crate::wait::{PATIENCE, retry, until};

const DAEMON: &str = "run --retention 10m --reader-wait 0s --reclaim";

/// The path of the volume's URL, and the byte that JuiceFS puts after it in every key.
const KEY_PREFIX: &[u8] = b"volume\xfd";

const FILES: usize = 60;
const CHURN_ROUNDS: usize = 5;
const CLIENTS: usize = 3;

/// Where a kill lands is chance, and the faster the stores, the fewer land in a commit.
const MAX_KILL_ROUNDS: usize = 100;

/// Each file's path and content.
type Tree = BTreeMap<PathBuf, Vec<u8>>;

struct Volume<'a> {
    stage: &'a Stage<'a>,
    juicefs: Program,
    url: String,
    keys: KeyRange,
}

pub async fn run(stage: &Stage<'_>, juicefs: &Path) -> Result<String> {
    let volume = Volume::format(stage, juicefs).await?;
    let daemon = stage.start(DAEMON)?;
    let written = volume.churn().await?;
    let (kills, deadlines) = volume.kill_clients().await?;
    let before = volume.read("before").await?;
    check_files(&before, &written)?;
    stop(daemon).await?;

    // A daemon begins with a round, so a new one spares us the wait for the next.
    let stored = volume.count().await?[0].stored().versions;
    stage.cluster.servers.advance_clock(RETENTION + Duration::from_secs(60)).await?;
    let daemon = stage.start(DAEMON)?;
    let left = volume.wait_for_reclaim().await?;
    stop(daemon).await?;

    // The first looks for lost blocks, and the second at the directories.
    for options in ["", " --path / --recursive"] {
        volume.juicefs.read(&format!("fsck {}{options}", volume.url)).await?;
    }
    ensure!(volume.read("after").await? == before, "the tree has changed under GC and reclaim");
    let version = volume.juicefs.read("--version").await?;
    Ok(format!(
        "{}: after {kills} kills, {deadlines}; {stored} versions became {left}; fsck passed, and \
         {} files are unchanged",
        version.trim(),
        before.len()
    ))
}

impl<'a> Volume<'a> {
    async fn format(stage: &'a Stage<'a>, juicefs: &Path) -> Result<Self> {
        // Within one region JuiceFS commits in one phase, which leaves no lock. An inode's keys
        // begin with `A` and the low byte of its number.
        let inodes = (0..=u8::MAX).step_by(32).map(|low| vec![b'A', low]);
        let bounds =
            inodes.chain([b"B".to_vec()]).map(|key| Key::from([KEY_PREFIX, &key].concat()));
        stage.wire.split(&Vec::from_iter(bounds)).await?;

        let url = format!("tikv://{}/volume?gc-interval=0", stage.wire.pd_addresses().join(","));
        let juicefs = Program::juicefs(juicefs, stage.cluster.folder(), &url);
        let format = format!("format --storage file --bucket blocks/ --trash-days 0 {url} volume");
        juicefs.read(&format).await?;
        Ok(Self { stage, juicefs, url, keys: KeyRange::prefix(KEY_PREFIX) })
    }

    /// Replaces every file again and again, under names that come and go. Returns the last of them.
    async fn churn(&self) -> Result<Tree> {
        let source = self.stage.cluster.folder().join("source");
        for round in 0..CHURN_ROUNDS {
            if round > 0 {
                fs::remove_dir_all(&source)?;
            }
            for number in (0..FILES).map(|n| n + round * FILES / 3) {
                let folder = source.join(format!("folder-{}", number % 6));
                // `sync` goes by the size. Its --force-update would keep it from deleting.
                let mut content = vec![0; fastrand::usize(1..4_000) * CHURN_ROUNDS + round];
                fastrand::fill(&mut content);
                fs::create_dir_all(&folder)?;
                fs::write(folder.join(format!("file-{number}")), content)?;
            }
            self.juicefs.read("sync --delete-dst source/ jfs://volume/churned/").await?;
        }
        read_tree(&source)
    }

    /// Each client copies the same files to a folder of its own, until it is killed.
    async fn kill_clients(&self) -> Result<(usize, Deadlines)> {
        let (Stage { cluster, wire, .. }, mut deadlines) = (self.stage, Deadlines::default());
        for round in 1..=MAX_KILL_ROUNDS {
            // A file's block is stored just before its metadata, and is far quicker to look for.
            let blocks = || anyhow::Ok(list_files(&cluster.folder().join("blocks"))?.len());
            let under_way = blocks()? + FILES / 2;
            let start = |client| {
                let sync = format!("sync source/ jfs://volume/killed-{round}-{client}/");
                cluster.run_beside(&self.juicefs, &sync, "juicefs")
            };
            let clients = (0..CLIENTS).map(start).collect::<Result<Vec<_>>>()?;
            until("the copies to be under way", PATIENCE, async || Ok(blocks()? > under_way))
                .await?;
            // Or every kill would find the clients at the same step of their first files.
            sleep(Duration::from_millis(fastrand::u64(..500))).await;
            // Dropping a client kills it, and a quick one may have finished.
            drop(clients);
            sleep(Duration::from_secs(1)).await;

            deadlines.watch(self.stage, &self.keys, Instant::now()).await?;
            deadlines.check()?;
            let left = wire.locks(&self.keys).await?;
            ensure!(left.is_empty(), "JuiceFS left other locks than Puts and Deletes: {left:?}");
            if deadlines.has_seen_writes() {
                return Ok((round * CLIENTS, deadlines));
            }
        }
        anyhow::bail!("{MAX_KILL_ROUNDS} rounds of kills left no lock")
    }

    /// Returns the most versions that any replica still has.
    async fn wait_for_reclaim(&self) -> Result<u64> {
        let now = self.stage.wire.now().await?;
        let live = self.count_on_one_store().await?.live(now).versions;
        retry(2 * PATIENCE, async || {
            sleep(Duration::from_secs(3)).await;
            let left = self.count().await?.iter().map(|census| census.stored().versions).max();
            let left = left.context("there is no store")?;
            ensure!(
                excess(left, live) <= VERSION_TOLERANCE,
                "{left} versions stay, of {live} live"
            );
            Ok(left)
        })
        .await
    }

    async fn count(&self) -> Result<Vec<Census>> {
        let (wire, keys) = (self.stage.wire, std::slice::from_ref(&self.keys));
        let stores = wire.store_addresses().await?;
        try_join_all(stores.iter().map(|store| Census::take(wire, store, keys))).await
    }

    async fn count_on_one_store(&self) -> Result<Census> {
        let store = self.stage.cluster.leader_of(self.keys.start()).await?;
        Census::take(self.stage.wire, &store, std::slice::from_ref(&self.keys)).await
    }

    /// Copies the whole volume out to `folder`.
    async fn read(&self, folder: &str) -> Result<Tree> {
        self.juicefs.read(&format!("sync jfs://volume/ {folder}/")).await?;
        read_tree(&self.stage.cluster.folder().join(folder))
    }
}

/// The churned folder must be whole. A killed client's file must be whole too once it has its
/// name, as `sync` writes it under a hidden one.
fn check_files(volume: &Tree, written: &Tree) -> Result<()> {
    let mut churned = 0;
    for (path, content) in volume {
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            ensure!(!path.starts_with("churned"), "{} was left behind", path.display());
            continue;
        }
        let source = written.get(&PathBuf::from_iter(path.components().skip(1)));
        ensure!(source == Some(content), "{} is not what was written", path.display());
        churned += usize::from(path.starts_with("churned"));
    }
    ensure!(churned == written.len(), "{churned} of {} files are there", written.len());
    Ok(())
}

fn read_tree(root: &Path) -> Result<Tree> {
    let read = |path: PathBuf| Ok((path.strip_prefix(root)?.to_owned(), fs::read(&path)?));
    list_files(root)?.into_iter().map(read).collect()
}

fn list_files(root: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            if path.is_dir() { &mut folders } else { &mut files }.push(path);
        }
    }
    Ok(files)
}

async fn stop(mut daemon: Running) -> Result<()> {
    daemon.signal(Signal::SIGTERM)?;
    daemon.finish().await
}
