//! Service safe points and barriers. PD keeps them only in etcd, and reads them for each call.

use crate::model::etcd::Etcd;

/// The lifetime, and the expiry time, of an entry that never expires.
pub(crate) const FOREVER: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Entry {
    pub ts: u64,
    /// In Unix seconds. The entry is live throughout that second.
    pub expires_at: i64,
}

/// The entries under one prefix.
///
/// All are stored as service safe points are. PD gives a global barrier other field names.
pub(crate) struct Entries {
    etcd: Etcd,
    prefix: String,
}

impl Entries {
    pub fn new(etcd: &Etcd, prefix: String) -> Self {
        Self { etcd: etcd.clone(), prefix }
    }

    /// The entries by name, expired ones included.
    pub fn list(&self) -> Vec<(String, Entry)> {
        self.etcd.list(&self.prefix).iter().filter_map(|(_, value)| decode(value)).collect()
    }

    pub fn get(&self, id: &str) -> Option<Entry> {
        Some(decode(&self.etcd.get(self.key(id))?)?.1)
    }

    pub fn save(&self, id: &str, Entry { ts, expires_at }: Entry) {
        let json =
            serde_json::json!({"service_id": id, "expired_at": expires_at, "safe_point": ts});
        self.etcd.put(self.key(id), json.to_string());
    }

    pub fn remove(&self, id: &str) -> Option<Entry> {
        let removed = self.get(id);
        self.etcd.delete(self.key(id));
        removed
    }

    /// The names of the entries whose last second was before `now`.
    pub fn expired(&self, now: i64) -> Vec<String> {
        let expired = self.list().into_iter().filter(|(_, entry)| entry.expires_at < now);
        expired.map(|(id, _)| id).collect()
    }

    fn key(&self, id: &str) -> String {
        format!("{}{id}", self.prefix)
    }
}

fn decode(value: &[u8]) -> Option<(String, Entry)> {
    let json: serde_json::Value = serde_json::from_slice(value).ok()?;
    let (ts, expires_at) = (json["safe_point"].as_u64()?, json["expired_at"].as_i64()?);
    Some((json["service_id"].as_str()?.to_owned(), Entry { ts, expires_at }))
}
