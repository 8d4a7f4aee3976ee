//! Reading a store's file properties and metrics, both of which come as text.

use gcutil::storage::{Condition, FileSet, Files};
use gcutil::{Result, Timestamp};
use locktide_proto::debugpb::GetRangePropertiesResponse;

use crate::broken;

/// A missing property is an error, since taking it for zero would read as "no garbage".
pub(super) fn files(reply: GetRangePropertiesResponse) -> Result<Files> {
    let text = |name: &str| {
        let found = reply.properties.iter().find(|property| property.key == name);
        found.map(|it| &it.value).ok_or_else(|| broken(format!("the files have no {name}")))
    };
    let number = |name: &str| {
        text(name)?.parse::<u64>().map_err(|_| broken(format!("the files' {name} is no number")))
    };
    let set = |family: &str| {
        let mut set = FileSet::default();
        let names = text(&format!("{family}.sst_files"))?.split(", ");
        set.names = names.filter(|name| !name.is_empty()).map(str::to_owned).collect();
        set.names.sort();
        set.entries = number(&format!("{family}.num_entries"))?;
        Result::<_>::Ok(set)
    };
    let mut files = Files::default();
    (files.write, files.default) = (set("writecf")?, set("defaultcf")?);
    files.versions = number("mvcc.num_versions")?;
    files.rows = number("mvcc.num_rows")?;
    files.puts = number("mvcc.num_puts")?;
    files.marks = number("mvcc.num_deletes")?;
    files.longest_history = number("mvcc.max_row_versions")?;
    files.oldest = Timestamp::new(number("mvcc.min_ts")?);
    files.newest = Timestamp::new(number("mvcc.max_ts")?);
    Ok(files)
}

/// A store leaves out a metric that it has never set, so here a missing one is zero.
pub(super) fn condition(metrics: &str) -> Condition {
    let sum = |name: &str, labels: &[&str]| {
        let series = metrics.lines().filter_map(|line| line.strip_prefix(name)?.rsplit_once(' '));
        let values = series
            .filter(|(has, _)| has.is_empty() || has.starts_with('{'))
            .filter(|(has, _)| labels.iter().all(|label| has.contains(label)))
            .filter_map(|(_, value)| value.parse::<f64>().ok());
        values.sum::<f64>() as u64
    };
    const KV: &str = r#"db="kv""#;
    let size = |family| sum("tikv_engine_size_bytes", &[KV, family]);
    let mut condition = Condition::default();
    condition.safe_point = Timestamp::new(sum("tikv_gcworker_autogc_safe_point", &[]));
    condition.bytes = size(r#"type="write""#).saturating_add(size(r#"type="default""#));
    condition.write_memtable_bytes =
        sum("tikv_engine_memory_bytes", &[KV, r#"cf="write""#, r#"type="mem-tables""#]);
    condition.pending_compaction_bytes = sum("tikv_engine_pending_compaction_bytes", &[KV]);
    condition.marks_met = sum("tikv_gc_compaction_filter_mvcc_deletion_met", &[]);
    condition.marks_handled = sum("tikv_gc_compaction_filter_mvcc_deletion_handled", &[]);
    condition
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_series_count() {
        let condition = condition(concat!(
            "# HELP tikv_engine_size_bytes 7\n",
            "tikv_engine_size_bytes{db=\"kv\",type=\"write\"} 100\n",
            "tikv_engine_size_bytes{db=\"kv\",type=\"default\"} 2e3\n",
            "tikv_engine_size_bytes{db=\"raft\",type=\"default\"} 50000\n",
            "tikv_engine_size_bytes_total{db=\"kv\",type=\"write\"} 600000\n",
            "tikv_engine_memory_bytes{cf=\"write\",db=\"kv\",type=\"mem-tables-all\"} 9\n",
            "tikv_gcworker_autogc_safe_point 1024\n",
        ));
        assert_eq!((condition.bytes, condition.write_memtable_bytes), (2100, 0));
        assert_eq!(condition.safe_point, Timestamp::new(1024));
    }

    #[test]
    fn files_without_properties_are_an_error_and_not_empty() {
        let error = files(GetRangePropertiesResponse::default()).unwrap_err();
        assert_eq!(error.to_string(), "the files have no writecf.sst_files");
    }
}
