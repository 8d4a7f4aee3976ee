//! The wall times as an SVG chart.
//!
//! They span two orders of magnitude, so the axis is logarithmic. That gives a bar's length no
//! meaning, so each time is a dot.

use super::results::{Client, Ending, Results, Series};
use super::table::outcome;

const WIDTH: f64 = 760.0;
const ROW: f64 = 17.0;
const AXIS_LEFT: f64 = 170.0;
const AXIS_WIDTH: f64 = 500.0;
const TICKS: [f64; 8] = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0];
const CAPTION: [&str; 2] = [
    "Median wall time of one GC round on the mock, on a log scale. Left is better.",
    "The floor replays the fewest requests that the work needs. “At N” is a client's concurrency.",
];
const GREY: &str = "#6b7280";

pub fn draw(results: &Results) -> String {
    let mut y = 4.0;
    let (mut grid, mut marks) = (String::new(), String::new());
    for line in CAPTION {
        y += ROW;
        marks += &text(12.0, y, &format!(r#"fill="{GREY}""#), line);
    }
    y += 1.6 * ROW;
    marks += &axis(y);
    for (workload, sweep) in &results.sweeps {
        y += 1.4 * ROW;
        marks += &text(12.0, y, r#"font-weight="bold""#, workload.title());
        let top = y + 6.0;
        for series in sweep.all_series() {
            // Its mock is another, so its time would mislead beside the rest.
            if series.client == Client::StretchedFloor {
                continue;
            }
            y += ROW;
            marks += &dot(&series, y);
        }
        grid.extend(TICKS.map(|tick| format!("M{:.0} {top:.0}V{:.0}", x(tick), y + 4.0)));
    }
    y += 1.4 * ROW;
    marks += &axis(y);
    let height = (y + ROW).round();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<path d="{grid}" stroke="#e5e7eb"/>
{marks}</svg>
"##
    )
}

fn axis(y: f64) -> String {
    let style = format!(r#"text-anchor="middle" fill="{GREY}""#);
    TICKS.map(|tick| text(x(tick), y, &style, &format!("{tick} s"))).concat()
}

fn dot(series: &Series<'_>, y: f64) -> String {
    let name = text(AXIS_LEFT - 14.0, y, r#"text-anchor="end""#, &series.client.to_string());
    let colour = match (series.ending(), series.client) {
        (Ending::Wrong(_), _) => {
            // At the left it would read as the fastest.
            return name + &label(AXIS_LEFT + AXIS_WIDTH + 6.0, y, GREY, "wrong result");
        }
        (_, Client::Floor | Client::StretchedFloor) => GREY,
        (_, Client::Locktide(_)) => "#1d4ed8",
        (_, Client::Go(_) | Client::Rust) => "#c2410c",
    };
    let (x, middle) = (x(series.seconds()), y - 4.0);
    let fill = if *series.ending() == Ending::Stopped { "white" } else { colour };
    let time = outcome(series.ending(), series.seconds());
    let circle = format!(
        r#"<circle cx="{x:.0}" cy="{middle:.0}" r="4.5" fill="{fill}" stroke="{colour}"/>"#
    );
    name + &circle + &label(x + 9.0, y, colour, &time)
}

/// Text over a white outline, so that no grid line runs through it. The two are drawn apart, since
/// a viewer that ignores `paint-order` would hide the text.
fn label(x: f64, y: f64, colour: &str, content: &str) -> String {
    let outline = r#"stroke="white" stroke-width="5" stroke-linejoin="round" aria-hidden="true""#;
    text(x, y, outline, content) + &text(x, y, &format!(r#"fill="{colour}""#), content)
}

fn x(seconds: f64) -> f64 {
    let (least, most) = (TICKS[0], TICKS[TICKS.len() - 1]);
    AXIS_LEFT + AXIS_WIDTH * (seconds.clamp(least, most) / least).ln() / (most / least).ln()
}

fn text(x: f64, y: f64, style: &str, content: &str) -> String {
    format!("<text x=\"{x:.0}\" y=\"{y:.0}\" {style}>{content}</text>\n")
}
