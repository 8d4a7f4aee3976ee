//! `BatchCommands`: the order and the timing of the commands on one stream.

use std::time::Duration;

use locktide_proto::kvrpcpb::{self, Context};
use locktide_proto::tikvpb::batch_commands_request::{Request, request::Cmd};
use locktide_proto::tikvpb::batch_commands_response::response::Cmd as Reply;
use locktide_proto::tikvpb::{BatchCommandsRequest, BatchCommandsResponse};
use mockstore::{Cluster, Effect, Fault, Latency, Rpc};
use tokio::time::{Instant, advance, sleep};
use tonic::Streaming;

use crate::wire::*;

const MS: Duration = Duration::from_millis(1);

/// Sends one batch, whose ids count from 0.
async fn send(
    cluster: &Cluster,
    commands: impl IntoIterator<Item = Cmd>,
) -> Streaming<BatchCommandsResponse> {
    let (request_ids, requests) =
        (0..).zip(commands.into_iter().map(|cmd| Request { cmd: Some(cmd) })).unzip();
    let batch = BatchCommandsRequest { requests, request_ids };
    store(cluster, 1).batch_commands(tokio_stream::once(batch)).await.unwrap().into_inner()
}

/// The ids in each message, and how long after this call it came.
async fn messages(mut replies: Streaming<BatchCommandsResponse>) -> Vec<(Duration, Vec<u64>)> {
    let (started, mut messages) = (Instant::now(), Vec::new());
    while let Some(reply) = replies.message().await.unwrap() {
        messages.push((started.elapsed(), reply.request_ids));
    }
    messages
}

fn scans(context: &Context, count: usize) -> Vec<Cmd> {
    vec![Cmd::ScanLock(scan_request(context)); count]
}

fn slow_cluster() -> Cluster {
    Cluster::builder().latency(Latency::new(MS, 5 * MS)).build()
}

#[tokio::test(start_paused = true)]
async fn batched_commands_queue_for_the_64_workers_and_leave_as_they_fall_due() {
    let cluster = slow_cluster();
    let context = context(&cluster, "a").await;

    for _ in 0..2 {
        let due = [(MS, 0..64), (2 * MS, 64..128), (3 * MS, 128..130)];
        let came = messages(send(&cluster, scans(&context, 130)).await).await;
        assert_eq!(came, due.map(|(time, ids)| (time, Vec::from_iter(ids))));
        assert_eq!(cluster.peak_in_flight(1), 130);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_overtakes_a_write_that_is_being_waited_for() {
    let cluster = slow_cluster();
    let context = context(&cluster, "a").await;
    let write = Cmd::Prewrite(prewrite_request(&cluster, &context, ["a"]));
    let batch = |id, cmd| BatchCommandsRequest {
        requests: vec![Request { cmd: Some(cmd) }],
        request_ids: vec![id],
    };
    let batches = [batch(0, write), batch(1, Cmd::ScanLock(scan_request(&context)))];
    let spaced = tokio_stream::StreamExt::throttle(tokio_stream::iter(batches), 2 * MS);

    let replies = store(&cluster, 1).batch_commands(spaced).await.unwrap().into_inner();

    assert_eq!(messages(replies).await, [(3 * MS, vec![1]), (5 * MS, vec![0])]);
}

#[tokio::test(start_paused = true)]
async fn overdue_replies_leave_together_in_messages_of_128() {
    let cluster = Cluster::builder().latency(Latency::new(5 * MS, 5 * MS)).build();
    let replies = send(&cluster, scans(&context(&cluster, "a").await, 264)).await;
    sleep(MS).await;
    advance(100 * MS).await;

    let sizes = Vec::from_iter(messages(replies).await.iter().map(|(_, ids)| ids.len()));

    assert_eq!(sizes, [128, 128, 8]);
}

#[tokio::test(start_paused = true)]
async fn a_command_that_might_have_waited_is_applied_before_the_next() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    let lock = Cmd::PessimisticLock(lock_request(&context, 10, "a"));

    let mut replies = send(&cluster, [lock, Cmd::ScanLock(scan_request(&context))]).await;

    let mut found = Vec::new();
    while let Some(message) = replies.message().await.unwrap() {
        found.extend(message.responses.into_iter().filter_map(|reply| match reply.cmd {
            Some(Reply::ScanLock(scan)) => Some(scan.locks.len()),
            _ => None,
        }));
    }
    assert_eq!(found, [1]);
}

#[tokio::test(start_paused = true)]
async fn a_waiting_command_does_not_hold_up_the_one_that_releases_it() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    assert_eq!(lock(&cluster, 10, "a").await, None);
    let release = kvrpcpb::PessimisticRollbackRequest {
        context: Some(context.clone()),
        start_version: 10,
        for_update_ts: 10,
        keys: vec!["a".into()],
    };
    let commands =
        [Cmd::PessimisticLock(lock_request(&context, 20, "a")), Cmd::PessimisticRollback(release)];

    let came = messages(send(&cluster, commands).await).await;

    assert!(came.iter().all(|(time, _)| time.is_zero()), "{came:?}");
    assert_eq!(Vec::from_iter(came.into_iter().flat_map(|(_, ids)| ids)), [1, 0]);
    assert_eq!(cluster.lock_count(), 0, "the waiter is told to ask again, not handed the lock");
    assert_eq!(cluster.count(Rpc::PessimisticRollback), 1);
}

#[tokio::test(start_paused = true)]
async fn a_failure_ends_the_stream_and_loses_the_reply_to_a_write_in_progress() {
    let cluster = slow_cluster();
    let context = context(&cluster, "a").await;
    cluster.inject(Fault::new(Effect::Fail).on(Rpc::ScanLock));
    let write = Cmd::Prewrite(prewrite_request(&cluster, &context, ["a"]));

    let mut replies = send(&cluster, [write, Cmd::ScanLock(scan_request(&context))]).await;

    replies.message().await.unwrap_err();
    assert_eq!(replies.message().await.unwrap(), None);
    assert_eq!(cluster.lock_count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_hung_command_ends_when_its_client_leaves() {
    let cluster = Cluster::builder().build();
    let context = context(&cluster, "a").await;
    cluster.inject(Fault::new(Effect::Hang).on(Rpc::ScanLock));

    for _ in 0..2 {
        let replies = send(&cluster, scans(&context, 1)).await;
        sleep(MS).await;
        drop(replies);
        sleep(MS).await;
    }

    assert_eq!((cluster.count(Rpc::ScanLock), cluster.peak_in_flight(1)), (2, 1));
}
