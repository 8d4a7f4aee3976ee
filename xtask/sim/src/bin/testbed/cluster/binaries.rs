//! Finding `pd-server` and `tikv-server`, which this project neither ships nor builds.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::process::Command;

const HOW_TO_GET_THEM: &str = "\
TiUP (https://tiup.io) installs both servers:
    tiup install pd:v8.5.6 tikv:v8.5.6
Then put them on the PATH, or add:
    --bin ~/.tiup/components/pd/v8.5.6 --bin ~/.tiup/components/tikv/v8.5.6";

#[derive(clap::Args)]
pub struct Search {
    /// A folder that holds pd-server, tikv-server or both. May be repeated [default: the PATH]
    #[arg(long, value_name = "DIR")]
    bin: Vec<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Binaries {
    pub pd: PathBuf,
    pub tikv: PathBuf,
    /// What `pd` is upgraded to.
    pub new_pd: Option<PathBuf>,
}

impl Search {
    pub fn find(&self) -> Result<Binaries> {
        Ok(Binaries { pd: self.one("pd-server")?, tikv: self.one("tikv-server")?, new_pd: None })
    }

    /// A folder that was named is not backed by the PATH, which could hold another version.
    fn one(&self, name: &str) -> Result<PathBuf> {
        let (found, place) = match self.bin.is_empty() {
            true => (on_the_path(name), "on the PATH".to_owned()),
            false => (first_in(self.bin.iter().cloned(), name), format!("in {:?}", self.bin)),
        };
        found.with_context(|| format!("there is no {name} {place}\n{HOW_TO_GET_THEM}"))
    }
}

pub fn on_the_path(name: &str) -> Option<PathBuf> {
    first_in(env::split_paths(&env::var_os("PATH")?), name)
}

fn first_in(folders: impl Iterator<Item = PathBuf>, name: &str) -> Option<PathBuf> {
    std::path::absolute(folders.map(|folder| folder.join(name)).find(|file| file.is_file())?).ok()
}

impl Binaries {
    /// Says which builds these are, in the servers' own words.
    pub async fn describe(&self) -> Result<String> {
        let (pd, tikv) = (about(&self.pd).await?, about(&self.tikv).await?);
        let [pd, tikv, profile] = [(&pd, VERSION), (&tikv, VERSION), (&tikv, "Profile:")]
            .map(|(text, label)| field(text, label).unwrap_or("unknown"));
        Ok(format!("PD {pd} and TiKV {tikv} (build profile: {profile})"))
    }
}

const VERSION: &str = "Release Version:";

async fn about(server: &Path) -> Result<String> {
    let output = Command::new(server).arg("--version").output().await;
    let output = output.with_context(|| format!("cannot start {}", server.display()))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

fn field<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(label)).map(str::trim)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn each_server_may_have_a_folder_of_its_own_and_a_missing_one_says_how_to_get_it() {
        let folders = [tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap()];
        let search = Search { bin: folders.iter().map(|folder| folder.path().into()).collect() };
        fs::write(search.bin[0].join("pd-server"), "").unwrap();

        let error = search.find().unwrap_err().to_string();
        assert!(error.starts_with("there is no tikv-server in ["), "{error}");
        assert!(error.contains("tiup install"), "{error}");

        fs::write(search.bin[1].join("tikv-server"), "").unwrap();
        assert_eq!(search.find().unwrap().tikv, search.bin[1].join("tikv-server"));
    }
}
