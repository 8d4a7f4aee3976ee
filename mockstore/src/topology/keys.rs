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

/// The encoded bounds between `regions` regions. They share one buffer.
pub(crate) fn even_splits(regions: usize) -> Vec<Bytes> {
    let mut buffer = Vec::new();
    let mut ends = Vec::with_capacity(regions);
    for index in 1..regions {
        buffer.extend_from_slice(&encode(region_key(index)));
        ends.push(buffer.len());
    }
    let buffer = Bytes::from(buffer);
    let starts = std::iter::once(0).chain(ends.iter().copied());
    starts.zip(&ends).map(|(start, &end)| buffer.slice(start..end)).collect()
}

/// The form of a raw key that region bounds are compared with.
pub(crate) fn encode(key: impl AsRef<[u8]>) -> Bytes {
    Key::from(key.as_ref()).encode().into_bytes()
}
