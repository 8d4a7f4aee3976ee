//! The description of a fault: what happens, and to which requests.

use std::time::Duration;

use locktide_proto::errorpb;

use super::rpc::Rpc;
use crate::model::node::Node;

/// What a [`Fault`] does to a request.
///
/// A command inside `BatchCommands` cannot fail alone, so a gRPC error ends its whole stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Effect {
    /// The request is not applied, and the caller gets `Unavailable`.
    DropRequest,
    /// The request is applied, and the caller gets `Unavailable`.
    DropReply,
    /// The request is applied late, even if its caller has given up by then.
    Delay(Duration),
    /// The request is applied at once, and its reply is late.
    DelayReply(Duration),
    /// The request is neither applied nor answered.
    Hang,
    /// A request to a region gets this error. Others are not affected, except as
    /// [`RegionError::ServerIsBusy`] says.
    Refuse(RegionError),
    /// The caller gets `Unimplemented`, as from an older server.
    Unimplemented,
    /// The caller gets `Unknown`, as when a handler of PD fails.
    Fail,
    /// The caller gets `OutOfRange`, as when a reply is larger than it accepts.
    OversizedReply,
}

/// The region errors that have a cause outside the model. The others follow from the topology.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RegionError {
    /// The server's queues are full. A request that is not to a region gets `ResourceExhausted`,
    /// if the fault names it with [`Fault::on`].
    ServerIsBusy,
    /// Leadership was lost during the command.
    StaleCommand,
    /// A new leader has not yet taken its max ts from PD.
    MaxTimestampNotSynced,
    /// The leader cannot yet prove that it still leads.
    ReadIndexNotReady,
    /// The region is being merged.
    ProposalInMergingMode,
    /// The replica has no data yet.
    RegionNotInitialized,
    /// The store's disk is full. Reads are not affected.
    DiskFull,
    /// An unsafe recovery is running.
    RecoveryInProgress,
    /// The replica is a witness.
    IsWitness,
    /// The region is being flashed back.
    FlashbackInProgress,
    /// The write does not fit in a Raft entry.
    RaftEntryTooLarge,
    /// An `EpochNotMatch` that lists no region.
    EmptyEpochNotMatch,
    /// An error with a message and no kind.
    MessageOnly,
}

/// An [`Effect`] and the requests that suffer it: by default all of them, until the cluster heals.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    effect: Effect,
    rpc: Option<Rpc>,
    pub(crate) node: Option<Node>,
    to_skip: u64,
    remaining: u64,
}

impl Fault {
    /// A fault with this effect.
    pub fn new(effect: Effect) -> Self {
        Self { effect, rpc: None, node: None, to_skip: 0, remaining: u64::MAX }
    }

    /// Hits only requests of this kind.
    pub fn on(self, rpc: Rpc) -> Self {
        Self { rpc: Some(rpc), ..self }
    }

    /// Hits only requests to this node.
    pub fn at(self, node: Node) -> Self {
        Self { node: Some(node), ..self }
    }

    /// Lets the first `requests` matching requests through.
    pub fn after(self, requests: u64) -> Self {
        Self { to_skip: requests, ..self }
    }

    /// Ends after hitting this many requests.
    pub fn times(self, requests: u64) -> Self {
        Self { remaining: requests, ..self }
    }

    /// Shows the fault a request, and returns the effect if it is hit.
    pub(crate) fn effect_on(&mut self, node: Node, rpc: Rpc) -> Option<Effect> {
        let applies = match self.effect {
            Effect::Refuse(RegionError::ServerIsBusy) => rpc.is_regional() || self.rpc.is_some(),
            Effect::Refuse(RegionError::DiskFull) => rpc.is_regional() && !rpc.only_reads(),
            Effect::Refuse(_) => rpc.is_regional(),
            _ => true,
        };
        let picked = self.rpc.is_none_or(|r| r == rpc) && self.node.is_none_or(|n| n == node);
        if !applies || !picked || self.remaining == 0 {
            return None;
        }
        if self.to_skip > 0 {
            self.to_skip -= 1;
            return None;
        }
        self.remaining -= 1;
        Some(self.effect)
    }
}

impl RegionError {
    pub(crate) fn to_wire(self) -> errorpb::Error {
        fn set<T: Default>(field: &mut Option<T>) {
            *field = Some(T::default());
        }
        let mut error = errorpb::Error { message: format!("{self:?}"), ..Default::default() };
        // TiKV's storage layer gives these no message.
        if matches!(self, Self::ServerIsBusy | Self::MaxTimestampNotSynced | Self::StaleCommand) {
            error.message.clear();
        }
        match self {
            Self::ServerIsBusy => {
                error.server_is_busy.get_or_insert_default().reason = "scheduler is busy".into();
            }
            Self::StaleCommand => set(&mut error.stale_command),
            Self::MaxTimestampNotSynced => set(&mut error.max_timestamp_not_synced),
            Self::ReadIndexNotReady => set(&mut error.read_index_not_ready),
            Self::ProposalInMergingMode => set(&mut error.proposal_in_merging_mode),
            Self::RegionNotInitialized => set(&mut error.region_not_initialized),
            Self::DiskFull => set(&mut error.disk_full),
            Self::RecoveryInProgress => set(&mut error.recovery_in_progress),
            Self::IsWitness => set(&mut error.is_witness),
            Self::FlashbackInProgress => set(&mut error.flashback_in_progress),
            Self::RaftEntryTooLarge => set(&mut error.raft_entry_too_large),
            Self::EmptyEpochNotMatch => set(&mut error.epoch_not_match),
            Self::MessageOnly => {}
        }
        error
    }
}
