//! Progress, which shows on a terminal and nowhere else.
//!
//! Opening the far end of a pseudo-terminal takes unsafe code. But on Linux the near end is a
//! terminal too, and echoes what is written to it, so it serves as stderr and is read back.
#![cfg(target_os = "linux")]

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use mockstore::{Cluster, Debris, Effect, Fault, Node, Rpc};
use tokio::sync::watch;

use crate::harness::{eventually, locktide, serve};

/// It logs only errors, since so short a wait for readers brings a warning.
const ROUND: &str = "gc --retention 1h --reader-wait 0s --log-level error";

/// Returns a terminal, and what has been shown on it.
fn terminal() -> (File, watch::Receiver<String>) {
    let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    let (mut echo, (screen, shown)) =
        (terminal.try_clone().unwrap(), watch::channel(String::new()));
    std::thread::spawn(move || {
        let mut bytes = [0; 1024];
        while let Ok(count @ 1..) = echo.read(&mut bytes) {
            screen.send_modify(|text| text.push_str(&String::from_utf8_lossy(&bytes[..count])));
        }
    });
    (terminal, shown)
}

#[tokio::test]
async fn a_long_scan_shows_its_counts_on_a_terminal_and_not_in_a_pipe() {
    for command in ["locks list", "locks resolve", "gc --retention 1h --dry-run", ROUND] {
        let cluster = serve(Cluster::builder().splits(["h", "p"])).await;
        cluster.plant(Debris::PrimaryCommitted, ["a", "b", "c"]);
        cluster.advance_clock(Duration::from_secs(2 * 3600));
        let slow_store = Node::Store(cluster.region("p").leader.unwrap());
        cluster.hang(slow_store);
        let (terminal, shown) = terminal();
        let on_terminal = locktide(command).on(&cluster).env("TERM", "xterm").with_stderr(terminal);
        let running = on_terminal.spawn();
        let counts = "scanned 2 regions, found 2 locks";
        eventually("the counts are shown", async || shown.borrow().contains(counts)).await;
        eventually("the bar is shown", async || shown.borrow().contains(" 2/3")).await;
        cluster.resume(slow_store);
        assert!(!running.finish().await.exits(0).stdout.contains(counts));

        cluster.inject(Fault::new(Effect::Delay(Duration::from_millis(400))).on(Rpc::ScanLock));
        let in_a_pipe = locktide(command).on(&cluster).env("TERM", "xterm").run().await;
        assert_eq!(in_a_pipe.exits(0).stderr, "");
    }
}
