//! The direction of the crate's imports, as `lib.rs` states it.

use std::fs;
use std::path::{Path, PathBuf};

const BOTTOM_UP: [&str; 6] = ["model", "net", "cluster", "server", "control", "plant"];

fn files(path: PathBuf) -> Vec<PathBuf> {
    match fs::read_dir(&path) {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path],
    }
}

#[test]
fn no_module_imports_one_above_it() {
    for (height, layer) in BOTTOM_UP.iter().enumerate() {
        for file in files(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(layer)) {
            let source = fs::read_to_string(&file).unwrap();
            let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
            for path in code.flat_map(|line| line.split("crate::").skip(1)) {
                let is_below = BOTTOM_UP[..=height].iter().any(|lower| path.starts_with(lower));
                assert!(is_below, "{} imports crate::{path}", file.display());
            }
        }
    }
}
