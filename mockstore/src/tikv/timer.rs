//! Waiting out a latency in real time.
//!
//! tokio's timer counts whole milliseconds and rounds up, which turns a read of 1 ms into one of
//! 2 ms. A Linux timerfd is exact, and unlike a sleeping thread it costs no thread switch.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use nix::sys::timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags};
use parking_lot::Mutex;
use tokio::net::unix::pipe::Receiver;

/// Under load, sleepers are woken together this often. Waking each alone costs the mock a socket
/// write per reply.
const SHORTEST_GAP: Duration = Duration::from_micros(100);
/// A longer wait is made in several, since a timerfd's seconds may have only 32 bits.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

pub(crate) struct Timer {
    alarm: Arc<Mutex<Alarm>>,
}

struct Alarm {
    bell: TimerFd,
    set_for: Option<Instant>,
    not_before: Instant,
    /// By deadline. Most sleeps are equally long, so most are appended.
    sleepers: VecDeque<(Instant, Waker)>,
}

impl Timer {
    /// Sleepers are woken for as long as the task runs.
    pub fn with_task() -> io::Result<(Self, impl Future<Output = ()>)> {
        let flags = TimerFlags::TFD_NONBLOCK | TimerFlags::TFD_CLOEXEC;
        let bell = TimerFd::new(ClockId::CLOCK_MONOTONIC, flags)?;
        // `AsyncFd` needs unsafe code. This type waits on any descriptor, and is never read.
        let rings = Receiver::from_owned_fd_unchecked(bell.as_fd().try_clone_to_owned()?)?;
        let (sleepers, not_before) = (VecDeque::new(), Instant::now());
        let alarm = Arc::new(Mutex::new(Alarm { bell, set_for: None, not_before, sleepers }));
        Ok((Self { alarm: Arc::clone(&alarm) }, wake_sleepers(alarm, rings)))
    }

    pub async fn sleep_until(&self, deadline: Instant) {
        let mut told = None::<Waker>;
        poll_fn(|cx| {
            let now = Instant::now();
            if now >= deadline {
                return Poll::Ready(());
            }
            if !told.as_ref().is_some_and(|told| told.will_wake(cx.waker())) {
                told = Some(cx.waker().clone());
                let mut alarm = self.alarm.lock();
                let place = alarm.sleepers.partition_point(|(other, _)| *other <= deadline);
                alarm.sleepers.insert(place, (deadline, cx.waker().clone()));
                alarm.set(now);
            }
            Poll::Pending
        })
        .await;
    }
}

/// Returns when the runtime shuts down.
async fn wake_sleepers(alarm: Arc<Mutex<Alarm>>, rings: Receiver) {
    while rings.readable().await.is_ok() {
        // Forgets this ring. Each is reported anew, so none needs to be read.
        let _ = rings.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
        let due = alarm.lock().take_due();
        due.into_iter().for_each(Waker::wake);
    }
}

impl Alarm {
    fn take_due(&mut self) -> Vec<Waker> {
        let now = Instant::now();
        (self.set_for, self.not_before) = (None, now + SHORTEST_GAP);
        let count = self.sleepers.partition_point(|(deadline, _)| *deadline <= now);
        let due = self.sleepers.drain(..count).map(|(_, sleeper)| sleeper).collect();
        self.set(now);
        due
    }

    /// Has the bell ring in time for the first sleeper.
    fn set(&mut self, now: Instant) {
        let Some((first, _)) = self.sleepers.front() else { return };
        let time = self.not_before.max(*first);
        if self.set_for.is_none_or(|set_for| time < set_for) {
            // A wait of zero would switch the bell off.
            let wait = (time - now).clamp(Duration::from_nanos(1), LONGEST_WAIT);
            (self.bell.set(Expiration::OneShot(wait.into()), TimerSetTimeFlags::empty()))
                .expect("an open timerfd takes any wait in that range");
            self.set_for = Some(time);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_short_sleep_overtakes_a_long_one_and_is_never_early() {
        let (timer, waking) = Timer::with_task().unwrap();
        tokio::spawn(waking);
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
