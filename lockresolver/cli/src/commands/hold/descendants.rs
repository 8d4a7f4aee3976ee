//! The processes that a command has started, however deep.
//!
//! A process group would name them in one call, but a command outside our own group can neither
//! read the terminal nor get its Ctrl-C and Ctrl-Z. So they are found by their parents, in `/proc`.
//! Where there is no `/proc`, none are found.

use nix::unistd::Pid;

/// The processes below this one that come into being from now on.
pub struct Descendants {
    /// A shell leaves us children of its own, as with `2> >(tee log)`.
    inherited: Vec<Pid>,
}

impl Descendants {
    /// Starts keeping track. A process stays among them when its parent ends.
    pub fn track() -> Self {
        #[cfg(target_os = "linux")]
        if let Err(error) = nix::sys::prctl::set_child_subreaper(true) {
            tracing::warn!("cannot keep track of the command's subprocesses: {error}");
        }
        Self { inherited: Self { inherited: Vec::new() }.running() }
    }

    /// Returns those that still run, parents first.
    pub fn running(&self) -> Vec<Pid> {
        let mut others = processes();
        others.retain(|(id, _)| !self.inherited.contains(id));
        let (mut family, mut searched) = (vec![Pid::this()], 0);
        while let Some(&ancestor) = family.get(searched) {
            family
                .extend(others.extract_if(.., |(_, parent)| *parent == ancestor).map(|(id, _)| id));
            searched += 1;
        }
        family.split_off(1)
    }
}

/// Returns each process that has not ended, with its parent.
#[cfg(target_os = "linux")]
fn processes() -> Vec<(Pid, Pid)> {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let running = all.flat_map(|it| it.stat()).filter(|stat| !matches!(stat.state, 'Z' | 'X'));
    running.map(|stat| (Pid::from_raw(stat.pid), Pid::from_raw(stat.ppid))).collect()
}

#[cfg(not(target_os = "linux"))]
fn processes() -> Vec<(Pid, Pid)> {
    Vec::new()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use nix::sys::wait::{Id, WaitPidFlag, waitid};

    use super::*;

    #[test]
    fn a_name_cannot_pose_as_the_parent_and_a_zombie_does_not_count() {
        let folder = tempfile::tempdir().unwrap();
        let program = folder.path().join(std::ffi::OsStr::from_bytes(b"a) S 99 \xff"));
        std::os::unix::fs::symlink("/bin/sh", &program).unwrap();
        let mut command = std::process::Command::new(program);
        let mut child = command.stdin(std::process::Stdio::piped()).spawn().unwrap();
        let id = Pid::from_raw(child.id().cast_signed());
        assert!(processes().contains(&(id, Pid::this())));

        child.kill().unwrap();
        waitid(Id::Pid(id), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT).unwrap();
        assert!(!processes().contains(&(id, Pid::this())));
        child.wait().unwrap();
    }
}
