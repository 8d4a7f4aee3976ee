//! The same cluster behind sockets.

use std::io::ErrorKind;
use std::net::TcpListener;
use std::time::{Duration, Instant};

use locktide_proto::pdpb::{self, pd_client::PdClient};
use locktide_proto::tikvpb::BatchCommandsRequest;
use locktide_proto::tikvpb::batch_commands_request::{Request, request::Cmd};
use locktide_proto::tikvpb::tikv_client::TikvClient;
use mockstore::{Cluster, Latency, Node, Tls};
use tokio::sync::mpsc::unbounded_channel;
use tokio::time::{sleep, timeout};
use tokio_stream::StreamExt;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};

use crate::wire::*;

const PATIENCE: Duration = Duration::from_secs(20);

async fn serve(address: &str) -> std::io::Result<Cluster> {
    Cluster::builder().serve(address.parse().unwrap()).await
}

fn dial(address: &str) -> Channel {
    Endpoint::from_shared(format!("http://{address}")).unwrap().connect_lazy()
}

#[tokio::test]
async fn pd_leads_a_client_to_a_store_that_can_stop_and_move() {
    let cluster = serve("127.0.0.1:0").await.unwrap();
    let request = scan_request(&context(&cluster, "a").await);
    let find_store = async || {
        let query = pdpb::GetStoreRequest { header: header(&cluster), store_id: 1 };
        let reply = PdClient::new(dial(&cluster.pd_addresses()[0])).get_store(query).await;
        TikvClient::new(dial(&reply.unwrap().into_inner().store.unwrap().address))
    };
    let answers =
        async |mut client: TikvClient<_>| client.kv_scan_lock(request.clone()).await.is_ok();
    let client = find_store().await;
    assert!(answers(client.clone()).await);

    cluster.stop(Node::Store(1));
    assert!(!answers(client.clone()).await);

    cluster.resume(Node::Store(1));
    cluster.readdress_store(1);
    assert!(!answers(client).await);
    assert!(answers(find_store().await).await);
}

#[tokio::test]
async fn no_reply_is_early_on_a_connection_that_has_been_used() {
    let read = Duration::from_millis(30);
    let cluster = Cluster::builder().latency(Latency::new(read, read));
    let cluster = cluster.serve("127.0.0.1:0".parse().unwrap()).await.unwrap();
    let scan = scan_request(&context(&cluster, "a").await);
    let mut client = TikvClient::new(dial(&cluster.address(Node::Store(1))));
    let (batches, stream) = unbounded_channel();
    let replies = client.batch_commands(UnboundedReceiverStream::new(stream)).await;
    let mut replies = replies.unwrap().into_inner();

    for id in 0..2 {
        let sent = Instant::now();
        timeout(PATIENCE, client.kv_scan_lock(scan.clone())).await.unwrap().unwrap();
        assert!(sent.elapsed() >= read, "alone");

        let sent = Instant::now();
        let requests = vec![Request { cmd: Some(Cmd::ScanLock(scan.clone())) }];
        batches.send(BatchCommandsRequest { requests, request_ids: vec![id] }).unwrap();
        timeout(PATIENCE, replies.message()).await.unwrap().unwrap().unwrap();
        assert!(sent.elapsed() >= read, "in a batch");
    }
}

#[tokio::test]
async fn a_dropped_cluster_closes_its_connections() {
    let cluster = serve("127.0.0.1:0").await.unwrap();
    let mut client = PdClient::new(dial(&cluster.pd_addresses()[0]));
    client.get_members(pdpb::GetMembersRequest::default()).await.unwrap();

    drop(cluster);

    assert!(client.get_members(pdpb::GetMembersRequest::default()).await.is_err());
}

#[tokio::test]
async fn a_dropped_cluster_breaks_an_open_stream_and_frees_its_port() {
    let cluster = serve("127.0.0.1:0").await.unwrap();
    let address = cluster.pd_addresses().remove(0);
    let request = pdpb::TsoRequest { header: header(&cluster), count: 1 };
    let requests = tokio_stream::once(request).chain(tokio_stream::pending());
    let mut replies = PdClient::new(dial(&address)).tso(requests).await.unwrap().into_inner();
    replies.message().await.unwrap().unwrap();

    drop(cluster);

    timeout(PATIENCE, replies.message()).await.expect("the stream ends").unwrap_err();
    let freed = async {
        while TcpListener::bind(&address).is_err() {
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, freed).await.expect("the port is freed");
}

#[tokio::test]
async fn a_taken_port_or_a_bad_certificate_is_an_error() {
    let cluster = serve("127.0.0.1:0").await.unwrap();

    let taken = serve(&cluster.pd_addresses()[0]).await;
    assert_eq!(taken.unwrap_err().kind(), ErrorKind::AddrInUse);
    let garbled = Cluster::builder().tls(Tls::new("ca", "cert", "key"));
    let garbled = garbled.serve("127.0.0.1:0".parse().unwrap()).await;
    assert_eq!(garbled.unwrap_err().kind(), ErrorKind::InvalidInput);
}
