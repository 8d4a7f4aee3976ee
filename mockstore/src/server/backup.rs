//! The `LogBackup` gRPC service of one store, and the timers that flush every store.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use locktide_proto::errorpb;
use locktide_proto::logbackup::log_backup_server::LogBackup;
use locktide_proto::logbackup::{
    FlushEvent, FlushNowRequest, FlushNowResponse, FlushResult, GetLastFlushTsOfRegionRequest,
    GetLastFlushTsOfRegionResponse, RegionCheckpoint, RegionIdentity, SubscribeFlushEventRequest,
    SubscribeFlushEventResponse,
};
use tokio::sync::mpsc;
use tokio::time::MissedTickBehavior;
use tokio_stream::wrappers::ReceiverStream;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status};

use crate::cluster::Cluster;
use crate::model::backup::BackupFault;
use crate::model::backup::table::{Row, Table};

/// How often TiKV looks whether a flush is due. Only an interval that it would refuse, one under
/// 10 s, makes the mock look more often.
const TICK: Duration = Duration::from_secs(5);
/// TiKV's default for `log-backup.min-ts-interval`, 10 s.
const TICKS_PER_RESOLVE: u32 = 2;
const EVENTS_PER_MESSAGE: usize = 1024;
/// A subscriber that is this many flushes behind misses the next.
const QUEUED_FLUSHES: usize = 4;

pub(crate) struct Service {
    cluster: Cluster,
    store: u64,
}

/// Starts the timers that resolve and flush every store, until the cluster is dropped.
pub(crate) fn start_flush_timers(cluster: &Cluster) {
    let period = (cluster.state().backup.flush_interval / 2).clamp(Duration::from_millis(1), TICK);
    let weak = cluster.downgrade();
    cluster.spawn(async move {
        let mut ticks = tokio::time::interval(period);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        loop {
            ticks.tick().await;
            let Some(cluster) = weak.upgrade() else { return };
            cluster.state().tick_backup();
        }
    });
    let weak = cluster.downgrade();
    cluster.spawn(async move {
        while let Some(set) = weak.upgrade().map(|cluster| cluster.state().resolve_backup()) {
            tokio::time::sleep(set.unwrap_or(period * TICKS_PER_RESOLVE)).await;
        }
    });
}

impl Service {
    pub fn new(cluster: Cluster, store: u64) -> Self {
        Self { cluster, store }
    }

    /// A store with log backup switched off does not register the service.
    fn check_served(&self) -> Result<(), Status> {
        match self.has(BackupFault::SwitchedOff) {
            true => Err(Status::unimplemented("")),
            false => Ok(()),
        }
    }

    fn has(&self, fault: BackupFault) -> bool {
        self.cluster.state().backup.store(self.store).has(fault)
    }
}

#[tonic::async_trait]
impl LogBackup for Service {
    async fn get_last_flush_ts_of_region(
        &self,
        request: Request<GetLastFlushTsOfRegionRequest>,
    ) -> Result<Response<GetLastFlushTsOfRegionResponse>, Status> {
        self.check_served()?;
        let table = match self.has(BackupFault::ForgetsRegions) {
            true => Arc::default(),
            false => Arc::clone(&self.cluster.state().backup.store(self.store).table),
        };
        // TiKV does not answer in request order, so no client may rely on it.
        let regions = request.into_inner().regions.into_iter().rev();
        let checkpoints = regions.map(|region| look_up(&table, region)).collect();
        Ok(GetLastFlushTsOfRegionResponse { checkpoints }.into())
    }

    async fn subscribe_flush_event(
        &self,
        _: Request<SubscribeFlushEventRequest>,
    ) -> Result<Response<BoxStream<SubscribeFlushEventResponse>>, Status> {
        self.check_served()?;
        let mut state = self.cluster.state();
        let store = state.backup.store(self.store);
        if store.has(BackupFault::NoSubscriptions) {
            return Err(Status::unimplemented("this store has no flush subscriptions"));
        }
        let (sender, receiver) = mpsc::channel(QUEUED_FLUSHES);
        store.subscribers.push(sender);
        // TiKV greets a new subscriber by sending its current table to all of them.
        store.broadcast();
        let tables = ReceiverStream::new(receiver);
        Ok(Response::new(Box::pin(tables.flat_map(|table| stream::iter(messages(table)).map(Ok)))))
    }

    async fn flush_now(
        &self,
        _: Request<FlushNowRequest>,
    ) -> Result<Response<FlushNowResponse>, Status> {
        self.check_served()?;
        if self.has(BackupFault::NoFlushNow) {
            return Err(Status::unimplemented("this store has no FlushNow"));
        }
        // TiKV logs a failed upload, and answers as if all had gone well.
        let result = self.cluster.state().force_flush(self.store).map(|(task_name, _)| {
            FlushResult { task_name, success: true, error_message: String::new() }
        });
        Ok(FlushNowResponse { results: result.into_iter().collect() }.into())
    }
}

fn look_up(table: &Table, asked: RegionIdentity) -> RegionCheckpoint {
    let mut answer = RegionCheckpoint { region: Some(asked), ..Default::default() };
    match table.find(asked.id) {
        Some(row) if row.version == asked.epoch_version => answer.checkpoint = row.checkpoint,
        Some(row) => {
            answer.region = Some(RegionIdentity { epoch_version: row.version, ..asked });
            let epoch_not_match = Some(errorpb::EpochNotMatch::default());
            answer.err = Some(errorpb::Error { epoch_not_match, ..Default::default() });
        }
        None => {
            let not_leader = Some(errorpb::NotLeader { region_id: asked.id, leader: None });
            answer.err = Some(errorpb::Error { not_leader, ..Default::default() });
        }
    }
    answer
}

/// Builds each message only when the subscriber reads it.
fn messages(table: Arc<Table>) -> impl Iterator<Item = SubscribeFlushEventResponse> {
    (0..table.0.len()).step_by(EVENTS_PER_MESSAGE).map(move |first| {
        let event = |row: &Row| FlushEvent {
            start_key: row.start.clone(),
            end_key: row.end.clone(),
            checkpoint: row.checkpoint,
        };
        let events = table.0[first..].iter().take(EVENTS_PER_MESSAGE).map(event).collect();
        SubscribeFlushEventResponse { events }
    })
}
