//! Keys and values as the engine keeps them.
//!
//! A `Bytes` off the wire would keep its whole receive buffer alive, and to clone or compare one
//! is a cache miss. A blob is a copy, and a short one lies within its owner.

use std::ops::Deref;

use bytes::Bytes;
use smallvec::SmallVec;

/// Has room for a TiDB row key, and is no larger than a `Bytes`.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Blob(SmallVec<[u8; 24]>);

impl Blob {
    pub fn new(bytes: &[u8]) -> Self {
        Self(SmallVec::from_slice(bytes))
    }

    pub fn to_bytes(&self) -> Bytes {
        Bytes::copy_from_slice(self)
    }
}

/// The derived one would copy byte by byte.
impl Clone for Blob {
    fn clone(&self) -> Self {
        Self::new(self)
    }
}

impl Deref for Blob {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}
