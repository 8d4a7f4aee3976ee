//! PD's timestamp oracle: a start time, plus what tokio's clock has run since, plus the jumps.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub(crate) struct Clock {
    started: Instant,
    state: Mutex<Issued>,
}

struct Issued {
    /// Unix time at `started`, which a jump moves.
    origin_ms: u64,
    last: u64,
}

impl Clock {
    pub const LOGICAL_BITS: u32 = 18;
    /// The most timestamps that one millisecond, and so one batch, can hold.
    pub const MAX_BATCH: u32 = (1 << Self::LOGICAL_BITS) - 1;
    /// Keeps the physical part in its 46 bits however far a test jumps.
    const MAX_ORIGIN_MS: u64 = 1 << 45;

    pub fn new(origin: Duration) -> Self {
        let issued = Issued { origin_ms: 0, last: 0 };
        let clock = Self { started: Instant::now(), state: Mutex::new(issued) };
        clock.jump(origin);
        clock
    }

    /// Issues `count` timestamps within one millisecond and returns the last.
    pub fn issue(&self, count: u32) -> u64 {
        let mut state = self.state.lock();
        let mut base = state.last.max(self.physical(&state) << Self::LOGICAL_BITS);
        let mask = u64::from(Self::MAX_BATCH);
        if (base & mask) + u64::from(count) > mask {
            base = (base | mask) + 1;
        }
        state.last = base + u64::from(count);
        state.last
    }

    /// Whether PD has reached the millisecond of `ts`.
    pub fn has_reached(&self, ts: u64) -> bool {
        let state = self.state.lock();
        ts <= state.last || ts >> Self::LOGICAL_BITS <= self.physical(&state)
    }

    pub fn unix_ms(&self) -> u64 {
        self.physical(&self.state.lock())
    }

    pub fn unix_seconds(&self) -> i64 {
        (self.unix_ms() / 1000) as i64
    }

    pub fn jump(&self, by: Duration) {
        let mut state = self.state.lock();
        let origin = u128::from(state.origin_ms) + by.as_millis();
        state.origin_ms = origin.min(Self::MAX_ORIGIN_MS.into()) as u64;
    }

    fn physical(&self, state: &Issued) -> u64 {
        let running = state.origin_ms + self.started.elapsed().as_millis() as u64;
        running.max(state.last >> Self::LOGICAL_BITS)
    }
}
