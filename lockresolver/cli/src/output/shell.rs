//! Commands that can be pasted into a shell, whatever the names in them hold.

use std::path::Path;

use locktide_ops::client::Config;

use super::Escaped;

/// The flags that take a suggested command to the cluster that was examined.
#[derive(Debug)]
pub struct ClusterFlags {
    connection: Vec<Flag>,
    /// It may hold limits on load, which the next command should keep to.
    config_file: Option<Flag>,
    has_retention_variable: bool,
}

#[derive(Debug)]
struct Flag {
    name: &'static str,
    value: String,
    /// Whether a `LOCKTIDE_*` variable supplies it, and so will to the next command.
    is_inherited: bool,
}

impl ClusterFlags {
    pub fn repeating(config: &Config, config_file: Option<&Path>) -> Self {
        let file = |(name, path): (_, &Path)| Flag::new(name, path.display().to_string());
        let tls = config
            .tls
            .iter()
            .flat_map(|it| [("ca", &*it.ca), ("cert", &it.cert), ("key", &it.key)]);
        Self {
            connection: [Flag::new("pd", config.pd.join(","))]
                .into_iter()
                .chain(tls.map(file))
                .collect(),
            config_file: config_file.map(|path| file(("config", path))),
            has_retention_variable: variable("retention").is_some(),
        }
    }

    pub fn for_locktide(&self) -> String {
        let flags = self.connection.iter().chain(&self.config_file);
        flags.filter(|flag| !flag.is_inherited).map(Flag::spelled).collect()
    }

    /// `br` has the same connection flags, and reads none of our variables.
    pub fn for_br(&self) -> String {
        self.connection.iter().map(Flag::spelled).collect()
    }

    /// Returns what goes before `locktide run` so that no variable turns GC on.
    pub fn without_gc(&self) -> &'static str {
        if self.has_retention_variable { "LOCKTIDE_RETENTION= " } else { "" }
    }

    pub fn has_config_file(&self) -> bool {
        self.config_file.is_some()
    }
}

impl Flag {
    fn new(name: &'static str, value: String) -> Self {
        Self { name, is_inherited: variable(name).is_some_and(|it| it == value), value }
    }

    fn spelled(&self) -> String {
        format!(" --{} {}", self.name, quoted(&self.value))
    }
}

fn variable(flag: &str) -> Option<String> {
    std::env::var(format!("LOCKTIDE_{}", flag.to_uppercase())).ok().filter(|it| !it.is_empty())
}

/// Makes `word` one word to a shell.
pub fn quoted(word: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:,@".contains(&byte);
    if !word.is_empty() && word.bytes().all(is_plain) {
        word.to_owned()
    } else if Escaped(word).to_string() == word {
        format!("'{}'", word.replace('\'', r"'\''"))
    } else {
        // What may not reach the terminal is left to the shell to produce.
        let spell = |byte| match is_plain(byte) {
            true => char::from(byte).to_string(),
            false => format!("\\{byte:03o}"),
        };
        format!("$'{}'", word.bytes().map(spell).collect::<String>())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_becomes_one_printable_word() {
        for (name, word) in [
            ("ticdc-default-7", "ticdc-default-7"),
            ("", "''"),
            ("nightly dump; $HOME", "'nightly dump; $HOME'"),
            ("Ann's", r"'Ann'\''s'"),
            ("a\x1b'\n1", r"$'a\033\047\0121'"),
        ] {
            assert_eq!(quoted(name), word);
        }
    }
}
