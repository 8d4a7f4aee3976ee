//! The local folder that real stores upload a log backup to, read as a restore would read it.
//!
//! The stores write through a link. Putting a plain file in its place fails their uploads, and
//! leaves what they have uploaded readable.

use std::collections::BTreeSet;
use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use bytes::{Buf, Bytes};
use gcutil::{EncodedKey, Key};
use prost::Message;
use ruzstd::decoding::StreamingDecoder;

/// The folder that TiKV makes inside a task's storage.
const FORMAT: &str = "v1";

pub struct BackupFolder {
    /// What the task names.
    entrance: PathBuf,
    files: PathBuf,
}

#[derive(Message)]
struct StorageBackend {
    #[prost(message, required, tag = "2")]
    local: Local,
}

#[derive(Message)]
struct Local {
    #[prost(string, tag = "1")]
    path: String,
}

/// What one flush of one store uploaded. A data file that none lists is lost to a restore.
#[derive(Message)]
struct Metadata {
    #[prost(message, repeated, tag = "6")]
    files: Vec<DataFile>,
}

#[derive(Message)]
struct DataFile {
    #[prost(string, tag = "1")]
    path: String,
    #[prost(message, repeated, tag = "2")]
    parts: Vec<Part>,
}

/// One zstd frame, with the changes to one column family of one region.
#[derive(Message)]
struct Part {
    #[prost(string, tag = "10")]
    column_family: String,
    #[prost(uint64, tag = "16")]
    offset: u64,
}

impl BackupFolder {
    pub fn create(parent: &Path) -> Result<Self> {
        let folder = Self { entrance: parent.join("backup"), files: parent.join("backup-files") };
        fs::create_dir(&folder.entrance)?;
        fs::create_dir_all(folder.metadata())?;
        symlink(folder.files.join(FORMAT), folder.link())?;
        Ok(folder)
    }

    pub fn storage_backend(&self) -> Bytes {
        let local = Local { path: self.entrance.display().to_string() };
        StorageBackend { local }.encode_to_vec().into()
    }

    pub fn break_uploads(&self) -> Result<()> {
        self.replace_link(|staged| fs::write(staged, ""))
    }

    pub fn mend_uploads(&self) -> Result<()> {
        self.replace_link(|staged| symlink(self.files.join(FORMAT), staged))
    }

    pub fn commits(&self) -> Result<BTreeSet<(Key, u64)>> {
        let mut commits = BTreeSet::new();
        for entry in fs::read_dir(self.metadata())? {
            let path = entry?.path();
            if path.extension().is_none_or(|extension| extension != "meta") {
                continue;
            }
            for file in Metadata::decode(&fs::read(&path)?[..])?.files {
                let data = fs::read(self.files.join(&file.path)).context(file.path.clone())?;
                for part in file.parts.iter().filter(|part| part.column_family == "write") {
                    let frame = data.get(part.offset as usize..).context("a file is cut short")?;
                    let mut changes = Vec::new();
                    StreamingDecoder::new(frame)?.read_to_end(&mut changes)?;
                    commits.extend(puts(changes.into()).context(file.path.clone())?);
                }
            }
        }
        Ok(commits)
    }

    /// In one step, or a store could make a real folder in between.
    fn replace_link(&self, make: impl FnOnce(&Path) -> std::io::Result<()>) -> Result<()> {
        let staged = self.entrance.join("staged");
        make(&staged)?;
        Ok(fs::rename(staged, self.link())?)
    }

    fn link(&self) -> PathBuf {
        self.entrance.join(FORMAT)
    }

    fn metadata(&self) -> PathBuf {
        self.files.join(FORMAT).join("backupmeta")
    }
}

/// Reads keys and records, each after its length. A key ends in its inverted commit timestamp.
fn puts(mut changes: Bytes) -> Option<Vec<(Key, u64)>> {
    let field = |changes: &mut Bytes| {
        let length = changes.try_get_u32_le().ok()? as usize;
        (length <= changes.len()).then(|| changes.split_to(length))
    };
    let mut puts = Vec::new();
    while !changes.is_empty() {
        let (key, record) = (field(&mut changes)?, field(&mut changes)?);
        let (key, commit_ts) = key.split_last_chunk()?;
        if record.starts_with(b"P") {
            puts.push((EncodedKey::from(key.to_vec()).decode()?, !u64::from_be_bytes(*commit_ts)));
        }
    }
    Some(puts)
}
