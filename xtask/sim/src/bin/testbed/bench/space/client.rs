//! An application's reads and writes, all over the live ranges, and how long each takes.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use gcutil::Key;
use locktide_proto::kvrpcpb::{GetRequest, Op};
use tokio::time::{Instant, sleep_until};

use crate::space::Workload;
use crate::wire::txn::{commit_at_once, mutations};
use crate::wire::{Wire, call};

/// Reads and writes take turns. None waits for the last, or a stall would count only once.
const PERIOD: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Latencies {
    pub reads: Times,
    pub writes: Times,
}

#[derive(Default)]
pub struct Times(Vec<Duration>);

impl Latencies {
    /// Adds the requests that are due while `work` runs.
    pub async fn during<T>(
        &mut self,
        wire: &Wire,
        workload: &Workload,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let (started, (done, is_done)) = (Instant::now(), tokio::sync::oneshot::channel::<()>());
        let request = async |n: u32| {
            let (key, is_read) = (workload.any_key_of_a_live_range(), n.is_multiple_of(2));
            if is_read {
                read(wire, &key).await?
            } else {
                insert_after(wire, &key).await?
            }
            anyhow::Ok((is_read, (started + n * PERIOD).elapsed()))
        };
        let due = stream::iter(0..).then(|n| sleep_until(started + n * PERIOD).map(move |()| n));
        let requests = due.take_until(is_done).map(request).buffer_unordered(usize::MAX);
        let (outcome, times) =
            tokio::try_join!(work.inspect(|_| drop(done)), requests.try_collect::<Vec<_>>())?;
        for (is_read, took) in times {
            if is_read { &mut self.reads } else { &mut self.writes }.0.push(took);
        }
        Ok(outcome)
    }
}

impl Times {
    pub fn percentile(&self, percent: usize) -> Duration {
        let mut times = self.0.clone();
        times.sort();
        let rank = (times.len() * percent).div_ceil(100);
        times.get(rank.saturating_sub(1)).copied().unwrap_or_default()
    }
}

impl fmt::Display for Times {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, p99, worst] = [50, 99, 100].map(|n| self.percentile(n).as_millis());
        write!(f, "{p99} (median {median}, worst {worst}, of {})", self.0.len())
    }
}

async fn read(wire: &Wire, key: &Key) -> Result<()> {
    let version = wire.now().await?.get();
    let request = GetRequest { context: None, key: key.clone().into_bytes(), version };
    let reply = call!(wire, key, kv_get, request.clone())?;
    ensure!(!reply.value.is_empty(), "cannot read {key}: {:?}", reply.error);
    Ok(())
}

/// A new key makes no garbage.
async fn insert_after(wire: &Wire, key: &Key) -> Result<()> {
    let new = Key::from([key.as_bytes(), &fastrand::u64(..).to_be_bytes()].concat());
    commit_at_once(wire, mutations(&[new], Op::Put, &"value".into())).await
}
