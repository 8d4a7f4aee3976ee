//! Log-backup tasks, laid out in etcd as BR and TiKV lay them out.
//!
//! The client has its own spelling of these keys. Sharing one would let a typo pass every test.

use bytes::Bytes;
use gcutil::Timestamp;
use locktide_proto::backup::{CompressionType, StreamBackupError, StreamBackupTaskInfo};
use prost::Message;

use super::Etcd;
use super::store::{Span, Store};

const ROOT: &str = "/tidb/br-stream";

/// The end that BR gives a task which is to run for ever.
const NO_END_TS: u64 = 999_999_999_999_999_999;

/// A log-backup task, as a store sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BackupTask {
    /// The name that it was started under.
    pub name: String,
    /// The revision that created it, which tells it from an earlier task of the same name.
    pub created: i64,
    /// Where its log begins.
    pub start_ts: Timestamp,
    /// The raw start and end key of each range.
    pub ranges: Vec<(Bytes, Bytes)>,
    /// Whether its pause key exists.
    pub paused: bool,
    /// The global checkpoint, once an advancer has stored one.
    pub checkpoint: Option<Timestamp>,
}

impl BackupTask {
    /// The storage credential in every task started here. No log or output may ever show it.
    pub const SECRET: &str = "mockstore-secret-access-key";

    pub(crate) fn covers(&self, key: &[u8]) -> bool {
        self.ranges.iter().any(|(start, end)| (&start[..]..&end[..]).contains(&key))
    }
}

impl Etcd {
    /// Returns the tasks that decode, by name.
    pub fn backup_tasks(&self) -> Vec<BackupTask> {
        self.access(|state| {
            let names = children(&state.store, &format!("{ROOT}/info/"));
            let names = names.iter().filter_map(|(name, _)| str::from_utf8(name).ok());
            names.filter_map(|name| read_task(&state.store, name)).collect()
        })
    }

    pub(crate) fn backup_task(&self, name: &str) -> Option<BackupTask> {
        self.access(|state| read_task(&state.store, name))
    }

    /// Writes a task and its raw `ranges` in one revision.
    ///
    /// This writes only keys, and takes no hold. [`Cluster::br_log_start`] does both, and says
    /// why a range needs an end.
    ///
    /// [`Cluster::br_log_start`]: crate::Cluster::br_log_start
    pub fn start_backup<K: AsRef<[u8]>>(
        &self,
        name: &str,
        start_ts: Timestamp,
        ranges: impl IntoIterator<Item = (K, K)>,
    ) {
        let info = StreamBackupTaskInfo {
            storage: s3_storage(),
            start_ts: start_ts.get(),
            end_ts: NO_END_TS,
            name: name.to_owned(),
            table_filter: vec!["*.*".to_owned()],
            compression_type: CompressionType::Zstd.into(),
        };
        self.access(|state| {
            state.store.put(&key("info", name), &info.encode_to_vec(), 0);
            for (start, end) in ranges {
                let key = [&key("ranges", name), &b"/"[..], start.as_ref()].concat();
                state.store.put(&key, end.as_ref(), 0);
            }
        });
    }

    /// Writes the empty pause key that every version of `br log pause` understands.
    ///
    /// It takes no hold, unlike [`Cluster::br_log_pause`](crate::Cluster::br_log_pause).
    pub fn pause_backup(&self, name: &str) {
        self.put(key("pause", name), []);
    }

    /// Records a fatal error of `store` and pauses the task, with the keys that TiKV writes.
    /// It takes no hold.
    pub fn fail_backup(&self, name: &str, store_id: u64, message: &str) {
        let error = StreamBackupError {
            error_code: "KV:LogBackup:Io".to_owned(),
            error_message: message.to_owned(),
            store_id,
            ..Default::default()
        };
        self.put(format!("{ROOT}/last-error/{name}/{store_id}"), error.encode_to_vec());
        self.pause_backup(name);
    }

    /// Deletes the pause key and the last errors.
    ///
    /// It changes no hold, unlike [`Cluster::br_log_resume`](crate::Cluster::br_log_resume).
    pub fn resume_backup(&self, name: &str) {
        self.delete(key("pause", name));
        self.delete_prefix(format!("{ROOT}/last-error/{name}/"));
    }

    /// Deletes every key of the task in one revision.
    ///
    /// It removes no hold, unlike [`Cluster::br_log_stop`](crate::Cluster::br_log_stop).
    pub fn stop_backup(&self, name: &str) {
        self.access(|state| {
            for kind in ["info", "pause"] {
                state.store.delete(&Span::key(&key(kind, name)));
            }
            for kind in ["ranges", "checkpoint", "last-error", "storage-checkpoint"] {
                state.store.delete(&Span::prefix(format!("{ROOT}/{kind}/{name}/").as_bytes()));
            }
        });
    }

    /// Stores a global checkpoint, as some other advancer would.
    pub fn set_backup_checkpoint(&self, name: &str, checkpoint: Timestamp) {
        self.put(checkpoint_key(name), checkpoint.get().to_be_bytes());
    }
}

fn read_task(store: &Store, name: &str) -> Option<BackupTask> {
    let entry = store.get(&key("info", name))?;
    let info = StreamBackupTaskInfo::decode(entry.value.clone()).ok()?;
    let checkpoint = store.get(checkpoint_key(name).as_bytes());
    let checkpoint = checkpoint.and_then(|entry| entry.value[..].try_into().ok());
    Some(BackupTask {
        name: name.to_owned(),
        created: entry.create_revision,
        start_ts: Timestamp::new(info.start_ts),
        ranges: children(store, &format!("{ROOT}/ranges/{name}/")),
        paused: store.get(&key("pause", name)).is_some(),
        checkpoint: checkpoint.map(|bytes| Timestamp::new(u64::from_be_bytes(bytes))),
    })
}

/// Returns the entries under `prefix`, with the prefix cut from their keys.
fn children(store: &Store, prefix: &str) -> Vec<(Bytes, Bytes)> {
    let span = Span::prefix(prefix.as_bytes());
    store.scan(&span).map(|kv| (kv.key.slice(prefix.len()..), kv.value.clone())).collect()
}

fn key(kind: &str, name: &str) -> Vec<u8> {
    format!("{ROOT}/{kind}/{name}").into_bytes()
}

fn checkpoint_key(name: &str) -> String {
    format!("{ROOT}/checkpoint/{name}/central_global")
}

/// Encodes a `StorageBackend` that names an S3 bucket and its secret key.
fn s3_storage() -> Bytes {
    #[derive(Message)]
    struct Backend {
        #[prost(message, required, tag = "3")]
        s3: S3,
    }
    #[derive(Message)]
    struct S3 {
        #[prost(string, tag = "3")]
        bucket: String,
        #[prost(string, tag = "9")]
        secret_access_key: String,
    }
    let s3 = S3 { bucket: "backups".to_owned(), secret_access_key: BackupTask::SECRET.to_owned() };
    Backend { s3 }.encode_to_vec().into()
}
