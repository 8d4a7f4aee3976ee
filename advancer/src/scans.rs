//! A scan pass: settling expired transactions in the stuck regions that are due for a scan.
//!
//! TiKV itself judges whether a transaction has expired, so a pass is safe at any time and may
//! be cancelled at any point. It does not move a checkpoint: only the store's next flush does.

use std::time::Duration;

use futures::{StreamExt, future, stream};
use gcutil::{PinnedRange, Timestamp};

use crate::Cause;
use crate::backend::Deadline;
use crate::context::Context;
use crate::state::pins::GROUPS_AT_ONCE;
use crate::state::stuck::{SCAN_PASS_DEADLINE, Scan, StuckRegion};

/// The scans that a group gets even if they clear nothing. More than one, as readers clear some regions by chance.
const FIRST_WAVE: usize = 4;
/// One store's default share of requests.
const LARGEST_WAVE: usize = 16;
/// Younger transactions are nearly all alive, and their writes in flight would fail the scan.
const YOUNG: Duration = Duration::from_secs(2);
/// One transaction can pin thousands of regions, and a pass takes one line of the log.
const NAMED_REGIONS: usize = 3;

/// Scans `groups`, judging expiry at `now`.
pub(crate) async fn run(context: &Context, groups: Vec<Vec<StuckRegion>>, now: Timestamp) {
    let pass = Pass { context, now, deadline: Deadline::after(SCAN_PASS_DEADLINE) };
    let groups = stream::iter(groups).map(|group| pass.scan_group(group));
    let freed: Vec<_> = groups.buffer_unordered(GROUPS_AT_ONCE).concat().await;
    if !freed.is_empty() {
        let named: Vec<_> = freed.iter().take(NAMED_REGIONS).map(String::as_str).collect();
        let more = match freed.len() - named.len() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        tracing::info!("locks no longer pin the checkpoint of {}{more}", named.join(", "));
    }
}

struct Pass<'a> {
    context: &'a Context,
    now: Timestamp,
    deadline: Deadline,
}

impl Pass<'_> {
    /// Scans a group in growing waves, for as long as each wave clears something, and returns
    /// the names of the regions that it freed.
    async fn scan_group(&self, group: Vec<StuckRegion>) -> Vec<String> {
        let mut freed = Vec::new();
        let (mut rest, mut size) = (group.iter(), FIRST_WAVE);
        while !self.deadline.has_passed() {
            let wave: Vec<_> = {
                let pins = &self.context.progress().pins;
                rest.by_ref().filter(|it| !pins.is_store_at_fault(it.store)).take(size).collect()
            };
            let scans = future::join_all(wave.iter().map(|stuck| self.scan(stuck))).await;
            let (scans, names): (Vec<_>, Vec<_>) = scans.into_iter().flatten().unzip();
            freed.extend(names.into_iter().flatten());
            let Some(next) = rest.as_slice().first() else { break };
            if !scans.iter().any(|scan| matches!(scan.cause, Cause::Cleared))
                && let Some(until) = scans.iter().map(|scan| scan.due).min()
            {
                self.context.progress().pins.rest(next.checkpoint, until);
                break;
            }
            size = LARGEST_WAVE.min(size * 2);
        }
        freed
    }

    /// Scans `stuck`, unless PD says that the report of it is out of date. A region that
    /// this frees comes with its name.
    async fn scan(&self, stuck: &StuckRegion) -> Option<(Scan, Option<String>)> {
        let Self { context, now, deadline } = *self;
        let region = context.backend.locate(&stuck.range).await;
        let leader = match &region {
            Some(region) => stuck.leader_in(region),
            None => Some(stuck.store),
        };
        let Some(leader) = leader else {
            context.progress().pins.forget(stuck);
            return None;
        };
        let pinned = PinnedRange::new(&stuck.range, stuck.checkpoint);
        let found = pinned.free(&*context.backend.resolver, YOUNG, now, deadline.0).await;

        let mut progress = context.progress();
        progress.activity.scans += 1;
        progress.activity.committed += found.tally.committed();
        progress.activity.rolled_back += found.tally.rolled_back();
        progress.activity.failed_scans += u64::from(found.pinned_by.is_err());
        let scan = stuck.judge(found, now, context.config.stall_age());
        let mut freed = None;
        match scan.cause {
            Cause::Cleared => {
                let region = region.map_or("a region".to_owned(), |it| format!("region {}", it.id));
                freed = Some(format!("{region} on store {leader}"));
                progress.to_flush.insert(leader);
            }
            // A reader, or the scan of another region of the transaction, was there first.
            Cause::NoLock if stuck.is_worth_a_flush => {
                progress.to_flush.insert(leader);
            }
            _ => {}
        }
        progress.pins.record(stuck, scan.clone());
        Some((scan, freed))
    }
}
