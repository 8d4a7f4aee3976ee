//! What a test does to keyspaces.

use locktide_proto::keyspacepb::{KeyspaceMeta, KeyspaceState};

use crate::cluster::Cluster;

impl Cluster {
    /// Adds an enabled keyspace with these settings. Keyspace 0 exists from the start.
    pub fn add_keyspace(&self, id: u32, name: &str, config: &[(&str, &str)]) {
        let config = config.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        let keyspace = KeyspaceMeta { id, name: name.into(), config, ..Default::default() };
        self.state().pd.keyspaces.insert(id, keyspace);
    }

    /// Disables a keyspace. Returns false if there is none with this id.
    pub fn disable_keyspace(&self, id: u32) -> bool {
        self.set_keyspace_state(id, KeyspaceState::Disabled)
    }

    /// Archives a keyspace, which PD never undoes. Returns false if there is none with this id.
    pub fn archive_keyspace(&self, id: u32) -> bool {
        self.set_keyspace_state(id, KeyspaceState::Archived)
    }

    fn set_keyspace_state(&self, id: u32, new: KeyspaceState) -> bool {
        let mut state = self.state();
        let keyspace = state.pd.keyspaces.get_mut(&id);
        keyspace.map(|keyspace| keyspace.set_state(new)).is_some()
    }
}
