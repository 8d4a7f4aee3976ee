//! Sends what a real TiKV was sent, and expects the answers that it gave.

mod notation;

use std::fs;
use std::path::Path;
use std::time::Duration;

use http::uri::PathAndQuery;
use locktide_proto::Channel;
use locktide_proto::kvrpcpb::Context;
use locktide_proto::pdpb::pd_client::PdClient;
use locktide_proto::pdpb::{GetRegionRequest, RequestHeader};
use mockstore::{Cluster, Node};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, ServiceDescriptor, Value};
use serde_json::Value as Json;
use tonic::client::Grpc;
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::{Request, Status};

use notation::{Notation, agrees};

#[tokio::test(start_paused = true)]
async fn every_answer_is_the_one_a_real_tikv_gave() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let protos = protox::compile(["tikvpb.proto"], [package.join("../gcutil/proto/proto")]);
    let pool = DescriptorPool::from_file_descriptor_set(protos.unwrap()).unwrap();
    let service = pool.get_service_by_name("tikvpb.Tikv").unwrap();

    let (mut calls, mut differences) = (0, Vec::new());
    for file in fs::read_dir(package.join("tests/recordings")).unwrap() {
        let path = file.unwrap().path();
        if path.extension().is_none_or(|extension| extension != "jsonl") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let lines: Vec<Json> = text.lines().map(|l| serde_json::from_str(l).unwrap()).collect();
        for scenario in lines.chunk_by(|_, next| next.get("scenario").is_none()) {
            let (name, steps) = (&scenario[0]["scenario"], &scenario[1..]);
            calls += steps.len();
            if let Err(difference) = replay(&service, steps).await {
                differences.push(format!("{name} in {}, {difference}", path.display()));
            }
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
    assert!(calls >= 4_604, "only {calls} calls were replayed");
}

/// Stops at the first difference, since later answers depend on it.
async fn replay(service: &ServiceDescriptor, steps: &[Json]) -> Result<(), String> {
    let cluster = Cluster::builder().stores(1).build();
    // As on the store that was recorded.
    cluster.disable_resolved_ts();
    let notation = Notation { base_ms: cluster.now().physical_ms() + 1 };
    cluster.advance_clock(Duration::from_secs(1));
    let context = context(&cluster).await;
    let mut store = Grpc::new(channel(&cluster, Node::Store(1)));

    for (index, step) in steps.iter().enumerate() {
        let method = service.methods().find(|method| step["rpc"] == method.name());
        let method = method.ok_or_else(|| format!("no method for {step}"))?;
        let mut request = notation.parse(method.input(), &step["request"]);
        let slot = request.get_field_by_name_mut("context").and_then(Value::as_message_mut);
        slot.unwrap().transcode_from(&context).unwrap();

        let path = PathAndQuery::try_from(format!("/tikvpb.Tikv/{}", method.name())).unwrap();
        store.ready().await.unwrap();
        let reply = store.unary(Request::new(request), path, Dynamic(method.output())).await;
        let answer = reply.map_or_else(|e| e.to_string().into(), |r| notation.show(r.get_ref()));
        if !agrees(&step["response"], &answer) {
            cluster.take_crashes();
            return Err(format!("call {}:\n{step}\nwas answered\n{answer}", index + 1));
        }
    }
    Ok(())
}

async fn context(cluster: &Cluster) -> Context {
    let header = Some(RequestHeader { cluster_id: cluster.id(), ..Default::default() });
    let mut pd = PdClient::new(channel(cluster, Node::Pd(0)));
    let found = pd.get_region(GetRegionRequest { header, ..Default::default() }).await;
    let found = found.unwrap().into_inner();
    let region = found.region.unwrap();
    let (region_id, region_epoch) = (region.id, region.region_epoch);
    Context { region_id, region_epoch, peer: found.leader, ..Default::default() }
}

fn channel(cluster: &Cluster, node: Node) -> Channel {
    cluster.connector().connect(&cluster.address(node)).unwrap()
}

/// A codec for messages whose type is known only at run time. It holds the reply's.
#[derive(Clone)]
struct Dynamic(MessageDescriptor);

impl Codec for Dynamic {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, to: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message.encode(to).map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, from: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        let message = DynamicMessage::decode(self.0.clone(), from);
        message.map(Some).map_err(|error| Status::internal(error.to_string()))
    }
}
