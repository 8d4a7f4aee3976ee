//! The serialised forms that a derive does not give.

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::{Blocker, Error, FailedRange, Key, RangeSet, Tally, Timestamp};

/// Serialises a duration, or an optional one, as a number of seconds. It serves our own crates.
pub mod seconds {
    use std::time::Duration;

    use super::{Serialize, Serializer};

    /// The function that `#[serde(with)]` calls.
    pub fn serialize<S: Serializer>(
        duration: &(impl Copy + Into<Option<Duration>>),
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        (*duration).into().map(|it| it.as_millis() as f64 / 1000.0).serialize(serializer)
    }
}

/// A decimal string, because many readers of JSON round numbers above 2^53.
impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// Hex, or `?` while keys are redacted.
impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:x}"))
    }
}

impl Serialize for Error {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{self:#}"))
    }
}

impl Serialize for RangeSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl Serialize for Blocker {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let hold = if let Self::Hold(id) = self { Some(id) } else { None };
        serializer.collect_map([("hold", hold), ("description", Some(&self.to_string()))])
    }
}

impl Serialize for FailedRange {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(4))?;
        map.serialize_entry("start", self.range.start())?;
        map.serialize_entry("end", &self.range.end())?;
        map.serialize_entry("region", &self.region.as_ref().map(|region| region.id))?;
        map.serialize_entry("error", &self.to_error())?;
        map.end()
    }
}

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(7))?;
        map.serialize_entry("regions", &self.regions())?;
        map.serialize_entry("locks", &self.locks())?;
        map.serialize_entry("committed", &self.committed())?;
        map.serialize_entry("rolled_back", &self.rolled_back())?;
        map.serialize_entry("released", &self.released())?;
        map.serialize_entry("alive", &Vec::from_iter(self.alive()))?;
        map.serialize_entry("unseen_from", &self.unseen_from())?;
        map.end()
    }
}
