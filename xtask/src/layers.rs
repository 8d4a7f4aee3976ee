//! The crate graph, as a rule that CI enforces.
//!
//! The GC worker and the advancer meet only in `gcutil`: neither knows the other, nor how a
//! cluster is reached. One convenient dependency would undo that, so every edge is listed
//! here. Tests and examples are exempt, since they run the real stack on mockstore.

use anyhow::{Result, ensure};

use crate::metadata::{Metadata, Package};

const GCUTIL: &str = "locktide-gcutil";
const GCWORKER: &str = "locktide-gcworker";
const RECLAIM: &str = "locktide-reclaim";
const JANITOR: &str = "locktide-janitor";
const ADVANCER: &str = "locktide-advancer";
const PROTO: &str = "locktide-proto";
const CLIENT: &str = "locktide-client";
const RESOLVER: &str = "locktide-lockresolver";
const MOCKSTORE: &str = "locktide-mockstore";
const OPS: &str = "locktide-ops";

/// Each crate, and those of ours that it may depend on.
const LAYERS: &[(&str, &[&str])] = &[
    (GCUTIL, &[]),
    (GCWORKER, &[GCUTIL]),
    (RECLAIM, &[GCUTIL]),
    (JANITOR, &[GCUTIL]),
    (ADVANCER, &[GCUTIL]),
    (PROTO, &[]),
    (CLIENT, &[GCUTIL, PROTO]),
    (RESOLVER, &[GCUTIL, CLIENT]),
    (MOCKSTORE, &[GCUTIL, PROTO]),
    (OPS, &[GCUTIL, GCWORKER, RECLAIM, JANITOR, ADVANCER, CLIENT, RESOLVER]),
    ("locktide", &[OPS, MOCKSTORE]),
    (
        "locktide-sim",
        &[
            GCUTIL, GCWORKER, RECLAIM, JANITOR, ADVANCER, PROTO, CLIENT, RESOLVER, MOCKSTORE,
            "xtask",
        ],
    ),
    ("xtask", &[]),
];

/// The crates that speak only in domain types, and so have no use for gRPC or protobuf.
const ABOVE_THE_WIRE: &[&str] = &[GCUTIL, GCWORKER, RECLAIM, JANITOR, ADVANCER, RESOLVER, OPS];

pub fn run() -> Result<()> {
    let packages = Metadata::load()?.packages;
    let violations: Vec<_> = packages.iter().flat_map(violations).collect();
    ensure!(violations.is_empty(), "the crate graph is broken:\n{}", violations.join("\n"));
    println!("{} crates keep to their layers", packages.len());
    Ok(())
}

fn allowed_below(name: &str) -> Option<&'static [&'static str]> {
    LAYERS.iter().find(|(layer, _)| *layer == name).map(|(_, allowed)| *allowed)
}

fn violations(package: &Package) -> Vec<String> {
    let name = package.name.as_str();
    let Some(allowed) = allowed_below(name) else {
        return vec![format!("{name} has no layer; give it one in xtask/src/layers.rs")];
    };
    let is_forbidden = |dependency: &str| match allowed_below(dependency) {
        Some(_) => !allowed.contains(&dependency),
        None => ABOVE_THE_WIRE.contains(&name) && is_wire_crate(dependency),
    };
    package
        .dependencies
        .iter()
        .filter(|dependency| !dependency.is_dev() && is_forbidden(&dependency.name))
        .map(|dependency| format!("{name} must not depend on {}", dependency.name))
        .collect()
}

fn is_wire_crate(name: &str) -> bool {
    name.starts_with("tonic") || name.starts_with("prost")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn check(name: &str, dependency: &str, kind: Option<&str>) -> Vec<String> {
        let dependencies = json!([{"name": dependency, "kind": kind}]);
        let package = json!({"name": name, "version": "1.0.0", "dependencies": dependencies});
        violations(&serde_json::from_value(package).unwrap())
    }

    #[test]
    fn the_gc_worker_may_not_know_the_advancer() {
        assert_eq!(
            check(GCWORKER, ADVANCER, None),
            ["locktide-gcworker must not depend on locktide-advancer"]
        );
        assert_eq!(check(GCWORKER, ADVANCER, Some("build")).len(), 1);
        assert!(check(GCWORKER, GCUTIL, None).is_empty());
    }

    #[test]
    fn grpc_stays_below_the_resolver() {
        assert_eq!(check(GCUTIL, "tonic", None).len(), 1);
        assert_eq!(check(RESOLVER, "prost-types", None).len(), 1);
        assert!(check(CLIENT, "tonic", None).is_empty());
    }

    #[test]
    fn tests_may_use_any_layer() {
        assert!(check(GCUTIL, MOCKSTORE, Some("dev")).is_empty());
    }

    #[test]
    fn a_new_crate_needs_a_layer() {
        assert!(check("locktide-extra", GCUTIL, None)[0].contains("has no layer"));
    }
}
