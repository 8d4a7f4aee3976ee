//! A store's files, and what RocksDB's own log says of each.
//!
//! TiKV's counters lag by seconds and mix the column families, and its properties give no bytes.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Files {
    /// Of `write` and `default`, as are all the figures.
    pub count: usize,
    pub bytes_on_disk: u64,
    /// Keys and values before compression, which differs from level to level.
    pub raw_bytes: u64,
    /// What compactions have written in the store's whole life. Flushes do not count.
    pub rewritten: u64,
}

impl Files {
    /// Fails while a file is being written, since the log names only finished ones.
    pub fn read(data: &Path) -> Result<Self> {
        let mut numbers = Vec::new();
        for entry in fs::read_dir(data.join("db"))? {
            let name = entry?.file_name();
            let number = name.to_str().and_then(|name| name.strip_suffix(".sst"));
            numbers.extend(number.map(str::parse::<u64>).transpose()?);
        }
        Self::from_log(&String::from_utf8_lossy(&fs::read(data.join("rocksdb.info"))?), &numbers)
    }

    fn from_log(log: &str, present: &[u64]) -> Result<Self> {
        let (mut files, mut created, mut compactions) =
            (Self::default(), BTreeMap::new(), BTreeSet::new());
        let holds_data = |event| matches!(field(event, "cf_name"), Some("write" | "default"));
        for event in log.lines().filter(|line| line.contains("EVENT_LOG_v1")) {
            match field(event, "event") {
                // Jobs are numbered anew after a restart.
                Some("recovery_started") => compactions.clear(),
                Some("compaction_started") => _ = compactions.insert(number(event, "job")?),
                Some("table_file_creation") => {
                    created.insert(number(event, "file_number")?, event);
                    if holds_data(event) && compactions.contains(&number(event, "job")?) {
                        files.rewritten += number(event, "file_size")?;
                    }
                }
                _ => {}
            }
        }
        for file in present {
            let event = *created.get(file).with_context(|| format!("the log lacks file {file}"))?;
            if holds_data(event) {
                files.count += 1;
                files.bytes_on_disk += number(event, "file_size")?;
                files.raw_bytes +=
                    number(event, "raw_key_size")? + number(event, "raw_value_size")?;
            }
        }
        Ok(files)
    }
}

/// Events look like JSON, but RocksDB does not escape their strings.
fn field<'a>(event: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = event.split_once(&format!("\"{name}\": "))?;
    Some(rest.split([',', '}']).next()?.trim_matches('"'))
}

fn number(event: &str, name: &str) -> Result<u64> {
    field(event, name).and_then(|n| n.parse().ok()).with_context(|| format!("no {name}: {event}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_compactions_of_data_count_as_rewriting() {
        let file = |family, job, number| {
            format!(
                r#"EVENT_LOG_v1 {{"cf_name": "{family}", "job": {job}, "event": "table_file_creation", "file_number": {number}, "file_size": {number}00, "table_properties": {{"raw_key_size": 1, "raw_value_size": 2}}}}"#
            )
        };
        let event = |name| format!(r#"EVENT_LOG_v1 {{"job": 2, "event": "{name}"}}"#);
        let log = [
            file("write", 1, 1),
            event("compaction_started"),
            file("write", 2, 2),
            file("lock", 2, 3),
            event("recovery_started"),
            file("default", 2, 4),
        ];
        let log = log.join("\n");

        let Files { count, bytes_on_disk, raw_bytes, rewritten } =
            Files::from_log(&log, &[2, 3, 4]).unwrap();
        assert_eq!((count, bytes_on_disk, raw_bytes, rewritten), (2, 600, 6, 200));
        assert!(Files::from_log(&log, &[5]).is_err());
    }
}
