//! The requests that no correct round can do without.
//!
//! | Request | How many |
//! |---|---|
//! | `ScanLock` | one page for each region |
//! | `CheckTxnStatus` | one for each transaction with a prewrite lock |
//! | `CheckSecondaryLocks` | one for each async commit and region of its secondaries |
//! | `PessimisticRollback` | one for each transaction and region of its pessimistic locks |
//! | `ResolveLock` | one for each region with a prewrite lock that `CheckTxnStatus` leaves |
//!
//! Only the last needs the answers to the others, so the rest go out with no wait between them.
//! A question follows the scan that raises it. Resolving waits for the answers, and not for the
//! scans that raise none.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use bytes::Bytes;
use gcutil::{EncodedKey, Key};
use locktide_proto::kvrpcpb::{self as kv, Context, LockInfo, Op};
use locktide_proto::pdpb;

use crate::wire::{Command, Commands, Reply, Wire};

/// The page of all three real clients.
const PAGE: u32 = 1024;
const NO_LIMIT: u32 = 0;

#[derive(Default)]
pub struct Script {
    /// All that comes before resolving. A question about a transaction has its start as the tag.
    pub questions: Commands,
    /// The scans that no question follows.
    last_scans: Commands,
    regions: Vec<Region>,
    /// For each region's index, the transactions that it must resolve.
    prewritten: BTreeMap<usize, BTreeSet<u64>>,
}

struct Region {
    start: Key,
    store: u64,
    context: Context,
}

/// What the answers so far say of a transaction.
#[derive(Default)]
pub struct Verdict {
    /// Its commit timestamp, or 0 for a rollback.
    recorded: Option<u64>,
    min_commit_ts: u64,
}

impl Script {
    pub async fn write(wire: &Wire, safe_point: u64) -> Result<Self> {
        let mut script = Self::default();
        wire.list_regions(|listed| script.regions.push(Region::new(listed))).await?;
        let mut found = BTreeMap::new();
        let mut study = Commands::new();
        for (index, region) in script.regions.iter().enumerate() {
            region.add_scan(&mut study, index, safe_point, NO_LIMIT);
        }
        wire.send(study, |region, reply| {
            if let Reply::ScanLock(reply) = reply {
                found.insert(region as usize, reply.locks);
            }
        })
        .await?;

        let mut asked = BTreeSet::new();
        for (region, locks) in found {
            script.regions[region].add_scan(&mut script.last_scans, region, safe_point, PAGE);
            let (pessimistic, prewritten): (Vec<_>, _) =
                locks.into_iter().partition(|lock| lock.lock_type() == Op::PessimisticLock);
            script.release(region, pessimistic);
            for lock in prewritten {
                // Asking after a two-phase transaction rolls its primary lock back.
                if lock.use_async_commit || lock.key != lock.primary_lock {
                    script.prewritten.entry(region).or_default().insert(lock.lock_version);
                }
                script.check_secondaries(&lock);
                if asked.insert(lock.lock_version) {
                    script.check_status(lock);
                }
            }
        }
        Ok(script)
    }

    /// The remaining scans, then every `ResolveLock`.
    pub fn resolutions(&mut self, verdicts: &BTreeMap<u64, Verdict>) -> Commands {
        let info = |txn: &u64| {
            let Verdict { recorded, min_commit_ts } = verdicts[txn];
            let status = recorded.unwrap_or(min_commit_ts);
            kv::TxnInfo { txn: *txn, status, ..Default::default() }
        };
        let mut commands = std::mem::take(&mut self.last_scans);
        for (&region, txns) in &self.prewritten {
            self.regions[region].add(&mut commands, 0, |context| {
                let txn_infos = txns.iter().map(info).collect();
                Command::ResolveLock(kv::ResolveLockRequest {
                    context,
                    txn_infos,
                    ..Default::default()
                })
            });
        }
        commands
    }

    /// Adds a question for `region`, behind every scan so far.
    fn ask(&mut self, region: usize, txn: u64, build: impl FnOnce(Option<Context>) -> Command) {
        for (store, scans) in std::mem::take(&mut self.last_scans) {
            self.questions.entry(store).or_default().extend(scans);
        }
        self.regions[region].add(&mut self.questions, txn, build);
    }

    fn check_status(&mut self, lock: LockInfo) {
        self.ask(self.locate(&lock.primary_lock), lock.lock_version, |context| {
            Command::CheckTxnStatus(kv::CheckTxnStatusRequest {
                context,
                primary_key: lock.primary_lock,
                lock_ts: lock.lock_version,
                current_ts: u64::MAX,
                rollback_if_not_exist: true,
                ..Default::default()
            })
        });
    }

    /// Only the primary lock of an async commit lists any.
    fn check_secondaries(&mut self, lock: &LockInfo) {
        let start_version = lock.lock_version;
        let by_region = group(lock.secondaries.iter().map(|key| (self.locate(key), key.clone())));
        for (region, keys) in by_region {
            self.ask(region, start_version, |context| {
                let request = kv::CheckSecondaryLocksRequest { context, keys, start_version };
                Command::CheckSecondaryLocks(request)
            });
        }
    }

    fn release(&mut self, region: usize, locks: Vec<LockInfo>) {
        let by_txn = group(locks.into_iter().map(|lock| (lock.lock_version, lock.key)));
        for (start_version, keys) in by_txn {
            self.ask(region, start_version, |context| {
                Command::PessimisticRollback(kv::PessimisticRollbackRequest {
                    context,
                    start_version,
                    for_update_ts: u64::MAX,
                    keys,
                })
            });
        }
    }

    fn locate(&self, key: &[u8]) -> usize {
        self.regions.partition_point(|region| region.start.as_bytes() <= key) - 1
    }
}

/// Adds what `reply` says to the verdict on the transaction `start_ts`.
pub fn note_answer(verdicts: &mut BTreeMap<u64, Verdict>, start_ts: u64, reply: Reply) {
    let (locks, commit_ts) = match reply {
        Reply::CheckTxnStatus(reply) => (Vec::from_iter(reply.lock_info), reply.commit_version),
        Reply::CheckSecondaryLocks(reply) => (reply.locks, reply.commit_ts),
        _ => return,
    };
    let verdict = verdicts.entry(start_ts).or_default();
    match locks.iter().map(|lock| lock.min_commit_ts).max() {
        Some(ts) => verdict.min_commit_ts = verdict.min_commit_ts.max(ts),
        None => verdict.recorded = Some(commit_ts),
    }
}

impl Region {
    fn new(pdpb::Region { region, leader }: pdpb::Region) -> Self {
        let region = region.unwrap_or_default();
        let (region_id, region_epoch) = (region.id, region.region_epoch);
        Self {
            start: EncodedKey::from(region.start_key).ceiling(),
            store: leader.unwrap_or_default().store_id,
            context: Context { region_id, region_epoch, peer: leader, ..Default::default() },
        }
    }

    /// Tags the scan with the region's `index`.
    fn add_scan(&self, to: &mut Commands, index: usize, safe_point: u64, limit: u32) {
        self.add(to, index as u64, |context| {
            Command::ScanLock(kv::ScanLockRequest {
                context,
                max_version: safe_point.saturating_sub(1),
                start_key: self.start.clone().into_bytes(),
                limit,
                ..Default::default()
            })
        });
    }

    fn add(&self, to: &mut Commands, tag: u64, build: impl FnOnce(Option<Context>) -> Command) {
        to.entry(self.store).or_default().push((tag, build(Some(self.context.clone()))));
    }
}

fn group<T: Ord>(keys: impl Iterator<Item = (T, Bytes)>) -> BTreeMap<T, Vec<Bytes>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    keys.for_each(|(name, key)| groups.entry(name).or_default().push(key));
    groups
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;

    use mockstore::{Cluster, Debris, Rpc};

    use super::*;

    #[tokio::test]
    async fn a_primary_needs_a_resolution_only_if_it_outlives_its_status_check() {
        for (debris, resolutions) in [(Debris::Prewritten, 1), (Debris::AsyncPrewritten, 2)] {
            let builder = Cluster::builder().splits(["m"]);
            let cluster = builder.serve("127.0.0.1:0".parse().unwrap()).await.unwrap();
            cluster.plant(debris, ["a", "x"]);
            let wire = Wire::connect(&cluster.pd_addresses()[0], NonZeroUsize::MIN).await.unwrap();
            let mut script = Script::write(&wire, cluster.now().next().get()).await.unwrap();

            let (questions, mut verdicts) =
                (std::mem::take(&mut script.questions), BTreeMap::new());
            wire.send(questions, |txn, reply| note_answer(&mut verdicts, txn, reply))
                .await
                .unwrap();
            wire.send(script.resolutions(&verdicts), |_, _| {}).await.unwrap();

            let outcome = (cluster.count(Rpc::ResolveLock), cluster.lock_count());
            assert_eq!(outcome, (resolutions, 0), "{debris:?}");
        }
    }

    #[tokio::test]
    async fn each_region_is_scanned_once_and_before_the_questions_that_it_raises() {
        let builder = Cluster::builder().stores(1).splits(["g", "m", "t"]);
        let cluster = builder.serve("127.0.0.1:0".parse().unwrap()).await.unwrap();
        cluster.plant(Debris::Prewritten, ["a", "x"]);
        cluster.plant(Debris::Prewritten, ["h"]);
        let wire = Wire::connect(&cluster.pd_addresses()[0], NonZeroUsize::MIN).await.unwrap();
        let mut script = Script::write(&wire, cluster.now().next().get()).await.unwrap();
        let steps = |commands: &Commands| {
            let step = |(tag, command): &(u64, Command)| match command {
                Command::ScanLock(_) => format!("scan {tag}"),
                Command::CheckTxnStatus(_) => "ask".to_owned(),
                Command::ResolveLock(_) => "resolve".to_owned(),
                other => panic!("{other:?}"),
            };
            Vec::from_iter(commands.values().flatten().map(step))
        };
        assert_eq!(steps(&script.questions), ["scan 0", "ask", "scan 1", "ask"]);

        let (questions, mut verdicts) = (std::mem::take(&mut script.questions), BTreeMap::new());
        wire.send(questions, |txn, reply| note_answer(&mut verdicts, txn, reply)).await.unwrap();
        assert_eq!(steps(&script.resolutions(&verdicts)), ["scan 2", "scan 3", "resolve"]);
    }
}
