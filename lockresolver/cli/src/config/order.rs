//! Flags may come before the command, as in `pd-ctl -u ADDR store`.

use std::ffi::OsString;

use clap::Command;

use super::all_commands;

/// Moves the flags that precede a command's last word to just after it, where the parser wants them.
pub fn command_first(root: &Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut arguments = arguments.peekable();
    let (mut words, mut flags) = (Vec::from_iter(arguments.next()), Vec::new());
    let mut command = root;
    while command.has_subcommands() {
        // With no command there is nothing to run, and that is the mistake to report.
        let Some(argument) = arguments.next() else { return words };
        if let Some(below) = command.find_subcommand(&argument) {
            command = below;
            words.push(argument);
        } else if let Some(needs_value) = needs_value(root, &argument.to_string_lossy()) {
            flags.push(argument);
            flags.extend(arguments.next_if(|_| needs_value));
        } else {
            // It asks for help or is a mistake, and the parser will stop there.
            return words.into_iter().chain([argument]).chain(arguments).chain(flags).collect();
        }
    }
    words.into_iter().chain(flags).chain(arguments).collect()
}

/// Tells whether the next argument is the value of this one, if this one is a flag of any command.
fn needs_value(root: &Command, argument: &str) -> Option<bool> {
    let mut flags = all_commands(root).into_iter().flat_map(Command::get_arguments);
    let (flag, has_value) = match argument.strip_prefix("--") {
        Some(long) => {
            let name = long.split('=').next()?;
            let is_it = |names: Vec<&str>| names.contains(&name);
            let flag = flags.find(|flag| flag.get_long_and_visible_aliases().is_some_and(is_it));
            (flag?, name != long)
        }
        None => {
            let mut letters = argument.strip_prefix('-')?.chars();
            let short = letters.next()?;
            (flags.find(|flag| flag.get_short() == Some(short))?, letters.next().is_some())
        }
    };
    Some(flag.get_action().takes_values() && !has_value)
}
