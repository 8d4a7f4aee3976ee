//! The share of the simulation that every `cargo test` runs. CI and `cargo xtask prop` go further.

use std::fs;
use std::path::Path;

use locktide_sim::simulation::{Scenario, search};

#[test]
fn seeded_cases_keep_every_invariant_and_recover() {
    let totals = search(0..150).unwrap_or_else(|failure| panic!("{failure}"));
    assert_eq!(totals.cases, 150);
}

#[test]
fn a_seed_replays_exactly_and_so_does_its_printed_scenario() {
    for seed in 0..8 {
        let printed: Scenario = Scenario::from_seed(seed).to_string().parse().unwrap();
        let (first, second) = (Scenario::from_seed(seed).trace(), printed.trace());
        assert!(first.requests > 0);
        assert_eq!(first, second, "seed {seed}");
    }
}

#[test]
fn scenarios_that_have_caught_a_bug_pass() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("regressions");
    let files: Vec<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(!files.is_empty());
    for file in files {
        let scenario: Scenario = fs::read_to_string(&file).unwrap().parse().unwrap();
        assert_eq!(scenario.run().violation, None, "cargo xtask prop --replay {}", file.display());
    }
}

#[test]
fn coverage_names_what_never_occurred() {
    let missing = search(0..1).unwrap_or_else(|failure| panic!("{failure}")).coverage.missing();
    let generations = missing.iter().filter(|name| name.starts_with("PD generation"));
    assert_eq!(generations.count(), 1, "one case meets one generation of two: {missing:?}");
}

#[test]
fn a_broken_scenario_file_names_its_line() {
    let setup = Scenario::from_seed(0).to_string().lines().next().unwrap().to_owned();
    let text = format!("# comment\n{setup}\n{}", r#"{"after_ms":0,"action":{"Backup":"Burn"}}"#);
    let error = format!("{:#}", text.parse::<Scenario>().unwrap_err());
    assert!(error.starts_with("line 3: \"Burn\" is not one of [Start,"), "{error}");
}
