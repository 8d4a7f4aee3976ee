//! One store, and what PD says about it.

use locktide_proto::metapb;

use crate::model::clock::Clock;
use crate::model::latency::Queue;

/// The release whose recorded answers the MVCC engine replays.
const TIKV_VERSION: &str = "8.5.6";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Tikv,
    Tiflash,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Health {
    #[default]
    Up,
    /// Accepts calls and never answers.
    Hung,
    /// Refuses calls.
    Stopped,
}

pub(crate) struct StoreInfo {
    pub id: u64,
    pub role: Role,
    pub health: Health,
    pub removed: bool,
    pub version: String,
    /// The highest timestamp that this store has served. Async commits land above it.
    pub max_ts: u64,
    pub queue: Queue,
    started_at_ms: u64,
    /// When the store was last up, if it is not now.
    last_heartbeat_ms: u64,
}

impl StoreInfo {
    pub fn new(id: u64, role: Role, clock: &Clock) -> Self {
        let now_ms = clock.unix_ms();
        Self {
            id,
            role,
            health: Health::Up,
            removed: false,
            version: TIKV_VERSION.into(),
            max_ts: 0,
            queue: Queue::default(),
            started_at_ms: now_ms,
            last_heartbeat_ms: now_ms,
        }
    }

    /// Whether the store may lead a region.
    pub fn can_lead(&self) -> bool {
        self.role == Role::Tikv && !self.removed
    }

    pub fn set_health(&mut self, health: Health, clock: &Clock) {
        match self.health {
            Health::Up => self.last_heartbeat_ms = clock.unix_ms(),
            Health::Stopped => self.started_at_ms = clock.unix_ms(),
            Health::Hung => {}
        }
        self.health = health;
    }

    pub fn meta(&self, address: String, clock: &Clock) -> metapb::Store {
        let (state, node_state) = if self.removed {
            (metapb::StoreState::Tombstone, metapb::NodeState::Removed)
        } else {
            (metapb::StoreState::Up, metapb::NodeState::Serving)
        };
        let heartbeat_ms =
            if self.health == Health::Up { clock.unix_ms() } else { self.last_heartbeat_ms };
        let engine = metapb::StoreLabel { key: "engine".into(), value: "tiflash".into() };
        metapb::Store {
            id: self.id,
            address,
            state: state.into(),
            node_state: node_state.into(),
            labels: Vec::from_iter((self.role == Role::Tiflash).then_some(engine)),
            version: self.version.clone(),
            start_timestamp: (self.started_at_ms / 1000) as i64,
            last_heartbeat: (heartbeat_ms as i64).saturating_mul(1_000_000),
            ..Default::default()
        }
    }
}
