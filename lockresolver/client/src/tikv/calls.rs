//! The calls that find and settle locks.
//!
//! A few requests crash a store, and this is the only place where a write is built:
//!
//! | Request | Why it cannot be sent |
//! |---|---|
//! | A future timestamp in a field that raises the store's clock | each is checked against PD's clock |
//! | A scan with a huge limit, or an end before its start | the limit is capped, and a range is never empty |
//! | `ResolveLock` with keys but no transaction | keys come with a lock's start, which is never zero |
//! | A write that names one key twice | keys are sorted and made unique |
//! | `UnsafeDestroyRange` with an open bound | the client has no such call |
//!
//! Two more depend on what the keys hold, and are for the resolver to avoid: ending two holders of
//! a shared lock in one request, and rolling back a lock that lies on its own commit record.
//!
//! A commit timestamp raises no clock, and is not checked: a store chose it, and for an async
//! commit it may lie just past the latest that PD has issued.

use std::num::NonZeroU32;

use bytes::Bytes;
use futures::future::join_all;
use gcutil::{Key, KeyRange, Page, Region, Result, Timestamp, WalkOptions};
use locktide_proto::kvrpcpb as kv;

use super::cause::Cause;
use super::replies;
use super::request::Request;
use crate::{Applied, Client, Expiry, Outcome, SecondaryStatus, StatusQuery, TxnStatus, invalid};

/// A store writes a request's keys as one Raft entry. This many of the longest keys fit in one.
const KEYS_PER_REQUEST: usize = 512;

/// These calls can end a live transaction, and are sound only in the order that the resolver makes
/// them. They are public for `locktide-lockresolver` alone, and any release may change them.
///
/// Each fails with `InvalidInput` before sending a timestamp that PD has not reached, with
/// `Unavailable` once its retries are spent, and with `Protocol` if the reply does not answer the
/// request. After an error, a call that writes may or may not have applied.
#[doc(hidden)]
impl Client {
    /// Returns up to `limit` locks of transactions that started at or before `max_ts`, from the
    /// part of `range` that lies in its first region. The limit may be at most
    /// [`WalkOptions::LARGEST_PAGE`]. If that many do not fit in a reply, a full page has fewer.
    ///
    /// Fails with [`Locked`](gcutil::ErrorKind::Locked) if a write in flight hides the answer.
    pub async fn scan_locks(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        mut limit: NonZeroU32,
    ) -> Result<Page> {
        loop {
            match (self.scan_page(range, max_ts, limit).await, NonZeroU32::new(limit.get() / 2)) {
                (Err(error), Some(half)) if Cause::TooLarge.marks(&error) => limit = half,
                (page, _) => return page,
            }
        }
    }

    async fn scan_page(
        &self,
        range: &KeyRange,
        max_ts: Timestamp,
        limit: NonZeroU32,
    ) -> Result<Page> {
        let largest = WalkOptions::LARGEST_PAGE;
        if limit > largest {
            return Err(invalid(format!("a scan returns at most {largest} locks, not {limit}")));
        }
        // To a store the largest timestamp means "no bound", and leaves its clock alone.
        if max_ts != Timestamp::MAX {
            self.pd().ensure_reached("the scan bound", max_ts).await?;
        }
        let scan = |region: &Region| kv::ScanLockRequest {
            context: None,
            max_version: max_ts.get(),
            start_key: wire(range.start()),
            // A store looks for writes in flight up to this end, even in other regions.
            end_key: range
                .end()
                .into_iter()
                .chain(region.range.end())
                .min()
                .map(wire)
                .unwrap_or_default(),
            limit: limit.get(),
        };
        let (route, reply) = self.send(range.start(), scan).await?;
        let locks = replies::scanned(reply).map_err(|error| {
            error.context(format!("cannot scan the locks of region {}", route.region.id))
        })?;
        Page::new(range, max_ts, limit, route.region.clone(), locks)
    }

    /// Asks a transaction's primary key for its status. **This writes**: it rolls back a primary
    /// lock that has expired. It never pushes the commit timestamp of one that has not.
    pub async fn check_txn_status(&self, query: &StatusQuery) -> Result<TxnStatus> {
        self.pd().ensure_reached("transaction", query.start_ts).await?;
        let current_ts = match query.expiry {
            Expiry::At(now) => self.pd().ensure_reached("the time", now).await.map(|()| now)?,
            Expiry::Always => Timestamp::MAX,
            Expiry::Never => Timestamp::ZERO,
        };
        let check = |_: &Region| kv::CheckTxnStatusRequest {
            primary_key: wire(&query.primary),
            lock_ts: query.start_ts.get(),
            current_ts: current_ts.get(),
            rollback_if_not_exist: query.rollback_if_missing,
            force_sync_commit: query.force_sync_commit,
            resolving_pessimistic_lock: query.for_pessimistic_lock,
            verify_is_primary: true,
            ..Default::default()
        };
        let (_, reply) = self.send(&query.primary, check).await?;
        replies::status(reply, query).map_err(|error| {
            let StatusQuery { start_ts, primary, .. } = query;
            error.context(format!("cannot check transaction {start_ts} at its primary {primary}"))
        })
    }

    /// Asks about the secondary keys of an async-commit transaction, and returns at least one
    /// answer for each region that holds any. **This writes**: a key that is not yet locked
    /// gets a rollback record, which ends the transaction.
    pub async fn check_secondaries(
        &self,
        start_ts: Timestamp,
        keys: &[Key],
    ) -> Result<Vec<SecondaryStatus>> {
        self.pd().ensure_reached("transaction", start_ts).await?;
        let start_version = start_ts.get();
        let check = |keys| kv::CheckSecondaryLocksRequest { context: None, keys, start_version };
        let read = |reply, keys: &[Key]| replies::secondaries(reply, start_ts, keys);
        self.for_each_region(keys, check, read).await.map_err(|error| {
            error.context(format!("cannot check the secondaries of transaction {start_ts}"))
        })
    }

    /// Commits or rolls back all the prewritten locks that these transactions hold in `region`.
    ///
    /// The store takes each outcome on trust, so it must come from the transaction's primary.
    /// **It crashes** if two of the transactions share a lock anywhere in the region. So several
    /// are sent only to a region with the very bounds of `region`, which the caller has looked at.
    pub async fn resolve_in_region(
        &self,
        region: &Region,
        outcomes: &[(Timestamp, Outcome)],
    ) -> Result<Applied> {
        if outcomes.is_empty() {
            return Ok(Applied::Done);
        }
        let txn_infos = outcomes.iter().map(txn_info).collect::<Result<Vec<_>>>()?;
        let resolve = |current: &Region| {
            let request =
                || kv::ResolveLockRequest { txn_infos: txn_infos.clone(), ..Default::default() };
            let fits = match outcomes {
                [_] => current.range.covers(&region.range),
                _ => current.range == region.range,
            };
            fits.then(request)
        };
        match self.dispatch(region.range.start(), resolve).await? {
            None => Ok(Applied::RegionChanged),
            Some((_, kv::ResolveLockResponse { error: None, .. })) => Ok(Applied::Done),
            Some((route, kv::ResolveLockResponse { error: Some(error), .. })) => {
                let failed = format!("cannot resolve locks in region {}", route.region.id);
                Err(replies::key_error(&error).context(failed))
            }
        }
    }

    /// Commits or rolls back one transaction on `keys`, and touches no other key.
    pub async fn resolve_keys(
        &self,
        start_ts: Timestamp,
        outcome: Outcome,
        keys: &[Key],
    ) -> Result<()> {
        let kv::TxnInfo { txn, status, .. } = txn_info(&(start_ts, outcome))?;
        let resolve = |keys| kv::ResolveLockRequest {
            start_version: txn,
            commit_version: status,
            keys,
            ..Default::default()
        };
        let read = |reply: kv::ResolveLockResponse, _: &[Key]| {
            reply.error.map_or(Ok(()), |error| Err(replies::key_error(&error)))
        };
        self.for_each_region(keys, resolve, read).await.map(drop)
    }

    /// Releases the pessimistic locks that a transaction took on `keys` at or before
    /// `for_update_ts`. Other locks stay, and nothing is recorded.
    pub async fn rollback_pessimistic(
        &self,
        start_ts: Timestamp,
        for_update_ts: Timestamp,
        keys: &[Key],
    ) -> Result<()> {
        let (start_version, for_update_ts) = (start_ts.get(), for_update_ts.get());
        let release = |keys| kv::PessimisticRollbackRequest {
            context: None,
            start_version,
            for_update_ts,
            keys,
        };
        let read = |reply: kv::PessimisticRollbackResponse, _: &[Key]| {
            reply.errors.first().map_or(Ok(()), |error| Err(replies::key_error(error)))
        };
        self.for_each_region(keys, release, read).await.map(drop).map_err(|error| {
            error.context(format!("cannot release the pessimistic locks of transaction {start_ts}"))
        })
    }

    /// Sends each region its share of `keys`, all at once. No request has an empty list, which
    /// to a store can mean the whole region.
    pub(super) async fn for_each_region<R: Request, T>(
        &self,
        keys: &[Key],
        build: impl Fn(Vec<Bytes>) -> R,
        read: impl Fn(R::Reply, &[Key]) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut keys = keys.to_vec();
        keys.sort_unstable();
        keys.dedup();
        let (build, read) = (&build, &read);
        let mut groups = Vec::new();
        let mut rest = &keys[..];
        while let Some(first) = rest.first() {
            let route = self.0.router.locate(first).await?;
            let mut group = share(rest, &route.region);
            rest = &rest[group.len()..];
            groups.push(async move {
                let mut answers = Vec::with_capacity(1);
                // More than one turn only if the region has split since.
                while let Some(first) = group.first() {
                    let request =
                        |region: &Region| build(share(group, region).iter().map(wire).collect());
                    let (route, reply) = self.send(first, request).await?;
                    let sent = share(group, &route.region);
                    answers.push(read(reply, sent)?);
                    group = &group[sent.len()..];
                }
                Ok::<_, gcutil::Error>(answers)
            });
        }
        // No request is dropped for another's failure, since the guard must see how each write ends.
        let answers: Result<Vec<_>> = join_all(groups).await.into_iter().collect();
        Ok(answers?.into_iter().flatten().collect())
    }
}

/// Returns those of the sorted `keys` that go into one request to the region of the first.
fn share<'k>(keys: &'k [Key], region: &Region) -> &'k [Key] {
    &keys[..keys.partition_point(|key| region.range.contains(key)).min(KEYS_PER_REQUEST)]
}

fn txn_info(&(start_ts, outcome): &(Timestamp, Outcome)) -> Result<kv::TxnInfo> {
    let status = match outcome {
        _ if start_ts == Timestamp::ZERO => return Err(invalid("no transaction starts at 0")),
        Outcome::RolledBack => 0,
        Outcome::Committed(commit_ts) if commit_ts > start_ts => commit_ts.get(),
        // On the wire a commit at zero is a rollback.
        Outcome::Committed(commit_ts) => {
            return Err(invalid(format!("transaction {start_ts} cannot commit at {commit_ts}")));
        }
    };
    Ok(kv::TxnInfo { txn: start_ts.get(), status, ..Default::default() })
}

pub(super) fn wire(key: &Key) -> Bytes {
    key.clone().into_bytes()
}
