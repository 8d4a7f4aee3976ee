//! The order of a round's steps, and what each failure stops, against mocks of the traits.

use std::sync::Arc;

use gcutil::mock::{MockClock, MockLockResolver, MockRegionLocator, MockRoundLog, MockSafePoints};
use gcutil::{
    ErrorKind, GcState, Grant, KeyRange, Neighbours, Page, PdApi, Region, RegionId, Timestamp,
    TxnSafePoint,
};
use gcworker::{Backend, Config, Error, Report, Step, Worker};
use mockall::Sequence;
use mockall::predicate::eq;

use crate::support::{HOUR, RETENTION};

fn now() -> Timestamp {
    Timestamp::ZERO.saturating_add(HOUR)
}

fn target() -> Timestamp {
    now().saturating_sub(RETENTION)
}

fn outage() -> gcutil::Error {
    gcutil::Error::new(ErrorKind::Unavailable, "down")
}

/// Runs a round in which each call must come in its turn. After a failed claim, none may come.
async fn round(
    grant: gcutil::Result<Timestamp>,
    stored: gcutil::Result<Timestamp>,
) -> Result<Report, Error> {
    let region = Region::new(RegionId(1), 1, KeyRange::all(), None);
    let (mut pd, mut resolver) = (MockSafePoints::new(), MockLockResolver::new());
    let mut locator = MockRegionLocator::new();
    locator.expect_scan_regions().return_const(Ok(vec![region.clone()]));
    pd.expect_state().return_const(Ok(GcState::new(PdApi::New, Timestamp::ZERO, Timestamp::ZERO)));

    let mut order = Sequence::new();
    let (is_granted, nobody) = (grant.is_ok(), Ok(Neighbours::default()));
    let grant = grant.map(|at| Grant::new(TxnSafePoint::granted(at), None));
    pd.expect_neighbours().once().in_sequence(&mut order).return_const(nobody.clone());
    let claim = pd.expect_advance_txn_safe_point().with(eq(target()));
    claim.once().in_sequence(&mut order).return_const(grant);
    if is_granted {
        // It looks past the safe point, at all that is over 30 s old.
        let bound = now().saturating_sub(std::time::Duration::from_secs(30)).prev();
        let scan = resolver.expect_scan_locks().withf(move |_, max_ts, _| *max_ts == bound);
        scan.once().in_sequence(&mut order).returning(move |range, max_ts, limit| {
            Page::new(range, max_ts, limit, region.clone(), vec![])
        });
        pd.expect_neighbours().once().in_sequence(&mut order).return_const(nobody);
        let advance = pd.expect_advance_gc_safe_point().withf(|s| s.safe_point() == target());
        advance.once().in_sequence(&mut order).return_const(stored);
    }

    let (mut clock, mut log) = (MockClock::new(), MockRoundLog::new());
    clock.expect_now().return_const(Ok(now()));
    // No round depends on its log.
    log.expect_recent().return_const(Err(outage()));
    log.expect_record().return_const(Err(outage()));
    let (clock, pd, log) = (Arc::new(clock), Arc::new(pd), Arc::new(log));
    let backend = Backend::from_parts(clock, pd, log, Arc::new(locator), Arc::new(resolver));
    Worker::new(backend, Config::new(RETENTION))?.run_once().await
}

#[tokio::test(start_paused = true)]
async fn a_round_looks_claims_sweeps_looks_again_and_advances() {
    let report = round(Ok(target()), Ok(target())).await.unwrap();
    assert_eq!((report.gc_safe_point_after, report.took), (target(), Config::DEFAULT_READER_WAIT));
}

#[tokio::test(start_paused = true)]
async fn a_grant_beyond_the_target_is_not_used() {
    assert_eq!(round(Ok(now()), Ok(target())).await.unwrap().granted, Some(target()));
}

#[tokio::test(start_paused = true)]
async fn a_failed_claim_forces_nothing() {
    let error = round(Err(outage()), Ok(target())).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot claim a safe point");
}

#[tokio::test(start_paused = true)]
async fn success_is_reported_only_once_pd_has_the_value() {
    for stored in [Err(outage()), Ok(target().prev())] {
        let error = round(Ok(target()), stored).await.unwrap_err();
        assert!(matches!(error, Error::Cluster { step: Step::Advance, .. }), "{error:?}");
    }
}
