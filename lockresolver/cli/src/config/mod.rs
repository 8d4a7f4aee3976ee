//! Layered configuration: flags beat `LOCKTIDE_*` variables, which beat the file.
//!
//! The argument parser is the only schema. A flag that has a variable is a *setting*, and its long
//! name is its key in the file. The file's values become the defaults of those flags, so the
//! parser applies the precedence, and a value is checked by the same code wherever it is written.

mod dry_run;
mod file;
mod names;
mod order;
mod variables;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{Arg, Command, Parser};

use self::file::Values;
use crate::exit::Exit;
use crate::output::{self, Brief};

/// The one flag with a variable that is not a setting: a file cannot name another file.
const CONFIG_FLAG: &str = "config";

/// Reads the process's arguments, its variables and the file that they name. Returns warnings
/// too, for the log that these settings describe.
///
/// When there is nothing to run, this prints the help or the mistake and returns the exit status.
pub fn load<P: Parser>() -> Result<(P, Vec<String>), Exit> {
    let refuse = |error| {
        output::print_error(&error);
        Exit::Usage
    };
    let schema = map_flags(P::command(), &spread_help);
    let arguments = order::command_first(&schema, std::env::args_os());
    let path = config_path(&schema, &arguments);
    let values = path.as_ref().map(|path| file::read(path, &schema));
    // The parser borrows its defaults for the life of the process.
    let values: &Values = Box::leak(values.transpose().map_err(refuse)?.unwrap_or_default().into());
    // `--config` replaces the variable's file, mistakes and all, but cannot turn its dry run off.
    let replaced = config_path(&schema, &arguments[..arguments.len().min(1)]);
    let replaced = replaced.filter(|it| Some(it) != path.as_ref());
    let replaced = replaced.and_then(|path| file::read(&path, &schema).ok()).unwrap_or_default();
    let dry_run = dry_run::source(values, &replaced).map_err(refuse)?;

    // The file comes first, because a flag that loses its variable no longer counts as a setting.
    let mut command =
        map_flags(schema.clone(), &|flag| variables::accept(default_from(values, flag)));
    if dry_run.is_some() {
        command = map_flags(command, &dry_run::turn_on);
    }
    let matches = command.try_get_matches_from(arguments).map_err(|it| report(it, &schema))?;
    let parsed = P::from_arg_matches(&matches).map_err(|it| report(it, &schema))?;
    if let Some(source) = dry_run {
        dry_run::check(&source, &schema, &matches).map_err(refuse)?;
    }
    Ok((parsed, variables::near_misses(&schema)))
}

/// Prints the help or the mistake that the parser stopped at.
fn report(mut error: clap::Error, schema: &Command) -> Exit {
    // With stdout or stderr closed there is nobody left to tell.
    if !error.use_stderr() {
        let _ = error.print();
        return Exit::Done;
    }
    variables::take_the_blame(&mut error, schema);
    for kind in [ContextKind::InvalidValue, ContextKind::InvalidArg, ContextKind::InvalidSubcommand]
    {
        let Some(ContextValue::String(text)) = error.get(kind).cloned() else { continue };
        let is_address = text.rsplit_once(':').is_some_and(|(_, it)| it.parse::<u16>().is_ok());
        if error.kind() == ErrorKind::UnknownArgument && is_address {
            let tip = "separate addresses with commas, and no spaces".into();
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip]));
        }
        error.insert(kind, ContextValue::String(Brief::value(&text).to_string()));
    }
    // The parser would echo a bad value as it is, control bytes and all.
    let _ = output::Stderr
        .write_all(Brief::message(&error.render().to_string()).to_string().as_bytes());
    Exit::Usage
}

/// Returns `root` and every command below it.
pub fn all_commands(root: &Command) -> Vec<&Command> {
    std::iter::once(root).chain(root.get_subcommands().flat_map(all_commands)).collect()
}

/// Returns the settings of all commands, because one file serves them all.
fn settings(root: &Command) -> Vec<&Arg> {
    let flags = all_commands(root).into_iter().flat_map(Command::get_arguments);
    flags.filter(|flag| is_setting(flag)).collect()
}

fn is_setting(flag: &Arg) -> bool {
    flag.get_env().is_some() && flag.get_id() != CONFIG_FLAG
}

fn map_flags(command: Command, change: &impl Fn(Arg) -> Arg) -> Command {
    command.mut_args(change).mut_subcommands(|subcommand| map_flags(subcommand, change))
}

/// Makes `--help` put a flag's text, variable and default on lines of their own. On one line, as
/// `-h` has them, they overflow a terminal.
fn spread_help(flag: Arg) -> Arg {
    match (flag.get_long_help(), flag.get_help().cloned()) {
        (None, Some(help)) => flag.long_help(help),
        _ => flag,
    }
}

/// Finds the file in a first, lenient pass. The second pass reports whatever this one ignores.
fn config_path(command: &Command, arguments: &[OsString]) -> Option<PathBuf> {
    let lenient = map_flags(command.clone().ignore_errors(true), &|flag| {
        if is_setting(&flag) { flag.env(None) } else { variables::accept(flag) }
    });
    lenient.try_get_matches_from(arguments).ok()?.remove_one(CONFIG_FLAG)
}

fn default_from(values: &'static Values, flag: Arg) -> Arg {
    match flag.get_long().and_then(|name| values.get(name)) {
        Some(value) if is_setting(&flag) => flag.default_value(value.as_os_str()).required(false),
        _ => flag,
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::commands::Cli;

    #[test]
    fn a_settings_variable_follows_from_its_flag() {
        for flag in settings(&Cli::command()) {
            let name = flag.get_long().unwrap().to_uppercase().replace('-', "_");
            assert_eq!(flag.get_env().unwrap(), format!("LOCKTIDE_{name}").as_str());
        }
    }
}
