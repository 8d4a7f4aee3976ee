//! Playing a case's steps against the cluster, as its client would have.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use gcutil::{Key, Timestamp};
use locktide_proto::kvrpcpb::prewrite_request::PessimisticAction;
use locktide_proto::kvrpcpb::{BatchRollbackRequest, Op, PessimisticLockRequest, PrewriteRequest};

use super::cases::{Case, PRIMARY, Step};
use super::site::{Keys, Site};
use crate::wire::txn::{bytes_of, commit, mutations, prewrite};
use crate::wire::{Wire, call};

pub const OLD_VALUE: Bytes = Bytes::from_static(b"old");
const NEW_VALUE: Bytes = Bytes::from_static(b"new");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Age {
    /// Older than the retention, and past its TTL.
    Expired,
    /// Older than the retention, but within its TTL, as if it had been heartbeating.
    Heartbeating,
    /// Newer than the retention, and past its TTL.
    Recent,
}

impl Age {
    fn ttl_ms(self) -> u64 {
        match self {
            Self::Expired | Self::Recent => 1,
            Self::Heartbeating => 60 * 60 * 1000,
        }
    }

    async fn timestamp(self, site: &mut Site) -> Result<Timestamp> {
        match self {
            Self::Expired | Self::Heartbeating => Ok(site.long_ago()),
            Self::Recent => site.wire.now().await,
        }
    }
}

/// A transaction that has been left behind in the cluster.
pub struct Crashed {
    pub case: &'static Case,
    pub age: Age,
    pub keys: Keys,
    pub start_ts: u64,
    /// The only timestamp at which it may commit.
    pub commit_ts: u64,
    /// By key name, what a reader sees if it commits.
    pub committed_values: BTreeMap<&'static str, Option<Bytes>>,
}

impl Crashed {
    pub async fn plant(site: &mut Site, case: &'static Case, age: Age) -> Result<Self> {
        let names = case.steps.iter().flat_map(|step| step.keys().split_whitespace());
        let mut crashed = Self {
            case,
            age,
            keys: site.fresh_keys(),
            start_ts: 0,
            commit_ts: 0,
            committed_values: names.map(|name| (name, Some(OLD_VALUE))).collect(),
        };
        crashed.begin(site).await?;
        crashed.write_old_values(&site.wire).await?;
        crashed.begin(site).await?;
        for &step in case.steps {
            crashed
                .play(site, step)
                .await
                .with_context(|| format!("cannot plant {step:?} of {crashed}"))?;
        }
        Ok(crashed)
    }

    async fn begin(&mut self, site: &mut Site) -> Result<()> {
        self.start_ts = self.age.timestamp(site).await?.get();
        self.commit_ts = self.age.timestamp(site).await?.get();
        Ok(())
    }

    /// Gives every key a committed value, so that a rollback has something to preserve.
    async fn write_old_values(&self, wire: &Wire) -> Result<()> {
        for name in self.committed_values.keys() {
            let keys = self.keys.batch(name);
            let request = PrewriteRequest {
                primary_lock: keys[0].clone().into_bytes(),
                ..self.prewrite_request(&keys, Op::Put, &OLD_VALUE)
            };
            prewrite(wire, request).await?;
            self.commit(wire, &keys).await?;
        }
        Ok(())
    }

    async fn play(&mut self, site: &Site, step: Step) -> Result<()> {
        let (wire, shared) = (&site.wire, [site.shared_key()]);
        match step {
            Step::Share => self.lock(wire, &shared, Op::SharedPessimisticLock, PRIMARY).await,
            Step::UpgradeShare => self.upgrade(wire, &shared, Op::SharedLock, &Bytes::new()).await,
            _ => {
                for name in step.keys().split_whitespace() {
                    self.play_on(wire, step, name).await?;
                }
                Ok(())
            }
        }
    }

    async fn play_on(&mut self, wire: &Wire, step: Step, name: &'static str) -> Result<()> {
        let keys = self.keys.batch(name);
        let value = match step {
            Step::Prewrite(_) => {
                prewrite(wire, self.prewrite_request(&keys, Op::Put, &NEW_VALUE)).await?;
                Some(NEW_VALUE)
            }
            Step::Replay(_) => {
                let request = self.prewrite_request(&keys, Op::Put, &NEW_VALUE);
                prewrite(wire, PrewriteRequest { skip_constraint_check: true, ..request }).await?;
                Some(NEW_VALUE)
            }
            Step::Delete(_) => {
                prewrite(wire, self.prewrite_request(&keys, Op::Del, &Bytes::new())).await?;
                None
            }
            Step::Async(_) => {
                let min_commit_ts = prewrite(wire, self.async_request(wire, name).await?).await?;
                ensure!(min_commit_ts != 0, "the store fell back to two-phase commit");
                self.commit_ts = self.commit_ts.max(min_commit_ts);
                Some(NEW_VALUE)
            }
            Step::Fallback(_) => {
                let request = self.async_request(wire, name).await?;
                let request = PrewriteRequest { max_commit_ts: self.start_ts + 1, ..request };
                ensure!(prewrite(wire, request).await? == 0, "the store did not fall back");
                self.commit_ts = wire.now().await?.get();
                Some(NEW_VALUE)
            }
            Step::Upgrade(_) => {
                self.upgrade(wire, &keys, Op::Put, &NEW_VALUE).await?;
                Some(NEW_VALUE)
            }
            Step::Lock(_) => return self.lock(wire, &keys, Op::PessimisticLock, PRIMARY).await,
            Step::StaleLock(_, old) => {
                return self.lock(wire, &keys, Op::PessimisticLock, old).await;
            }
            Step::Commit(_) => return self.commit(wire, &keys).await,
            Step::Rollback(_) => return self.roll_back(wire, &keys).await,
            Step::Lost(_) | Step::Share | Step::UpgradeShare => return Ok(()),
        };
        self.committed_values.insert(name, value);
        Ok(())
    }

    fn prewrite_request(&self, keys: &[Key], op: Op, value: &Bytes) -> PrewriteRequest {
        PrewriteRequest {
            mutations: mutations(keys, op, value),
            primary_lock: self.keys.key(PRIMARY).into_bytes(),
            start_version: self.start_ts,
            lock_ttl: self.age.ttl_ms(),
            txn_size: keys.len() as u64,
            ..Default::default()
        }
    }

    async fn async_request(&self, wire: &Wire, name: &str) -> Result<PrewriteRequest> {
        let others =
            self.committed_values.keys().filter(|&&other| name == PRIMARY && other != name);
        Ok(PrewriteRequest {
            use_async_commit: true,
            min_commit_ts: wire.now().await?.get(),
            secondaries: others.map(|other| self.keys.key(other).into_bytes()).collect(),
            ..self.prewrite_request(&self.keys.batch(name), Op::Put, &NEW_VALUE)
        })
    }

    async fn upgrade(&self, wire: &Wire, keys: &[Key], op: Op, value: &Bytes) -> Result<()> {
        let request = PrewriteRequest {
            for_update_ts: self.start_ts,
            pessimistic_actions: vec![PessimisticAction::DoPessimisticCheck.into(); keys.len()],
            ..self.prewrite_request(keys, op, value)
        };
        prewrite(wire, request).await.map(drop)
    }

    async fn lock(&self, wire: &Wire, keys: &[Key], op: Op, primary: &str) -> Result<()> {
        let request = PessimisticLockRequest {
            mutations: mutations(keys, op, &Bytes::new()),
            primary_lock: self.keys.key(primary).into_bytes(),
            start_version: self.start_ts,
            for_update_ts: self.start_ts,
            lock_ttl: self.age.ttl_ms(),
            wait_timeout: -1,
            ..Default::default()
        };
        let errors = call!(wire, &keys[0], kv_pessimistic_lock, request.clone())?.errors;
        ensure!(errors.is_empty(), "{errors:?}");
        Ok(())
    }

    async fn commit(&self, wire: &Wire, keys: &[Key]) -> Result<()> {
        commit(wire, keys, self.start_ts, self.commit_ts).await
    }

    async fn roll_back(&self, wire: &Wire, keys: &[Key]) -> Result<()> {
        let (keys_sent, start_version) = (bytes_of(keys), self.start_ts);
        let request = BatchRollbackRequest { keys: keys_sent, start_version, ..Default::default() };
        let error = call!(wire, &keys[0], kv_batch_rollback, request.clone())?.error;
        ensure!(error.is_none(), "{error:?}");
        Ok(())
    }
}

impl std::fmt::Display for Crashed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "\"{}\" ({:?}, start ts {})", self.case.name, self.age, self.start_ts)
    }
}
