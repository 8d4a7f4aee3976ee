//! The keys at which a builder cuts its regions.

use bytes::Bytes;
use gcutil::Key;

/// A raw key in region `index` of a cluster built with [`regions`](crate::Builder::regions):
/// `k00000000`, `k00000001` and so on. Every key that extends it lies in the same region.
///
/// It is the region's first key, except in region 0, which starts at the empty key.
pub fn region_key(index: usize) -> Key {
    Key::from(format!("k{index:08}").into_bytes())
}

/// The form of a raw key that region bounds are compared with.
pub(crate) fn encode(key: impl AsRef<[u8]>) -> Bytes {
    Key::from(key.as_ref()).encode().into_bytes()
}
