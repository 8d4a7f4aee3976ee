//! The flags that choose locks, which `list` and `resolve` share.

use anyhow::bail;
use locktide_ops::client::Client;
use locktide_ops::gcutil::{Clock, KeyRange, RegionId};
use locktide_ops::lockresolver::Filter;

use crate::connection::Connection;
use crate::exit::Usage;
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
    #[arg(long, value_name = "ID", help_heading = "Filters")]
    region: Option<u64>,

    /// Only the transaction with this start timestamp
    #[arg(long, value_name = "TSO", value_parser = start_ts, help_heading = "Filters")]
    txn: Option<TimeSpec>,
}

impl Selection {
    /// Turns the flags into a filter. It asks only PD, so no store sees a time that is refused.
    pub async fn filter(&self, client: &Client, connection: &Connection) -> anyhow::Result<Filter> {
        let now = client.now().await?;
        let mut filter = Filter::default();
        filter.started_before = self.older_than.map(|time| time.resolve(now)).transpose()?;
        filter.txn = self.txn.map(|time| time.resolve(now)).transpose()?;
        filter.ranges = self.range(client).await?.into();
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

    async fn range(&self, client: &Client) -> anyhow::Result<KeyRange> {
        let keys = self.prefix.range();
        let Some(id) = self.region else { return Ok(keys) };
        let Some(region) = client.region(RegionId(id)).await? else {
            bail!(Usage(format!("PD knows no region {id}; it may have been merged into another")));
        };
        let apart = || Usage(format!("no key in region {id} can begin with that prefix"));
        Ok(region.range.intersection(&keys).ok_or_else(apart)?)
    }
}

/// A date or an age would name no transaction, and so select nothing without a word.
fn start_ts(text: &str) -> Result<TimeSpec, String> {
    let is_number = text.trim().bytes().all(|byte| byte.is_ascii_digit());
    parse::time(text).ok().filter(|_| is_number).ok_or_else(|| {
        "expected a start timestamp of 18 digits, as `locktide locks list` shows it".to_owned()
    })
}
