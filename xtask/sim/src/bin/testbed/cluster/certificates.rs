//! One authority, and the certificates that it issues to the servers and to their clients.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tonic::transport::{Certificate, ClientTlsConfig, Identity};

/// Paths of PEM files.
pub struct Certificates {
    pub ca: PathBuf,
    pub server: Pair,
    client: Pair,
}

pub struct Pair {
    pub cert: PathBuf,
    pub key: PathBuf,
}

impl Certificates {
    pub fn issue(folder: &Path) -> Result<Self> {
        let mut authority = named("ca")?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let write = |name: String, pem: String| {
            fs::write(folder.join(&name), pem).map(|()| folder.join(name))
        };
        let pair = |name: &str| {
            let key = KeyPair::generate()?;
            let cert = named(name)?.signed_by(&key, &authority)?;
            anyhow::Ok(Pair {
                cert: write(format!("{name}.pem"), cert.pem())?,
                key: write(format!("{name}-key.pem"), key.serialize_pem())?,
            })
        };
        let ca = write("ca.pem".into(), authority.pem())?;
        Ok(Self { ca, server: pair("server")?, client: pair("client")? })
    }

    pub fn client_config(&self) -> Result<ClientTlsConfig> {
        let identity =
            Identity::from_pem(fs::read(&self.client.cert)?, fs::read(&self.client.key)?);
        let ca = Certificate::from_pem(fs::read(&self.ca)?);
        Ok(ClientTlsConfig::new().ca_certificate(ca).identity(identity))
    }

    pub fn client_flags(&self) -> Vec<OsString> {
        let flags =
            [("--ca", &self.ca), ("--cert", &self.client.cert), ("--key", &self.client.key)];
        flags.into_iter().flat_map(|(flag, file)| [flag.into(), file.into()]).collect()
    }
}

fn named(name: &str) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(["127.0.0.1".to_owned()])?;
    params.distinguished_name.push(DnType::CommonName, name);
    Ok(params)
}
