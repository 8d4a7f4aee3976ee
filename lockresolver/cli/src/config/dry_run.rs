//! No variable or file that asks for a dry run may end in a real action.
//!
//! So this setting alone ignores precedence: any source can turn it on, and none can turn it off.
//! A command honours it by having a switch named `--dry-run`. One that has none is refused unless
//! it is listed here as changing nothing, so a new command is safe by default.

use anyhow::{Context, anyhow, ensure};
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::file::Values;
use super::variables::{self, Variable};
use crate::parse;

const FLAG: &str = "dry-run";

/// The commands that change no cluster, but for one of their own in memory.
const READ_ONLY: [&str; 7] =
    ["completions", "demo", "hold list", "locks list", "mock", "space", "status"];

/// Returns the setting as the file may hold it.
pub fn setting() -> Arg {
    Arg::new(FLAG).long(FLAG).env("LOCKTIDE_DRY_RUN").action(ArgAction::SetTrue)
}

/// Returns what asks for a dry run, if anything does.
pub fn source(file: &Values, replaced_file: &Values) -> anyhow::Result<Option<String>> {
    for Variable { name, key, value } in variables::ours() {
        if is_meant(&key) {
            let is_on = parse::switch(&value).map_err(|why| anyhow!(why));
            if is_on.with_context(|| format!("bad value for {name}"))? {
                return Ok(Some(name));
            }
        }
    }
    let files = [(file, "the config file"), (replaced_file, "the file that LOCKTIDE_CONFIG names")];
    let asking = files.iter().find(|(file, _)| file.get(FLAG).is_some_and(|value| value == "true"));
    Ok(asking.map(|(_, name)| format!("`{FLAG}` in {name}")))
}

/// Tells whether a variable's `key` means this setting. A slip in it must not cost data.
pub fn is_meant(key: &str) -> bool {
    let letters = key.replace('-', "");
    letters.starts_with("dry")
        || letters.contains("dryrun")
        || strsim::damerau_levenshtein(&letters, "dryrun") <= 1
}

/// Sets `flag` if it is the switch.
pub fn turn_on(flag: Arg) -> Arg {
    if flag.get_long() == Some(FLAG) { flag.env(None).default_value("true") } else { flag }
}

/// Refuses the chosen command if it would act although `source` asks for a dry run.
pub fn check(source: &str, mut command: &Command, mut matches: &ArgMatches) -> anyhow::Result<()> {
    let mut path = Vec::new();
    while let Some((name, below)) = matches.subcommand() {
        (command, matches) = (command.find_subcommand(name).context("no such command")?, below);
        path.push(name);
    }
    let path = path.join(" ");
    let has_switch = command.get_arguments().any(|flag| flag.get_long() == Some(FLAG));
    ensure!(
        has_switch || READ_ONLY.contains(&path.as_str()),
        "{source} asks for a dry run, but `locktide {path}` has none, and would change the \
         cluster; nothing was done. Unset it to go on, or try `locktide gc --dry-run`"
    );
    Ok(())
}
