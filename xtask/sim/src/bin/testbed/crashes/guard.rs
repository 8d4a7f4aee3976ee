//! The suite moves the GC safe point, so it runs only where there is nothing to lose.

use anyhow::{Result, bail};
use gcutil::{Key, KeyRange};

use crate::wire::Wire;

/// Every key that the suite writes starts with this, and then `/`.
pub const PREFIX: &str = "locktide-acceptance";

/// Fails if the cluster holds a value or a lock that is not from a run of this suite.
pub async fn refuse_other_data(wire: &Wire) -> Result<()> {
    // `0` is the byte after `/`.
    let (ours, past_ours) = (Key::from(format!("{PREFIX}/")), Key::from(format!("{PREFIX}0")));
    for (start, end) in [(Key::MIN, Some(ours)), (past_ours, None)] {
        if let Some(key) = first_key(wire, start, end).await? {
            bail!("the cluster holds other data, such as {key}; use a throwaway cluster");
        }
    }
    Ok(())
}

async fn first_key(wire: &Wire, start: Key, end: Option<Key>) -> Result<Option<Key>> {
    let range = KeyRange::new(start, end).expect("the suite's prefix is not empty");
    match wire.locks(&range).await?.into_iter().next() {
        Some(lock) => Ok(Some(lock.key.into())),
        None => Ok(wire.keys(&range, 1).await?.into_iter().next()),
    }
}

#[cfg(test)]
mod tests {
    use mockstore::{Cluster, Debris};

    use super::*;
    use crate::wire::Api;

    /// Why the guard refuses a cluster of four regions after `prepare`, if it does.
    async fn refusal(prepare: impl FnOnce(&Cluster)) -> Option<String> {
        let builder = Cluster::builder().splits(["g", &format!("{PREFIX}/5"), "t"]);
        let cluster = builder.serve("127.0.0.1:0".parse().unwrap()).await.unwrap();
        prepare(&cluster);
        let wire = Wire::connect(cluster.pd_addresses(), None, Api::V1).await.unwrap();
        refuse_other_data(&wire).await.err().map(|error| error.to_string())
    }

    #[tokio::test]
    async fn what_an_earlier_run_left_is_accepted() {
        let refusal = refusal(|cluster| {
            cluster.put(format!("{PREFIX}/1"), "value");
            cluster.plant(Debris::Prewritten, [format!("{PREFIX}/9")]);
        });
        assert_eq!(refusal.await, None);
    }

    #[tokio::test]
    async fn a_value_or_a_lock_anywhere_else_is_refused() {
        for key in ["a", "h", PREFIX, &format!("{PREFIX}0"), "z"] {
            let value = refusal(|cluster| _ = cluster.put(key, "value")).await;
            let lock = refusal(|cluster| _ = cluster.plant(Debris::Pessimistic, [key])).await;
            let expected = format!("holds other data, such as {}", Key::from(key));
            assert!(value.as_ref().is_some_and(|text| text.contains(&expected)), "{value:?}");
            assert_eq!(lock, value);
        }
    }

    #[tokio::test]
    async fn a_region_of_raw_keys_is_refused() {
        let refusal = refusal(|cluster| assert!(cluster.split_encoded("raw"))).await;
        assert_eq!(refusal.as_deref(), Some("a region bound belongs to RawKV data"));
    }
}
