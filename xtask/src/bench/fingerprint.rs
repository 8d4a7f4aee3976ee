//! What a set of results was measured with, so that `--resume` never credits it to other code.
//!
//! xtask itself is left out: a change to the tables or the chart must not cost a new measurement.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// Programs and settings, by the names that an error gives them.
#[derive(Default, Deserialize, Serialize)]
pub struct Fingerprint(BTreeMap<String, String>);

impl Fingerprint {
    pub fn setting(mut self, name: &str, value: &str) -> Self {
        self.0.insert(name.to_owned(), value.to_owned());
        self
    }

    pub fn program(self, name: &str, path: &Path) -> Result<Self> {
        // The hash can change with the Rust release, but then so do the programs.
        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read(path).with_context(|| format!("cannot read {}", path.display()))?);
        Ok(self.setting(name, &format!("{:016x}", hasher.finish())))
    }

    /// Stores itself in `saved`, and fails if that holds a different one.
    pub fn record(self, saved: &mut Option<Self>) -> Result<()> {
        if let Some(saved) = saved {
            let names: BTreeSet<_> = self.0.keys().chain(saved.0.keys()).cloned().collect();
            let changed = names.into_iter().filter(|name| self.0.get(name) != saved.0.get(name));
            let changed = Vec::from_iter(changed).join(", ");
            ensure!(
                changed.is_empty(),
                "the saved results differ in {changed}; run again without --resume"
            );
        }
        *saved = Some(self);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_resume_only_with_the_same_programs_and_settings() {
        let program = tempfile::NamedTempFile::new().unwrap();
        let of = |code: &str, limit| {
            fs::write(&program, code).unwrap();
            let fingerprint = Fingerprint::default().setting("the limit", limit);
            fingerprint.program("locktide", program.path()).unwrap()
        };
        let mut saved = None;
        of("old", "120").record(&mut saved).unwrap();
        for (now, changed) in [
            (of("new", "120"), "locktide"),
            (of("old", "60"), "the limit"),
            (of("old", "120").setting("client-go", "1"), "client-go"),
            (Fingerprint::default().setting("the limit", "120"), "locktide"),
        ] {
            let error = now.record(&mut saved).unwrap_err().to_string();
            assert!(error.contains(&format!("differ in {changed};")), "{error}");
        }
        of("old", "120").record(&mut saved).unwrap();
    }
}
