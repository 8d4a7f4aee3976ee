//! Waiting out a latency in real time.
//!
//! tokio's timer counts whole milliseconds and rounds up, which turns a read of 1 ms into one of
//! 2 ms. A thread of its own can sleep for the exact time.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// Under load, sleepers are woken together this often. Waking each alone costs the mock a thread
/// switch and a socket write per reply.
const SHORTEST_GAP: Duration = Duration::from_micros(100);

/// Its thread ends when this is stopped or dropped.
pub(crate) struct Timer(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// The earliest deadline has changed, or the timer has stopped.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    /// By deadline. Most sleeps are equally long, so most are appended.
    sleepers: VecDeque<(Instant, Waker)>,
    is_stopped: bool,
}

impl Timer {
    pub fn start() -> io::Result<Self> {
        let shared = Arc::<Shared>::default();
        let timer = Self(Arc::clone(&shared));
        thread::Builder::new().name("mock-latency".into()).spawn(move || shared.wake_sleepers())?;
        Ok(timer)
    }

    pub async fn sleep_until(&self, deadline: Instant) {
        let mut told = None::<Waker>;
        poll_fn(|cx| {
            if Instant::now() >= deadline {
                return Poll::Ready(());
            }
            if told.as_ref().is_some_and(|told| told.will_wake(cx.waker())) {
                return Poll::Pending;
            }
            told = Some(cx.waker().clone());
            let sleepers = &mut self.0.state.lock().sleepers;
            let place = sleepers.partition_point(|(other, _)| *other <= deadline);
            sleepers.insert(place, (deadline, cx.waker().clone()));
            if place == 0 {
                self.0.changed.notify_one();
            }
            Poll::Pending
        })
        .await;
    }

    /// No sleeper is woken after this.
    pub fn stop(&self) {
        self.0.state.lock().is_stopped = true;
        self.0.changed.notify_one();
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn wake_sleepers(&self) {
        let (mut state, mut not_before) = (self.state.lock(), Instant::now());
        while !state.is_stopped {
            let now = Instant::now();
            match state.earliest().map(|deadline| deadline.max(not_before)) {
                None => self.changed.wait(&mut state),
                Some(deadline) if deadline > now => {
                    self.changed.wait_until(&mut state, deadline);
                }
                Some(_) => {
                    not_before = now + SHORTEST_GAP;
                    let count = state.sleepers.partition_point(|(deadline, _)| *deadline <= now);
                    let due: Vec<_> = state.sleepers.drain(..count).collect();
                    MutexGuard::unlocked(&mut state, || {
                        due.into_iter().for_each(|(_, sleeper)| sleeper.wake())
                    });
                }
            }
        }
    }
}

impl State {
    fn earliest(&self) -> Option<Instant> {
        self.sleepers.front().map(|(deadline, _)| *deadline)
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_short_sleep_overtakes_a_long_one_and_is_never_early() {
        let timer = Timer::start().unwrap();
        let mut long = Box::pin(timer.sleep_until(Instant::now() + Duration::from_secs(3600)));
        assert!((&mut long).now_or_never().is_none());

        for short in [Duration::from_millis(20), Duration::from_micros(300)] {
            let started = Instant::now();
            tokio::time::timeout(Duration::from_secs(60), timer.sleep_until(started + short))
                .await
                .unwrap();
            assert!(started.elapsed() >= short);
        }
        assert!(long.now_or_never().is_none());
    }
}
