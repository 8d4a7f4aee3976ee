//! What a name that is no setting may have been meant as.

use clap::{Arg, Command};

use super::{all_commands, dry_run, is_setting};

/// What TiDB, TiKV and their tools call our settings.
const OTHER_NAMES: [(&str, &[&str]); 8] = [
    ("config", &["config-file", "config-path"]),
    ("redact", &["redacted", "redact-log", "redact-info-log"]),
    ("retention", &["gc-life-time", "tidb-gc-life-time", "tikv-gc-life-time", "gc-retention"]),
    ("gc-interval", &["gc-run-interval", "tidb-gc-run-interval", "tikv-gc-run-interval"]),
    ("pd", &["endpoints", "pd-endpoints", "pd-addr", "pd-address", "pd-urls"]),
    ("ca", &["cacert", "ca-path", "cacert-path", "ca-file", "cluster-ssl-ca"]),
    ("cert", &["cert-path", "cert-file", "cluster-ssl-cert"]),
    ("key", &["key-path", "key-file", "cluster-ssl-key"]),
];

/// No name comes near this, and comparing takes time in proportion.
const LONGEST_NAME: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meant<'a> {
    Setting(&'a str),
    /// A flag that describes one invocation, and so has neither a variable nor a key.
    Flag(&'a str),
}

/// Returns what `name` is a slip for, or another tool's word for. A wild guess would mislead.
pub fn meant<'a>(name: &str, root: &'a Command) -> Option<Meant<'a>> {
    if name.len() > LONGEST_NAME {
        return None;
    }
    let letters = |name: &str| name.to_lowercase().replace(['-', '_', '.', ' '], "");
    let name = letters(name);
    let name = name.strip_prefix("locktide").unwrap_or(&name);
    if dry_run::is_meant(name) {
        return Some(Meant::Setting("dry-run"));
    }
    let ours = |flag: &'a Arg| {
        let long = flag.get_long()?;
        Some((long, if is_setting(flag) { Meant::Setting(long) } else { Meant::Flag(long) }))
    };
    let flags = all_commands(root).into_iter().flat_map(Command::get_arguments).filter_map(ours);
    let others = OTHER_NAMES
        .iter()
        .flat_map(|&(ours, theirs)| theirs.iter().map(move |&name| (name, Meant::Setting(ours))));
    let near = flags.chain(others).filter_map(|(known, meant)| {
        let distance = strsim::damerau_levenshtein(name, &letters(known));
        (distance <= known.len() / 4).then_some((distance, meant))
    });
    let nearest = near.min_by_key(|&(distance, meant)| (distance, matches!(meant, Meant::Flag(_))));
    nearest.map(|(_, meant)| meant)
}
