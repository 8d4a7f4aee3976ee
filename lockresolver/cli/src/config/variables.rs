//! The `LOCKTIDE_*` variables, as templates and environment files really set them.

use std::ffi::OsStr;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, ArgAction, Command};

use super::names::{self, Meant};
use super::{all_commands, dry_run, settings};
use crate::parse;

const PREFIX: &str = "LOCKTIDE_";

/// A variable with our prefix, in any case or with one slip in it, that is set to something.
pub struct Variable {
    pub name: String,
    /// The rest of the name, spelled as a flag.
    pub key: String,
    pub value: String,
}

pub fn ours() -> impl Iterator<Item = Variable> {
    std::env::vars_os().filter_map(|(name, value)| {
        let name = name.to_string_lossy().into_owned();
        let upper = name.to_uppercase();
        let splits = [PREFIX.len(), PREFIX.len() - 1, PREFIX.len() + 1];
        let splits = splits.into_iter().filter_map(|at| upper.split_at_checked(at));
        let slips = |prefix: &str| strsim::damerau_levenshtein(prefix, PREFIX);
        let (_, key) = splits.filter(|(it, _)| slips(it) <= 1).min_by_key(|(it, _)| slips(it))?;
        let key = key.to_lowercase().replace('_', "-");
        let value = parse::unquoted(&value.to_string_lossy()).to_owned();
        (!value.is_empty()).then_some(Variable { name, key, value })
    })
}

/// Makes `flag` read its variable without the quotes and white space that `docker --env-file` and
/// files from Windows leave. An empty one is unset: templates produce it for a value left out.
pub fn accept(flag: Arg) -> Arg {
    let Some(variable) = flag.get_env() else { return flag };
    let value = std::env::var(variable).ok();
    let flag = match flag.get_action() {
        ArgAction::SetTrue => flag.value_parser(parse::switch),
        _ => flag,
    };
    match value.as_deref().map(|value| (value, parse::unquoted(value))) {
        Some((_, "")) => flag.env(None),
        // The parser takes a variable only as it is. As the default, it ranks the same: below the
        // flag, and in place of the file's value.
        Some((value, tidied)) if value != tidied => {
            let tidied: &'static str = tidied.to_owned().leak();
            let is_shown = flag.get_action().takes_values();
            flag.env(None).default_value(tidied).hide_default_value(is_shown).required(false)
        }
        _ => flag.hide_env_values(true),
    }
}

/// Warns of each variable that was surely meant for us, and that nothing reads. The rest may be
/// another's: Kubernetes sets `LOCKTIDE_PORT` beside a service named locktide.
pub fn near_misses(root: &Command) -> Vec<String> {
    let flags = all_commands(root).into_iter().flat_map(Command::get_arguments);
    let known: Vec<_> = flags.filter_map(Arg::get_env).collect();
    let is_read =
        |it: &Variable| known.contains(&OsStr::new(&it.name)) || dry_run::is_meant(&it.key);
    let warning = |Variable { name, key, .. }| {
        Some(match names::meant(&key, root)? {
            Meant::Setting(flag) | Meant::Flag(flag @ "config") => {
                let meant = flag.to_uppercase().replace('-', "_");
                format!("{name} is ignored; did you mean {PREFIX}{meant}?")
            }
            Meant::Flag(flag) => format!("{name} is ignored; --{flag} can be given only as a flag"),
        })
    };
    ours().filter(|it| !is_read(it)).filter_map(warning).collect()
}

/// The parser blames a flag for a bad value even if the user typed no such flag.
pub fn take_the_blame(error: &mut clap::Error, root: &Command) {
    if !matches!(error.kind(), ErrorKind::ValueValidation | ErrorKind::InvalidValue) {
        return;
    }
    let (Some(ContextValue::String(blamed)), Some(ContextValue::String(value))) =
        (error.get(ContextKind::InvalidArg), error.get(ContextKind::InvalidValue))
    else {
        return;
    };
    let long = blamed.split(' ').next().and_then(|flag| flag.strip_prefix("--"));
    let variable = settings(root)
        .into_iter()
        .filter(|flag| flag.get_long() == long)
        .filter_map(Arg::get_env)
        .find(|variable| std::env::var(variable).is_ok_and(|set| parse::unquoted(&set) == value));
    if let Some(variable) = variable {
        let variable = variable.to_string_lossy().into_owned();
        error.insert(ContextKind::InvalidArg, ContextValue::String(variable));
    }
}
