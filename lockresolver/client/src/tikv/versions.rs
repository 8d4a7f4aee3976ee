//! The releases of TiKV on which settling a lock can lose data.
//!
//! A pessimistic lock may name a key that is no longer its transaction's primary. An old store
//! ignores `verify_is_primary`, takes that key's lock for the primary's, and rolls it back although
//! the transaction may have committed.

use gcutil::{Error, ErrorKind, Result};

use crate::Client;

impl Client {
    /// Describes each store that cannot verify a primary.
    pub(crate) async fn outdated_stores(&self) -> Result<Vec<String>> {
        let stores = self.0.stores.list().await?.into_iter();
        let outdated = stores.filter(|store| is_outdated(&store.version));
        Ok(outdated
            .map(|store| format!("store {} runs TiKV {}", store.id, store.version))
            .collect())
    }

    pub(super) async fn require_current_stores(&self) -> Result<()> {
        let Some(store) = self.outdated_stores().await?.into_iter().next() else { return Ok(()) };
        let message = format!(
            "refusing to settle locks: {store}, which cannot verify a transaction's primary key; \
             upgrade to 6.5.3 or a later 6.5, or to 7.1 or later"
        );
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

/// A version that does not parse is no release, so it is a build of recent source.
fn release(version: &str) -> Option<[u64; 3]> {
    let mut numbers = version.split(['.', '-', '+']).map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

fn is_outdated(version: &str) -> bool {
    match release(version) {
        Some([6, 5, patch]) => patch < 3,
        release => release.is_some_and(|release| release < [7, 1, 0]),
    }
}

pub(crate) fn has_shared_locks(version: &str) -> bool {
    release(version).is_none_or(|release| release >= [8, 5, 6])
}

#[cfg(test)]
mod tests {
    use super::is_outdated;

    #[test]
    fn the_check_came_in_7_1_and_was_carried_back_to_6_5_3() {
        for version in ["5.4.3", "6.1.7", "6.5.2", "6.6.0", "7.0.0", "7.0.0-alpha"] {
            assert!(is_outdated(version), "{version}");
        }
        for version in ["6.5.3", "6.5.12", "7.1.0", "8.5.6", "9.0.0-beta.1", "10.0.0", "", "dev"] {
            assert!(!is_outdated(version), "{version}");
        }
    }
}
