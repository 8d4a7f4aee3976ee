//! Waiting out a latency where there is no timerfd. Each wait is rounded up to a whole millisecond.

use std::io;
use std::time::Instant;

pub(crate) struct Timer;

impl Timer {
    pub fn with_task() -> io::Result<(Self, impl Future<Output = ()>)> {
        Ok((Self, async {}))
    }

    pub async fn sleep_until(&self, deadline: Instant) {
        if deadline > Instant::now() {
            tokio::time::sleep_until(deadline.into()).await;
        }
    }
}
