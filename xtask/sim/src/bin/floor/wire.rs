//! PD's two calls, and one `BatchCommands` stream for each store.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use anyhow::{Context as _, Result};
use bytes::Bytes;
use futures::future::try_join_all;
use locktide_proto::pdpb::pd_client::PdClient;
use locktide_proto::pdpb::{self, RequestHeader};
use locktide_proto::tikvpb::BatchCommandsRequest;
use locktide_proto::tikvpb::batch_commands_request::Request;
pub use locktide_proto::tikvpb::batch_commands_request::request::Cmd as Command;
pub use locktide_proto::tikvpb::batch_commands_response::response::Cmd as Reply;
use locktide_proto::tikvpb::tikv_client::TikvClient;
use tokio::sync::mpsc::unbounded_channel;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};

/// A longer listing takes fewer calls and more time, since no reply is read while it is decoded.
const REGIONS_PER_LISTING: i32 = 128;
/// Wide enough that flow control never sets the pace.
const WINDOW_BYTES: u32 = 16 << 20;

/// For each store, its commands in order. Each has a tag that comes back with its reply.
pub type Commands = BTreeMap<u64, Vec<(u64, Command)>>;

pub struct Wire {
    pd: PdClient<Channel>,
    header: Option<RequestHeader>,
    stores: BTreeMap<u64, TikvClient<Channel>>,
    window: usize,
}

impl Wire {
    pub async fn connect(pd: &str, window: NonZeroUsize) -> Result<Self> {
        let mut pd = PdClient::new(dial(pd).await?);
        let members = pd.get_members(pdpb::GetMembersRequest::default()).await?.into_inner();
        let cluster_id = members.header.context("PD sent no header")?.cluster_id;
        let header = Some(RequestHeader { cluster_id, ..Default::default() });
        let request = pdpb::GetAllStoresRequest { header: header.clone(), ..Default::default() };
        let mut stores = BTreeMap::new();
        for store in pd.get_all_stores(request).await?.into_inner().stores {
            let client = TikvClient::new(dial(&store.address).await?);
            stores.insert(store.id, client.max_decoding_message_size(usize::MAX));
        }
        Ok(Self { pd, header, stores, window: window.get() })
    }

    /// Shows every region to `visit`, in key order.
    pub async fn list_regions(&self, mut visit: impl FnMut(pdpb::Region)) -> Result<()> {
        let mut start_key = Bytes::new();
        loop {
            let (header, limit) = (self.header.clone(), REGIONS_PER_LISTING);
            let request =
                pdpb::ScanRegionsRequest { header, start_key, limit, ..Default::default() };
            let regions = self.pd.clone().scan_regions(request).await?.into_inner().regions;
            let last = regions.last().and_then(|last| last.region.as_ref());
            start_key = last.context("PD listed no region")?.end_key.clone();
            regions.into_iter().for_each(&mut visit);
            if start_key.is_empty() {
                return Ok(());
            }
        }
    }

    pub async fn advance_gc_safe_point(&self, safe_point: u64) -> Result<()> {
        let request = pdpb::UpdateGcSafePointRequest { header: self.header.clone(), safe_point };
        self.pd.clone().update_gc_safe_point(request).await?;
        Ok(())
    }

    /// Keeps every store's window full until all is answered.
    pub async fn send(&self, commands: Commands, read: impl FnMut(u64, Reply)) -> Result<()> {
        let read = RefCell::new(read);
        let stream = |(store, commands)| {
            self.stream(store, commands, |tag, reply| read.borrow_mut()(tag, reply))
        };
        try_join_all(commands.into_iter().map(stream)).await.map(drop)
    }

    async fn stream(
        &self,
        store: u64,
        commands: Vec<(u64, Command)>,
        read: impl Fn(u64, Reply),
    ) -> Result<()> {
        let tags: Vec<u64> = commands.iter().map(|(tag, _)| *tag).collect();
        let requests = commands.into_iter().map(|(_, command)| Request { cmd: Some(command) });
        let mut unsent = (0..).zip(requests);
        let (sender, batches) = unbounded_channel();
        let mut send_next = |count| {
            let (request_ids, requests): (Vec<u64>, _) = unsent.by_ref().take(count).unzip();
            if request_ids.is_empty() {
                return Ok(());
            }
            sender.send(BatchCommandsRequest { requests, request_ids })
        };
        send_next(self.window)?;

        let mut client = self.stores.get(&store).context("a region has no known leader")?.clone();
        let mut replies =
            client.batch_commands(UnboundedReceiverStream::new(batches)).await?.into_inner();
        let mut answered = 0;
        while answered < tags.len() {
            let batch = replies.message().await?.context("a store ended its stream")?;
            answered += batch.responses.len();
            send_next(batch.responses.len())?;
            for (id, reply) in batch.request_ids.into_iter().zip(batch.responses) {
                let known = tags.get(id as usize).zip(reply.cmd);
                let (tag, reply) = known.context("a store sent a reply to nothing")?;
                read(*tag, reply);
            }
        }
        Ok(())
    }
}

async fn dial(address: &str) -> Result<Channel> {
    let endpoint = Endpoint::from_shared(format!("http://{address}"))?
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES);
    endpoint.connect().await.with_context(|| format!("cannot reach {address}"))
}
