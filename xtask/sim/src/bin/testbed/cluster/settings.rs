//! The config files of real servers: their defaults, but for what a small machine needs.

use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use toml::{Table, Value};

use super::Shape;
use super::certificates::Certificates;
use crate::wire::Api;

/// One `KEY=VALUE`. The key has dots between sections, and text needs no quotes.
#[derive(Clone, Debug)]
pub struct Setting {
    key: String,
    value: Value,
}

impl Setting {
    pub fn new(key: &str, value: impl Into<Value>) -> Self {
        Self { key: key.to_owned(), value: value.into() }
    }

    fn path(key: &str, file: &Path) -> Self {
        Self::new(key, file.display().to_string())
    }
}

impl FromStr for Setting {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let (key, value) = text.split_once('=').context("write it as KEY=VALUE")?;
        let (key, value) = (key.trim(), value.trim());
        ensure!(!key.split('.').any(str::is_empty), "a part of the key is empty");
        Ok(Self::new(key, value.parse().unwrap_or_else(|_| Value::from(value))))
    }
}

pub fn pd(shape: &Shape, tls: Option<&Certificates>) -> Result<String> {
    let mut settings = vec![Setting::new("replication.max-replicas", shape.stores.min(3) as i64)];
    settings.extend(tls.into_iter().flat_map(|tls| security("security.cacert-path", tls)));
    render(settings.iter().chain(&shape.pd_settings))
}

pub fn tikv(shape: &Shape, tls: Option<&Certificates>) -> Result<String> {
    let mut settings = vec![
        // Each store would otherwise size itself for the whole machine.
        Setting::new("storage.reserve-space", "0"),
        Setting::new("storage.block-cache.capacity", "256MiB"),
        Setting::new("rocksdb.max-open-files", 256),
        Setting::new("raftdb.max-open-files", 256),
    ];
    for (key, interval) in [
        ("log-backup.max-flush-interval", shape.flush_interval),
        ("log-backup.min-ts-interval", shape.min_ts_interval),
    ] {
        settings.extend(interval.map(|every| Setting::new(key, format!("{}s", every.as_secs()))));
    }
    if shape.api == Api::V2 {
        settings.push(Setting::new("storage.api-version", 2));
        settings.push(Setting::new("storage.enable-ttl", true));
    }
    settings.extend(tls.into_iter().flat_map(|tls| security("security.ca-path", tls)));
    render(settings.iter().chain(&shape.tikv_settings))
}

fn security(ca_key: &str, tls: &Certificates) -> [Setting; 3] {
    [
        Setting::path(ca_key, &tls.ca),
        Setting::path("security.cert-path", &tls.server.cert),
        Setting::path("security.key-path", &tls.server.key),
    ]
}

/// Writes sections, since PD 8.5 reads no dotted keys. A later setting beats an earlier one.
fn render<'a>(settings: impl Iterator<Item = &'a Setting>) -> Result<String> {
    let mut file = Table::new();
    for Setting { key, value } in settings {
        let mut sections = key.split('.');
        let name = sections.next_back().unwrap_or(key);
        let mut table = &mut file;
        for section in sections {
            let inner = table.entry(section).or_insert_with(|| Table::new().into()).as_table_mut();
            table =
                inner.with_context(|| format!("{key} is inside {section}, which has a value"))?;
        }
        table.insert(name.to_owned(), value.clone());
    }
    Ok(file.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(settings: &[&str]) -> Result<String> {
        let settings: Vec<Setting> = settings.iter().map(|s| s.parse()).collect::<Result<_>>()?;
        render(settings.iter())
    }

    #[test]
    fn settings_become_sections_however_they_are_typed() {
        let typed = file(&["a.n=1", "a.n = 2", "a.bare=10s", "a.quoted=\"10s\"", "on=true"]);
        assert_eq!(typed.unwrap(), "on = true\n\n[a]\nbare = \"10s\"\nn = 2\nquoted = \"10s\"\n");
    }

    #[test]
    fn a_malformed_setting_names_its_fault() {
        let error = |settings: &[&str]| file(settings).unwrap_err().to_string();
        assert_eq!(error(&["a"]), "write it as KEY=VALUE");
        assert_eq!(error(&["a..b=1"]), "a part of the key is empty");
        assert_eq!(error(&["a=1", "a.b=1"]), "a.b is inside a, which has a value");
    }
}
