//! Ending our children when a signal ends us.
//!
//! A signal runs no destructor, and one sent to this process alone never reaches its children.
//! So each child is listed while it lives, and a thread that waits for signals ends those listed.
//! The signals are caught and not blocked, since children would inherit a blocked mask.

use std::collections::BTreeMap;
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io, thread};

use anyhow::Result;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// Each living child, with the signal that ends it.
static LIVING: Mutex<BTreeMap<Pid, Signal>> = Mutex::new(BTreeMap::new());

/// A child's place on the list. Drop it once the child has been waited for, as its id is then free.
pub struct Listed(pub Pid);

/// Starts `command`, which gets `last_signal` if a signal ends this process.
pub fn spawn(command: &mut Command, last_signal: Signal) -> io::Result<(Child, Listed)> {
    let mut living = living();
    let child = command.spawn()?;
    let pid = Pid::from_raw(child.id().cast_signed());
    living.insert(pid, last_signal);
    Ok((child, Listed(pid)))
}

/// From now on, SIGTERM, SIGHUP and SIGINT end the listed children, and then this process.
pub fn end_on_signal() -> Result<()> {
    let mut signals = Signals::new(fatal_signals().into_iter().map(|signal| signal as i32))?;
    thread::spawn(move || {
        let Some(received) = signals.forever().next() else { return };
        // The lock is held to the end, so the task can neither start another child nor go on to
        // record the death of one as a result.
        let living = living();
        for (&pid, &signal) in living.iter() {
            // This fails only if the child has already exited.
            let _ = kill(pid, signal);
        }
        emulate_default_handler(received).expect("these signals end a process by default");
    });
    Ok(())
}

impl Drop for Listed {
    fn drop(&mut self) {
        living().remove(&self.0);
    }
}

fn living() -> MutexGuard<'static, BTreeMap<Pid, Signal>> {
    LIVING.lock().unwrap_or_else(PoisonError::into_inner)
}

fn fatal_signals() -> Vec<Signal> {
    not_ignored(&fs::read_to_string("/proc/self/status").unwrap_or_default())
}

/// Catching a signal that the caller had us ignore would defeat `nohup`. Where the system does not
/// tell, SIGHUP is left alone; a terminal sends it to our children too.
fn not_ignored(status: &str) -> Vec<Signal> {
    let bit = |signal: Signal| 1 << (signal as i32 - 1);
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    let ignored = mask.unwrap_or(bit(Signal::SIGHUP));
    let signals = [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT];
    signals.into_iter().filter(|&signal| ignored & bit(signal) == 0).collect()
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::io::{BufRead, BufReader};
    use std::os::unix::process::ExitStatusExt;
    use std::process::Stdio;

    use super::*;
    use crate::process::{Background, Run};

    /// Set in the copy of the test that plays the task.
    const AS_TASK: &str = "XTASK_TEST_AS_TASK";

    #[test]
    fn a_signal_ends_the_children_too() {
        if env::var_os(AS_TASK).is_some() {
            return start_two_children();
        }
        for signal in fatal_signals() {
            let mut task = Command::new(env::current_exe().unwrap());
            task.arg("a_signal_ends_the_children_too").env(AS_TASK, "1");
            let mut task = task.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
            let mut said = BufReader::new(task.stderr.take().unwrap()).lines().map(Result::unwrap);
            assert_eq!(Vec::from_iter(said.by_ref().take(2)), ["started", "started"]);

            kill(Pid::from_raw(task.id().cast_signed()), signal).unwrap();

            assert_eq!(task.wait().unwrap().signal(), Some(signal as i32));
            assert_eq!(said.next(), None, "after {signal}");
        }
    }

    fn start_two_children() {
        // Short sleeps, since each outlives its shell.
        let script =
            "echo started >&2; for _ in 1 2 3 4 5; do sleep 1 2>&-; done; echo survived >&2";
        end_on_signal().unwrap();
        let _beside = Background::spawn(Command::new("sh").args(["-c", script])).unwrap();
        Command::new("sh").args(["-c", script]).run().unwrap();
    }

    #[test]
    fn an_ignored_signal_stays_ignored() {
        let with = |mask| not_ignored(&format!("SigBlk:\t0\nSigIgn:\t{mask}\n"));
        assert_eq!(with("0000000000001000"), [Signal::SIGTERM, Signal::SIGHUP, Signal::SIGINT]);
        assert_eq!(with("0000000000001001"), [Signal::SIGTERM, Signal::SIGINT]);
    }
}
