//! The TLS flags, with real handshakes.

use std::fs;

use gcutil::Timestamp;
use mockstore::{Cluster, Tls};
use tempfile::TempDir;

use crate::harness::{eventually, locktide};

/// Returns a certificate that is its own authority, and its key.
fn identity() -> (String, String) {
    let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    (issued.cert.pem(), issued.signing_key.serialize_pem())
}

#[tokio::test]
async fn the_daemon_names_a_wrong_certificate_and_takes_up_the_right_one_without_a_restart() {
    let (cert, key) = identity();
    let tls = Tls::new(&cert, &cert, &key);
    let cluster = Cluster::builder().tls(tls).serve(([127, 0, 0, 1], 0).into()).await.unwrap();
    let folder = TempDir::new().unwrap();
    let install = |(cert, key): (String, String)| {
        for (name, pem) in [("key.pem", &key), ("cert.pem", &cert), ("ca.pem", &cert)] {
            let staged = folder.path().join("staged");
            fs::write(&staged, pem).unwrap();
            fs::rename(staged, folder.path().join(name)).unwrap();
        }
    };
    let command = |name: &str| {
        let flags = "--retention 1h --reader-wait 0s --ca ca.pem --cert cert.pem --key key.pem";
        locktide(&format!("{name} {flags}")).in_folder(&folder).on(&cluster)
    };

    install(identity());
    command("gc").run().await.exits(1).logs(&["certificate"]);
    let mut daemon = command("run").spawn();
    assert!(daemon.logged("trying again").await.contains("certificate"));
    assert!(cluster.counts().is_empty());

    install((cert, key));
    eventually("GC moves", async || cluster.gc_safe_point() > Timestamp::ZERO).await;
    daemon.terminate().await.exits(0);
}
