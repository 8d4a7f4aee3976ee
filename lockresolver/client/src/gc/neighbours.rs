//! Signs of TiDB, and of keyspaces that collect their own garbage.
//!
//! TiDB keeps its GC settings in SQL tables, out of our sight. What can be seen is its presence in
//! etcd: keys under a lease while a server runs, and keys without one that stay for good.

use gcutil::{ErrorKind, Neighbours, Result, Timestamp};
use locktide_proto::keyspacepb::keyspace_client::KeyspaceClient;
use locktide_proto::keyspacepb::{GetAllKeyspacesRequest, KeyspaceMeta, KeyspaceState};

use crate::etcd::{Etcd, decimal_timestamp};
use crate::pd::Pd;
use crate::transport::printable;
use crate::{Client, broken};

const SERVERS: &str = "/tidb/server/";
const SERVER_INFO: &str = "/tidb/server/info/";
const MIN_START_TS: &str = "/tidb/server/minstartts/";
const TOPOLOGY: &str = "/topology/tidb/";
const SCHEMA_VERSION: &str = "/tidb/ddl/global_schema_version";
/// A TiDB that serves one keyspace puts this and the keyspace's id before its keys.
const KEYSPACES: &str = "/keyspaces/tidb/";
const MIGRATION_WORKERS: &str = "/gc-worker/election";

/// PD reads a page in one etcd transaction, which may hold 128 operations.
const KEYSPACES_PER_PAGE: u32 = 100;
/// Ids have 24 bits, and PD refuses a page that starts beyond them.
const LAST_KEYSPACE: u32 = 0xFF_FFFF;

pub(super) async fn find(client: &Client) -> Result<Neighbours> {
    let mut found = Neighbours::default();
    for prefix in [SERVERS, TOPOLOGY, SCHEMA_VERSION, KEYSPACES] {
        for entry in client.etcd().list(prefix).await? {
            let key = entry.key.escape_ascii().to_string();
            let in_keyspace = key.strip_prefix(KEYSPACES);
            let path = in_keyspace.map_or(&*key, |rest| rest.trim_start_matches(char::is_numeric));
            let is_heartbeat = path.starts_with(TOPOLOGY) && path.ends_with("/ttl");
            if is_heartbeat || path.starts_with(SERVER_INFO) || path.starts_with(MIN_START_TS) {
                found.live_tidb.push(key);
            } else if path.starts_with(TOPOLOGY) || path == SCHEMA_VERSION {
                found.tidb_traces.push(key);
            }
        }
    }
    found.has_migration_worker = !client.etcd().list(MIGRATION_WORKERS).await?.is_empty();
    found.self_collecting_keyspaces = self_collecting_keyspaces(client.pd()).await?;
    found.outdated_stores = client.outdated_stores().await?;
    Ok(found)
}

/// Returns the start of the oldest transaction that a TiDB server has open.
pub(super) async fn tidb_min_start_ts(etcd: &Etcd) -> Result<Option<Timestamp>> {
    let entries = etcd.list(MIN_START_TS).await?;
    let announced = entries.iter().map(decimal_timestamp);
    Ok(announced.collect::<Result<Vec<_>>>()?.into_iter().min())
}

#[doc(hidden)]
impl Client {
    /// Returns the id of the TiDB server whose oldest transaction started at `start_ts`, and its
    /// SQL address if it has published one.
    pub async fn tidb_server_of(
        &self,
        start_ts: Timestamp,
    ) -> Result<Option<(String, Option<String>)>> {
        #[derive(serde::Deserialize)]
        struct Info {
            ip: String,
            listening_port: u16,
        }
        let entries = self.etcd().list(MIN_START_TS).await?;
        let entry = entries.iter().find(|entry| decimal_timestamp(entry).ok() == Some(start_ts));
        let Some(entry) = entry else { return Ok(None) };
        let id = entry.key[MIN_START_TS.len()..].escape_ascii().to_string();
        let info = self.etcd().get(format!("{SERVER_INFO}{id}")).await?;
        let info = info.and_then(|info| serde_json::from_slice::<Info>(&info.value).ok());
        let address = info.map(|it| format!("{}:{}", printable(&it.ip), it.listening_port));
        Ok(Some((id, address)))
    }
}

async fn self_collecting_keyspaces(pd: &Pd) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut next = Some(0);
    while let Some(start_id) = next {
        let reply = pd.call("list keyspaces", |pd| async move {
            let (header, limit) = (pd.header, KEYSPACES_PER_PAGE);
            let request = GetAllKeyspacesRequest { header, start_id, limit };
            KeyspaceClient::new(pd.channel).get_all_keyspaces(request).await
        });
        let page = match reply.await {
            // A PD that is too old to list keyspaces has no GC by keyspace either.
            Err(error) if error.kind() == ErrorKind::Unsupported && start_id == 0 => break,
            reply => reply?.keyspaces,
        };
        if page.iter().any(|keyspace| keyspace.id < start_id) {
            return Err(broken(format!(
                "PD listed a keyspace before {start_id}, where it was to start"
            )));
        }
        let last = page.iter().map(|keyspace| keyspace.id).max();
        next = last.filter(|&id| id < LAST_KEYSPACE).map(|id| id + 1);
        names.extend(page.into_iter().filter(collects_itself).map(|keyspace| keyspace.name));
    }
    Ok(names)
}

fn collects_itself(keyspace: &KeyspaceMeta) -> bool {
    let setting = |name| keyspace.config.get(name).map(String::as_str);
    // The setting has had two names, and its value two spellings.
    let is_own = match setting("gc_management_type") {
        Some(kind) => kind.starts_with("keyspace_level"),
        None => setting("safe_point_version") == Some("v2"),
    };
    // A disabled keyspace can be enabled again, and will then want its history.
    is_own && !matches!(keyspace.state(), KeyspaceState::Archived | KeyspaceState::Tombstone)
}
