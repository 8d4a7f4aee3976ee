//! Mutual TLS with files that may be replaced at any moment.
//!
//! Each new connection reads the files again, so a rotation needs no restart and no watcher. A
//! rotation replaces the files one at a time, and in between they may be empty or may not match.
//! A connection made just then uses the last set that worked. Plaintext is never an alternative.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncReadExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::client::Resumption;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use tokio_rustls::rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use tokio_rustls::rustls::{
    self, AlertDescription as Alert, CertificateError as Bad, ClientConfig, RootCertStore,
};

use super::Address;
use crate::Tls;

/// A bundle of every public CA is a quarter of this. Anything larger is the wrong file.
const MAX_PEM_BYTES: u64 = 1 << 20;

/// In TLS 1.3 a server rejects our certificate only after our side of the handshake is done, and
/// HTTP/2 would report that as a bare broken connection. A gRPC server that accepts us speaks at
/// once, so waiting for its first word costs nothing. This bounds the wait behind a silent proxy.
const GREETING_WAIT: Duration = Duration::from_millis(500);

pub(super) struct Credentials {
    files: Tls,
    last_good: Mutex<Arc<ClientConfig>>,
}

impl Credentials {
    pub(super) async fn load(files: Tls) -> Result<Self, String> {
        let last_good = Mutex::new(read_config(&files).await?);
        Ok(Self { files, last_good })
    }

    /// Secures `stream`. The error says which side's certificate is at fault, and how.
    pub(super) async fn handshake(
        &self,
        address: &Address,
        stream: TcpStream,
    ) -> Result<TlsStream<TcpStream>, String> {
        let name = ServerName::try_from(address.host().to_owned())
            .map_err(|_| format!("{:?} is not a name that TLS can verify", address.host()))?;
        let explain = |error| self.explain(address, &error);
        let connector = TlsConnector::from(self.current().await);
        let mut stream = connector.connect(name, stream).await.map_err(explain)?;
        if let Ok(Err(error)) = tokio::time::timeout(GREETING_WAIT, stream.fill_buf()).await {
            return Err(match tls_error(&error) {
                Some(_) => explain(error),
                None => format!(
                    "the server hung up right after the TLS handshake; it may not accept the \
                     client certificate {}, or its common name (cert-allowed-cn)",
                    self.files.cert.display()
                ),
            });
        }
        Ok(stream)
    }

    async fn current(&self) -> Arc<ClientConfig> {
        match read_config(&self.files).await {
            Ok(config) => *self.last_good.lock() = config,
            Err(reason) => tracing::warn!(reason, "keeping the last good TLS certificates"),
        }
        self.last_good.lock().clone()
    }

    fn explain(&self, address: &Address, error: &io::Error) -> String {
        let (ca, cert) = (self.files.ca.display(), self.files.cert.display());
        match tls_error(error) {
            Some(rustls::Error::InvalidCertificate(bad)) => {
                let fault = match bad {
                    Bad::UnknownIssuer | Bad::BadSignature => {
                        format!("is not signed by the CA in {ca}")
                    }
                    Bad::NotValidForName | Bad::NotValidForNameContext { .. } => {
                        format!("is not for the name {}: {bad}", address.host())
                    }
                    Bad::Expired | Bad::ExpiredContext { .. } => "has expired".to_owned(),
                    Bad::NotValidYet | Bad::NotValidYetContext { .. } => {
                        "is not valid yet; check this machine's clock".to_owned()
                    }
                    other => format!("is unacceptable: {other}"),
                };
                format!("the server's certificate {fault}")
            }
            Some(rustls::Error::AlertReceived(alert)) => match alert {
                Alert::CertificateExpired => {
                    format!("the client certificate {cert} has expired or is not valid yet")
                }
                Alert::UnknownCA | Alert::DecryptError => {
                    format!("the server does not trust the CA of the client certificate {cert}")
                }
                Alert::BadCertificate
                | Alert::CertificateRequired
                | Alert::CertificateRevoked
                | Alert::CertificateUnknown
                | Alert::UnsupportedCertificate
                | Alert::AccessDenied => format!(
                    "the server refused the client certificate {cert} ({alert:?}); check its \
                     issuer, its dates, that it allows client authentication, and that its common \
                     name is in the server's cert-allowed-cn"
                ),
                other => format!("the server ended the TLS handshake ({other:?})"),
            },
            Some(rustls::Error::InvalidMessage(_)) => {
                "TLS is configured, but the server speaks plaintext".to_owned()
            }
            Some(other) => format!("the TLS handshake failed: {other}"),
            None => format!(
                "the server hung up during the TLS handshake ({error}); it may speak only plaintext"
            ),
        }
    }
}

fn tls_error(error: &io::Error) -> Option<&rustls::Error> {
    error.get_ref()?.downcast_ref()
}

async fn read_config(files: &Tls) -> Result<Arc<ClientConfig>, String> {
    let (ca, cert, key) = (files.ca.display(), files.cert.display(), files.key.display());
    let mut roots = RootCertStore::empty();
    for root in read_certificates("CA", &files.ca).await? {
        roots.add(root).map_err(|error| format!("the CA file {ca} is unusable: {error}"))?;
    }
    let chain = read_certificates("certificate", &files.cert).await?;
    // The parser's error can quote the file, which is a secret.
    let private_key = PrivateKeyDer::from_pem_slice(&read("key", &files.key).await?)
        .map_err(|_| format!("the key file {key} holds no unencrypted private key in PEM form"))?;

    let provider = Arc::new(aws_lc_rs::default_provider());
    let signer = (provider.key_provider.load_private_key(private_key))
        .map_err(|error| format!("the key {key} is unusable: {error}"))?;
    if !belongs_to(&*signer, &chain[0]) {
        return Err(format!("the key {key} does not belong to the certificate {cert}"));
    }

    let identity = SingleCertAndKey::from(CertifiedKey::new(chain, signer));
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| format!("cannot set up TLS: {error}"))?
        .with_root_certificates(roots)
        .with_client_cert_resolver(Arc::new(identity));
    config.alpn_protocols = vec![b"h2".to_vec()];
    // A resumed session would skip the check of both certificates.
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config))
}

/// Looks for the public key among the bytes. rustls would parse the certificate, and refuse some
/// that PD and TiKV accept, such as the version 1 that plain `openssl x509 -req` makes.
fn belongs_to(key: &dyn SigningKey, certificate: &[u8]) -> bool {
    key.public_key().is_none_or(|public| certificate.windows(public.len()).any(|it| it == &*public))
}

async fn read_certificates(
    role: &str,
    path: &Path,
) -> Result<Vec<CertificateDer<'static>>, String> {
    let pem = read(role, path).await?;
    match CertificateDer::pem_slice_iter(&pem).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(format!("the {role} file {} holds no whole PEM certificate", path.display())),
    }
}

async fn read(role: &str, path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = async {
        tokio::fs::File::open(path).await?.take(MAX_PEM_BYTES + 1).read_to_end(&mut bytes).await
    };
    match read.await {
        Err(error) => Err(format!("cannot read the {role} file {}: {error}", path.display())),
        Ok(size) if size as u64 > MAX_PEM_BYTES => {
            Err(format!("the {role} file {} is over 1 MiB", path.display()))
        }
        // Some editors put a byte order mark before the first line, which would hide it.
        Ok(_) => Ok(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&bytes).to_vec()),
    }
}
