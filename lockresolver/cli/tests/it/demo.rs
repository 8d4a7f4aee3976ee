//! `locktide demo`.

use crate::harness::{locktide, project_file};

#[tokio::test]
async fn the_demo_tells_one_story_from_what_it_measured() {
    let (text, json) = tokio::join!(locktide("demo").run(), locktide("demo --json").run());
    let story = json.exits(0).json();
    let figure = |path: &str| story.pointer(path).and_then(|value| value.as_f64()).expect(path);

    assert_eq!(figure("/healthy/advancer_scans"), 0.0);
    assert_eq!(figure("/stuck/locks_left"), figure("/crash/locks"));
    let stall = figure("/stuck/after_seconds");
    for lag in ["checkpoint_seconds", "gc_safe_point_seconds"] {
        assert!(figure(&format!("/stuck/lags/{lag}")) >= stall, "{lag} did not stick: {story}");
        assert!(figure(&format!("/ending/lags/{lag}")) < stall / 2.0, "{lag} stays: {story}");
    }
    assert!((1.0..figure("/regions") / 100.0).contains(&figure("/cleared/scans")), "{story}");
    let settled = figure("/cleared/committed") + figure("/cleared/rolled_back");
    assert_eq!(settled, figure("/crash/clients"));
    assert_eq!(figure("/cleared/spared"), 1.0);
    assert!(figure("/ending/versions_dropped") > 0.0);
    assert!(figure("/reclaimed/bytes_after") < figure("/reclaimed/bytes_before") / 10.0, "{story}");

    let text = text.exits(0).prints(&[
        &format!("leave {} orphan locks", story["crash"]["locks"]),
        &format!("with {} lock scans", story["cleared"]["scans"]),
        &format!("all {} records", story["ending"]["records_intact"]),
    ]);
    assert_eq!(text.stderr, "");
    let is_shown = project_file("README.md").contains(&text.stdout);
    assert!(is_shown, "README.md should show what the demo prints:\n{}", text.stdout);
}
