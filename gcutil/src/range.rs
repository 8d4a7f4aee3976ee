//! Half-open ranges of keys.

use std::fmt;

use crate::Key;

/// The keys from a start up to, but not including, an end. It is never empty.
///
/// The wire writes "no end" as an empty key, which sorts first and invites
/// wrong comparisons. Here it is `None`.
#[derive(Clone, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct KeyRange {
    start: Key,
    end: Option<Key>,
}

impl KeyRange {
    /// Returns the range, unless it would hold no key.
    pub fn new(start: Key, end: Option<Key>) -> Option<Self> {
        end.as_ref().is_none_or(|end| start < *end).then_some(Self { start, end })
    }

    /// Returns the whole key space.
    pub const fn all() -> Self {
        Self { start: Key::MIN, end: None }
    }

    /// Returns the keys that begin with `prefix`.
    pub fn prefix(prefix: impl Into<Key>) -> Self {
        let start = prefix.into();
        let end = start.as_bytes().iter().rposition(|&byte| byte != u8::MAX).map(|last| {
            let mut end = start.as_bytes()[..=last].to_vec();
            end[last] += 1;
            end.into()
        });
        Self { start, end }
    }

    /// Returns the range that holds `key` alone.
    pub fn single(key: Key) -> Self {
        Self { end: Some(key.successor()), start: key }
    }

    /// Returns the first key.
    pub fn start(&self) -> &Key {
        &self.start
    }

    /// Returns the first key after the range, unless it is unbounded.
    pub fn end(&self) -> Option<&Key> {
        self.end.as_ref()
    }

    /// Tells whether `key` is in the range.
    pub fn contains(&self, key: &Key) -> bool {
        self.start <= *key && self.end().is_none_or(|end| key < end)
    }

    /// Tells whether all of `other` is in the range.
    pub fn covers(&self, other: &Self) -> bool {
        self.start <= other.start && earlier_end(self.end(), other.end()) == other.end()
    }

    /// Returns the keys that are in both ranges.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let start = self.start().max(other.start());
        Self::new(start.clone(), earlier_end(self.end(), other.end()).cloned())
    }

    /// Returns the part at or after `key`.
    pub fn starting_at(&self, key: Key) -> Option<Self> {
        Self::new(key.max(self.start.clone()), self.end.clone())
    }

    /// Returns the part before `end`, which is all of it if there is no end.
    pub fn ending_at(&self, end: Option<&Key>) -> Option<Self> {
        Self::new(self.start.clone(), earlier_end(self.end(), end).cloned())
    }

    /// Returns the part after the end of `other`.
    pub fn after(&self, other: &Self) -> Option<Self> {
        self.starting_at(other.end()?.clone())
    }
}

impl fmt::Display for KeyRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.end {
            Some(end) => write!(f, "[{}, {end})", self.start),
            None => write!(f, "[{}, end)", self.start),
        }
    }
}

impl fmt::Debug for KeyRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn earlier_end<'a>(a: Option<&'a Key>, b: Option<&'a Key>) -> Option<&'a Key> {
    a.into_iter().chain(b).min()
}
