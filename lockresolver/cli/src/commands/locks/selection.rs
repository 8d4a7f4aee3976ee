//! The flags that choose locks, which `list` and `resolve` share.

use std::fmt::{self, Display};

use anyhow::bail;
use locktide_ops::client::Client;
use locktide_ops::gcutil::{Clock, Key, KeyRange, RangeSet, RegionId, Timestamp};
use locktide_ops::lockresolver::Filter;
use serde::Serialize;

use crate::connection::Connection;
use crate::exit::Usage;
use crate::output::Date;
use crate::parse::{self, TimeSpec};
use crate::prefix::PrefixFlags;

/// Which locks to look at. A lock must match every flag that is given.
#[derive(Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Selection {
    /// Only transactions that started before this: an age such as 10m, a date or a TSO
    #[arg(long, value_name = "TIME", value_parser = parse::time, help_heading = "Filters")]
    older_than: Option<TimeSpec>,

    #[command(flatten)]
    prefix: PrefixFlags,

    /// Only keys in this region
    #[arg(long, value_name = "ID", value_parser = region_id, help_heading = "Filters")]
    region: Option<u64>,

    /// Only the transaction with this start timestamp
    #[arg(long, value_name = "TSO", value_parser = start_ts, help_heading = "Filters")]
    txn: Option<TimeSpec>,
}

/// The filter as it was understood. An empty result repeats it, since a misread looks the same.
#[derive(Debug, Default, Serialize)]
pub struct Understood {
    prefixes: Vec<Key>,
    region: Option<u64>,
    started_before: Option<Timestamp>,
    pub txn: Option<Timestamp>,
    #[serde(skip)]
    keys_in_words: Option<String>,
}

impl Selection {
    /// Turns the flags into a filter. It asks only PD, so no store sees a time that is refused.
    pub async fn filter(&self, client: &Client, connection: &Connection) -> anyhow::Result<Filter> {
        let now = client.now().await?;
        let mut filter = Filter::default();
        filter.started_before = self.older_than.map(|time| time.resolve(now)).transpose()?;
        filter.txn = self.txn.map(|time| time.resolve(now)).transpose()?;
        filter.ranges = self.ranges(client).await?;
        filter.sweep = connection.sweep_options();
        Ok(filter)
    }

    /// Returns flags that select the same locks as `filter`, which came from these.
    pub fn as_flags(&self, filter: &Filter) -> String {
        let flags = [
            filter.started_before.map(|ts| format!(" --older-than {ts}")),
            Some(self.prefix.as_flag()),
            self.region.map(|id| format!(" --region {id}")),
            filter.txn.map(|ts| format!(" --txn {ts}")),
        ];
        flags.into_iter().flatten().collect()
    }

    /// Describes `filter`, which came from these flags.
    pub fn understood(&self, filter: &Filter) -> Understood {
        let prefixes = self.prefix.readings();
        Understood {
            keys_in_words: self.prefix.understood(&prefixes),
            prefixes,
            region: self.region,
            started_before: filter.started_before,
            txn: filter.txn,
        }
    }

    /// An application may write keys that look encoded, so the literal prefix is searched too.
    async fn ranges(&self, client: &Client) -> anyhow::Result<RangeSet> {
        let mut keys = RangeSet::from(self.prefix.range());
        keys.extend(self.prefix.readings().into_iter().map(KeyRange::prefix));
        let Some(id) = self.region else { return Ok(keys) };
        let Some(region) = client.region(RegionId(id)).await? else {
            bail!(Usage(format!("PD knows no region {id}; it may have been merged into another")));
        };
        let keys: RangeSet = keys.iter().filter_map(|it| region.range.intersection(it)).collect();
        if keys.is_empty() {
            bail!(Usage(format!("no key in region {id} can begin with that prefix")));
        }
        Ok(keys)
    }
}

impl Display for Understood {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [
            self.keys_in_words.clone(),
            self.region.map(|id| format!("region {id}")),
            self.started_before.map(|ts| format!("started before {}", Date(ts))),
            self.txn.map(|ts| format!("transaction {ts}, which started at {}", Date(ts))),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        if parts.is_empty() { Ok(()) } else { writeln!(f, "Filter   {}", parts.join("; ")) }
    }
}

fn region_id(text: &str) -> Result<u64, String> {
    parse::unquoted(text).parse().map_err(|_| "expected a region's id, a whole number".to_owned())
}

/// A date or an age would name no transaction, and so select nothing without a word.
fn start_ts(text: &str) -> Result<TimeSpec, String> {
    let is_number = parse::unquoted(text).bytes().all(|byte| byte.is_ascii_digit());
    parse::time(text).ok().filter(|_| is_number).ok_or_else(|| {
        "expected a start timestamp of 18 digits, as `locktide locks list` shows it".to_owned()
    })
}
