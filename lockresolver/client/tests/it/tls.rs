//! Mutual TLS, with real handshakes on loopback.

mod like_go;

use std::fs;

use gcutil::ErrorKind::{InvalidInput, Unavailable};
use gcutil::{Clock, Result, SafePoints};
use locktide_client::{Client, Config, Tls};
use locktide_proto::etcdserverpb::MemberListRequest;
use locktide_proto::etcdserverpb::cluster_client::ClusterClient;
use mockstore::{Builder, Cluster, Debris, Node, Rpc};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, date_time_ymd,
};
use tempfile::TempDir;
use tokio::time::{sleep, timeout};

use crate::support::*;

const LOOPBACK: &str = "127.0.0.1";

struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its key, in PEM.
struct Identity {
    cert: String,
    key: String,
}

impl Authority {
    fn new(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    fn issue(&self, name: &str) -> Identity {
        self.issue_until(name, 3000)
    }

    fn issue_until(&self, name: &str, year: i32) -> Identity {
        let mut params = CertificateParams::new([name.to_owned()]).unwrap();
        params.not_after = date_time_ymd(year, 1, 1);
        let key = KeyPair::generate().unwrap();
        Identity { cert: params.signed_by(&key, &self.0).unwrap().pem(), key: key.serialize_pem() }
    }

    /// The settings of a server that shows `identity` and trusts this authority.
    fn server(&self, identity: Identity) -> mockstore::Tls {
        mockstore::Tls::new(self.0.pem(), identity.cert, identity.key)
    }

    /// The files of a client that shows `identity` and trusts this authority.
    fn client(&self, identity: Identity) -> Files {
        let folder = tempfile::tempdir().unwrap();
        let [ca, cert, key] = ["ca.pem", "client.pem", "client.key"].map(|f| folder.path().join(f));
        let files = Files { tls: Tls::new(ca, cert, key), _folder: folder };
        files.write(self, &identity);
        files
    }
}

struct Files {
    tls: Tls,
    _folder: TempDir,
}

impl Files {
    fn write(&self, trusted: &Authority, identity: &Identity) {
        fs::write(&self.tls.ca, trusted.0.pem()).unwrap();
        fs::write(&self.tls.cert, &identity.cert).unwrap();
        fs::write(&self.tls.key, &identity.key).unwrap();
    }

    async fn connect(&self, pd: &str) -> Result<Client> {
        let mut config = Config::new([pd]);
        config.tls = Some(self.tls.clone());
        Client::connect(config).await
    }
}

/// Returns a cluster with one lock, and the address of its PD.
async fn serve(tls: Option<mockstore::Tls>) -> (Cluster, String) {
    let address = format!("{LOOPBACK}:0").parse().unwrap();
    let cluster =
        tls.into_iter().fold(Cluster::builder(), Builder::tls).serve(address).await.unwrap();
    cluster.plant(Debris::Prewritten, ["a"]);
    let pd = cluster.pd_addresses().remove(0);
    (cluster, pd)
}

async fn assert_reaches_pd_etcd_and_a_store(cluster: &Cluster, client: &Client) {
    cluster.reset_counts();
    client.now().await.unwrap();
    client.state().await.unwrap();
    assert_eq!(scan(client, "a").await.unwrap().locks.len(), 1);
    assert!(cluster.count(Rpc::EtcdRange) > 0);
}

#[tokio::test]
async fn without_tls_any_spelling_of_an_address_reaches_the_cluster() {
    let (cluster, pd) = serve(None).await;
    for pd in [pd.clone(), format!(" http://{pd}/ "), format!("{pd}, {pd},")] {
        let client = Client::connect(Config::new([pd])).await.unwrap();
        assert_reaches_pd_etcd_and_a_store(&cluster, &client).await;
    }
}

/// The cluster runs on a runtime of its own, so that every task counted here is the client's.
#[test]
fn a_dropped_client_closes_its_connections_even_to_a_hung_store() {
    let ca = Authority::new("ours");
    let servers = tokio::runtime::Runtime::new().unwrap();
    let (cluster, pd) = servers.block_on(serve(Some(ca.server(ca.issue(LOOPBACK)))));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let tasks = || runtime.metrics().num_alive_tasks();
    runtime.block_on(async {
        let client = ca.client(ca.issue("locktide")).connect(&pd).await.unwrap();
        assert_reaches_pd_etcd_and_a_store(&cluster, &client).await;
        let guard = client.keep_hold("dump", client.now().await.unwrap(), HOUR).await.unwrap();
        cluster.hang(Node::Store(1));
        timeout(SECOND / 10, scan(&client, "a")).await.unwrap_err();
        assert!(tasks() > 0);

        drop((client, guard));
        let all_ended = async {
            while tasks() > 0 {
                sleep(SECOND / 100).await;
            }
        };
        timeout(10 * SECOND, all_ended).await.unwrap_or_else(|_| panic!("{} remain", tasks()));
    });
}

#[tokio::test]
async fn tls_is_used_everywhere_whatever_the_scheme() {
    let ca = Authority::new("ours");
    let (cluster, pd) = serve(Some(ca.server(ca.issue(LOOPBACK)))).await;
    let files = ca.client(ca.issue("locktide"));
    for scheme in ["", "http://", "https://"] {
        let client = files.connect(&format!("{scheme}{pd}")).await.unwrap();
        assert_reaches_pd_etcd_and_a_store(&cluster, &client).await;
    }
}

#[tokio::test]
async fn a_plaintext_server_is_named_as_such_and_gets_no_request() {
    let ca = Authority::new("ours");
    let (cluster, pd) = serve(None).await;
    let result = ca.client(ca.issue("locktide")).connect(&format!("http://{pd}")).await;
    assert_fails(result, Unavailable, "plaintext");
    assert!(cluster.counts().is_empty());
}

#[tokio::test]
async fn a_client_without_tls_is_told_that_the_server_may_want_it() {
    let ca = Authority::new("ours");
    let (_cluster, pd) = serve(Some(ca.server(ca.issue(LOOPBACK)))).await;
    assert_fails(Client::connect(Config::new([pd])).await, Unavailable, "may require TLS");
}

#[tokio::test]
async fn each_fault_in_either_certificate_has_an_error_of_its_own() {
    let (ca, other) = (Authority::new("ours"), Authority::new("other"));
    let good = || ca.issue(LOOPBACK);
    for (server, client, reason) in [
        (other.issue(LOOPBACK), good(), "the server's certificate is not signed by the CA in"),
        (ca.issue("pd.example"), good(), "the server's certificate is not for the name 127.0.0.1"),
        (ca.issue_until(LOOPBACK, 2000), good(), "the server's certificate has expired"),
        (good(), other.issue("locktide"), "does not trust the CA of the client certificate"),
        (good(), ca.issue_until("locktide", 2000), "client.pem has expired"),
    ] {
        let (cluster, pd) = serve(Some(ca.server(server))).await;
        let result = ca.client(client).connect(&pd).await;
        assert!(!format!("{result:?}").contains("may require TLS"), "{result:?}");
        assert_fails(result, Unavailable, reason);
        assert!(cluster.counts().is_empty());
    }
}

#[tokio::test]
async fn unusable_files_are_named_and_never_quoted() {
    let ca = Authority::new("ours");
    let identity = ca.issue("locktide");
    let (_cluster, pd) = serve(Some(ca.server(ca.issue(LOOPBACK)))).await;
    let files = ca.client(ca.issue("locktide"));
    let Tls { ca: ca_path, cert, key, .. } = &files.tls;
    let (half_a_key, secret) = (&identity.key[..150], identity.key.lines().nth(1).unwrap());
    for (path, content, reason) in [
        (ca_path, "", "ca.pem holds no whole PEM certificate"),
        (cert, &identity.cert[..200], "client.pem holds no whole PEM certificate"),
        (cert, &identity.key, "client.pem holds no whole PEM certificate"),
        (cert, &" ".repeat(2 << 20), "client.pem is over 1 MiB"),
        (key, half_a_key, "client.key holds no unencrypted private key"),
        (key, &ca.issue("another").key, "does not belong to the certificate"),
    ] {
        files.write(&ca, &identity);
        fs::write(path, content).unwrap();
        let result = files.connect(&pd).await;
        assert!(!format!("{result:?}").contains(secret));
        assert_fails(result, InvalidInput, reason);
    }
    fs::remove_file(key).unwrap();
    assert_fails(files.connect(&pd).await, InvalidInput, "cannot read the key file");
}

#[tokio::test]
async fn files_saved_with_a_byte_order_mark_and_crlf_work() {
    let ca = Authority::new("ours");
    let (_cluster, pd) = serve(Some(ca.server(ca.issue(LOOPBACK)))).await;
    let files = ca.client(ca.issue("locktide"));
    for path in [&files.tls.ca, &files.tls.cert, &files.tls.key] {
        let text = fs::read_to_string(path).unwrap().replace('\n', "\r\n");
        fs::write(path, format!("\u{feff}{text}")).unwrap();
    }
    files.connect(&pd).await.unwrap();
}

#[tokio::test]
async fn a_rotation_is_picked_up_without_a_restart_and_survives_its_own_middle() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let (cluster, pd) = serve(Some(old.server(old.issue(LOOPBACK)))).await;
    let files = old.client(old.issue("locktide"));
    let client = files.connect(&pd).await.unwrap();
    assert_reaches_pd_etcd_and_a_store(&cluster, &client).await;

    let next = new.issue("locktide");
    for cert in [&next.cert[..200], &next.cert] {
        fs::write(&files.tls.cert, cert).unwrap();
        cluster.drop_connections();
        assert_reaches_pd_etcd_and_a_store(&cluster, &client).await;
    }

    // From here on the servers accept nothing of the old authority's.
    files.write(&new, &next);
    cluster.set_tls(new.server(new.issue(LOOPBACK))).unwrap();
    cluster.drop_connections();
    assert_reaches_pd_etcd_and_a_store(&cluster, &client).await;
}

#[tokio::test]
async fn a_cluster_that_turns_to_tls_lists_its_etcd_members_with_https() {
    let ca = Authority::new("ca");
    let (cluster, pd) = serve(None).await;
    cluster.set_tls(ca.server(ca.issue(LOOPBACK))).unwrap();

    let mut etcd = ClusterClient::new(cluster.connector().connect(&pd).unwrap());
    let members =
        etcd.member_list(MemberListRequest::default()).await.unwrap().into_inner().members;
    assert_eq!(members[0].client_ur_ls, [format!("https://{pd}")]);
}
