use std::time::Duration;

use gcutil::{LockKind, TxnSafePoint};

use super::*;

const START: Timestamp = ms(10);
const NOW: Timestamp = ms(100);
const EXPIRED_ONLY: Policy = Policy::expired(NOW, NOW);
const ROLLED_BACK: Step = Step::Decided(Fate::Ended(Outcome::RolledBack));
const ABANDONED: Step = Step::Decided(Fate::Releasable);

const fn ms(physical: u64) -> Timestamp {
    Timestamp::new(physical << 18)
}

fn force() -> Policy {
    Policy::Force(TxnSafePoint::granted(NOW))
}

fn committed(at: u64) -> Step {
    Step::Decided(Fate::Ended(Outcome::Committed(ms(at))))
}

fn alive(until: u64) -> Step {
    Step::Decided(Fate::Alive { expires_at: ms(until) })
}

fn expired(key: &str) -> Lock {
    Lock::new(key.into(), "p".into(), START, LockKind::Put)
}

/// Alive until millisecond 511.
fn live(key: &str) -> Lock {
    edit(expired(key), |lock| lock.ttl = Duration::from_millis(500))
}

fn pessimistic(lock: Lock) -> Lock {
    edit(lock, |lock| lock.kind = LockKind::Pessimistic)
}

fn with_async(lock: Lock, min_commit: u64) -> Lock {
    edit(lock, |lock| (lock.async_commit, lock.min_commit_ts) = (true, ms(min_commit)))
}

fn async_primary(min_commit: u64, secondaries: &[&str]) -> Lock {
    let secondaries = secondaries.iter().map(|&key| key.into()).collect();
    edit(with_async(expired("p"), min_commit), |lock| lock.secondaries = secondaries)
}

fn edit(mut lock: Lock, change: impl FnOnce(&mut Lock)) -> Lock {
    change(&mut lock);
    lock
}

fn held(key: &str, min_commit: u64) -> SecondaryStatus {
    SecondaryStatus::Locked(vec![with_async(expired(key), min_commit)])
}

fn query_of(step: Step) -> StatusQuery {
    let Step::Ask(query) = step else { panic!("{step:?} is not a question") };
    query
}

fn first_query(observed: &Lock, policy: Policy) -> StatusQuery {
    query_of(Inquiry::new(observed, policy).unwrap().begin())
}

fn on_status(observed: &Lock, policy: Policy, status: TxnStatus) -> Result<Step> {
    Inquiry::new(observed, policy)?.after_status(&first_query(observed, policy), status)
}

fn on_secondaries(primary: &Lock, replies: &[SecondaryStatus]) -> Result<Step> {
    Inquiry::new(primary, force())?.after_secondaries(primary, replies).map(with_no_commit_found)
}

fn with_no_commit_found(step: Step) -> Step {
    match step {
        Step::LookForCommit { otherwise, .. } => *otherwise,
        other => other,
    }
}

#[track_caller]
fn assert_broken(step: Result<Step>) {
    assert_eq!(step.unwrap_err().kind(), ErrorKind::Protocol);
}

#[test]
fn a_lock_at_or_above_the_bound_is_never_asked_about() {
    let young = edit(expired("a"), |lock| lock.start_ts = NOW);
    for policy in [force(), EXPIRED_ONLY] {
        assert_eq!(Inquiry::new(&young, policy).err().unwrap().kind(), ErrorKind::InvalidInput);
    }
}

#[test]
fn force_ignores_the_ttl_and_expired_only_rolls_back_a_missing_primary_only_after_it() {
    let asked = |lock, policy| {
        let query = Inquiry::new(&lock, policy).unwrap().query();
        (query.expiry, query.rollback_if_missing, query.force_sync_commit)
    };
    assert_eq!(asked(live("a"), force()), (Expiry::Always, true, false));
    assert_eq!(asked(live("a"), EXPIRED_ONLY), (Expiry::At(NOW), false, false));
    assert_eq!(asked(expired("a"), EXPIRED_ONLY), (Expiry::At(NOW), true, false));
}

#[test]
fn no_question_can_end_a_primary_before_its_key_is_searched_for_a_commit() {
    let (observed, primary) = (expired("a"), expired("p"));
    for policy in [force(), EXPIRED_ONLY] {
        let inquiry = Inquiry::new(&observed, policy).unwrap();
        let look = look_for_commit(vec![primary.clone()], Step::Ask(inquiry.query()));
        assert_eq!(first_query(&observed, policy).expiry, Expiry::Never);
        assert_eq!(on_status(&observed, policy, TxnStatus::Locked(primary.clone())).unwrap(), look);
        assert_eq!(inquiry.begin_at(&primary), look);
        assert_eq!(inquiry.after_looking(Some(ms(20)), ROLLED_BACK).unwrap(), committed(20));
    }
}

#[test]
fn only_force_releases_a_pessimistic_lock_unasked() {
    let lock = pessimistic(live("a"));
    assert_eq!(Inquiry::new(&lock, force()).unwrap().begin(), ABANDONED);
    assert!(first_query(&lock, EXPIRED_ONLY).for_pessimistic_lock);
}

#[test]
fn a_recorded_outcome_is_obeyed_whatever_the_ttl() {
    let status = |outcome| on_status(&live("a"), EXPIRED_ONLY, TxnStatus::Decided(outcome));
    assert_eq!(status(Outcome::Committed(ms(20))).unwrap(), committed(20));
    assert_eq!(status(Outcome::RolledBack).unwrap(), ROLLED_BACK);
    assert_broken(status(Outcome::Committed(START)));
}

#[test]
fn the_primary_ttl_decides_and_not_the_observed_one() {
    for primary in [live("p"), with_async(live("p"), 12)] {
        assert_eq!(
            on_status(&expired("a"), EXPIRED_ONLY, TxnStatus::Locked(primary)).unwrap(),
            alive(511)
        );
    }
}

#[test]
fn a_primary_that_should_have_gone_or_is_a_stranger_is_an_error() {
    let observed = live("a");
    for (policy, primary) in [(force(), live("p")), (EXPIRED_ONLY, expired("p"))] {
        let inquiry = Inquiry::new(&observed, policy).unwrap();
        assert_broken(inquiry.after_status(&inquiry.query(), TxnStatus::Locked(primary)));
    }
    let other = edit(live("p"), |lock| lock.start_ts = ms(11));
    assert_broken(on_status(&live("a"), EXPIRED_ONLY, TxnStatus::Locked(other)));
}

#[test]
fn a_missing_primary_is_never_itself_a_rollback() {
    assert_eq!(on_status(&live("a"), EXPIRED_ONLY, TxnStatus::NotFound).unwrap(), alive(511));
    assert_broken(on_status(&expired("a"), EXPIRED_ONLY, TxnStatus::NotFound));
}

#[test]
fn nothing_recorded_frees_a_pessimistic_lock_and_decides_nothing() {
    let status = |lock| on_status(&lock, EXPIRED_ONLY, TxnStatus::NothingRecorded);
    assert_eq!(status(pessimistic(expired("a"))).unwrap(), ABANDONED);
    assert_broken(status(expired("a")));
}

#[test]
fn a_stale_primary_frees_only_an_expired_pessimistic_lock() {
    let status = |lock| on_status(&lock, EXPIRED_ONLY, TxnStatus::PrimaryMismatch).unwrap();
    assert_eq!(status(pessimistic(expired("a"))), ABANDONED);
    assert_eq!(status(pessimistic(live("a"))), alive(511));
    assert_eq!(status(expired("a")), Step::ReadRecord);
}

#[test]
fn a_shared_primary_without_a_record_is_barred_once_its_time_is_up() {
    let lock = expired("a");
    let inquiry = Inquiry::new(&lock, force()).unwrap();
    assert_eq!(inquiry.after_record(Some(Outcome::Committed(ms(20)))).unwrap(), committed(20));
    assert_eq!(inquiry.after_record(None).unwrap(), Step::RollBackPrimary);
    assert_eq!(
        Inquiry::new(&live("a"), EXPIRED_ONLY).unwrap().after_record(None).unwrap(),
        alive(511)
    );

    let after_rollback =
        |outcome| inquiry.after_rollback(&[SecondaryStatus::Decided(outcome)]).unwrap();
    assert_eq!(after_rollback(Outcome::RolledBack), ROLLED_BACK);
    assert_eq!(after_rollback(Outcome::Committed(ms(20))), committed(20));
    assert!(inquiry.after_rollback(&[held("p", 20)]).unwrap_err().is_transient());
}

#[test]
fn an_async_primary_whose_time_is_up_defers_to_its_secondaries() {
    for (primary, policy) in [(expired("p"), EXPIRED_ONLY), (live("p"), force())] {
        let primary = with_async(primary, 12);
        let step = on_status(&live("a"), policy, TxnStatus::Locked(primary.clone()));
        assert_eq!(step.unwrap(), Step::CheckSecondaries(primary));
    }
}

#[test]
fn a_complete_async_commit_takes_the_largest_timestamp_with_the_primary_counted() {
    let replies = [held("a", 12), held("b", 13)];
    assert_eq!(on_secondaries(&async_primary(15, &["a", "b"]), &replies).unwrap(), committed(15));
    assert_eq!(on_secondaries(&async_primary(11, &["a", "b"]), &replies).unwrap(), committed(13));
    assert_eq!(on_secondaries(&async_primary(15, &[]), &[]).unwrap(), committed(15));
}

#[test]
fn one_decided_secondary_outweighs_any_that_are_locked() {
    let primary = async_primary(15, &["a", "b", "c"]);
    let fallen_back =
        SecondaryStatus::Locked(vec![edit(expired("c"), |l| l.min_commit_ts = ms(99))]);
    let settlements =
        [(Outcome::RolledBack, ROLLED_BACK), (Outcome::Committed(ms(15)), committed(15))];
    for (outcome, step) in settlements {
        let decided = SecondaryStatus::Decided(outcome);
        let replies = [held("a", 12), decided.clone(), decided, fallen_back.clone()];
        assert_eq!(on_secondaries(&primary, &replies).unwrap(), step);
    }
}

#[test]
fn a_fallback_is_decided_by_the_primary_alone_and_only_once() {
    let primary = async_primary(15, &["a", "b"]);
    let replies = [held("a", 12), SecondaryStatus::Locked(vec![expired("b")])];
    let query = query_of(on_secondaries(&primary, &replies).unwrap());
    assert!(query.force_sync_commit);
    let inquiry = Inquiry::new(&primary, force()).unwrap();
    assert_broken(inquiry.after_status(&query, TxnStatus::Locked(primary.clone())));
}

#[test]
fn secondaries_that_contradict_each_other_decide_nothing() {
    let primary = async_primary(15, &["a", "b"]);
    let commit = |at| SecondaryStatus::Decided(Outcome::Committed(ms(at)));
    let other = edit(with_async(expired("b"), 12), |lock| lock.start_ts = ms(11));
    let contradictions = [
        vec![commit(20), SecondaryStatus::Decided(Outcome::RolledBack)],
        vec![commit(20), commit(21)],
        vec![commit(20), held("b", 21)],
        vec![held("a", 12), SecondaryStatus::Locked(vec![other])],
        vec![held("a", 12)],
    ];
    for replies in contradictions {
        assert_broken(on_secondaries(&primary, &replies));
    }
    assert_broken(on_secondaries(&async_primary(0, &[]), &[]));
}
