//! The schedule, the verdicts and the guards on saved results, on made-up runs.

use std::path::Path;

use clap::{Parser, ValueEnum};

use super::results::{Client, Ending, GO_DEFAULT, Results, Run, Sweep};
use super::schedule::{Schedule, Step};
use super::workload::Workload;
use super::{Args, chart, page, table, verdict};
use crate::Task;

const GO: Client = Client::Go(GO_DEFAULT);

const OURS: [Client; 4] = [Client::StretchedFloor, Client::Floor, Client::TUNED, Client::DEFAULT];

const FULL: Schedule = Schedule { runs: 5, slow_runs: 3, has_peers: true };

fn played(workload: Workload, play: impl FnMut(Client) -> (Ending, f64)) -> Results {
    played_on(FULL, workload, play)
}

/// Follows `schedule` to its end, with `play` standing in for the clients.
fn played_on(
    schedule: Schedule,
    workload: Workload,
    mut play: impl FnMut(Client) -> (Ending, f64),
) -> Results {
    let mut sweep = Sweep { is_complete: true, ..Sweep::default() };
    let mut run = |client| {
        let (ending, seconds) = play(client);
        Run {
            client,
            ending,
            seconds,
            cpu_seconds: Some(seconds),
            peak_mib: Some(20.0),
            mock_cpu_seconds: 0.0,
            other_cpu_seconds: None,
            requests: [("CheckTxnStatus".to_owned(), workload.transactions())].into(),
        }
    };
    while let Some(step) = schedule.next(workload, &sweep) {
        match step {
            Step::Trial(client) => sweep.trials.push(run(client)),
            Step::Run(client) => sweep.runs.push(run(client)),
            Step::Baseline(client) => sweep.baselines.push(run(client)),
        }
    }
    Results { sweeps: [(workload, sweep)].into(), ..Results::default() }
}

fn run_counts(sweep: &Sweep) -> Vec<(Client, usize)> {
    sweep.all_series().iter().map(|series| (series.client, series.runs.len())).collect()
}

fn met(results: &Results) -> Vec<bool> {
    let verdicts = verdict::judge(results, results.sweeps.keys().copied());
    verdicts.iter().map(|verdict| verdict.is_met).collect()
}

fn args(options: &str) -> Args {
    match Task::parse_from(["xtask", "bench"].into_iter().chain(options.split_whitespace())) {
        Task::Bench(args) => args,
        _ => unreachable!("the task is named above"),
    }
}

/// Whether a run with `options` may start, with every workload saved as `schedule` leaves it.
fn may_start(options: &str, schedule: Schedule) -> bool {
    let sweeps = Workload::value_variants()
        .iter()
        .flat_map(|&workload| played_on(schedule, workload, |_| (Ending::Right, 1.0)).sweeps);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("saved.json");
    Results { sweeps: sweeps.collect(), ..Results::default() }.save(&path).unwrap();
    args(options).starting_results(&path).is_ok()
}

fn wrong() -> Ending {
    Ending::Wrong("locks left: 1".to_owned())
}

#[test]
fn client_go_runs_at_its_best_sound_setting_and_a_slow_peer_runs_less() {
    let results = played(Workload::Clean, |client| match client {
        Client::Go(512) => (wrong(), 1.0),
        Client::Go(256) => (Ending::Right, 2.0),
        _ => (Ending::Right, 20.0),
    });
    let sweep = &results.sweeps[&Workload::Clean];
    let tried: Vec<_> = sweep.trials.iter().map(|run| run.client).collect();
    assert_eq!(tried, [64, 128, 256, 512, 782].map(Client::Go));
    let peers = [(Client::Go(256), 5), (GO, 3), (Client::Rust, 1)];
    assert_eq!(run_counts(sweep), [&OURS.map(|client| (client, 5))[..], &peers].concat());
}

#[test]
fn the_runner_up_takes_over_from_a_setting_that_goes_wrong_later() {
    let mut runs_at_512 = 0;
    let results = played(Workload::Clean, |client| match client {
        Client::Go(512) => {
            runs_at_512 += 1;
            (if runs_at_512 == 3 { wrong() } else { Ending::Right }, 1.5)
        }
        Client::Go(256) => (Ending::Right, 2.0),
        _ => (Ending::Right, if client.is_peer() { 20.0 } else { 1.0 }),
    });
    let best = results.sweeps[&Workload::Clean].best_peer().unwrap();
    assert_eq!((best.client, best.runs.len()), (Client::Go(256), 5));
    assert!(!met(&results)[0]);
}

#[test]
fn the_best_peer_is_never_judged_by_one_run() {
    let peer_runs = |rust_seconds| {
        let results = played_on(Schedule { slow_runs: 1, ..FULL }, Workload::Huge, |client| {
            (Ending::Right, if client == Client::Rust { rust_seconds } else { 14.0 })
        });
        run_counts(&results.sweeps[&Workload::Huge]).split_off(OURS.len())
    };
    assert_eq!(peer_runs(2.0), [(GO, 1), (Client::Rust, 5)]);
    assert_eq!(peer_runs(20.0), [(GO, 3), (Client::Rust, 1)]);
}

#[test]
fn the_clients_take_turns_and_trials_enter_no_median() {
    let mut order = Vec::new();
    let results = played(Workload::CrashedWide, |client| {
        order.push(client);
        let seconds = [0.5, 0.6, 0.7].get(order.len() - 1).copied();
        (Ending::Right, seconds.unwrap_or(order.len() as f64))
    });
    let turn = [&OURS[..], &[Client::Go(64), GO]].concat();
    assert_eq!(order[3..16], [&turn[..], &[Client::Rust], &turn[..]].concat());
    let series = results.sweeps[&Workload::CrashedWide].series(Client::Go(64)).unwrap();
    assert_eq!(series.spread(|run| Some(run.seconds)).unwrap().0, 8.0);
    assert_eq!(series.seconds(), series.runs[2].seconds);
    assert!(table::sweeps(&results).contains("trials took 0.50 s at 64, 0.60 s at 128"));
}

#[test]
fn a_stopped_peer_is_a_bound_and_a_wrong_one_does_not_count() {
    let results = played(Workload::Crashed, |client| match client {
        GO => (Ending::Stopped, 120.0),
        Client::Rust => (wrong(), 0.1),
        Client::StretchedFloor => (Ending::Right, 8.0),
        _ => (Ending::Right, 2.0),
    });
    assert_eq!(run_counts(&results.sweeps[&Workload::Crashed])[4..], [(GO, 1), (Client::Rust, 1)]);
    assert_eq!(met(&results), [true; 4]);
    let shown = table::targets(&verdict::judge(&results, [Workload::Crashed].into_iter()));
    assert!(shown.contains("over 60.0× (client-go, which can use only 8 workers here)"), "{shown}");
}

#[test]
fn every_figure_of_a_stopped_run_is_shown_as_a_bound() {
    let play = |client: Client| {
        if client.is_peer() { (Ending::Stopped, 120.0) } else { (Ending::Right, 6.0) }
    };
    let shown = table::sweeps(&played(Workload::Crashed, play));
    for row in [
        "| client-go, default | 1 | over 120 s | ≥ 120.00 | ≥ 20 | ≥ 0.00 |",
        "| client-go, default | ≥ 20,000 | ≥ 0 |",
        "| locktide at 64 | 5 | 6.00 | 6.00 | 20 | 0.00 |",
        "| locktide at 64 | 20,000 | 0 |",
    ] {
        assert!(shown.contains(row), "no {row} in {shown}");
    }
    let verdicts = verdict::judge(&played(Workload::Clean, play), [Workload::Clean].into_iter());
    assert_eq!(verdicts[1].measured, "under 0.05");
}

#[test]
fn a_slow_wrong_or_unfinished_locktide_misses() {
    let with = |client, ours: (Ending, f64)| {
        played(Workload::Crashed, |other| match other {
            _ if other == client => ours.clone(),
            GO | Client::Rust => (Ending::Right, 25.0),
            Client::StretchedFloor => (Ending::Right, 4.0),
            _ => (Ending::Right, 1.0),
        })
    };
    assert_eq!(met(&with(Client::TUNED, (Ending::Right, 2.1))), [true, false, true, true]);
    assert_eq!(met(&with(Client::TUNED, (Ending::Right, 2.6))), [false, false, true, true]);
    assert_eq!(met(&with(Client::DEFAULT, (wrong(), 1.0))), [false; 4]);

    let mut results = with(Client::TUNED, (Ending::Right, 1.0));
    results.sweeps.get_mut(&Workload::Crashed).unwrap().runs[2].requests.clear();
    assert_eq!(met(&results), [true, true, false, true]);
    results.sweeps.get_mut(&Workload::Crashed).unwrap().is_complete = false;
    assert_eq!(met(&results), [false; 4]);
}

#[test]
fn each_target_of_a_clean_sweep_can_be_missed_alone() {
    let with = |client, spoil: fn(&mut [&mut Run])| {
        let mut results = played(Workload::Clean, |client| {
            (
                Ending::Right,
                if client.is_peer() || client == Client::StretchedFloor { 4.0 } else { 1.0 },
            )
        });
        let runs = &mut results.sweeps.get_mut(&Workload::Clean).unwrap().runs;
        runs.iter_mut().for_each(|run| run.requests = [("ScanLock".to_owned(), 100_000)].into());
        spoil(&mut Vec::from_iter(runs.iter_mut().filter(|run| run.client == client)));
        met(&results)
    };
    assert_eq!(with(Client::TUNED, |_| {}), [true; 6]);
    let costly =
        with(Client::TUNED, |runs| runs.iter_mut().for_each(|run| run.cpu_seconds = Some(1.3)));
    assert_eq!(costly, [true, false, true, true, true, true]);
    let floorless = with(Client::Floor, |runs| runs[4].ending = Ending::Stopped);
    assert_eq!(floorless, [true, true, false, true, true, false]);
    let rescanning =
        with(Client::TUNED, |runs| *runs[4].requests.get_mut("ScanLock").unwrap() += 1);
    assert_eq!(rescanning, [true, true, true, false, true, true]);
    let large = with(Client::TUNED, |runs| runs[2].peak_mib = Some(101.0));
    assert_eq!(large, [true, true, true, true, false, true]);
}

#[test]
fn the_mock_is_the_bottleneck_if_a_faster_machine_would_save_the_floor_much() {
    let judged = |stretched: (Ending, f64)| {
        let results = played(Workload::Huge, |client| match client {
            Client::StretchedFloor => stretched.clone(),
            _ => (Ending::Right, 1.0),
        });
        let verdict = verdict::judge(&results, [Workload::Huge].into_iter()).pop().unwrap();
        (verdict.measured, verdict.is_met)
    };
    assert_eq!(judged((Ending::Right, 3.2)), ("20%".to_owned(), true));
    assert_eq!(judged((Ending::Right, 2.8)), ("30%".to_owned(), false));
    assert!(!judged((Ending::Stopped, 120.0)).1);
}

#[test]
fn the_median_of_an_even_number_of_runs_lies_between_the_middle_two() {
    let mut times = [9.0, 1.0, 4.0, 2.0].into_iter();
    let results = played_on(Schedule { runs: 4, ..FULL }, Workload::Huge, |client| {
        (Ending::Right, if client == Client::TUNED { times.next().unwrap() } else { 1.0 })
    });
    assert_eq!(results.sweeps[&Workload::Huge].series(Client::TUNED).unwrap().seconds(), 3.0);
}

#[test]
fn a_million_regions_are_judged_by_the_smaller_runs_between_them() {
    let with = |baseline: (Ending, f64)| {
        let turn = [
            (Client::TUNED, baseline),
            (Client::TUNED, (Ending::Right, 24.0)),
            (Client::DEFAULT, (Ending::Right, 40.0)),
        ];
        let mut turns = turn.into_iter().cycle();
        played(Workload::Million, |client| {
            let (due, outcome) = turns.next().unwrap();
            assert_eq!(client, due);
            outcome
        })
    };
    let results = with((Ending::Right, 2.0));
    assert_eq!(results.sweeps[&Workload::Million].baselines.len(), 5);
    assert_eq!(met(&results), [true, true]);
    assert!(table::sweeps(&results).contains("just before each run: 2.00."));
    assert_eq!(met(&with((Ending::Right, 1.9))), [true, false]);
    assert_eq!(met(&with((Ending::Stopped, 120.0))), [true, false]);
}

#[test]
fn a_long_quiet_run_does_not_hide_the_load_on_a_short_one() {
    let mut results = played(Workload::Crashed, |_| (Ending::Right, 1.0));
    let runs = &mut results.sweeps.get_mut(&Workload::Crashed).unwrap().runs;
    runs[0].other_cpu_seconds = Some(0.8);
    (runs[1].seconds, runs[1].other_cpu_seconds) = (100.0, Some(-10.0));
    let shown = table::conditions(&results);
    assert!(shown.contains("0.40 cores in the mean run, and 0.80 in the worst"), "{shown}");
}

#[test]
fn only_the_marked_part_of_the_page_changes() {
    let part =
        |name, text| format!("<!-- cargo xtask bench --docs: {name} -->\n\n{text}\n\n<!-- end -->");
    let page = |text| format!("head\n{}\nprose\n{}\n", part("a", text), part("b", "kept"));
    assert_eq!(page::fill(&page("old"), "a", "new\n").unwrap(), page("new"));
    assert!(page::fill(&page("old"), "c", "new").is_err());
}

#[test]
fn a_partial_run_does_not_replace_whole_results() {
    let path = |options| args(options).results_path(Path::new(""));
    assert_eq!(path("--check --slow-runs 1"), Path::new("bench.json"));
    assert!(may_start("", FULL));
    for partial in ["--workload clean", "--no-peers", "--runs 1", "--part backup"] {
        assert!(![path(""), path("--part sweep")].contains(&path(partial)), "{partial}");
        assert!(!may_start(partial, FULL), "{partial}");
        assert!(may_start(&format!("{partial} --resume"), FULL), "{partial}");
        assert!(may_start(partial, Schedule { has_peers: false, ..FULL }), "{partial}");
    }
}

#[test]
fn the_page_takes_only_a_whole_sweep() {
    let without_peers = Schedule { has_peers: false, ..FULL };
    for options in ["--workload clean", "--workload clean --resume", "--no-peers"] {
        assert!(!may_start(&format!("--docs {options}"), without_peers), "{options}");
    }
    for options in ["", "--resume", "--part sweep", "--part backup"] {
        assert!(may_start(&format!("--docs {options}"), without_peers), "{options}");
    }
    assert!(may_start("--docs --workload clean --resume", FULL));
}

#[test]
fn the_chart_keeps_short_times_apart_and_gives_a_wrong_run_no_dot() {
    let results = played(Workload::Huge, |client| match client {
        Client::Floor => (Ending::Right, 0.2),
        Client::Locktide(_) => (Ending::Right, 0.3),
        _ => (Ending::Wrong("locks left".to_owned()), 0.1),
    });
    let svg = chart::draw(&results);
    let places = svg.split("<circle cx=\"").skip(1).map(|dot| dot.split('"').next().unwrap());
    let places: Vec<u32> = places.map(|x| x.parse().unwrap()).collect();
    assert!(matches!(places[..], [floor, tuned, _] if floor < tuned), "{places:?}");
    assert!(svg.contains("wrong result"));
}
