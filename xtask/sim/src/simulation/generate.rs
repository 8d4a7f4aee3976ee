//! Which scenarios are drawn, and how often. The simplest value of each choice comes first.

use std::num::NonZeroU32;

use mockstore::Rpc;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{bool, option};

use super::choice::{Choice, Listed, choice};
use super::cluster_event::ClusterEvent;
use super::scenario::{
    Action, BackupCommand, Finish, Job, KEYS, Locking, Plan, Scenario, Setup, Step,
};

const MOST_STEPS: usize = 32;
/// How many of the listed calls are the resolver's.
const RESOLVER_CALLS: usize = 5;
/// And how many are reclaim's.
const RECLAIM_CALLS: usize = 4;

pub(super) fn scenario() -> impl Strategy<Value = Scenario> {
    let daemon = Just(Action::Start { job: Choice(Job::Daemon), retention_minutes: 10 });
    let faulty = || prop_oneof![3 => among_clients(), 2 => fault()];
    let steps = prop_oneof![
        1 => steps(daemon, healthy(), Just(Vec::new())),
        5 => steps(start(), step(among_clients()), last_round(among_clients)),
        14 => steps(start(), step(faulty()), last_round(fault)),
    ];
    (setup(), steps).prop_map(|(setup, steps)| Scenario { setup, steps })
}

fn setup() -> impl Strategy<Value = Setup> {
    let page_size = select(&[1024, 1, 2][..]).prop_filter_map("zero", NonZeroU32::new);
    let latency_ms = select(&[0, 0, 0, 300][..]);
    let traits = (bool::weighted(0.1), bool::weighted(0.2), bool::weighted(0.3));
    (choice(), 1..=4u8, vec(0..KEYS, 0..6), page_size, latency_ms, traits).prop_map(
        |(pd_api, stores, splits, page_size, latency_ms, (unary, inspects, littered))| Setup {
            pd_api,
            stores,
            splits,
            page_size,
            latency_ms,
            unary,
            inspects,
            littered,
        },
    )
}

/// Opens with a process, and often with a backup, which keeps GC from the locks that pin it.
fn steps(
    process: impl Strategy<Value = Action>,
    step: impl Strategy<Value = Step>,
    closing: impl Strategy<Value = Vec<Step>>,
) -> impl Strategy<Value = Vec<Step>> {
    let backup = option::weighted(0.4, Just(Action::Backup(Choice(BackupCommand::Start))));
    (backup, process, vec(step, 0..MOST_STEPS), closing).prop_map(
        |(backup, process, rest, closing)| {
            let opening = backup.into_iter().chain([process]).map(at_once);
            opening.chain(rest).chain(closing).collect()
        },
    )
}

/// Ages every lock past the retention and starts a round, so that GC meets them before the faults
/// stop. Reclaim may follow. An `action` comes in the middle of each.
fn last_round<S: Strategy<Value = Action>>(action: fn() -> S) -> impl Strategy<Value = Vec<Step>> {
    let once = |job, call, action, lasts_ms| {
        [
            at_once(Action::Start { job: Choice(job), retention_minutes: 10 }),
            Step { after_ms: 0, at: Some(call), action },
            Step { after_ms: lasts_ms, at: None, action: Action::Flush },
        ]
    };
    let reclaim_call = select(&Rpc::ALL[Rpc::ALL.len() - RECLAIM_CALLS..]).prop_map(Choice);
    let reclaim = option::weighted(0.3, (reclaim_call, action()));
    let round = (call(), action(), select(&[1_000, 13_000, 45_000][..]), reclaim);
    let round = round.prop_map(move |(call, action, lasts_ms, reclaim)| {
        let mut steps = vec![at_once(Action::Jump { seconds: 660 })];
        steps.extend(once(Job::GcOnce, call, action, lasts_ms));
        let reclaim = reclaim.map(|(call, action)| once(Job::ReclaimOnce, call, action, 25_000));
        steps.extend(reclaim.into_iter().flatten());
        steps
    });
    option::of(round).prop_map(Option::unwrap_or_default)
}

fn at_once(action: Action) -> Step {
    Step { after_ms: 0, at: None, action }
}

fn step(action: impl Strategy<Value = Action>) -> impl Strategy<Value = Step> {
    let after_ms = prop_oneof![
        12 => Just(0),
        7 => select(&[300, 1_000, 4_000][..]),
        3 => select(&[13_000, 13_000, 25_000, 45_000][..]),
    ];
    (after_ms, option::weighted(0.2, call()), action).prop_map(|(after_ms, at, action)| Step {
        after_ms,
        at,
        action,
    })
}

/// A healthy cluster that is busy with short transactions.
fn healthy() -> impl Strategy<Value = Step> {
    let complete = plan().prop_filter("it leaves locks", |plan| !plan.litters());
    let short = complete.prop_map(|plan| Plan { pace_ms: Some(100), lifetime: 100, ..plan });
    let action = prop_oneof![short.prop_map(Action::Begin), Just(Action::Flush)];
    (select(&[0, 300, 13_000][..]), action).prop_map(|(after_ms, action)| Step {
        after_ms,
        at: None,
        action,
    })
}

/// What happens on a cluster whose servers and network never fail.
fn among_clients() -> impl Strategy<Value = Action> {
    use ClusterEvent::{Merge, MergeUnderScan, MoveLeader, Split, SplitUnderScan};
    let reshapes = &[Merge, Split, MoveLeader, MergeUnderScan, SplitUnderScan];
    let reshape = select(&reshapes[..]).prop_map(Choice);
    prop_oneof![
        3 => Just(Action::Flush),
        4 => select(&[30, 300, 660, 660, 1260][..]).prop_map(|seconds| Action::Jump { seconds }),
        14 => plan().prop_map(Action::Begin),
        5 => (0..4u8, 1..8u8).prop_map(|(client, steps)| Action::StepClient { client, steps }),
        1 => (0..4u8).prop_map(|client| Action::Hold { client }),
        2 => start(),
        1 => choice().prop_map(Action::Backup),
        4 => cluster_event(reshape),
    ]
}

fn fault() -> impl Strategy<Value = Action> {
    let inject = (choice(), option::weighted(0.9, call()), 0..3u64, select(&[1, 1, 3, 500][..]));
    prop_oneof![
        2 => Just(Action::Heal),
        6 => cluster_event(choice()),
        5 => inject.prop_map(|(effect, on, after, times)| Action::Inject { effect, on, after, times }),
        3 => (0..3u8, choice(), 0..7u8)
            .prop_map(|(process, how, node)| Action::FailProcess { process, how, node }),
    ]
}

fn cluster_event(
    how: impl Strategy<Value = Choice<ClusterEvent>>,
) -> impl Strategy<Value = Action> {
    (how, 0..KEYS, 0..12u8).prop_map(|(how, key, node)| Action::Cluster { how, key, node })
}

fn start() -> impl Strategy<Value = Action> {
    let job = prop_oneof![2 => Just(Choice(Job::Daemon)), 3 => choice(), 1 => Just(Choice(Job::ResolveExpired))];
    (job, select(&[10, 10, 20][..]))
        .prop_map(|(job, retention_minutes)| Action::Start { job, retention_minutes })
}

fn call() -> impl Strategy<Value = Choice<Rpc>> {
    prop_oneof![select(&Rpc::ALL[..RESOLVER_CALLS]).prop_map(Choice), choice()]
}

fn plan() -> impl Strategy<Value = Plan> {
    let keys = (0..KEYS, vec(0..KEYS, 0..4), any::<bool>());
    // The longest TTL outlasts the retention, so that GC meets live transactions.
    let liveness = (select(&[3, 3, 20, 900][..]), bool::weighted(0.25));
    let pace_ms = option::weighted(0.4, select(&[100, 5_000, 20_000][..]));
    // The states that are hardest to judge lie around the commit point, late in the script.
    let share = || prop_oneof![1 => 0..=100u8, 2 => 45..85u8];
    let progress = (share(), pace_ms, prop_oneof![Just(100), share()]);
    let locking = prop_oneof![1 => Just(Choice(Locking::Optimistic)), 3 => choice()];
    let finish = prop_oneof![1 => Just(Choice(Finish::Async)), 5 => choice()];
    (keys, locking, finish, liveness, progress).prop_map(
        |(keys, locking, finish, liveness, progress)| {
            let (primary, others, primary_last) = keys;
            let ((ttl_seconds, heartbeats), (head_start, pace_ms, lifetime)) = (liveness, progress);
            Plan {
                primary,
                others,
                locking,
                finish,
                primary_last,
                ttl_seconds,
                heartbeats,
                head_start,
                pace_ms,
                lifetime,
            }
        },
    )
}
