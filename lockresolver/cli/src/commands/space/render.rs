//! The text of `locktide space`.

use std::fmt::{self, Display};

use locktide_ops::reclaim::{Counts, Owner, Space, StoreSpace};

use super::Report;
use crate::output::{ClusterFlags, Count, Date, Grouped, Size, Table};

const OWNERS_IN_TEXT: usize = 15;
const BAR_WIDTH: usize = 10;

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_summary(f)?;
        if self.space.counts.versions > 0 {
            writeln!(f, "\n{}", owners(&self.space))?;
        } else {
            writeln!(f)?;
        }
        if !self.space.worst_ranges.is_empty() {
            let mut table = Table::new(["GARBAGE", "CAN GO", "SHARE", "WORST RANGES"]);
            for worst in &self.space.worst_ranges {
                let (counts, ready) = (worst.counts, Grouped(worst.counts.collectable_versions));
                table.row([&Grouped(counts.garbage_versions), &ready, &bar(counts), &worst.range]);
            }
            writeln!(f, "{table}")?;
        }
        let mut table = Table::new(["STORE", "SIZE", "VERSIONS IN FILES", "GARBAGE IN FILES", ""]);
        self.space.stores.iter().for_each(|store| store_row(&mut table, store));
        writeln!(f, "{table}")?;
        writeln!(f, "Next     {}", self.next_step)
    }
}

impl Report {
    fn write_summary(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Space { counts, range, regions, is_lower_bound, counts_other_keys, .. } = &self.space;
        let about = if *is_lower_bound && !counts_other_keys { "At least" } else { "About" };
        writeln!(
            f,
            "{about} {} of {} are garbage, taking {} of {}.",
            Grouped(counts.garbage_versions),
            Count(counts.versions, "version"),
            Size(counts.garbage_bytes),
            Size(counts.bytes),
        )?;
        let keys = if *range == locktide_ops::KeyRange::all() {
            "all keys".into()
        } else {
            range.to_string()
        };
        let regions = Count(*regions, "region");
        writeln!(
            f,
            "Scope    {keys}, in {regions}; estimates for one replica, before compression"
        )?;
        match (&self.space.sample_stopped_by, is_lower_bound) {
            (Some(cause), _) => writeln!(f, "Unseen   what is still in memtables, since {cause}")?,
            (None, true) => writeln!(
                f,
                "Unseen   what is in memtables beyond the sample; see --sample-versions"
            )?,
            (None, false) => {}
        }
        if *counts_other_keys {
            writeln!(f, "Beyond   files that also hold other keys count whole, so it may be less")?;
        }
        let Some(age) = self.safe_point_age_seconds else {
            return writeln!(f, "Kept     all of it: GC has never run");
        };
        let ready = Count(counts.collectable_versions, "version");
        writeln!(
            f,
            "Can go   {ready}, {}, once the stores compact",
            Size(counts.collectable_bytes)
        )?;
        let keeper = self
            .held_by
            .as_ref()
            .map_or("for a later GC round".into(), |id| format!("by hold {id:?}"));
        let (kept, at) = (Count(self.retained_versions, "version"), Date(self.space.safe_point));
        writeln!(f, "Kept     {kept}, {keeper}: the GC safe point is {at}, {age} old")
    }
}

/// `prefix` is the flag that selects the same keys, with its leading space.
pub(super) fn next_step(report: &Report, prefix: &str, cluster: &ClusterFlags) -> String {
    let reclaim = format!("locktide reclaim{prefix}{}", cluster.for_locktide());
    let Space { counts, stores, reclaimable_versions, .. } = &report.space;
    let has_leftovers = |it: &StoreSpace| it.leftover_entries > (it.flushed_versions / 2).max(100);
    if report.safe_point_age_seconds.is_none() {
        format!("GC must run first: see `locktide gc --help`. Then `{reclaim}` frees the space.")
    } else if *reclaimable_versions > 0
        || stores.iter().any(|it| it.is_lagging || has_leftovers(it))
    {
        format!("`{reclaim} --dry-run` shows how to get the space back.")
    } else if report.retained_versions > counts.collectable_versions && report.held_by.is_some() {
        "A hold keeps most of the garbage. `locktide status` says whose it is.".into()
    } else if report.retained_versions > counts.collectable_versions {
        "Most of the garbage can go once GC has passed it. `locktide status` says if GC runs."
            .into()
    } else if counts.collectable_share() >= 0.05 && counts.repays_compacting() {
        format!("No range repays compacting by default. `{reclaim} --threshold 5%` would try.")
    } else if report.space.is_lower_bound {
        "Nothing that was seen repays compacting. There may be garbage in memtables that went unseen.".into()
    } else if counts.versions == 0 && !prefix.is_empty() {
        "No key begins with this prefix.".into()
    } else {
        "Nothing to do.".into()
    }
}

fn owners(space: &Space) -> Table<6> {
    let mut table = Table::new(["OWNER", "SIZE", "VERSIONS", "LIVE KEYS", "GARBAGE", "SHARE"]);
    let mut row = |name: &str, it: Counts| {
        let [versions, live, garbage] =
            [it.versions, it.live_keys, it.garbage_versions].map(Grouped);
        table.row([&name, &Size(it.bytes), &versions, &live, &garbage, &bar(it)]);
    };
    let (shown, rest) = space.owners.split_at(space.owners.len().min(OWNERS_IN_TEXT));
    shown.iter().for_each(|it| row(&name(it.owner.as_ref()), it.counts));
    if !rest.is_empty() {
        row(&format!("{} more", Grouped(rest.len() as u64)), rest.iter().map(|it| it.counts).sum());
    }
    if space.owners.len() > 1 {
        row("all", space.counts);
    }
    table
}

fn name(owner: Option<&Owner>) -> String {
    match owner {
        Some(Owner { name: Some(name), .. }) => name.clone(),
        Some(Owner { prefix, .. }) if !prefix.as_bytes().is_empty() => format!("prefix {prefix}"),
        _ => "other keys".to_owned(),
    }
}

fn store_row(table: &mut Table<5>, it: &StoreSpace) {
    if let Some(error) = &it.error {
        return table.row([&it.store, &"-", &"-", &"-", &format!("NOT MEASURED: {error:#}")]);
    }
    let note = match it.leftover_entries {
        _ if it.is_lagging => "LAGS: it keeps what another store has dropped".to_owned(),
        0 => String::new(),
        dead => format!("and {} deleted, still in files", Grouped(dead)),
    };
    let [versions, garbage] = [it.flushed_versions, it.flushed_garbage_versions].map(Grouped);
    table.row([&it.store, &Size(it.store_bytes), &versions, &garbage, &note]);
}

/// Shows the share of the versions that is garbage.
fn bar(counts: Counts) -> String {
    let share = counts.garbage_versions as f64 / counts.versions.max(1) as f64;
    let filled = "#".repeat((share * BAR_WIDTH as f64).round() as usize);
    format!("[{filled:.<BAR_WIDTH$}] {:>3.0}%", share * 100.0)
}
