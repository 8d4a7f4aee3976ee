//! The flags of every command that reaches a cluster.

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::Once;

use locktide_ops::Cluster;
use locktide_ops::client::{Client, Config, Tls};
use locktide_ops::gcutil::SweepOptions;

use crate::exit::Usage;
use crate::output::Progress;
use crate::parse;

/// How to reach the cluster, and how hard to press it.
#[derive(Clone, Debug, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Connection {
    /// PD members as HOST:PORT, separated by commas, or a tikv:// URL; one live member is enough
    #[arg(long, short = 'u', value_name = "ADDR", env = "LOCKTIDE_PD", help_heading = "Cluster")]
    pd: Vec<String>,

    /// CA certificate in PEM; with --cert and --key, every connection uses mutual TLS
    #[arg(long, value_name = "FILE", env = "LOCKTIDE_CA", help_heading = "Cluster")]
    #[arg(visible_aliases = ["cacert", "ca-path"])]
    ca: Option<PathBuf>,

    /// Client certificate in PEM
    #[arg(long, value_name = "FILE", env = "LOCKTIDE_CERT", help_heading = "Cluster")]
    #[arg(visible_alias = "cert-path")]
    cert: Option<PathBuf>,

    /// Private key of the client certificate, in PEM
    #[arg(long, value_name = "FILE", env = "LOCKTIDE_KEY", help_heading = "Cluster")]
    #[arg(visible_alias = "key-path")]
    key: Option<PathBuf>,

    /// Most requests in flight at one store
    #[arg(long, value_name = "N", env = "LOCKTIDE_STORE_CONCURRENCY", help_heading = "Cluster")]
    #[arg(default_value_t = Config::DEFAULT_STORE_CONCURRENCY, value_parser = parse::limit)]
    store_concurrency: NonZeroU32,

    /// Most lock scans a second, over the whole cluster [default: no cap]
    #[arg(long, value_name = "N", env = "LOCKTIDE_SCAN_RATE", help_heading = "Cluster")]
    #[arg(value_parser = parse::limit)]
    scan_rate: Option<NonZeroU32>,
}

impl Connection {
    /// Connects to PD.
    pub async fn connect(&self) -> anyhow::Result<Cluster> {
        let config = self.config()?;
        let _progress = Progress::start("connecting to PD");
        Ok(Client::connect(config).await?.into())
    }

    /// Returns the client's settings.
    pub fn config(&self) -> Result<Config, Usage> {
        if self.pd.is_empty() {
            return Err(Usage(
                "no PD address: pass --pd HOST:PORT, set LOCKTIDE_PD, or put `pd` in a --config file"
                    .to_owned(),
            ));
        }
        let lists: Vec<_> = self.pd.iter().map(|text| parse::addresses(text)).collect();
        let mut config = Config::new(lists.iter().flat_map(|list| &list.members).copied());
        config.tls = self.tls()?;
        if config.tls.is_none() && lists.iter().any(|list| list.has_tls) {
            let message = "the PD address names TLS files; give them as --ca, --cert and --key";
            return Err(Usage(message.to_owned()));
        }
        if lists.iter().any(|list| list.has_path) {
            static ONCE: Once = Once::new();
            ONCE.call_once(|| {
                tracing::warn!(
                    "the path in the PD address is ignored: this covers the whole cluster"
                );
            });
        }
        config.store_concurrency = self.store_concurrency;
        config.scan_rate = self.scan_rate;
        config.name = process_name();
        Ok(config)
    }

    /// Returns limits under which a sweep makes full use of `--store-concurrency`.
    pub fn sweep_options(&self) -> SweepOptions {
        let mut options = SweepOptions::default();
        options.store_concurrency = self.store_concurrency;
        options
    }

    fn tls(&self) -> Result<Option<Tls>, Usage> {
        let missing = match (&self.ca, &self.cert, &self.key) {
            (None, None, None) => return Ok(None),
            (Some(ca), Some(cert), Some(key)) => return Ok(Some(Tls::new(ca, cert, key))),
            (ca, cert, key) => [("--ca", ca), ("--cert", cert), ("--key", key)],
        };
        let missing = Vec::from_iter(missing.iter().filter(|it| it.1.is_none()).map(|it| it.0));
        let (verb, missing) =
            (if missing.len() == 1 { "is" } else { "are" }, missing.join(" and "));
        Err(Usage(format!(
            "TLS needs --ca, --cert and --key together, and {missing} {verb} missing"
        )))
    }
}

/// Returns the name by which an operator can find this process, in elections and GC's records.
pub fn process_name() -> String {
    let host = nix::unistd::gethostname().unwrap_or_default();
    format!("{}:{}", host.to_string_lossy(), std::process::id())
}
