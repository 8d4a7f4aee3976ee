//! The configuration file: flat TOML whose keys are the names of flags.
//!
//! The whole file is checked whichever command reads it, so a mistake shows on the first run and
//! not on the night the daemon restarts. Errors name a line but never quote one, since the file
//! given may be a private key passed to the wrong flag.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, anyhow, bail, ensure};
use clap::error::ContextKind;
use clap::{Arg, ArgAction, Command, ValueHint};
use toml::de::{DeTable, DeValue};

use super::names::{self, Meant};
use super::{dry_run, settings};
use crate::output::Brief;
use crate::parse;

/// A real file is under a kilobyte. The limit stops a wrong path, such as a device, from being
/// read for ever.
const MAX_BYTES: u64 = 1 << 20;

/// What the file gives each setting, as it would be typed after the flag.
pub type Values = BTreeMap<String, OsString>;

/// Reads the file at `path` and checks each value as the flag of that name under `root` would.
pub fn read(path: &Path, root: &Command) -> anyhow::Result<Values> {
    let shown = path.display();
    let (text, is_malformed) =
        read_text(path).with_context(|| format!("cannot read the config file {shown}"))?;
    let place = |offset: usize| {
        let line = 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        format!("{shown}, line {line}")
    };
    let table = DeTable::parse(&text).map_err(|error| {
        let place = place(error.span().map_or(0, |span| span.start));
        anyhow!("{place}: {}; write each setting as name = \"value\"", error.message())
    })?;
    let mut entries: Vec<_> = table.into_inner().into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);

    let folder = path.parent().unwrap_or(path);
    let mut values = Values::new();
    for (key, value) in entries {
        // Old editors write comments in other encodings, which harms nothing. In a value it does.
        ensure!(
            !is_malformed || !text[value.span()].contains(char::REPLACEMENT_CHARACTER),
            "{}: the value is not valid UTF-8; save the file in that encoding",
            place(key.span().start)
        );
        let value = setting_value(key.get_ref(), value.get_ref(), root, folder)
            .with_context(|| place(key.span().start))?;
        values.extend(value.map(|value| (key.into_inner().into_owned(), value)));
    }
    Ok(values)
}

/// Returns the text, and whether bytes that do not decode have been replaced in it.
fn read_text(path: &Path) -> anyhow::Result<(String, bool)> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= MAX_BYTES, "it is larger than 1 MiB");
    // This follows a byte order mark, so it also reads the UTF-16 that Windows tools write.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    Ok((text.into_owned(), is_malformed))
}

/// An empty value gives nothing, as an empty variable does.
fn setting_value(
    key: &str,
    value: &DeValue<'_>,
    root: &Command,
    folder: &Path,
) -> anyhow::Result<Option<OsString>> {
    let shown = Brief::value(key);
    ensure!(!value.is_table(), "`{shown}` is a section, but all settings go at the top level");
    // Commands may have flags of one name that accept different values, and the file serves all.
    let dry_run = dry_run::setting();
    let mut flags = settings(root);
    flags.push(&dry_run);
    flags.retain(|flag| flag.get_long() == Some(key));
    let Some(flag) = flags.first() else {
        let hint = match names::meant(key, root) {
            Some(Meant::Setting(name)) => format!("the nearest valid name is `{name}`"),
            Some(Meant::Flag(name)) => format!("--{name} can be given only as a flag"),
            None => "the settings are the flags for which --help shows a variable".to_owned(),
        };
        bail!("unknown setting `{shown}`; {hint}");
    };
    let bad_value = || format!("bad value for `{key}`");
    let text = as_flag_text(value).with_context(bad_value)?;
    if text.is_empty() {
        return Ok(None);
    }
    if matches!(flag.get_action(), ArgAction::SetTrue) {
        let is_on = parse::switch(&text).map_err(|why| anyhow!(why)).with_context(bad_value)?;
        return Ok(Some(is_on.to_string().into()));
    }
    flags.iter().try_for_each(|flag| check(flag, &text)).with_context(bad_value)?;
    Ok(Some(match flag.get_value_hint() {
        // A daemon's working directory is arbitrary, so paths are relative to the file.
        ValueHint::AnyPath | ValueHint::FilePath => folder.join(text).into(),
        _ => text.into(),
    }))
}

fn as_flag_text(value: &DeValue<'_>) -> anyhow::Result<String> {
    Ok(match value {
        DeValue::String(text) => text.trim().to_owned(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(switch) => switch.to_string(),
        DeValue::Array(items) => {
            let items = items.iter().map(|item| as_flag_text(item.get_ref()));
            items.collect::<anyhow::Result<Vec<_>>>()?.join(",")
        }
        other => bail!("expected a string, found a {}", other.type_str()),
    })
}

/// Runs the flag's own value parser on `text`.
fn check(flag: &Arg, text: &str) -> anyhow::Result<()> {
    let value = Arg::new("value").ignore_case(flag.is_ignore_case_set());
    let probe = Command::new("probe").arg(value.value_parser(flag.get_value_parser().clone()));
    let Err(error) = probe.try_get_matches_from(["probe", "--", text]) else { return Ok(()) };
    match (error.source(), error.get(ContextKind::ValidValue)) {
        (Some(reason), _) => bail!("{reason}"),
        (None, Some(choices)) => bail!("expected one of {choices}"),
        (None, None) => bail!("{}", error.kind()),
    }
}
