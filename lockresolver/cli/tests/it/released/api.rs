//! Each public item of release 9d0059b, used as a program may use it. Written by `write_api.py`.
#![allow(warnings, clippy::all)]

use std::fmt::{Debug, Display};
use std::hash::Hash;

fn send<T: Send>(future: T) -> T { future }

// gcutil::Backoff
const _: () = { fn f(a: std::time::Duration, b: std::time::Duration, c: std::time::Duration) -> gcutil::Backoff { gcutil::Backoff::new(a, b, c) } };
const _: () = { fn f(a: gcutil::Backoff, b: u64) -> gcutil::Backoff { gcutil::Backoff::seeded(a, b) } };
const _: () = { fn f(a: &mut gcutil::Backoff) -> Option<std::time::Duration> { gcutil::Backoff::next_pause(a) } };
const _: () = { async fn f(a: &mut gcutil::Backoff, b: gcutil::Error) -> gcutil::Result<()> { send(gcutil::Backoff::pause_after(a, b)).await } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<gcutil::Backoff>() } };

// gcutil::Blocker
const _: () = { fn f(_0: String) -> gcutil::Blocker { gcutil::Blocker::Hold { 0: _0 } } };
const _: () = { fn f() -> gcutil::Blocker { gcutil::Blocker::TidbTransaction {  } } };
const _: () = { fn f(_0: String) -> gcutil::Blocker { gcutil::Blocker::Other { 0: _0 } } };
const _: () = { fn is<T: Clone + Debug + Display + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Blocker>() } };

// gcutil::Campaign
const _: () = { fn f(a: std::sync::Arc<dyn gcutil::Election>, b: gcutil::Role) -> gcutil::Campaign { gcutil::Campaign::new(a, b) } };
const _: () = { fn f(a: gcutil::Campaign) -> gcutil::Campaign { gcutil::Campaign::seizing(a) } };
const _: () = { async fn f(a: &mut gcutil::Campaign) -> gcutil::Fence { send(gcutil::Campaign::win(a)).await } };
const _: () = { async fn f(a: &gcutil::Campaign) { send(gcutil::Campaign::lost(a)).await } };
const _: () = { async fn f(a: &mut gcutil::Campaign) { send(gcutil::Campaign::resign(a)).await } };
const _: () = { fn is<T: Send + Sync>() {} fn f() { is::<gcutil::Campaign>() } };

// gcutil::Candidacy
const _: () = { struct Own; fn f(_: &dyn gcutil::Candidacy) {} #[gcutil::async_trait] impl gcutil::Candidacy for Own {
    async fn elected(&self) -> gcutil::Result<gcutil::Fence> { loop {} }
    async fn seize(&self) -> gcutil::Result<()> { loop {} }
    async fn lost(&self) -> () { loop {} }
    async fn resign(&self) -> gcutil::Result<()> { loop {} }
} };

// gcutil::Clock
const _: () = { struct Own; fn f(_: &dyn gcutil::Clock) {} #[gcutil::async_trait] impl gcutil::Clock for Own {
    async fn now(&self) -> gcutil::Result<gcutil::Timestamp> { loop {} }
} };

// gcutil::Election
const _: () = { struct Own; fn f(_: &dyn gcutil::Election) {} #[gcutil::async_trait] impl gcutil::Election for Own {
    async fn enter(&self, _: gcutil::Role) -> gcutil::Result<Box<dyn gcutil::Candidacy>> { loop {} }
    async fn leader(&self, _: gcutil::Role) -> gcutil::Result<Option<String>> { loop {} }
} };

// gcutil::EncodedKey
const _: () = { fn f<'a>(a: &'a gcutil::EncodedKey) -> &'a [u8] { gcutil::EncodedKey::as_bytes(a) } };
const _: () = { fn f(a: gcutil::EncodedKey) -> bytes::Bytes { gcutil::EncodedKey::into_bytes(a) } };
const _: () = { fn f(a: &gcutil::EncodedKey) -> Option<gcutil::Key> { gcutil::EncodedKey::decode(a) } };
const _: () = { fn f(a: &gcutil::EncodedKey) -> gcutil::Key { gcutil::EncodedKey::ceiling(a) } };
const _: () = { fn is<T: Clone + Debug + Default + Eq + From<Vec<u8>> + From<bytes::Bytes> + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<gcutil::EncodedKey>() } };

// gcutil::Error
const _: () = { fn f(a: gcutil::ErrorKind, b: impl Into<String>) -> gcutil::Error { gcutil::Error::new(a, b) } };
const _: () = { fn f(a: gcutil::ErrorKind, b: impl Into<String>, c: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> gcutil::Error { gcutil::Error::with_source(a, b, c) } };
const _: () = { fn f(a: gcutil::Error, b: impl Into<String>) -> gcutil::Error { gcutil::Error::context(a, b) } };
const _: () = { fn f(a: &gcutil::Error) -> gcutil::ErrorKind { gcutil::Error::kind(a) } };
const _: () = { fn f(a: &gcutil::Error) -> bool { gcutil::Error::is_transient(a) } };
const _: () = { fn is<T: Clone + Debug + Display + Send + Sync + std::error::Error>() {} fn f() { is::<gcutil::Error>() } };

// gcutil::ErrorKind
const _: () = { fn f() -> gcutil::ErrorKind { gcutil::ErrorKind::Unavailable {  } } };
const _: () = { fn f(it: &gcutil::ErrorKind) { if let gcutil::ErrorKind::Locked { start_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f() -> gcutil::ErrorKind { gcutil::ErrorKind::Refused {  } } };
const _: () = { fn f() -> gcutil::ErrorKind { gcutil::ErrorKind::Protocol {  } } };
const _: () = { fn f() -> gcutil::ErrorKind { gcutil::ErrorKind::Unsupported {  } } };
const _: () = { fn f() -> gcutil::ErrorKind { gcutil::ErrorKind::InvalidInput {  } } };
const _: () = { fn f(it: &gcutil::ErrorKind) { if let gcutil::ErrorKind::Collected { safe_point: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f() -> gcutil::ErrorKind { gcutil::ErrorKind::Deposed {  } } };
const _: () = { const fn f(a: gcutil::Timestamp) -> gcutil::ErrorKind { gcutil::ErrorKind::locked(a) } };
const _: () = { const fn f(a: gcutil::Timestamp) -> gcutil::ErrorKind { gcutil::ErrorKind::collected(a) } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::ErrorKind>() } };

// gcutil::FailedRange
const _: () = { fn f(it: &gcutil::FailedRange) { if let gcutil::FailedRange { range: it, .. } = it { let _: &gcutil::KeyRange = it; } } };
const _: () = { fn f(it: &gcutil::FailedRange) { if let gcutil::FailedRange { region: it, .. } = it { let _: &Option<gcutil::Region> = it; } } };
const _: () = { fn f(it: &gcutil::FailedRange) { if let gcutil::FailedRange { error: it, .. } = it { let _: &gcutil::Error = it; } } };
const _: () = { fn f(a: &gcutil::FailedRange) -> gcutil::Error { gcutil::FailedRange::to_error(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<gcutil::FailedRange>() } };

// gcutil::Fence
const _: () = { fn f(it: &gcutil::Fence) { if let gcutil::Fence { key: it, .. } = it { let _: &bytes::Bytes = it; } } };
const _: () = { fn f(it: &gcutil::Fence) { if let gcutil::Fence { revision: it, .. } = it { let _: &i64 = it; } } };
const _: () = { fn f(a: bytes::Bytes, b: i64) -> gcutil::Fence { gcutil::Fence::new(a, b) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Fence>() } };

// gcutil::GcState
const _: () = { fn f(it: &gcutil::GcState) { if let gcutil::GcState { api: it, .. } = it { let _: &gcutil::PdApi = it; } } };
const _: () = { fn f(it: &gcutil::GcState) { if let gcutil::GcState { txn_safe_point: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::GcState) { if let gcutil::GcState { gc_safe_point: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::GcState) { if let gcutil::GcState { claim: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &gcutil::GcState) { if let gcutil::GcState { holds: it, .. } = it { let _: &Vec<gcutil::Hold> = it; } } };
const _: () = { fn f(it: &gcutil::GcState) { if let gcutil::GcState { tidb_min_start_ts: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(a: gcutil::PdApi, b: gcutil::Timestamp, c: gcutil::Timestamp) -> gcutil::GcState { gcutil::GcState::new(a, b, c) } };
const _: () = { fn f(a: &gcutil::GcState, b: gcutil::Timestamp) -> (gcutil::Timestamp, Option<gcutil::Blocker>) { gcutil::GcState::limit(a, b) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::GcState>() } };

// gcutil::Grant
const _: () = { fn f(it: &gcutil::Grant) { if let gcutil::Grant { safe_point: it, .. } = it { let _: &gcutil::TxnSafePoint = it; } } };
const _: () = { fn f(it: &gcutil::Grant) { if let gcutil::Grant { blocker: it, .. } = it { let _: &Option<gcutil::Blocker> = it; } } };
const _: () = { fn f(a: gcutil::TxnSafePoint, b: Option<gcutil::Blocker>) -> gcutil::Grant { gcutil::Grant::new(a, b) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Grant>() } };

// gcutil::Hold
const _: () = { fn f(it: &gcutil::Hold) { if let gcutil::Hold { id: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &gcutil::Hold) { if let gcutil::Hold { at: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::Hold) { if let gcutil::Hold { expires_in: it, .. } = it { let _: &Option<std::time::Duration> = it; } } };
const _: () = { fn f(a: impl Into<String>, b: gcutil::Timestamp, c: Option<std::time::Duration>) -> gcutil::Hold { gcutil::Hold::new(a, b, c) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Hold>() } };

// gcutil::Holds
const _: () = { struct Own; fn f(_: &dyn gcutil::Holds) {} #[gcutil::async_trait] impl gcutil::Holds for Own {
    async fn hold(&self, _: &str, _: gcutil::Timestamp, _: std::time::Duration) -> gcutil::Result<()> { loop {} }
    async fn release(&self, _: &str) -> gcutil::Result<()> { loop {} }
} };

// gcutil::Key
const _: () = { fn f(a: &gcutil::Key) -> gcutil::EncodedKey { gcutil::Key::encode(a) } };
const _: () = { const C: gcutil::Key = gcutil::Key::MIN; };
const _: () = { fn f<'a>(a: &'a gcutil::Key) -> &'a [u8] { gcutil::Key::as_bytes(a) } };
const _: () = { fn f(a: gcutil::Key) -> bytes::Bytes { gcutil::Key::into_bytes(a) } };
const _: () = { fn f(a: &gcutil::Key) -> gcutil::Key { gcutil::Key::successor(a) } };
const _: () = { fn f(a: &gcutil::Key) -> gcutil::Key { gcutil::Key::detached(a) } };
const _: () = { fn is<T: AsRef<[u8]> + Clone + Debug + Default + Display + Eq + From<&'static [u8]> + From<&'static str> + From<String> + From<Vec<u8>> + From<bytes::Bytes> + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<gcutil::Key>() } };

// gcutil::KeyRange
const _: () = { fn f(a: &gcutil::EncodedKey, b: &gcutil::EncodedKey) -> Option<gcutil::KeyRange> { gcutil::KeyRange::from_bounds(a, b) } };
const _: () = { fn f(a: gcutil::Key, b: Option<gcutil::Key>) -> Option<gcutil::KeyRange> { gcutil::KeyRange::new(a, b) } };
const _: () = { const fn f() -> gcutil::KeyRange { gcutil::KeyRange::all() } };
const _: () = { fn f(a: impl Into<gcutil::Key>) -> gcutil::KeyRange { gcutil::KeyRange::prefix(a) } };
const _: () = { fn f(a: gcutil::Key) -> gcutil::KeyRange { gcutil::KeyRange::single(a) } };
const _: () = { fn f<'a>(a: &'a gcutil::KeyRange) -> &'a gcutil::Key { gcutil::KeyRange::start(a) } };
const _: () = { fn f<'a>(a: &'a gcutil::KeyRange) -> Option<&'a gcutil::Key> { gcutil::KeyRange::end(a) } };
const _: () = { fn f(a: &gcutil::KeyRange, b: &gcutil::Key) -> bool { gcutil::KeyRange::contains(a, b) } };
const _: () = { fn f(a: &gcutil::KeyRange, b: &gcutil::KeyRange) -> bool { gcutil::KeyRange::covers(a, b) } };
const _: () = { fn f(a: &gcutil::KeyRange, b: &gcutil::KeyRange) -> Option<gcutil::KeyRange> { gcutil::KeyRange::intersection(a, b) } };
const _: () = { fn f(a: &gcutil::KeyRange, b: gcutil::Key) -> Option<gcutil::KeyRange> { gcutil::KeyRange::starting_at(a, b) } };
const _: () = { fn f(a: &gcutil::KeyRange, b: Option<&gcutil::Key>) -> Option<gcutil::KeyRange> { gcutil::KeyRange::ending_at(a, b) } };
const _: () = { fn f(a: &gcutil::KeyRange, b: &gcutil::KeyRange) -> Option<gcutil::KeyRange> { gcutil::KeyRange::after(a, b) } };
const _: () = { fn is<T: Clone + Debug + Display + Eq + Hash + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::KeyRange>() } };

// gcutil::Listing
const _: () = { fn f(it: &gcutil::Listing) { if let gcutil::Listing { rest: it, .. } = it { let _: &Option<gcutil::KeyRange> = it; } } };
const _: () = { const C: std::num::NonZeroU32 = gcutil::Listing::PAGE; };
const _: () = { async fn f(a: &dyn gcutil::RegionLocator, b: &gcutil::KeyRange, c: std::num::NonZeroU32) -> gcutil::Result<gcutil::Listing> { send(gcutil::Listing::fetch(a, b, c)).await } };
const _: () = { fn f<'a>(a: &'a gcutil::Listing) -> impl ExactSizeIterator<Item = &'a gcutil::Region> { gcutil::Listing::regions(a) } };
const _: () = { fn is<T: Debug + Send + Sync>() {} fn f() { is::<gcutil::Listing>() } };

// gcutil::LiveTxn
const _: () = { fn f(it: &gcutil::LiveTxn) { if let gcutil::LiveTxn { start_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::LiveTxn) { if let gcutil::LiveTxn { primary: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &gcutil::LiveTxn) { if let gcutil::LiveTxn { expires_at: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::LiveTxn) { if let gcutil::LiveTxn { prewritten: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::LiveTxn>() } };

// gcutil::Lock
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { key: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { primary: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { start_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { kind: it, .. } = it { let _: &gcutil::LockKind = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { ttl: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { shared: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { for_update_ts: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { min_commit_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { async_commit: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn f(it: &gcutil::Lock) { if let gcutil::Lock { secondaries: it, .. } = it { let _: &Vec<gcutil::Key> = it; } } };
const _: () = { fn f(a: gcutil::Key, b: gcutil::Key, c: gcutil::Timestamp, d: gcutil::LockKind) -> gcutil::Lock { gcutil::Lock::new(a, b, c, d) } };
const _: () = { fn f(a: &gcutil::Lock) -> bool { gcutil::Lock::is_pessimistic(a) } };
const _: () = { fn f(a: &gcutil::Lock) -> gcutil::Timestamp { gcutil::Lock::expires_at(a) } };
const _: () = { fn f(a: &gcutil::Lock, b: gcutil::Timestamp) -> bool { gcutil::Lock::is_expired(a, b) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Lock>() } };

// gcutil::LockKind
const _: () = { fn f() -> gcutil::LockKind { gcutil::LockKind::Put {  } } };
const _: () = { fn f() -> gcutil::LockKind { gcutil::LockKind::Delete {  } } };
const _: () = { fn f() -> gcutil::LockKind { gcutil::LockKind::Lock {  } } };
const _: () = { fn f() -> gcutil::LockKind { gcutil::LockKind::Pessimistic {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<gcutil::LockKind>() } };

// gcutil::LockResolver
const _: () = { struct Own; fn f(_: &dyn gcutil::LockResolver) {} #[gcutil::async_trait] impl gcutil::LockResolver for Own {
    async fn scan_locks(&self, _: &gcutil::KeyRange, _: gcutil::Timestamp, _: std::num::NonZeroU32) -> gcutil::Result<gcutil::Page> { loop {} }
    async fn resolve_locks(&self, _: &gcutil::Region, _: &[gcutil::Lock], _: gcutil::Policy) -> gcutil::Result<gcutil::Resolution> { loop {} }
} };

// gcutil::Neighbours
const _: () = { fn f(it: &gcutil::Neighbours) { if let gcutil::Neighbours { live_tidb: it, .. } = it { let _: &Vec<String> = it; } } };
const _: () = { fn f(it: &gcutil::Neighbours) { if let gcutil::Neighbours { tidb_traces: it, .. } = it { let _: &Vec<String> = it; } } };
const _: () = { fn f(it: &gcutil::Neighbours) { if let gcutil::Neighbours { self_collecting_keyspaces: it, .. } = it { let _: &Vec<String> = it; } } };
const _: () = { fn f(it: &gcutil::Neighbours) { if let gcutil::Neighbours { has_migration_worker: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn is<T: Clone + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Neighbours>() } };

// gcutil::Page
const _: () = { fn f(it: &gcutil::Page) { if let gcutil::Page { region: it, .. } = it { let _: &gcutil::Region = it; } } };
const _: () = { fn f(it: &gcutil::Page) { if let gcutil::Page { locks: it, .. } = it { let _: &Vec<gcutil::Lock> = it; } } };
const _: () = { fn f(it: &gcutil::Page) { if let gcutil::Page { is_full: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn f(a: &gcutil::KeyRange, b: gcutil::Timestamp, c: std::num::NonZeroU32, d: gcutil::Region, e: Vec<gcutil::Lock>) -> gcutil::Result<gcutil::Page> { gcutil::Page::new(a, b, c, d, e) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Page>() } };

// gcutil::PdApi
const _: () = { fn f() -> gcutil::PdApi { gcutil::PdApi::Legacy {  } } };
const _: () = { fn f() -> gcutil::PdApi { gcutil::PdApi::New {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Display + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::PdApi>() } };

// gcutil::Policy
const _: () = { fn f(_0: gcutil::TxnSafePoint) -> gcutil::Policy { gcutil::Policy::Force { 0: _0 } } };
const _: () = { fn f(it: &gcutil::Policy) { if let gcutil::Policy::Expired { started_before: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::Policy) { if let gcutil::Policy::Expired { now: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { const fn f(a: gcutil::Timestamp, b: gcutil::Timestamp) -> gcutil::Policy { gcutil::Policy::expired(a, b) } };
const _: () = { fn f(a: gcutil::Policy) -> gcutil::Timestamp { gcutil::Policy::started_before(a) } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Policy>() } };

// gcutil::Progress
const _: () = { fn f(a: &gcutil::Progress) -> u64 { gcutil::Progress::regions(a) } };
const _: () = { fn f(a: &gcutil::Progress) -> u64 { gcutil::Progress::locks(a) } };
const _: () = { fn is<T: Clone + Debug + Default + Send + Sync>() {} fn f() { is::<gcutil::Progress>() } };

// gcutil::RangeSet
const _: () = { fn f(a: &gcutil::RangeSet) -> bool { gcutil::RangeSet::is_empty(a) } };
const _: () = { fn f(a: &gcutil::RangeSet, b: &gcutil::Key) -> bool { gcutil::RangeSet::contains(a, b) } };
const _: () = { fn f<'a>(a: &'a gcutil::RangeSet) -> impl ExactSizeIterator<Item = &'a gcutil::KeyRange> { gcutil::RangeSet::iter(a) } };
const _: () = { fn f(a: &mut gcutil::RangeSet, b: gcutil::KeyRange) { gcutil::RangeSet::insert(a, b) } };
const _: () = { fn f(a: &mut gcutil::RangeSet, b: &gcutil::KeyRange) { gcutil::RangeSet::remove(a, b) } };
const _: () = { fn is<T: Clone + Debug + Default + Eq + Extend<gcutil::KeyRange> + From<gcutil::KeyRange> + FromIterator<gcutil::KeyRange> + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::RangeSet>() } };

// gcutil::Region
const _: () = { fn f(it: &gcutil::Region) { if let gcutil::Region { id: it, .. } = it { let _: &gcutil::RegionId = it; } } };
const _: () = { fn f(it: &gcutil::Region) { if let gcutil::Region { version: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &gcutil::Region) { if let gcutil::Region { range: it, .. } = it { let _: &gcutil::KeyRange = it; } } };
const _: () = { fn f(it: &gcutil::Region) { if let gcutil::Region { leader: it, .. } = it { let _: &Option<gcutil::StoreId> = it; } } };
const _: () = { fn f(a: gcutil::RegionId, b: u64, c: gcutil::KeyRange, d: Option<gcutil::StoreId>) -> gcutil::Region { gcutil::Region::new(a, b, c, d) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Region>() } };

// gcutil::RegionId
const _: () = { fn f(_0: u64) -> gcutil::RegionId { gcutil::RegionId { 0: _0 } } };
const _: () = { fn is<T: Clone + Copy + Debug + Display + Eq + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<gcutil::RegionId>() } };

// gcutil::RegionLocator
const _: () = { struct Own; fn f(_: &dyn gcutil::RegionLocator) {} #[gcutil::async_trait] impl gcutil::RegionLocator for Own {
    async fn scan_regions(&self, _: &gcutil::KeyRange, _: std::num::NonZeroU32) -> gcutil::Result<Vec<gcutil::Region>> { loop {} }
    async fn stores(&self) -> gcutil::Result<Vec<gcutil::Store>> { loop {} }
} };

// gcutil::Resolution
const _: () = { fn f(_0: gcutil::Tally) -> gcutil::Resolution { gcutil::Resolution::Done { 0: _0 } } };
const _: () = { fn f() -> gcutil::Resolution { gcutil::Resolution::RegionChanged {  } } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Resolution>() } };

// gcutil::Result
const _: () = { use gcutil::Result; };

// gcutil::Role
const _: () = { fn f() -> gcutil::Role { gcutil::Role::GcWorker {  } } };
const _: () = { fn f() -> gcutil::Role { gcutil::Role::Advancer {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Role>() } };

// gcutil::RoundLog
const _: () = { struct Own; fn f(_: &dyn gcutil::RoundLog) {} #[gcutil::async_trait] impl gcutil::RoundLog for Own {
    async fn record(&self, _: &gcutil::RoundRecord) -> gcutil::Result<()> { loop {} }
    async fn recent(&self) -> gcutil::Result<Vec<gcutil::RoundRecord>> { loop {} }
} };

// gcutil::RoundOutcome
const _: () = { fn f() -> gcutil::RoundOutcome { gcutil::RoundOutcome::Unfinished {  } } };
const _: () = { fn f() -> gcutil::RoundOutcome { gcutil::RoundOutcome::Advanced {  } } };
const _: () = { fn f() -> gcutil::RoundOutcome { gcutil::RoundOutcome::Blocked {  } } };
const _: () = { fn f() -> gcutil::RoundOutcome { gcutil::RoundOutcome::Waiting {  } } };
const _: () = { fn f() -> gcutil::RoundOutcome { gcutil::RoundOutcome::Failed {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::RoundOutcome>() } };

// gcutil::RoundRecord
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { started_at: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { took: it, .. } = it { let _: &Option<std::time::Duration> = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { runner: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { retention: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { outcome: it, .. } = it { let _: &gcutil::RoundOutcome = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { safe_point_before: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { granted: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { limited_by: it, .. } = it { let _: &Option<String> = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { regions: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { locks: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { committed: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { rolled_back: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &gcutil::RoundRecord) { if let gcutil::RoundRecord { error: it, .. } = it { let _: &Option<String> = it; } } };
const _: () = { fn f(a: gcutil::Timestamp, b: impl Into<String>, c: std::time::Duration, d: gcutil::Timestamp) -> gcutil::RoundRecord { gcutil::RoundRecord::new(a, b, c, d) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::RoundRecord>() } };

// gcutil::SafePoints
const _: () = { struct Own; fn f(_: &dyn gcutil::SafePoints) {} #[gcutil::async_trait] impl gcutil::SafePoints for Own {
    async fn state(&self) -> gcutil::Result<gcutil::GcState> { loop {} }
    async fn neighbours(&self) -> gcutil::Result<gcutil::Neighbours> { loop {} }
    async fn advance_txn_safe_point(&self, _: gcutil::Timestamp) -> gcutil::Result<gcutil::Grant> { loop {} }
    async fn advance_gc_safe_point(&self, _: gcutil::Swept) -> gcutil::Result<gcutil::Timestamp> { loop {} }
} };

// gcutil::Store
const _: () = { fn f(it: &gcutil::Store) { if let gcutil::Store { id: it, .. } = it { let _: &gcutil::StoreId = it; } } };
const _: () = { fn f(it: &gcutil::Store) { if let gcutil::Store { address: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &gcutil::Store) { if let gcutil::Store { version: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &gcutil::Store) { if let gcutil::Store { started_at: it, .. } = it { let _: &Option<u64> = it; } } };
const _: () = { fn f(it: &gcutil::Store) { if let gcutil::Store { last_heartbeat_ms: it, .. } = it { let _: &Option<u64> = it; } } };
const _: () = { fn f(a: gcutil::StoreId, b: impl Into<String>) -> gcutil::Store { gcutil::Store::new(a, b) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Store>() } };

// gcutil::StoreId
const _: () = { fn f(_0: u64) -> gcutil::StoreId { gcutil::StoreId { 0: _0 } } };
const _: () = { fn is<T: Clone + Copy + Debug + Display + Eq + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<gcutil::StoreId>() } };

// gcutil::Sweep
const _: () = { fn f(it: &gcutil::Sweep) { if let gcutil::Sweep { tally: it, .. } = it { let _: &gcutil::Tally = it; } } };
const _: () = { fn f(it: &gcutil::Sweep) { if let gcutil::Sweep { unfinished: it, .. } = it { let _: &gcutil::RangeSet = it; } } };
const _: () = { fn f(it: &gcutil::Sweep) { if let gcutil::Sweep { failures: it, .. } = it { let _: &Vec<gcutil::FailedRange> = it; } } };
const _: () = { fn f(a: &gcutil::Sweep) -> bool { gcutil::Sweep::is_complete(a) } };
const _: () = { fn f(a: &gcutil::Sweep) -> Option<gcutil::Swept> { gcutil::Sweep::swept(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<gcutil::Sweep>() } };

// gcutil::SweepOptions
const _: () = { fn f(it: &gcutil::SweepOptions) { if let gcutil::SweepOptions { store_concurrency: it, .. } = it { let _: &std::num::NonZeroU32 = it; } } };
const _: () = { fn f(it: &gcutil::SweepOptions) { if let gcutil::SweepOptions { retries: it, .. } = it { let _: &u32 = it; } } };
const _: () = { fn f(it: &gcutil::SweepOptions) { if let gcutil::SweepOptions { walk: it, .. } = it { let _: &gcutil::WalkOptions = it; } } };
const _: () = { fn f(it: &gcutil::SweepOptions) { if let gcutil::SweepOptions { progress: it, .. } = it { let _: &gcutil::Progress = it; } } };
const _: () = { fn is<T: Clone + Debug + Default + Send + Sync>() {} fn f() { is::<gcutil::SweepOptions>() } };

// gcutil::Sweeper
const _: () = { fn f(a: std::sync::Arc<dyn gcutil::LockResolver>, b: std::sync::Arc<dyn gcutil::RegionLocator>, c: gcutil::SweepOptions) -> gcutil::Sweeper { gcutil::Sweeper::new(a, b, c) } };
const _: () = { async fn f(a: &gcutil::Sweeper, b: impl Into<gcutil::RangeSet>, c: gcutil::Policy) -> gcutil::Sweep { gcutil::Sweeper::sweep(a, b, c).await } };
const _: () = { fn is<T: Clone + Send + Sync>() {} fn f() { is::<gcutil::Sweeper>() } };

// gcutil::Swept
const _: () = { fn f(a: gcutil::Swept) -> gcutil::Timestamp { gcutil::Swept::safe_point(a) } };
const _: () = { fn f(a: gcutil::Timestamp) -> gcutil::Swept { gcutil::Swept::assumed(a) } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Swept>() } };

// gcutil::Tally
const _: () = { fn f(a: &gcutil::Tally) -> u64 { gcutil::Tally::regions(a) } };
const _: () = { fn f(a: &gcutil::Tally) -> u64 { gcutil::Tally::locks(a) } };
const _: () = { fn f(a: &gcutil::Tally) -> u64 { gcutil::Tally::committed(a) } };
const _: () = { fn f(a: &gcutil::Tally) -> u64 { gcutil::Tally::rolled_back(a) } };
const _: () = { fn f(a: &gcutil::Tally) -> u64 { gcutil::Tally::released(a) } };
const _: () = { fn f<'a>(a: &'a gcutil::Tally) -> impl Iterator<Item = &'a gcutil::LiveTxn> { gcutil::Tally::alive(a) } };
const _: () = { fn f(a: &gcutil::Tally) -> Option<gcutil::Timestamp> { gcutil::Tally::unseen_from(a) } };
const _: () = { fn f(a: &mut gcutil::Tally, b: gcutil::Timestamp) { gcutil::Tally::note_committed(a, b) } };
const _: () = { fn f(a: &mut gcutil::Tally, b: gcutil::Timestamp) { gcutil::Tally::note_rolled_back(a, b) } };
const _: () = { fn f(a: &mut gcutil::Tally, b: gcutil::Timestamp) { gcutil::Tally::note_released(a, b) } };
const _: () = { fn f(a: &mut gcutil::Tally, b: &gcutil::Lock, c: gcutil::Timestamp) { gcutil::Tally::note_alive(a, b, c) } };
const _: () = { fn f(a: &mut gcutil::Tally, b: gcutil::Tally) { gcutil::Tally::merge(a, b) } };
const _: () = { fn is<T: Clone + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::Tally>() } };

// gcutil::Timestamp
const _: () = { const C: gcutil::Timestamp = gcutil::Timestamp::ZERO; };
const _: () = { const C: gcutil::Timestamp = gcutil::Timestamp::MAX; };
const _: () = { const fn f(a: u64) -> gcutil::Timestamp { gcutil::Timestamp::new(a) } };
const _: () = { fn f(a: u64, b: u64) -> gcutil::Timestamp { gcutil::Timestamp::from_parts(a, b) } };
const _: () = { const fn f(a: gcutil::Timestamp) -> u64 { gcutil::Timestamp::get(a) } };
const _: () = { const fn f(a: gcutil::Timestamp) -> u64 { gcutil::Timestamp::physical_ms(a) } };
const _: () = { const fn f(a: gcutil::Timestamp) -> u64 { gcutil::Timestamp::logical(a) } };
const _: () = { const fn f(a: gcutil::Timestamp) -> gcutil::Timestamp { gcutil::Timestamp::prev(a) } };
const _: () = { const fn f(a: gcutil::Timestamp) -> gcutil::Timestamp { gcutil::Timestamp::next(a) } };
const _: () = { fn f(a: gcutil::Timestamp, b: std::time::Duration) -> gcutil::Timestamp { gcutil::Timestamp::saturating_add(a, b) } };
const _: () = { fn f(a: gcutil::Timestamp, b: std::time::Duration) -> gcutil::Timestamp { gcutil::Timestamp::saturating_sub(a, b) } };
const _: () = { fn f(a: gcutil::Timestamp, b: gcutil::Timestamp) -> std::time::Duration { gcutil::Timestamp::duration_since(a, b) } };
const _: () = { fn f(a: gcutil::Timestamp) -> std::time::SystemTime { gcutil::Timestamp::to_system_time(a) } };
const _: () = { fn is<T: Clone + Copy + Debug + Default + Display + Eq + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<gcutil::Timestamp>() } };

// gcutil::TxnSafePoint
const _: () = { fn f(a: gcutil::Timestamp) -> gcutil::TxnSafePoint { gcutil::TxnSafePoint::granted(a) } };
const _: () = { fn f(a: gcutil::TxnSafePoint, b: gcutil::Timestamp) -> gcutil::TxnSafePoint { gcutil::TxnSafePoint::at_most(a, b) } };
const _: () = { fn f(a: gcutil::TxnSafePoint) -> gcutil::Timestamp { gcutil::TxnSafePoint::timestamp(a) } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<gcutil::TxnSafePoint>() } };

// gcutil::WalkOptions
const _: () = { fn f(it: &gcutil::WalkOptions) { if let gcutil::WalkOptions { page_size: it, .. } = it { let _: &std::num::NonZeroU32 = it; } } };
const _: () = { fn f(it: &gcutil::WalkOptions) { if let gcutil::WalkOptions { retry_budget: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { const C: std::num::NonZeroU32 = gcutil::WalkOptions::LARGEST_PAGE; };
const _: () = { fn is<T: Clone + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::WalkOptions>() } };

// gcutil::async_trait
const _: () = { use gcutil::async_trait; };

// gcutil::backup::COORDINATOR_HOLD
const _: () = { const C: &str = gcutil::backup::COORDINATOR_HOLD; };

// gcutil::backup::CheckpointStore
const _: () = { struct Own; fn f(_: &dyn gcutil::backup::CheckpointStore) {} #[gcutil::async_trait] impl gcutil::backup::CheckpointStore for Own {
    async fn tasks(&self) -> gcutil::Result<Vec<gcutil::backup::Task>> { loop {} }
    async fn watch_tasks(&self) -> gcutil::Result<futures::stream::BoxStream<'static, gcutil::Result<()>>> { loop {} }
    async fn load(&self, _: &gcutil::backup::Task) -> gcutil::Result<Option<gcutil::Timestamp>> { loop {} }
    async fn store_records(&self, _: &gcutil::backup::Task) -> gcutil::Result<Vec<gcutil::backup::StoreRecord>> { loop {} }
    async fn advance(&self, _: &gcutil::Fence, _: &gcutil::backup::Task, _: gcutil::Timestamp) -> gcutil::Result<Option<gcutil::Timestamp>> { loop {} }
    async fn pause(&self, _: &gcutil::Fence, _: &gcutil::backup::Task, _: gcutil::Timestamp, _: &str) -> gcutil::Result<bool> { loop {} }
    async fn clear(&self, _: &gcutil::Fence) -> gcutil::Result<()> { loop {} }
    async fn note_unreachable(&self, _: &gcutil::Fence, _: &[gcutil::StoreId]) -> gcutil::Result<()> { loop {} }
    async fn unreachable(&self) -> gcutil::Result<Vec<gcutil::StoreId>> { loop {} }
} };

// gcutil::backup::FlushStream
const _: () = { use gcutil::backup::FlushStream; };

// gcutil::backup::Flushed
const _: () = { fn f(it: &gcutil::backup::Flushed) { if let gcutil::backup::Flushed { range: it, .. } = it { let _: &gcutil::KeyRange = it; } } };
const _: () = { fn f(it: &gcutil::backup::Flushed) { if let gcutil::backup::Flushed { checkpoint: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(a: gcutil::KeyRange, b: gcutil::Timestamp) -> gcutil::backup::Flushed { gcutil::backup::Flushed::new(a, b) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::backup::Flushed>() } };

// gcutil::backup::Pause
const _: () = { fn f(it: &gcutil::backup::Pause) { if let gcutil::backup::Pause { is_error: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn f(it: &gcutil::backup::Pause) { if let gcutil::backup::Pause { at: it, .. } = it { let _: &Option<std::time::SystemTime> = it; } } };
const _: () = { fn f(it: &gcutil::backup::Pause) { if let gcutil::backup::Pause { host: it, .. } = it { let _: &Option<String> = it; } } };
const _: () = { fn f(it: &gcutil::backup::Pause) { if let gcutil::backup::Pause { message: it, .. } = it { let _: &Option<String> = it; } } };
const _: () = { fn is<T: Clone + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::backup::Pause>() } };

// gcutil::backup::Polled
const _: () = { fn f(_0: gcutil::Timestamp) -> gcutil::backup::Polled { gcutil::backup::Polled::Flushed { 0: _0 } } };
const _: () = { fn f() -> gcutil::backup::Polled { gcutil::backup::Polled::NotLeader {  } } };
const _: () = { fn f() -> gcutil::backup::Polled { gcutil::backup::Polled::EpochNotMatch {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::backup::Polled>() } };

// gcutil::backup::RegionCheckpoints
const _: () = { struct Own; fn f(_: &dyn gcutil::backup::RegionCheckpoints) {} #[gcutil::async_trait] impl gcutil::backup::RegionCheckpoints for Own {
    async fn poll(&self, _: gcutil::StoreId, _: &[gcutil::Region]) -> gcutil::Result<Vec<gcutil::backup::Polled>> { loop {} }
    async fn subscribe(&self, _: gcutil::StoreId) -> gcutil::Result<gcutil::backup::FlushStream> { loop {} }
    async fn flush(&self, _: gcutil::StoreId) -> gcutil::Result<()> { loop {} }
} };

// gcutil::backup::StoreRecord
const _: () = { fn f(it: &gcutil::backup::StoreRecord) { if let gcutil::backup::StoreRecord { store: it, .. } = it { let _: &gcutil::StoreId = it; } } };
const _: () = { fn f(it: &gcutil::backup::StoreRecord) { if let gcutil::backup::StoreRecord { storage_checkpoint: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &gcutil::backup::StoreRecord) { if let gcutil::backup::StoreRecord { last_error: it, .. } = it { let _: &Option<String> = it; } } };
const _: () = { fn f(a: gcutil::StoreId) -> gcutil::backup::StoreRecord { gcutil::backup::StoreRecord::new(a) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::backup::StoreRecord>() } };

// gcutil::backup::Task
const _: () = { fn f(it: &gcutil::backup::Task) { if let gcutil::backup::Task { name: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &gcutil::backup::Task) { if let gcutil::backup::Task { revision: it, .. } = it { let _: &i64 = it; } } };
const _: () = { fn f(it: &gcutil::backup::Task) { if let gcutil::backup::Task { scope: it, .. } = it { let _: &gcutil::Result<gcutil::backup::TaskScope, gcutil::backup::TaskDefect> = it; } } };
const _: () = { fn f(it: &gcutil::backup::Task) { if let gcutil::backup::Task { pause: it, .. } = it { let _: &Option<gcutil::backup::Pause> = it; } } };
const _: () = { fn f(a: impl Into<String>, b: i64, c: gcutil::Result<gcutil::backup::TaskScope, gcutil::backup::TaskDefect>) -> gcutil::backup::Task { gcutil::backup::Task::new(a, b, c) } };
const _: () = { fn f(a: &gcutil::backup::Task) -> String { gcutil::backup::Task::pause_hold(a) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::backup::Task>() } };

// gcutil::backup::TaskDefect
const _: () = { fn f() -> gcutil::backup::TaskDefect { gcutil::backup::TaskDefect::Undecodable {  } } };
const _: () = { fn f() -> gcutil::backup::TaskDefect { gcutil::backup::TaskDefect::NoRanges {  } } };
const _: () = { fn f() -> gcutil::backup::TaskDefect { gcutil::backup::TaskDefect::EmptyEndKey {  } } };
const _: () = { fn f() -> gcutil::backup::TaskDefect { gcutil::backup::TaskDefect::BackwardRange {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Display + Eq + PartialEq + Send + Sync + std::error::Error>() {} fn f() { is::<gcutil::backup::TaskDefect>() } };

// gcutil::backup::TaskScope
const _: () = { fn f(it: &gcutil::backup::TaskScope) { if let gcutil::backup::TaskScope { start_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcutil::backup::TaskScope) { if let gcutil::backup::TaskScope { ranges: it, .. } = it { let _: &gcutil::RangeSet = it; } } };
const _: () = { fn f(a: gcutil::Timestamp, b: impl IntoIterator<Item = (gcutil::Key, gcutil::Key)>) -> gcutil::Result<gcutil::backup::TaskScope, gcutil::backup::TaskDefect> { gcutil::backup::TaskScope::new(a, b) } };
const _: () = { fn f(a: &gcutil::backup::TaskScope, b: Option<gcutil::Timestamp>) -> gcutil::Timestamp { gcutil::backup::TaskScope::checkpoint(a, b) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcutil::backup::TaskScope>() } };

// gcutil::mock::MockCandidacy
const _: () = { fn f() { let _ = gcutil::mock::MockCandidacy::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCandidacy::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCandidacy::expect_elected; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCandidacy::expect_seize; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCandidacy::expect_lost; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCandidacy::expect_resign; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::Candidacy>() {} fn f() { is::<gcutil::mock::MockCandidacy>() } };

// gcutil::mock::MockCheckpointStore
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_tasks; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_watch_tasks; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_load; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_store_records; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_advance; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_pause; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_clear; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_note_unreachable; } };
const _: () = { fn f() { let _ = gcutil::mock::MockCheckpointStore::expect_unreachable; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::backup::CheckpointStore>() {} fn f() { is::<gcutil::mock::MockCheckpointStore>() } };

// gcutil::mock::MockClock
const _: () = { fn f() { let _ = gcutil::mock::MockClock::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockClock::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockClock::expect_now; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::Clock>() {} fn f() { is::<gcutil::mock::MockClock>() } };

// gcutil::mock::MockElection
const _: () = { fn f() { let _ = gcutil::mock::MockElection::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockElection::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockElection::expect_enter; } };
const _: () = { fn f() { let _ = gcutil::mock::MockElection::expect_leader; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::Election>() {} fn f() { is::<gcutil::mock::MockElection>() } };

// gcutil::mock::MockHolds
const _: () = { fn f() { let _ = gcutil::mock::MockHolds::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockHolds::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockHolds::expect_hold; } };
const _: () = { fn f() { let _ = gcutil::mock::MockHolds::expect_release; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::Holds>() {} fn f() { is::<gcutil::mock::MockHolds>() } };

// gcutil::mock::MockLockResolver
const _: () = { fn f() { let _ = gcutil::mock::MockLockResolver::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockLockResolver::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockLockResolver::expect_scan_locks; } };
const _: () = { fn f() { let _ = gcutil::mock::MockLockResolver::expect_resolve_locks; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::LockResolver>() {} fn f() { is::<gcutil::mock::MockLockResolver>() } };

// gcutil::mock::MockRegionCheckpoints
const _: () = { fn f() { let _ = gcutil::mock::MockRegionCheckpoints::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRegionCheckpoints::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRegionCheckpoints::expect_poll; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRegionCheckpoints::expect_subscribe; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRegionCheckpoints::expect_flush; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::backup::RegionCheckpoints>() {} fn f() { is::<gcutil::mock::MockRegionCheckpoints>() } };

// gcutil::mock::MockRegionLocator
const _: () = { fn f() { let _ = gcutil::mock::MockRegionLocator::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRegionLocator::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRegionLocator::expect_scan_regions; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRegionLocator::expect_stores; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::RegionLocator>() {} fn f() { is::<gcutil::mock::MockRegionLocator>() } };

// gcutil::mock::MockRoundLog
const _: () = { fn f() { let _ = gcutil::mock::MockRoundLog::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRoundLog::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRoundLog::expect_record; } };
const _: () = { fn f() { let _ = gcutil::mock::MockRoundLog::expect_recent; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::RoundLog>() {} fn f() { is::<gcutil::mock::MockRoundLog>() } };

// gcutil::mock::MockSafePoints
const _: () = { fn f() { let _ = gcutil::mock::MockSafePoints::checkpoint; } };
const _: () = { fn f() { let _ = gcutil::mock::MockSafePoints::new; } };
const _: () = { fn f() { let _ = gcutil::mock::MockSafePoints::expect_state; } };
const _: () = { fn f() { let _ = gcutil::mock::MockSafePoints::expect_neighbours; } };
const _: () = { fn f() { let _ = gcutil::mock::MockSafePoints::expect_advance_txn_safe_point; } };
const _: () = { fn f() { let _ = gcutil::mock::MockSafePoints::expect_advance_gc_safe_point; } };
const _: () = { fn is<T: Debug + Default + Send + Sync + gcutil::SafePoints>() {} fn f() { is::<gcutil::mock::MockSafePoints>() } };

// gcutil::moved_by_rival
const _: () = { fn f(a: &[gcutil::RoundRecord], b: gcutil::Timestamp) -> bool { gcutil::moved_by_rival(a, b) } };

// gcutil::resolve_locks_for_range
const _: () = { async fn f(a: &dyn gcutil::LockResolver, b: &gcutil::KeyRange, c: gcutil::Policy, d: &gcutil::WalkOptions) -> gcutil::Result<gcutil::Tally> { send(gcutil::resolve_locks_for_range(a, b, c, d)).await } };

// gcworker::Backend
const _: () = { fn f<C>(a: C, b: impl gcutil::LockResolver + 'static) -> gcworker::Backend where C: gcutil::Clock + gcutil::SafePoints + gcutil::RoundLog + gcutil::RegionLocator + 'static { gcworker::Backend::new(a, b) } };
const _: () = { fn f(a: std::sync::Arc<dyn gcutil::Clock>, b: std::sync::Arc<dyn gcutil::SafePoints>, c: std::sync::Arc<dyn gcutil::RoundLog>, d: std::sync::Arc<dyn gcutil::RegionLocator>, e: std::sync::Arc<dyn gcutil::LockResolver>) -> gcworker::Backend { gcworker::Backend::from_parts(a, b, c, d, e) } };
const _: () = { fn is<T: Clone + Send + Sync>() {} fn f() { is::<gcworker::Backend>() } };

// gcworker::Config
const _: () = { fn f(it: &gcworker::Config) { if let gcworker::Config { retention: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &gcworker::Config) { if let gcworker::Config { interval: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &gcworker::Config) { if let gcworker::Config { reader_wait: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &gcworker::Config) { if let gcworker::Config { allow_tidb_traces: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn f(it: &gcworker::Config) { if let gcworker::Config { runner: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &gcworker::Config) { if let gcworker::Config { sweep: it, .. } = it { let _: &gcutil::SweepOptions = it; } } };
const _: () = { const C: std::time::Duration = gcworker::Config::MIN_RETENTION; };
const _: () = { const C: std::time::Duration = gcworker::Config::DEFAULT_INTERVAL; };
const _: () = { const C: std::time::Duration = gcworker::Config::DEFAULT_READER_WAIT; };
const _: () = { fn f(a: std::time::Duration) -> gcworker::Config { gcworker::Config::new(a) } };
const _: () = { fn f(a: &gcworker::Config) -> std::result::Result<(), gcworker::Error> { gcworker::Config::validate(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<gcworker::Config>() } };

// gcworker::Error
const _: () = { fn f(_0: std::time::Duration) -> gcworker::Error { gcworker::Error::RetentionTooShort { 0: _0 } } };
const _: () = { fn f() -> gcworker::Error { gcworker::Error::ZeroInterval {  } } };
const _: () = { fn f(_0: gcworker::Refusal) -> gcworker::Error { gcworker::Error::Refused { 0: _0 } } };
const _: () = { fn f(it: &gcworker::Error) { if let gcworker::Error::Cluster { step: it, .. } = it { let _: &gcworker::Step = it; } } };
const _: () = { fn f(it: &gcworker::Error) { if let gcworker::Error::Cluster { source: it, .. } = it { let _: &gcutil::Error = it; } } };
const _: () = { fn f(it: &gcworker::Error) { if let gcworker::Error::Incomplete { report: it, .. } = it { let _: &Box<gcworker::Report> = it; } } };
const _: () = { fn f(it: &gcworker::Error) { if let gcworker::Error::Incomplete { source: it, .. } = it { let _: &gcutil::Error = it; } } };
const _: () = { fn is<T: Clone + Debug + Display + Send + Sync + std::error::Error>() {} fn f() { is::<gcworker::Error>() } };

// gcworker::Event
const _: () = { fn f() -> gcworker::Event { gcworker::Event::Elected {  } } };
const _: () = { fn f() -> gcworker::Event { gcworker::Event::Deposed {  } } };
const _: () = { fn f(_0: Box<gcworker::Report>) -> gcworker::Event { gcworker::Event::Round { 0: _0 } } };
const _: () = { fn f(_0: gcworker::Error) -> gcworker::Event { gcworker::Event::RoundFailed { 0: _0 } } };
const _: () = { fn is<T: Debug + Send + Sync>() {} fn f() { is::<gcworker::Event>() } };

// gcworker::Outcome
const _: () = { fn f() -> gcworker::Outcome { gcworker::Outcome::Advanced {  } } };
const _: () = { fn f() -> gcworker::Outcome { gcworker::Outcome::Blocked {  } } };
const _: () = { fn f(it: &gcworker::Outcome) { if let gcworker::Outcome::Waiting { resumes_at: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f() -> gcworker::Outcome { gcworker::Outcome::Incomplete {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcworker::Outcome>() } };

// gcworker::Phase
const _: () = { fn f() -> gcworker::Phase { gcworker::Phase::Idle {  } } };
const _: () = { fn f() -> gcworker::Phase { gcworker::Phase::Claiming {  } } };
const _: () = { fn f() -> gcworker::Phase { gcworker::Phase::Sweeping {  } } };
const _: () = { fn f(it: &gcworker::Phase) { if let gcworker::Phase::WaitingForReaders { left: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f() -> gcworker::Phase { gcworker::Phase::Advancing {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcworker::Phase>() } };

// gcworker::Plan
const _: () = { fn f(it: &gcworker::Plan) { if let gcworker::Plan { now: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Plan) { if let gcworker::Plan { state: it, .. } = it { let _: &gcutil::GcState = it; } } };
const _: () = { fn f(it: &gcworker::Plan) { if let gcworker::Plan { target: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Plan) { if let gcworker::Plan { safe_point: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Plan) { if let gcworker::Plan { limited_by: it, .. } = it { let _: &Option<gcutil::Blocker> = it; } } };
const _: () = { fn f(it: &gcworker::Plan) { if let gcworker::Plan { outcome: it, .. } = it { let _: &gcworker::Outcome = it; } } };
const _: () = { fn f(it: &gcworker::Plan) { if let gcworker::Plan { refusal: it, .. } = it { let _: &Option<gcworker::Refusal> = it; } } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<gcworker::Plan>() } };

// gcworker::Refusal
const _: () = { fn f(_0: String) -> gcworker::Refusal { gcworker::Refusal::TidbIsLive { 0: _0 } } };
const _: () = { fn f(_0: String) -> gcworker::Refusal { gcworker::Refusal::TidbLeftTraces { 0: _0 } } };
const _: () = { fn f(_0: String) -> gcworker::Refusal { gcworker::Refusal::KeyspaceCollectsItself { 0: _0 } } };
const _: () = { fn is<T: Clone + Debug + Display + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcworker::Refusal>() } };

// gcworker::Report
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { outcome: it, .. } = it { let _: &gcworker::Outcome = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { started_at: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { took: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { sweep_took: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { api: it, .. } = it { let _: &gcutil::PdApi = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { target: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { granted: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { limited_by: it, .. } = it { let _: &Option<gcutil::Blocker> = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { txn_safe_point_before: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { txn_safe_point_after: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { gc_safe_point_before: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { gc_safe_point_after: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { tally: it, .. } = it { let _: &gcutil::Tally = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { failures: it, .. } = it { let _: &Vec<gcutil::FailedRange> = it; } } };
const _: () = { fn f(it: &gcworker::Report) { if let gcworker::Report { rival_detected: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn is<T: Clone + Debug + Display + Send + Sync>() {} fn f() { is::<gcworker::Report>() } };

// gcworker::Step
const _: () = { fn f() -> gcworker::Step { gcworker::Step::Inspect {  } } };
const _: () = { fn f() -> gcworker::Step { gcworker::Step::Claim {  } } };
const _: () = { fn f() -> gcworker::Step { gcworker::Step::Advance {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Display + Eq + PartialEq + Send + Sync>() {} fn f() { is::<gcworker::Step>() } };

// gcworker::Worker
const _: () = { async fn f(a: &gcworker::Worker, b: std::sync::Arc<dyn gcutil::Election>, c: impl Future<Output = ()>, d: impl FnMut(gcworker::Event)) { gcworker::Worker::run(a, b, c, d).await } };
const _: () = { fn f(a: gcworker::Backend, b: gcworker::Config) -> std::result::Result<gcworker::Worker, gcworker::Error> { gcworker::Worker::new(a, b) } };
const _: () = { async fn f(a: &gcworker::Worker) -> std::result::Result<gcworker::Plan, gcworker::Error> { send(gcworker::Worker::plan(a)).await } };
const _: () = { async fn f(a: &gcworker::Worker) -> std::result::Result<gcworker::Report, gcworker::Error> { send(gcworker::Worker::run_once(a)).await } };
const _: () = { fn f(a: &gcworker::Worker) -> gcworker::Phase { gcworker::Worker::phase(a) } };
const _: () = { fn is<T: Send + Sync>() {} fn f() { is::<gcworker::Worker>() } };

// advancer::Activity
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { flush_messages: it, .. } = it { let _: &Vec<(gcutil::StoreId, usize)> = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { poll_batches: it, .. } = it { let _: &Vec<usize> = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { polled: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { not_leader: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { epoch_not_match: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { poll_passes: it, .. } = it { let _: &Vec<std::time::Duration> = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { region_listings: it, .. } = it { let _: &Vec<std::time::Duration> = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { failed_listings: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { scans: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { failed_scans: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { committed: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { rolled_back: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &advancer::Activity) { if let advancer::Activity { flushes: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn is<T: Clone + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<advancer::Activity>() } };

// advancer::Advancer
const _: () = { fn f(a: advancer::Backend, b: advancer::Config) -> gcutil::Result<advancer::Advancer> { advancer::Advancer::new(a, b) } };
const _: () = { async fn f(a: &mut advancer::Advancer, b: &gcutil::Fence) -> advancer::Report { send(advancer::Advancer::tick(a, b)).await } };
const _: () = { async fn f(a: &mut advancer::Advancer) -> advancer::Report { send(advancer::Advancer::observe(a)).await } };
const _: () = { async fn f(a: &mut advancer::Advancer, b: impl Future<Output = ()>, c: impl FnMut(&advancer::Report)) { advancer::Advancer::run(a, b, c).await } };
const _: () = { fn is<T: Send + Sync>() {} fn f() { is::<advancer::Advancer>() } };

// advancer::Backend
const _: () = { fn f<C>(a: C, b: impl gcutil::LockResolver + 'static) -> advancer::Backend where C: gcutil::Clock + gcutil::RegionLocator + gcutil::Holds + gcutil::Election + gcutil::backup::RegionCheckpoints + gcutil::backup::CheckpointStore + 'static { advancer::Backend::new(a, b) } };
const _: () = { fn f(a: std::sync::Arc<dyn gcutil::Clock>, b: std::sync::Arc<dyn gcutil::RegionLocator>, c: std::sync::Arc<dyn gcutil::Holds>, d: std::sync::Arc<dyn gcutil::Election>, e: std::sync::Arc<dyn gcutil::backup::RegionCheckpoints>, f: std::sync::Arc<dyn gcutil::backup::CheckpointStore>, g: std::sync::Arc<dyn gcutil::LockResolver>) -> advancer::Backend { advancer::Backend::from_parts(a, b, c, d, e, f, g) } };
const _: () = { fn is<T: Clone + Send + Sync>() {} fn f() { is::<advancer::Backend>() } };

// advancer::Cause
const _: () = { fn f() -> advancer::Cause { advancer::Cause::AwaitingFlush {  } } };
const _: () = { fn f() -> advancer::Cause { advancer::Cause::Trailing {  } } };
const _: () = { fn f(_0: gcutil::LiveTxn) -> advancer::Cause { advancer::Cause::LiveTransaction { 0: _0 } } };
const _: () = { fn f() -> advancer::Cause { advancer::Cause::Cleared {  } } };
const _: () = { fn f() -> advancer::Cause { advancer::Cause::NoLock {  } } };
const _: () = { fn f(_0: gcutil::Error) -> advancer::Cause { advancer::Cause::ScanFailed { 0: _0 } } };
const _: () = { fn f(_0: gcutil::Error) -> advancer::Cause { advancer::Cause::StoreFailed { 0: _0 } } };
const _: () = { fn f() -> advancer::Cause { advancer::Cause::NotServed {  } } };
const _: () = { fn f() -> advancer::Cause { advancer::Cause::Leaderless {  } } };
const _: () = { fn is<T: Clone + Debug + Display + Send + Sync + std::error::Error>() {} fn f() { is::<advancer::Cause>() } };

// advancer::Config
const _: () = { fn f(it: &advancer::Config) { if let advancer::Config { mode: it, .. } = it { let _: &advancer::Mode = it; } } };
const _: () = { fn f(it: &advancer::Config) { if let advancer::Config { tick_interval: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &advancer::Config) { if let advancer::Config { backoff_time: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &advancer::Config) { if let advancer::Config { try_advance_threshold: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &advancer::Config) { if let advancer::Config { checkpoint_lag_limit: it, .. } = it { let _: &Option<std::time::Duration> = it; } } };
const _: () = { fn f(it: &advancer::Config) { if let advancer::Config { pin_threshold: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &advancer::Config) { if let advancer::Config { flush_spacing: it, .. } = it { let _: &Option<std::time::Duration> = it; } } };
const _: () = { fn f(a: &advancer::Config) -> gcutil::Result<()> { advancer::Config::validate(a) } };
const _: () = { fn is<T: Clone + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<advancer::Config>() } };

// advancer::Mode
const _: () = { fn f() -> advancer::Mode { advancer::Mode::Campaign {  } } };
const _: () = { fn f() -> advancer::Mode { advancer::Mode::TakeOver {  } } };
const _: () = { fn f() -> advancer::Mode { advancer::Mode::Observe {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<advancer::Mode>() } };

// advancer::Problem
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::BadTask { task: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::BadTask { defect: it, .. } = it { let _: &gcutil::backup::TaskDefect = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::ExtraTask { task: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::CheckpointInFuture { checkpoint: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::CheckpointInFuture { now: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::CheckpointCollected { checkpoint: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::CheckpointCollected { safe_point: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::LagLimit { lag: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::LagLimit { limit: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::Store { store: it, .. } = it { let _: &gcutil::StoreId = it; } } };
const _: () = { fn f(it: &advancer::Problem) { if let advancer::Problem::Store { error: it, .. } = it { let _: &gcutil::Error = it; } } };
const _: () = { fn f(_0: gcutil::Error) -> advancer::Problem { advancer::Problem::Cluster { 0: _0 } } };
const _: () = { fn is<T: Clone + Debug + Display + From<gcutil::Error> + Send + Sync + std::error::Error>() {} fn f() { is::<advancer::Problem>() } };

// advancer::Report
const _: () = { fn f(it: &advancer::Report) { if let advancer::Report { standing: it, .. } = it { let _: &advancer::Standing = it; } } };
const _: () = { fn f(it: &advancer::Report) { if let advancer::Report { task: it, .. } = it { let _: &Option<advancer::TaskReport> = it; } } };
const _: () = { fn f(it: &advancer::Report) { if let advancer::Report { problems: it, .. } = it { let _: &Vec<advancer::Problem> = it; } } };
const _: () = { fn f(it: &advancer::Report) { if let advancer::Report { activity: it, .. } = it { let _: &advancer::Activity = it; } } };
const _: () = { fn f(it: &advancer::Report) { if let advancer::Report { took: it, .. } = it { let _: &std::time::Duration = it; } } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<advancer::Report>() } };

// advancer::Slowest
const _: () = { fn f(it: &advancer::Slowest) { if let advancer::Slowest { range: it, .. } = it { let _: &gcutil::KeyRange = it; } } };
const _: () = { fn f(it: &advancer::Slowest) { if let advancer::Slowest { checkpoint: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &advancer::Slowest) { if let advancer::Slowest { region: it, .. } = it { let _: &Option<gcutil::RegionId> = it; } } };
const _: () = { fn f(it: &advancer::Slowest) { if let advancer::Slowest { store: it, .. } = it { let _: &Option<gcutil::StoreId> = it; } } };
const _: () = { fn f(it: &advancer::Slowest) { if let advancer::Slowest { cause: it, .. } = it { let _: &advancer::Cause = it; } } };
const _: () = { fn is<T: Clone + Debug + Display + Send + Sync>() {} fn f() { is::<advancer::Slowest>() } };

// advancer::Standing
const _: () = { fn f() -> advancer::Standing { advancer::Standing::Owner {  } } };
const _: () = { fn f() -> advancer::Standing { advancer::Standing::Standby {  } } };
const _: () = { fn f() -> advancer::Standing { advancer::Standing::Observer {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<advancer::Standing>() } };

// advancer::TaskReport
const _: () = { fn f(it: &advancer::TaskReport) { if let advancer::TaskReport { name: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &advancer::TaskReport) { if let advancer::TaskReport { is_paused: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn f(it: &advancer::TaskReport) { if let advancer::TaskReport { checkpoint: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &advancer::TaskReport) { if let advancer::TaskReport { lag: it, .. } = it { let _: &Option<std::time::Duration> = it; } } };
const _: () = { fn f(it: &advancer::TaskReport) { if let advancer::TaskReport { slowest: it, .. } = it { let _: &Option<advancer::Slowest> = it; } } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<advancer::TaskReport>() } };

// lockresolver::Census
const _: () = { fn f(it: &lockresolver::Census) { if let lockresolver::Census { now: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &lockresolver::Census) { if let lockresolver::Census { transactions: it, .. } = it { let _: &Vec<lockresolver::Transaction> = it; } } };
const _: () = { fn f(it: &lockresolver::Census) { if let lockresolver::Census { omitted_locks: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &lockresolver::Census) { if let lockresolver::Census { sweep: it, .. } = it { let _: &gcutil::Sweep = it; } } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<lockresolver::Census>() } };

// lockresolver::Filter
const _: () = { fn f(it: &lockresolver::Filter) { if let lockresolver::Filter { ranges: it, .. } = it { let _: &gcutil::RangeSet = it; } } };
const _: () = { fn f(it: &lockresolver::Filter) { if let lockresolver::Filter { started_before: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &lockresolver::Filter) { if let lockresolver::Filter { txn: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { fn f(it: &lockresolver::Filter) { if let lockresolver::Filter { sweep: it, .. } = it { let _: &gcutil::SweepOptions = it; } } };
const _: () = { fn is<T: Clone + Debug + Default + Send + Sync>() {} fn f() { is::<lockresolver::Filter>() } };

// lockresolver::Inspector
const _: () = { const C: usize = lockresolver::Inspector::DEFAULT_LIMIT; };
const _: () = { fn f(a: locktide_client::Client) -> lockresolver::Inspector { lockresolver::Inspector::new(a) } };
const _: () = { fn f(a: lockresolver::Inspector, b: usize) -> lockresolver::Inspector { lockresolver::Inspector::limit(a, b) } };
const _: () = { async fn f(a: &lockresolver::Inspector, b: &lockresolver::Filter) -> gcutil::Result<lockresolver::Census> { send(lockresolver::Inspector::census(a, b)).await } };
const _: () = { fn is<T: Clone + Send + Sync>() {} fn f() { is::<lockresolver::Inspector>() } };

// lockresolver::Outcome
const _: () = { use lockresolver::Outcome; };

// lockresolver::Resolver
const _: () = { fn f(a: locktide_client::Client) -> lockresolver::Resolver { lockresolver::Resolver::new(a) } };
const _: () = { async fn f(a: &lockresolver::Resolver, b: &lockresolver::Filter) -> gcutil::Result<gcutil::Sweep> { send(lockresolver::Resolver::resolve_expired(a, b)).await } };
const _: () = { fn is<T: Clone + Send + Sync + gcutil::LockResolver>() {} fn f() { is::<lockresolver::Resolver>() } };

// lockresolver::Transaction
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { start_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { primary: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { kind: it, .. } = it { let _: &lockresolver::TxnKind = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { locks: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { first_key: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { region: it, .. } = it { let _: &gcutil::RegionId = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { store: it, .. } = it { let _: &Option<gcutil::StoreId> = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { state: it, .. } = it { let _: &lockresolver::TxnState = it; } } };
const _: () = { fn f(it: &lockresolver::Transaction) { if let lockresolver::Transaction { forced_outcome: it, .. } = it { let _: &Option<locktide_client::Outcome> = it; } } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<lockresolver::Transaction>() } };

// lockresolver::TxnKind
const _: () = { fn f() -> lockresolver::TxnKind { lockresolver::TxnKind::Pessimistic {  } } };
const _: () = { fn f() -> lockresolver::TxnKind { lockresolver::TxnKind::TwoPhase {  } } };
const _: () = { fn f() -> lockresolver::TxnKind { lockresolver::TxnKind::AsyncCommit {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<lockresolver::TxnKind>() } };

// lockresolver::TxnState
const _: () = { fn f(it: &lockresolver::TxnState) { if let lockresolver::TxnState::Alive { expires_at: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f() -> lockresolver::TxnState { lockresolver::TxnState::Expired {  } } };
const _: () = { fn f(_0: gcutil::Timestamp) -> lockresolver::TxnState { lockresolver::TxnState::Committed { 0: _0 } } };
const _: () = { fn f() -> lockresolver::TxnState { lockresolver::TxnState::RolledBack {  } } };
const _: () = { fn f(_0: gcutil::Error) -> lockresolver::TxnState { lockresolver::TxnState::Unknown { 0: _0 } } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<lockresolver::TxnState>() } };

// locktide_client::Client
const _: () = { async fn f(a: &locktide_client::Client, b: &str, c: gcutil::Timestamp, d: std::time::Duration) -> gcutil::Result<locktide_client::HoldGuard> { send(locktide_client::Client::keep_hold(a, b, c, d)).await } };
const _: () = { async fn f(a: &locktide_client::Client, b: &gcutil::Key) -> gcutil::Result<gcutil::Region> { send(locktide_client::Client::locate(a, b)).await } };
const _: () = { async fn f(a: &locktide_client::Client, b: gcutil::RegionId) -> gcutil::Result<Option<gcutil::Region>> { send(locktide_client::Client::region(a, b)).await } };
const _: () = { async fn f(a: locktide_client::Config) -> gcutil::Result<locktide_client::Client> { send(locktide_client::Client::connect(a)).await } };
const _: () = { async fn f(a: locktide_client::Config, b: std::sync::Arc<dyn locktide_proto::Connector>) -> gcutil::Result<locktide_client::Client> { send(locktide_client::Client::connect_with(a, b)).await } };
const _: () = { fn f(a: &locktide_client::Client) -> u64 { locktide_client::Client::cluster_id(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync + gcutil::Clock + gcutil::Election + gcutil::Holds + gcutil::RegionLocator + gcutil::RoundLog + gcutil::SafePoints + gcutil::backup::CheckpointStore + gcutil::backup::RegionCheckpoints>() {} fn f() { is::<locktide_client::Client>() } };

// locktide_client::Config
const _: () = { fn f(it: &locktide_client::Config) { if let locktide_client::Config { pd: it, .. } = it { let _: &Vec<String> = it; } } };
const _: () = { fn f(it: &locktide_client::Config) { if let locktide_client::Config { tls: it, .. } = it { let _: &Option<locktide_client::Tls> = it; } } };
const _: () = { fn f(it: &locktide_client::Config) { if let locktide_client::Config { store_concurrency: it, .. } = it { let _: &std::num::NonZeroU32 = it; } } };
const _: () = { fn f(it: &locktide_client::Config) { if let locktide_client::Config { scan_rate: it, .. } = it { let _: &Option<std::num::NonZeroU32> = it; } } };
const _: () = { fn f(it: &locktide_client::Config) { if let locktide_client::Config { name: it, .. } = it { let _: &String = it; } } };
const _: () = { const C: std::num::NonZeroU32 = locktide_client::Config::DEFAULT_STORE_CONCURRENCY; };
const _: () = { fn f(a: impl IntoIterator<Item = impl Into<String>>) -> locktide_client::Config { locktide_client::Config::new(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<locktide_client::Config>() } };

// locktide_client::Connector
const _: () = { use locktide_client::Connector; };

// locktide_client::HoldGuard
const _: () = { fn f<'a>(a: &'a locktide_client::HoldGuard) -> &'a str { locktide_client::HoldGuard::id(a) } };
const _: () = { fn f(a: &locktide_client::HoldGuard) -> gcutil::Timestamp { locktide_client::HoldGuard::at(a) } };
const _: () = { async fn f(a: &mut locktide_client::HoldGuard) -> gcutil::Error { send(locktide_client::HoldGuard::lost(a)).await } };
const _: () = { async fn f(a: locktide_client::HoldGuard) -> gcutil::Result<()> { send(locktide_client::HoldGuard::release(a)).await } };
const _: () = { fn is<T: Debug + Send + Sync>() {} fn f() { is::<locktide_client::HoldGuard>() } };

// locktide_client::Outcome
const _: () = { fn f(_0: gcutil::Timestamp) -> locktide_client::Outcome { locktide_client::Outcome::Committed { 0: _0 } } };
const _: () = { fn f() -> locktide_client::Outcome { locktide_client::Outcome::RolledBack {  } } };
const _: () = { fn f(it: locktide_client::Outcome) { match it { locktide_client::Outcome::Committed { .. } | locktide_client::Outcome::RolledBack { .. } => {} } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<locktide_client::Outcome>() } };

// locktide_client::Tls
const _: () = { fn f(it: &locktide_client::Tls) { if let locktide_client::Tls { ca: it, .. } = it { let _: &std::path::PathBuf = it; } } };
const _: () = { fn f(it: &locktide_client::Tls) { if let locktide_client::Tls { cert: it, .. } = it { let _: &std::path::PathBuf = it; } } };
const _: () = { fn f(it: &locktide_client::Tls) { if let locktide_client::Tls { key: it, .. } = it { let _: &std::path::PathBuf = it; } } };
const _: () = { fn f(a: impl Into<std::path::PathBuf>, b: impl Into<std::path::PathBuf>, c: impl Into<std::path::PathBuf>) -> locktide_client::Tls { locktide_client::Tls::new(a, b, c) } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<locktide_client::Tls>() } };

// locktide_proto::BoxError
const _: () = { use locktide_proto::BoxError; };

// locktide_proto::Channel
const _: () = { fn f<S>(a: S) -> locktide_proto::Channel where S: tower::Service<http::Request<tonic::body::Body>, Response = http::Response<tonic::body::Body>> + Clone + Send + Sync + 'static, S::Error: Into<locktide_proto::BoxError>, S::Future: Send + 'static { locktide_proto::Channel::new(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync + tower::Service<http::Request<tonic::body::Body>>>() {} fn f() { is::<locktide_proto::Channel>() } };

// locktide_proto::Connector
const _: () = { struct Own; fn f(_: &dyn locktide_proto::Connector) {} #[gcutil::async_trait] impl locktide_proto::Connector for Own {
    fn connect(&self, _: &str) -> std::result::Result<locktide_proto::Channel, locktide_proto::BoxError> { loop {} }
} };

// mockstore::BackupFault
const _: () = { fn f() -> mockstore::BackupFault { mockstore::BackupFault::NoSubscriptions {  } } };
const _: () = { fn f() -> mockstore::BackupFault { mockstore::BackupFault::NoFlushNow {  } } };
const _: () = { fn f() -> mockstore::BackupFault { mockstore::BackupFault::FlushesFail {  } } };
const _: () = { fn f() -> mockstore::BackupFault { mockstore::BackupFault::ForgetsRegions {  } } };
const _: () = { fn f() -> mockstore::BackupFault { mockstore::BackupFault::DropsEvents {  } } };
const _: () = { fn f(_0: gcutil::Timestamp) -> mockstore::BackupFault { mockstore::BackupFault::Reports { 0: _0 } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::BackupFault>() } };

// mockstore::BackupTask
const _: () = { fn f(it: &mockstore::BackupTask) { if let mockstore::BackupTask { name: it, .. } = it { let _: &String = it; } } };
const _: () = { fn f(it: &mockstore::BackupTask) { if let mockstore::BackupTask { created: it, .. } = it { let _: &i64 = it; } } };
const _: () = { fn f(it: &mockstore::BackupTask) { if let mockstore::BackupTask { start_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn f(it: &mockstore::BackupTask) { if let mockstore::BackupTask { ranges: it, .. } = it { let _: &Vec<(bytes::Bytes, bytes::Bytes)> = it; } } };
const _: () = { fn f(it: &mockstore::BackupTask) { if let mockstore::BackupTask { paused: it, .. } = it { let _: &bool = it; } } };
const _: () = { fn f(it: &mockstore::BackupTask) { if let mockstore::BackupTask { checkpoint: it, .. } = it { let _: &Option<gcutil::Timestamp> = it; } } };
const _: () = { const C: &str = mockstore::BackupTask::SECRET; };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::BackupTask>() } };

// mockstore::BoxError
const _: () = { use mockstore::BoxError; };

// mockstore::Builder
const _: () = { fn f(a: mockstore::Builder, b: u64) -> mockstore::Builder { mockstore::Builder::id(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: usize) -> mockstore::Builder { mockstore::Builder::stores(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: usize) -> mockstore::Builder { mockstore::Builder::pd_members(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: usize) -> mockstore::Builder { mockstore::Builder::regions(a, b) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: mockstore::Builder, b: impl IntoIterator<Item = K>) -> mockstore::Builder { mockstore::Builder::splits(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: gcutil::PdApi) -> mockstore::Builder { mockstore::Builder::pd_api(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: std::time::Duration) -> mockstore::Builder { mockstore::Builder::flush_interval(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: mockstore::Latency) -> mockstore::Builder { mockstore::Builder::latency(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: std::time::SystemTime) -> mockstore::Builder { mockstore::Builder::start_time(a, b) } };
const _: () = { fn f(a: mockstore::Builder, b: mockstore::Tls) -> mockstore::Builder { mockstore::Builder::tls(a, b) } };
const _: () = { fn f(a: mockstore::Builder) -> mockstore::Cluster { mockstore::Builder::build(a) } };
const _: () = { async fn f(a: mockstore::Builder, b: std::net::SocketAddr) -> std::io::Result<mockstore::Cluster> { send(mockstore::Builder::serve(a, b)).await } };
const _: () = { fn is<T: Clone + Debug + Default + Send + Sync>() {} fn f() { is::<mockstore::Builder>() } };

// mockstore::Bytes
const _: () = { use mockstore::Bytes; };

// mockstore::Change
const _: () = { fn f(it: &mockstore::Change) { if let mockstore::Change { key: it, .. } = it { let _: &bytes::Bytes = it; } } };
const _: () = { fn f(it: &mockstore::Change) { if let mockstore::Change { value: it, .. } = it { let _: &Option<bytes::Bytes> = it; } } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::Change>() } };

// mockstore::Channel
const _: () = { use mockstore::Channel; };

// mockstore::Cluster
const _: () = { fn f(a: &mockstore::Cluster, b: u64) -> bool { mockstore::Cluster::flush(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) { mockstore::Cluster::flush_all(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: &gcutil::KeyRange) -> gcutil::Timestamp { mockstore::Cluster::flushed_ts(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64) -> usize { mockstore::Cluster::subscribers(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64, c: mockstore::BackupFault) { mockstore::Cluster::break_backup(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64) { mockstore::Cluster::heal_backup(a, b) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mockstore::Cluster, b: &str, c: impl IntoIterator<Item = (K, K)>) -> gcutil::Timestamp { mockstore::Cluster::br_log_start(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster, b: &str) { mockstore::Cluster::br_log_pause(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: &str) { mockstore::Cluster::br_log_resume(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: &str) { mockstore::Cluster::br_log_stop(a, b) } };
const _: () = { fn f() -> mockstore::Builder { mockstore::Cluster::builder() } };
const _: () = { fn f(a: &mockstore::Cluster) -> u64 { mockstore::Cluster::id(a) } };
const _: () = { fn f<'a>(a: &'a mockstore::Cluster) -> &'a mockstore::Etcd { mockstore::Cluster::etcd(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> gcutil::Timestamp { mockstore::Cluster::now(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: std::time::Duration) { mockstore::Cluster::advance_clock(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<String> { mockstore::Cluster::crashes(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<String> { mockstore::Cluster::take_crashes(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Fault) -> mockstore::Injected { mockstore::Cluster::inject(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) { mockstore::Cluster::heal(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl FnMut(&mockstore::Cluster, mockstore::Node, mockstore::Rpc) + Send + 'static) { mockstore::Cluster::on_request(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Rpc) -> u64 { mockstore::Cluster::count(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Node, c: mockstore::Rpc) -> u64 { mockstore::Cluster::count_at(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster) -> std::collections::BTreeMap<mockstore::Rpc, u64> { mockstore::Cluster::counts(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> usize { mockstore::Cluster::regions_scanned(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64) -> usize { mockstore::Cluster::peak_in_flight(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) { mockstore::Cluster::reset_counts(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<mockstore::Node> { mockstore::Cluster::nodes(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Node) -> String { mockstore::Cluster::address(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<String> { mockstore::Cluster::pd_addresses(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Node) { mockstore::Cluster::stop(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Node) { mockstore::Cluster::hang(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Node) { mockstore::Cluster::resume(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64) -> String { mockstore::Cluster::readdress_store(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64, c: u64) { mockstore::Cluster::swap_store_addresses(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster) { mockstore::Cluster::drop_connections(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: mockstore::Tls) -> std::io::Result<()> { mockstore::Cluster::set_tls(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) -> std::sync::Arc<dyn locktide_proto::Connector> { mockstore::Cluster::connector(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> mockstore::Host { mockstore::Cluster::host(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> gcutil::Timestamp { mockstore::Cluster::gc_safe_point(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> gcutil::Timestamp { mockstore::Cluster::txn_safe_point(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: gcutil::Timestamp) { mockstore::Cluster::force_gc_safe_point(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<gcutil::Hold> { mockstore::Cluster::holds(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: &str, c: gcutil::Timestamp, d: std::time::Duration) -> bool { mockstore::Cluster::set_hold(a, b, c, d) } };
const _: () = { fn f(a: &mockstore::Cluster, b: &str) { mockstore::Cluster::remove_hold(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: gcutil::PdApi) { mockstore::Cluster::set_pd_api(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Option<usize> { mockstore::Cluster::pd_leader(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: Option<usize>) { mockstore::Cluster::set_pd_leader(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>, c: Option<mockstore::Misreport>) { mockstore::Cluster::misreport_region(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u32, c: &str, d: &[(&str, &str)]) { mockstore::Cluster::add_keyspace(a, b, c, d) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u32) -> bool { mockstore::Cluster::disable_keyspace(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) { mockstore::Cluster::compact(a) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mockstore::Cluster, b: impl IntoIterator<Item = K>) -> mockstore::Txn { mockstore::Cluster::begin(a, b) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mockstore::Cluster, b: mockstore::Debris, c: impl IntoIterator<Item = K>) -> mockstore::Txn { mockstore::Cluster::plant(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>, c: impl AsRef<[u8]>) -> gcutil::Timestamp { mockstore::Cluster::put(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>, c: gcutil::Timestamp) -> Option<bytes::Bytes> { mockstore::Cluster::read(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<mockstore::HeldLock> { mockstore::Cluster::locks(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> usize { mockstore::Cluster::lock_count(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>) -> usize { mockstore::Cluster::version_count(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl FnMut(&mockstore::Cluster, &mut mockstore::LockScan) + Send + 'static) { mockstore::Cluster::on_scan_locks(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>) -> mockstore::RegionView { mockstore::Cluster::region(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<mockstore::RegionView> { mockstore::Cluster::regions(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> usize { mockstore::Cluster::region_count(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> Vec<u64> { mockstore::Cluster::stores(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>) -> bool { mockstore::Cluster::split(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>) -> bool { mockstore::Cluster::split_encoded(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>) -> bool { mockstore::Cluster::merge(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>, c: u64) { mockstore::Cluster::move_leader(a, b, c) } };
const _: () = { fn f(a: &mockstore::Cluster, b: impl AsRef<[u8]>) { mockstore::Cluster::drop_leader(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64) { mockstore::Cluster::fail_over(a, b) } };
const _: () = { fn f(a: &mockstore::Cluster) -> u64 { mockstore::Cluster::add_store(a) } };
const _: () = { fn f(a: &mockstore::Cluster) -> u64 { mockstore::Cluster::add_tiflash(a) } };
const _: () = { fn f(a: &mockstore::Cluster, b: u64) { mockstore::Cluster::remove_store(a, b) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<mockstore::Cluster>() } };

// mockstore::Connector
const _: () = { use mockstore::Connector; };

// mockstore::Debris
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::Prewritten {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::PrimaryCommitted {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::PrimaryRolledBack {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::PrimaryMissing {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::Pessimistic {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::StalePessimistic {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::StalePrimaryIsSecondary {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::AsyncPrewritten {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::AsyncSecondaryMissing {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::AsyncSecondaryCommitted {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::AsyncFallback {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::Shared {  } } };
const _: () = { fn f() -> mockstore::Debris { mockstore::Debris::SharedCommitted {  } } };
const _: () = { const C: &'static [mockstore::Debris] = mockstore::Debris::ALL; };
const _: () = { fn f(a: mockstore::Debris) -> bool { mockstore::Debris::must_commit(a) } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::Debris>() } };

// mockstore::Effect
const _: () = { fn f() -> mockstore::Effect { mockstore::Effect::DropRequest {  } } };
const _: () = { fn f() -> mockstore::Effect { mockstore::Effect::DropReply {  } } };
const _: () = { fn f(_0: std::time::Duration) -> mockstore::Effect { mockstore::Effect::Delay { 0: _0 } } };
const _: () = { fn f(_0: std::time::Duration) -> mockstore::Effect { mockstore::Effect::DelayReply { 0: _0 } } };
const _: () = { fn f() -> mockstore::Effect { mockstore::Effect::Hang {  } } };
const _: () = { fn f(_0: mockstore::RegionError) -> mockstore::Effect { mockstore::Effect::Refuse { 0: _0 } } };
const _: () = { fn f() -> mockstore::Effect { mockstore::Effect::Unimplemented {  } } };
const _: () = { fn f() -> mockstore::Effect { mockstore::Effect::Fail {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::Effect>() } };

// mockstore::Etcd
const _: () = { fn f(a: &mockstore::Etcd) -> Vec<mockstore::BackupTask> { mockstore::Etcd::backup_tasks(a) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mockstore::Etcd, b: &str, c: gcutil::Timestamp, d: impl IntoIterator<Item = (K, K)>) { mockstore::Etcd::start_backup(a, b, c, d) } };
const _: () = { fn f(a: &mockstore::Etcd, b: &str) { mockstore::Etcd::pause_backup(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd, b: &str, c: u64, d: &str) { mockstore::Etcd::fail_backup(a, b, c, d) } };
const _: () = { fn f(a: &mockstore::Etcd, b: &str) { mockstore::Etcd::resume_backup(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd, b: &str) { mockstore::Etcd::stop_backup(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd, b: &str, c: gcutil::Timestamp) { mockstore::Etcd::set_backup_checkpoint(a, b, c) } };
const _: () = { fn f(a: &mockstore::Etcd, b: impl AsRef<[u8]>) -> Option<bytes::Bytes> { mockstore::Etcd::get(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd, b: impl AsRef<[u8]>) -> Vec<(bytes::Bytes, bytes::Bytes)> { mockstore::Etcd::list(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd, b: impl AsRef<[u8]>, c: impl AsRef<[u8]>) { mockstore::Etcd::put(a, b, c) } };
const _: () = { fn f(a: &mockstore::Etcd, b: impl AsRef<[u8]>) { mockstore::Etcd::delete(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd, b: impl AsRef<[u8]>) { mockstore::Etcd::delete_prefix(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd) -> i64 { mockstore::Etcd::revision(a) } };
const _: () = { fn f(a: &mockstore::Etcd, b: impl AsRef<[u8]>) -> std::sync::mpsc::Receiver<mockstore::Change> { mockstore::Etcd::record(a, b) } };
const _: () = { fn f(a: &mockstore::Etcd) { mockstore::Etcd::compact(a) } };
const _: () = { fn f(a: &mockstore::Etcd) { mockstore::Etcd::restart(a) } };
const _: () = { fn f(a: &mockstore::Etcd) { mockstore::Etcd::expire_leases(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<mockstore::Etcd>() } };

// mockstore::Fate
const _: () = { fn f() -> mockstore::Fate { mockstore::Fate::Locked {  } } };
const _: () = { fn f(_0: gcutil::Timestamp) -> mockstore::Fate { mockstore::Fate::Committed { 0: _0 } } };
const _: () = { fn f() -> mockstore::Fate { mockstore::Fate::RolledBack {  } } };
const _: () = { fn f() -> mockstore::Fate { mockstore::Fate::Torn {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::Fate>() } };

// mockstore::Fault
const _: () = { fn f(a: mockstore::Effect) -> mockstore::Fault { mockstore::Fault::new(a) } };
const _: () = { fn f(a: mockstore::Fault, b: mockstore::Rpc) -> mockstore::Fault { mockstore::Fault::on(a, b) } };
const _: () = { fn f(a: mockstore::Fault, b: mockstore::Node) -> mockstore::Fault { mockstore::Fault::at(a, b) } };
const _: () = { fn f(a: mockstore::Fault, b: u64) -> mockstore::Fault { mockstore::Fault::after(a, b) } };
const _: () = { fn f(a: mockstore::Fault, b: u64) -> mockstore::Fault { mockstore::Fault::times(a, b) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<mockstore::Fault>() } };

// mockstore::HeldLock
const _: () = { fn f(it: &mockstore::HeldLock) { if let mockstore::HeldLock { key: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &mockstore::HeldLock) { if let mockstore::HeldLock { start_ts: it, .. } = it { let _: &gcutil::Timestamp = it; } } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::HeldLock>() } };

// mockstore::Hold
const _: () = { use mockstore::Hold; };

// mockstore::Host
const _: () = { fn f(a: &mockstore::Host) -> std::sync::Arc<dyn locktide_proto::Connector> { mockstore::Host::connector(a) } };
const _: () = { fn f(a: &mockstore::Host, b: mockstore::Node) { mockstore::Host::cut_off(a, b) } };
const _: () = { fn f(a: &mockstore::Host) { mockstore::Host::freeze(a) } };
const _: () = { fn f(a: &mockstore::Host) { mockstore::Host::reconnect(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync + locktide_proto::Connector>() {} fn f() { is::<mockstore::Host>() } };

// mockstore::Injected
const _: () = { fn f(a: &mockstore::Injected) -> u64 { mockstore::Injected::hits(a) } };
const _: () = { fn f(a: &mockstore::Injected) { mockstore::Injected::clear(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<mockstore::Injected>() } };

// mockstore::Key
const _: () = { use mockstore::Key; };

// mockstore::KeyRange
const _: () = { use mockstore::KeyRange; };

// mockstore::Latency
const _: () = { fn f(a: std::time::Duration, b: std::time::Duration) -> mockstore::Latency { mockstore::Latency::new(a, b) } };
const _: () = { fn is<T: Clone + Copy + Debug + Default + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::Latency>() } };

// mockstore::LockScan
const _: () = { fn f(it: &mockstore::LockScan) { if let mockstore::LockScan { locks: it, .. } = it { let _: &Vec<mockstore::ScannedLock> = it; } } };
const _: () = { fn f(a: &mockstore::LockScan) -> u64 { mockstore::LockScan::store(a) } };
const _: () = { fn f(a: &mockstore::LockScan) -> u64 { mockstore::LockScan::region(a) } };
const _: () = { fn f<'a>(a: &'a mockstore::LockScan) -> &'a gcutil::Key { mockstore::LockScan::start(a) } };
const _: () = { fn f<'a>(a: &'a mockstore::LockScan) -> Option<&'a gcutil::Key> { mockstore::LockScan::end(a) } };
const _: () = { fn f(a: &mockstore::LockScan) -> gcutil::Timestamp { mockstore::LockScan::max_ts(a) } };
const _: () = { fn f(a: &mockstore::LockScan) -> u32 { mockstore::LockScan::limit(a) } };
const _: () = { fn f(a: &mut mockstore::LockScan, b: impl AsRef<[u8]>, c: gcutil::Timestamp) { mockstore::LockScan::answer_locked(a, b, c) } };
const _: () = { fn f(a: &mut mockstore::LockScan, b: &str) { mockstore::LockScan::answer_abort(a, b) } };
const _: () = { fn is<T: Debug + Send + Sync>() {} fn f() { is::<mockstore::LockScan>() } };

// mockstore::Misreport
const _: () = { fn f() -> mockstore::Misreport { mockstore::Misreport::Missing {  } } };
const _: () = { fn f() -> mockstore::Misreport { mockstore::Misreport::Leaderless {  } } };
const _: () = { fn f() -> mockstore::Misreport { mockstore::Misreport::Peerless {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::Misreport>() } };

// mockstore::Node
const _: () = { fn f(_0: usize) -> mockstore::Node { mockstore::Node::Pd { 0: _0 } } };
const _: () = { fn f(_0: u64) -> mockstore::Node { mockstore::Node::Store { 0: _0 } } };
const _: () = { fn is<T: Clone + Copy + Debug + Display + Eq + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<mockstore::Node>() } };

// mockstore::PdApi
const _: () = { use mockstore::PdApi; };

// mockstore::Refused
const _: () = { fn f(it: &mockstore::Refused) { if let mockstore::Refused::Locked { key: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &mockstore::Refused) { if let mockstore::Refused::Conflict { key: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f() -> mockstore::Refused { mockstore::Refused::LockGone {  } } };
const _: () = { fn f() -> mockstore::Refused { mockstore::Refused::Pushed {  } } };
const _: () = { fn f() -> mockstore::Refused { mockstore::Refused::NoLeader {  } } };
const _: () = { fn f(_0: String) -> mockstore::Refused { mockstore::Refused::Other { 0: _0 } } };
const _: () = { fn is<T: Clone + Debug + Display + Eq + PartialEq + Send + Sync + std::error::Error>() {} fn f() { is::<mockstore::Refused>() } };

// mockstore::RegionError
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::ServerIsBusy {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::StaleCommand {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::MaxTimestampNotSynced {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::ReadIndexNotReady {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::ProposalInMergingMode {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::RegionNotInitialized {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::DiskFull {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::RecoveryInProgress {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::IsWitness {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::FlashbackInProgress {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::RaftEntryTooLarge {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::EmptyEpochNotMatch {  } } };
const _: () = { fn f() -> mockstore::RegionError { mockstore::RegionError::MessageOnly {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::RegionError>() } };

// mockstore::RegionView
const _: () = { fn f(it: &mockstore::RegionView) { if let mockstore::RegionView { id: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &mockstore::RegionView) { if let mockstore::RegionView { start: it, .. } = it { let _: &gcutil::Key = it; } } };
const _: () = { fn f(it: &mockstore::RegionView) { if let mockstore::RegionView { end: it, .. } = it { let _: &Option<gcutil::Key> = it; } } };
const _: () = { fn f(it: &mockstore::RegionView) { if let mockstore::RegionView { version: it, .. } = it { let _: &u64 = it; } } };
const _: () = { fn f(it: &mockstore::RegionView) { if let mockstore::RegionView { leader: it, .. } = it { let _: &Option<u64> = it; } } };
const _: () = { fn is<T: Clone + Debug + Eq + PartialEq + Send + Sync>() {} fn f() { is::<mockstore::RegionView>() } };

// mockstore::Rpc
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::Get {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::BatchGet {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::Scan {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::Prewrite {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::PessimisticLock {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::PessimisticRollback {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::Commit {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::BatchRollback {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::Cleanup {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::TxnHeartBeat {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::CheckTxnStatus {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::CheckSecondaryLocks {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::ScanLock {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::ResolveLock {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::MvccGetByKey {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::SplitRegion {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::Tso {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::QueryRegion {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::BatchCommands {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetStoreSafeTs {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetLastFlushTsOfRegion {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::SubscribeFlushEvent {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::FlushNow {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetClusterInfo {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetMembers {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetStore {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetAllStores {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetRegion {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetPrevRegion {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetRegionById {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::ScanRegions {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::BatchScanRegions {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetGcSafePoint {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::UpdateGcSafePoint {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::UpdateServiceGcSafePoint {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::AdvanceGcSafePoint {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::AdvanceTxnSafePoint {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::SetGcBarrier {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::DeleteGcBarrier {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetGcState {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetAllKeyspacesGcStates {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::LoadKeyspace {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::GetAllKeyspaces {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::EtcdRange {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::EtcdPut {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::EtcdDeleteRange {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::EtcdTxn {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::EtcdCompact {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::EtcdWatch {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::LeaseGrant {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::LeaseRevoke {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::LeaseKeepAlive {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::LeaseTimeToLive {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::MemberList {  } } };
const _: () = { fn f() -> mockstore::Rpc { mockstore::Rpc::HealthCheck {  } } };
const _: () = { fn is<T: Clone + Copy + Debug + Display + Eq + Hash + Ord + PartialEq + PartialOrd + Send + Sync>() {} fn f() { is::<mockstore::Rpc>() } };

// mockstore::ScannedLock
const _: () = { fn f(a: &mockstore::ScannedLock) -> gcutil::Key { mockstore::ScannedLock::key(a) } };
const _: () = { fn f(a: &mockstore::ScannedLock) -> gcutil::Timestamp { mockstore::ScannedLock::start_ts(a) } };
const _: () = { fn f(a: &mut mockstore::ScannedLock, b: impl AsRef<[u8]>) { mockstore::ScannedLock::set_key(a, b) } };
const _: () = { fn f(a: &mut mockstore::ScannedLock, b: gcutil::Timestamp) { mockstore::ScannedLock::set_start_ts(a, b) } };
const _: () = { fn f(a: &mut mockstore::ScannedLock, b: i32) { mockstore::ScannedLock::set_type_number(a, b) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<mockstore::ScannedLock>() } };

// mockstore::Timestamp
const _: () = { use mockstore::Timestamp; };

// mockstore::Tls
const _: () = { fn f(a: impl AsRef<[u8]>, b: impl AsRef<[u8]>, c: impl AsRef<[u8]>) -> mockstore::Tls { mockstore::Tls::new(a, b, c) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<mockstore::Tls>() } };

// mockstore::Txn
const _: () = { fn f(a: mockstore::Txn, b: mockstore::Debris) -> mockstore::Txn { mockstore::Txn::leave(a, b) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mut mockstore::Txn, b: impl IntoIterator<Item = K>) -> std::result::Result<(), mockstore::Refused> { mockstore::Txn::lock(a, b) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mut mockstore::Txn, b: impl IntoIterator<Item = K>) -> std::result::Result<(), mockstore::Refused> { mockstore::Txn::lock_shared(a, b) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mut mockstore::Txn, b: impl IntoIterator<Item = K>) -> std::result::Result<(), mockstore::Refused> { mockstore::Txn::prewrite(a, b) } };
const _: () = { fn f(a: &mut mockstore::Txn) -> std::result::Result<(), mockstore::Refused> { mockstore::Txn::prewrite_all(a) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mut mockstore::Txn, b: impl IntoIterator<Item = K>) -> std::result::Result<gcutil::Timestamp, mockstore::Refused> { mockstore::Txn::commit(a, b) } };
const _: () = { fn f(a: &mut mockstore::Txn) -> std::result::Result<gcutil::Timestamp, mockstore::Refused> { mockstore::Txn::commit_all(a) } };
const _: () = { fn f(a: &mut mockstore::Txn) -> std::result::Result<gcutil::Timestamp, mockstore::Refused> { mockstore::Txn::commit_one_phase(a) } };
const _: () = { fn f<K: AsRef<[u8]>>(a: &mut mockstore::Txn, b: impl IntoIterator<Item = K>) -> std::result::Result<(), mockstore::Refused> { mockstore::Txn::rollback(a, b) } };
const _: () = { fn f(a: &mut mockstore::Txn, b: std::time::Duration) -> std::result::Result<(), mockstore::Refused> { mockstore::Txn::heartbeat(a, b) } };
const _: () = { fn f(a: mockstore::Txn, b: gcutil::Timestamp) -> mockstore::Txn { mockstore::Txn::started_at(a, b) } };
const _: () = { fn f(a: mockstore::Txn, b: std::time::Duration) -> mockstore::Txn { mockstore::Txn::aged(a, b) } };
const _: () = { fn f(a: mockstore::Txn, b: std::time::Duration) -> mockstore::Txn { mockstore::Txn::ttl(a, b) } };
const _: () = { fn f(a: mockstore::Txn) -> mockstore::Txn { mockstore::Txn::async_commit(a) } };
const _: () = { fn f(a: mockstore::Txn, b: impl AsRef<[u8]>) -> mockstore::Txn { mockstore::Txn::writing(a, b) } };
const _: () = { fn f(a: &mut mockstore::Txn, b: impl AsRef<[u8]>) { mockstore::Txn::set_primary(a, b) } };
const _: () = { fn f(a: &mut mockstore::Txn, b: bool) { mockstore::Txn::set_async_commit(a, b) } };
const _: () = { fn f(a: &mockstore::Txn) -> gcutil::Timestamp { mockstore::Txn::start_ts(a) } };
const _: () = { fn f<'a>(a: &'a mockstore::Txn) -> &'a gcutil::Key { mockstore::Txn::primary(a) } };
const _: () = { fn f<'a>(a: &'a mockstore::Txn) -> &'a [gcutil::Key] { mockstore::Txn::keys(a) } };
const _: () = { fn f(a: &mockstore::Txn) -> bytes::Bytes { mockstore::Txn::value(a) } };
const _: () = { fn f(a: &mockstore::Txn) -> Option<gcutil::Timestamp> { mockstore::Txn::commit_ts(a) } };
const _: () = { fn f(a: &mockstore::Txn) -> mockstore::Fate { mockstore::Txn::fate(a) } };
const _: () = { fn is<T: Clone + Debug + Send + Sync>() {} fn f() { is::<mockstore::Txn>() } };

// mockstore::region_key
const _: () = { fn f(a: usize) -> gcutil::Key { mockstore::region_key(a) } };
