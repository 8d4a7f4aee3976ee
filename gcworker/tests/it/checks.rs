//! The check that a caller hands in.

use std::sync::atomic::{AtomicU32, Ordering};

use gcutil::{ErrorKind, Timestamp, async_trait};
use gcworker::{Backend, ClaimCheck, Clearance, Config, Error, Plan, Step, Worker};
use lockresolver::Resolver;
use mockstore::{Cluster, PdApi};

use crate::support::*;

/// Answers by how often it has been asked before.
struct Scripted<F>(AtomicU32, F);

#[async_trait]
impl<F: Fn(u32) -> gcutil::Result<Clearance> + Send + Sync> ClaimCheck for Scripted<F> {
    async fn check(&self, _: &Plan) -> gcutil::Result<Clearance> {
        self.1(self.0.fetch_add(1, Ordering::Relaxed))
    }
}

async fn checked(
    cluster: &Cluster,
    answer: impl Fn(u32) -> gcutil::Result<Clearance> + Send + Sync + 'static,
) -> Worker {
    let client = connect(cluster, &cluster.host()).await;
    let backend = Backend::new(client.clone(), Resolver::new(client));
    let backend = backend.checked_by(Scripted(AtomicU32::new(0), answer));
    Worker::new(backend, Config::new(RETENTION)).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_check_that_fails_leaves_nothing_claimed() {
    let cluster = cluster(PdApi::Legacy);
    let worker = checked(&cluster, |_| Err(gcutil::Error::new(ErrorKind::Unavailable, "down")));
    let error = worker.await.run_once().await.unwrap_err();
    assert!(matches!(error, Error::Cluster { step: Step::Check, .. }), "{error}");
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);
}

#[tokio::test(start_paused = true)]
async fn a_round_that_was_made_to_wait_looks_for_tidb_again() {
    let cluster = cluster(PdApi::Legacy);
    let etcd = cluster.etcd().clone();
    let worker = checked(&cluster, move |asked| {
        etcd.put("/tidb/server/info/a1", "{}");
        Ok(if asked == 0 { Clearance::AskAgainIn(MINUTE) } else { Clearance::Go })
    });
    assert!(matches!(worker.await.run_once().await, Err(Error::Refused(_))));
    assert_eq!(cluster.txn_safe_point(), Timestamp::ZERO);
}
