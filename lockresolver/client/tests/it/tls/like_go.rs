//! Client certificates as PD's Go judges them. The mock's TLS takes no version 1, and knows no
//! `cert-allowed-cn`, so a front that does both stands before a plaintext mock.

use std::fs;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use gcutil::ErrorKind::{InvalidInput, Unavailable};
use rcgen::{KeyPair, PublicKeyData, SigningKey};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::danger::HandshakeSignatureValid;
use tokio_rustls::rustls::crypto::{aws_lc_rs, verify_tls13_signature_with_raw_key};
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig,
    SignatureScheme,
};

use super::{Authority, Identity, LOOPBACK, serve};
use crate::support::assert_fails;

#[tokio::test]
async fn a_version_1_client_certificate_works_but_only_with_its_own_key() {
    let ca = Authority::new("ours");
    let identity = version_1(&ca);
    let (_cluster, pd) = serve(None).await;
    let front = front(&ca, &identity, pd).await;
    let files = ca.client(identity);
    files.connect(&front).await.unwrap();

    fs::write(&files.tls.key, ca.issue("another").key).unwrap();
    assert_fails(files.connect(&front).await, InvalidInput, "does not belong to the certificate");
}

#[tokio::test]
async fn a_refusal_in_the_handshake_points_to_the_allowed_common_names() {
    let ca = Authority::new("ours");
    let (_cluster, pd) = serve(None).await;
    let front = front(&ca, &ca.issue("allowed"), pd).await;
    let refused = ca.client(ca.issue("other")).connect(&front).await;
    assert_fails(refused.clone(), Unavailable, "BadCertificate");
    assert_fails(refused, Unavailable, "cert-allowed-cn");
}

/// What `openssl x509 -req` makes when it is given no extensions.
fn version_1(ca: &Authority) -> Identity {
    let sequence = |parts: &[&[u8]]| der(0x30, &parts.concat());
    let name = |text: &str| {
        let common_name = sequence(&[&der(0x06, b"\x55\x04\x03"), &der(0x0c, text.as_bytes())]);
        sequence(&[&der(0x31, &common_name)])
    };
    let ecdsa_with_sha384 = sequence(&[&der(0x06, b"\x2a\x86\x48\xce\x3d\x04\x03\x03")]);
    let validity = sequence(&[&der(0x17, b"000101000000Z"), &der(0x18, b"30000101000000Z")]);
    let key = KeyPair::generate().unwrap();
    let (serial, public_key) = (der(0x02, &[1]), key.subject_public_key_info());
    let (issuer, subject) = (name("ours"), name("locktide"));
    let body = sequence(&[&serial, &ecdsa_with_sha384, &issuer, &validity, &subject, &public_key]);
    let signature = der(0x03, &[vec![0], ca.0.key().sign(&body).unwrap()].concat());
    let text = BASE64_STANDARD.encode(sequence(&[&body, &ecdsa_with_sha384, &signature]));
    let cert = format!("-----BEGIN CERTIFICATE-----\n{text}\n-----END CERTIFICATE-----\n");
    Identity { cert, key: key.serialize_pem() }
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..0x80] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag][..], &length, content].concat()
}

/// Passes the connections of `allowed` on to `pd`. Returns its own address.
async fn front(ca: &Authority, allowed: &Identity, pd: String) -> String {
    let certificate = |of: &Identity| CertificateDer::from_pem_slice(of.cert.as_bytes()).unwrap();
    let public_key = KeyPair::from_pem(&allowed.key).unwrap().subject_public_key_info();
    let own = ca.issue(LOOPBACK);
    let own_key = PrivateKeyDer::from_pem_slice(own.key.as_bytes()).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(Arc::new(Only { cert: certificate(allowed), public_key }))
        .with_single_cert(vec![certificate(&own)], own_key)
        .unwrap();
    let acceptor = TlsAcceptor::from(Arc::new(config));
    let listener = TcpListener::bind((LOOPBACK, 0)).await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        // Closing a refused connection at once could reset it before the alert is read.
        let mut refused = Vec::new();
        while let Ok((stream, _)) = listener.accept().await {
            match acceptor.accept(stream).into_fallible().await {
                Ok(mut client) => {
                    let mut pd = TcpStream::connect(&pd).await.unwrap();
                    let _ = tokio::io::copy_bidirectional(&mut client, &mut pd).await;
                }
                Err((_, stream)) => refused.push(stream),
            }
        }
    });
    address
}

/// Accepts one certificate, from whoever has its key.
#[derive(Debug)]
struct Only {
    cert: CertificateDer<'static>,
    public_key: Vec<u8>,
}

impl ClientCertVerifier for Only {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        cert: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        // This error is sent as the alert `bad_certificate`, as Go's is.
        let refusal = Error::InvalidCertificate(CertificateError::NotValidForName);
        (*cert == self.cert).then(ClientCertVerified::assertion).ok_or(refusal)
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        unreachable!("both ends speak TLS 1.3")
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
        let public_key = self.public_key.as_slice().into();
        verify_tls13_signature_with_raw_key(message, &public_key, signature, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        aws_lc_rs::default_provider().signature_verification_algorithms.supported_schemes()
    }
}
