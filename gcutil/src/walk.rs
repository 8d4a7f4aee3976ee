//! The range walk: scan a page of locks, resolve it, move the cursor.
//!
//! Regions split and merge under the walk, so the cursor moves only by what a
//! scan has *seen*. Suppose that two regions merge between scan and resolve:
//!
//! ```text
//! scan      [a ------- m)                 finds b
//! merge     [a ------------------- z)
//! resolve   [a ------------------- z)     settles b's transaction
//! resume                m                 not z: nobody has looked at [m, z)
//! ```
//!
//! The invariant: every lock before the cursor was handed to the resolver, in
//! a call that reported it done.

use std::num::NonZeroU32;
use std::time::Duration;

use crate::{
    Backoff, Error, ErrorKind, KeyRange, LockResolver, Page, Policy, Resolution, Result, Tally,
    Timestamp,
};

/// A write in flight lasts milliseconds, and is worth waiting out before settling for less.
const RESCANS_BEFORE_NARROWING: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Limits on a walk.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WalkOptions {
    /// Locks per scan: 1,024 by default, and capped at [`LARGEST_PAGE`](Self::LARGEST_PAGE).
    pub page_size: NonZeroU32,
    /// How long one page may keep meeting region changes or writes in flight: 60 s by default.
    pub retry_budget: Duration,
}

impl WalkOptions {
    /// A store allocates a whole page up front, so the limit stays in the thousands.
    pub const LARGEST_PAGE: NonZeroU32 = NonZeroU32::new(16_384).unwrap();
}

impl Default for WalkOptions {
    fn default() -> Self {
        let page_size = const { NonZeroU32::new(1024).unwrap() };
        Self { page_size, retry_budget: Duration::from_secs(60) }
    }
}

/// Hands every lock in `range` that `policy` concerns to `resolver`, page by page.
///
/// Dropping the future cancels the walk. That is safe at any point, because
/// each step can be repeated.
///
/// # Errors
///
/// The resolver's first error, or the cause that spent a page's retry budget.
pub async fn resolve_locks_for_range(
    resolver: &dyn LockResolver,
    range: &KeyRange,
    policy: Policy,
    options: &WalkOptions,
) -> Result<Tally> {
    let mut walk = Walk::new(resolver, policy, options);
    walk.run(range).await?;
    Ok(walk.tally)
}

/// A walk whose tally outlives a failure.
pub(crate) struct Walk<'a> {
    resolver: &'a dyn LockResolver,
    policy: Policy,
    options: &'a WalkOptions,
    pub(crate) tally: Tally,
}

impl<'a> Walk<'a> {
    pub(crate) fn new(
        resolver: &'a dyn LockResolver,
        policy: Policy,
        options: &'a WalkOptions,
    ) -> Self {
        Self { resolver, policy, options, tally: Tally::default() }
    }

    pub(crate) async fn run(&mut self, range: &KeyRange) -> Result<()> {
        // Nothing starts before zero, and an inclusive bound cannot say so.
        if self.policy.started_before() == Timestamp::ZERO {
            return Ok(());
        }
        let mut rest = Some(range.clone());
        while let Some(range) = rest {
            rest = self.settle_first_page(&range).await?;
        }
        Ok(())
    }

    /// Returns what is left of `range`. Each page has a budget of its own, so a
    /// long range is no likelier to run out than a short one.
    async fn settle_first_page(&mut self, range: &KeyRange) -> Result<Option<KeyRange>> {
        let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE, self.options.retry_budget);
        let mut limit = self.options.page_size.min(WalkOptions::LARGEST_PAGE);
        loop {
            let mut page = self.scan(range, limit, &mut backoff).await?;
            let rest = remainder(range, &page);
            // The next page begins with these again, and this time with all of them.
            page.locks.retain(|lock| rest.as_ref().is_none_or(|rest| !rest.contains(&lock.key)));
            if page.locks.is_empty() && page.is_full {
                limit = larger_page(limit, range)?;
            } else if self.resolve(&page).await? {
                self.tally.regions += u64::from(!page.is_full || rest.is_none());
                return Ok(rest);
            } else {
                let message = format!("region {} keeps changing", page.region.id);
                backoff.pause_after(Error::new(ErrorKind::Unavailable, message)).await?;
            }
        }
    }

    async fn scan(
        &mut self,
        range: &KeyRange,
        limit: NonZeroU32,
        backoff: &mut Backoff,
    ) -> Result<Page> {
        // The store's bound is inclusive.
        let mut max_ts = self.policy.started_before().prev();
        let mut rescans = 0;
        loop {
            let error = match self.resolver.scan_locks(range, max_ts, limit).await {
                Ok(page) => return checked(page, range),
                Err(error) => error,
            };
            let ErrorKind::Locked { start_ts } = error.kind() else { return Err(error) };
            // GC must see everything. Any other caller is better served by the older locks than by none.
            if matches!(self.policy, Policy::Expired { .. }) && rescans >= RESCANS_BEFORE_NARROWING
            {
                max_ts = max_ts.min(start_ts.prev());
                let unseen_from = self.tally.unseen_from.get_or_insert(start_ts);
                *unseen_from = start_ts.min(*unseen_from);
            }
            rescans += 1;
            backoff.pause_after(error).await?;
        }
    }

    /// Tells whether the page is done with.
    async fn resolve(&mut self, page: &Page) -> Result<bool> {
        if !page.locks.is_empty() {
            match self.resolver.resolve_locks(&page.region, &page.locks, self.policy).await? {
                Resolution::Done(tally) => self.tally.merge(tally),
                Resolution::RegionChanged => return Ok(false),
            }
            self.tally.locks += page.locks.len() as u64;
        }
        Ok(true)
    }
}

/// Returns the part of `range` left to scan after `page`, if any.
fn remainder(range: &KeyRange, page: &Page) -> Option<KeyRange> {
    match page.locks.last().filter(|_| page.is_full) {
        // A page can end among the holders of one shared lock, so that key is read again.
        Some(last) if last.shared => range.starting_at(last.key.clone()),
        // Live locks survive resolution, so resuming at the last key would find it again.
        Some(last) => range.starting_at(last.key.successor()),
        None => range.after(&page.region.range),
    }
}

/// A resolver could hand back a page built for another request, which would move the cursor wrongly.
fn checked(page: Page, range: &KeyRange) -> Result<Page> {
    if page.region.range.contains(range.start()) {
        return Ok(page);
    }
    let message = format!("a scan of {range} returned a page of {}", page.region.range);
    Err(Error::new(ErrorKind::Protocol, message))
}

/// A scan cannot resume among one key's holders, so they have to fit one page.
fn larger_page(limit: NonZeroU32, range: &KeyRange) -> Result<NonZeroU32> {
    let largest = WalkOptions::LARGEST_PAGE;
    if limit < largest {
        return Ok(limit.saturating_add(limit.get()).min(largest));
    }
    let message = format!("one key in {range} is shared by {largest} or more transactions");
    Err(Error::new(ErrorKind::Refused, message))
}
