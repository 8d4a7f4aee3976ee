//! Log-backup tasks and their checkpoint, under the keys that BR and TiKV use.
//!
//! A task's description holds storage credentials. Only its start timestamp leaves this module,
//! and no error quotes a stored value.

use std::collections::BTreeMap;

use async_trait::async_trait;
use futures::stream::BoxStream;
use gcutil::backup::{CheckpointStore, StoreRecord, Task, TaskDefect, TaskScope};
use gcutil::{Fence, Key, Result, StoreId, Timestamp};
use locktide_proto::backup::StreamBackupTaskInfo;
use locktide_proto::etcdserverpb::Compare;
use locktide_proto::mvccpb::KeyValue;
use prost::Message;

use super::kv::{MAX_RACES, contended, parse_decimal};
use super::ops::{Keys, absent, created_at, delete, get, put, unchanged, when};
use super::{Etcd, pause, unreachable};
use crate::{Client, broken};

const INFO: &str = "/tidb/br-stream/info/";
const RANGES: &str = "/tidb/br-stream/ranges/";
const PAUSE: &str = "/tidb/br-stream/pause/";
const LAST_ERROR: &str = "/tidb/br-stream/last-error/";
const STORAGE_CHECKPOINT: &str = "/tidb/br-stream/storage-checkpoint/";
const CHECKPOINT: &str = "/tidb/br-stream/checkpoint/";
const GLOBAL: &str = "/central_global";

#[async_trait]
impl CheckpointStore for Client {
    async fn tasks(&self) -> Result<Vec<Task>> {
        let (infos, revision) = self.etcd().list_at(INFO, None).await?;
        let mut tasks = Vec::with_capacity(infos.len());
        for info in &infos {
            tasks.push(self.etcd().read_task(info, revision).await?);
        }
        Ok(tasks)
    }

    async fn watch_tasks(&self) -> Result<BoxStream<'static, Result<()>>> {
        self.etcd().watch(&[Keys::prefix(INFO), Keys::prefix(PAUSE)], None).await
    }

    async fn load(&self, task: &Task) -> Result<Option<Timestamp>> {
        checkpoint_in(self.etcd().get(checkpoint_key(task)).await?.as_ref(), task)
    }

    async fn unpaused_through(&self, task: &Task, since: Option<i64>) -> Result<Option<i64>> {
        self.etcd().absent_through(&pause_key(task), since).await
    }

    async fn store_records(&self, task: &Task) -> Result<Vec<StoreRecord>> {
        let mut records = BTreeMap::new();
        for (store, entry) in self.etcd().by_store(STORAGE_CHECKPOINT, task).await? {
            let record = records.entry(store).or_insert(StoreRecord::new(store));
            record.storage_checkpoint = Some(timestamp_in(&entry)?);
        }
        for (store, entry) in self.etcd().by_store(LAST_ERROR, task).await? {
            let record = records.entry(store).or_insert(StoreRecord::new(store));
            record.last_error = Some(pause::describe_store_error(&entry.value));
        }
        Ok(records.into_values().collect())
    }

    async fn advance(
        &self,
        fence: &Fence,
        task: &Task,
        checkpoint: Timestamp,
    ) -> Result<Option<Timestamp>> {
        const WHAT: &str = "store the checkpoint";
        let key = checkpoint_key(task);
        for _ in 0..MAX_RACES {
            let mut look =
                self.etcd().fenced(fence, WHAT, when(running(task), [get(&key)])).await?;
            if !look.succeeded {
                return Ok(None);
            }
            let seen = look.take_read()?;
            let stored = checkpoint_in(seen.as_ref(), task)?;
            if stored >= Some(checkpoint) {
                return Ok(stored);
            }
            let mut raise = when(running(task), [put(&key, checkpoint.get().to_be_bytes())]);
            raise.compare.push(unchanged(&key, seen.as_ref()));
            if self.etcd().fenced(fence, WHAT, raise).await?.succeeded {
                return Ok(Some(checkpoint));
            }
        }
        Err(contended(key))
    }

    async fn pause(&self, fence: &Fence, task: &Task, at: Timestamp, reason: &str) -> Result<bool> {
        let (key, note) = (pause_key(task), pause::encode_error(self.name(), at, reason)?);
        let mut write = when(running(task), [put(&key, &note)]);
        write.failure.push(get(&key));
        let mut reply = self.etcd().fenced(fence, "pause the backup", write).await?;
        // A retry after a lost reply finds its own note.
        Ok(reply.succeeded || reply.take_read()?.is_some_and(|entry| entry.value == note))
    }

    async fn clear(&self, fence: &Fence) -> Result<()> {
        const WHAT: &str = "clear a stopped task's checkpoint";
        self.etcd().fenced(fence, WHAT, when([], [])).await?;
        for entry in self.etcd().list(CHECKPOINT).await? {
            let name = entry.key[CHECKPOINT.len()..].strip_suffix(GLOBAL.as_bytes());
            let Some(name) = name else { continue };
            let info = self.etcd().get([INFO.as_bytes(), name].concat()).await?;
            // A task that starts after this look is younger than the value, and so not its owner.
            if info.is_none_or(|info| entry.mod_revision < info.create_revision) {
                let seen = unchanged(&entry.key, Some(&entry));
                self.etcd()
                    .fenced(fence, WHAT, when([seen], [delete(Keys::one(&entry.key))]))
                    .await?;
            }
        }
        Ok(())
    }

    async fn note_unreachable(&self, fence: &Fence, stores: &[StoreId]) -> Result<()> {
        unreachable::write(self.etcd(), fence, stores).await
    }

    async fn unreachable(&self) -> Result<Vec<StoreId>> {
        unreachable::read(self.etcd()).await
    }
}

impl Etcd {
    async fn read_task(&self, info: &KeyValue, revision: i64) -> Result<Task> {
        let raw_name = &info.key[INFO.len()..];
        let prefix = [RANGES.as_bytes(), raw_name, b"/"].concat();
        let (ranges, _) = self.list_at(&prefix, Some(revision)).await?;
        let bounds = ranges
            .into_iter()
            .map(|range| (Key::from(range.key.slice(prefix.len()..)), Key::from(range.value)));
        let scope = match (str::from_utf8(raw_name), StreamBackupTaskInfo::decode(&info.value[..]))
        {
            (Ok(_), Ok(info)) => TaskScope::new(Timestamp::new(info.start_ts), bounds),
            _ => Err(TaskDefect::Undecodable),
        };
        let mut task = Task::new(String::from_utf8_lossy(raw_name), info.create_revision, scope);

        let mut request = Keys::one([PAUSE.as_bytes(), raw_name].concat()).request();
        request.revision = revision;
        task.pause = self.range(request).await?.kvs.first().map(|it| pause::decode(&it.value));
        Ok(task)
    }

    /// Lists the entries of `task` under `kind` whose keys end in a store's id.
    async fn by_store(&self, kind: &str, task: &Task) -> Result<Vec<(StoreId, KeyValue)>> {
        let prefix = format!("{kind}{}/", task.name);
        let with_store =
            |entry: KeyValue| Some((StoreId(parse_decimal(&entry.key[prefix.len()..])?), entry));
        Ok(self.list(&prefix).await?.into_iter().filter_map(with_store).collect())
    }
}

/// Holds while this very task exists and is not paused.
fn running(task: &Task) -> [Compare; 2] {
    [created_at(format!("{INFO}{}", task.name), task.revision), absent(pause_key(task))]
}

fn pause_key(task: &Task) -> String {
    format!("{PAUSE}{}", task.name)
}

fn checkpoint_key(task: &Task) -> String {
    format!("{CHECKPOINT}{}{GLOBAL}", task.name)
}

fn checkpoint_in(entry: Option<&KeyValue>, task: &Task) -> Result<Option<Timestamp>> {
    entry.filter(|entry| entry.mod_revision >= task.revision).map(timestamp_in).transpose()
}

fn timestamp_in(entry: &KeyValue) -> Result<Timestamp> {
    let bytes = entry.value[..].try_into().map_err(|_| {
        let (key, length) = (entry.key.escape_ascii(), entry.value.len());
        broken(format!("the checkpoint {key} in etcd has {length} bytes, not 8"))
    })?;
    Ok(Timestamp::new(u64::from_be_bytes(bytes)))
}
