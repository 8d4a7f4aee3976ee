//! `cargo xtask cluster`: a real cluster that lives until the task is stopped.

use std::num::NonZeroUsize;

use anyhow::Result;

use crate::cluster::{Cluster, Kind, Search, Setting, Shape};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    search: Search,
    /// TiKV stores
    #[arg(long, value_name = "N", default_value = "3")]
    stores: NonZeroUsize,
    /// PD members
    #[arg(long, value_name = "N", default_value = "1")]
    pd_members: NonZeroUsize,
    /// Demand mutual TLS, with certificates made for this cluster
    #[arg(long)]
    tls: bool,
    /// A setting of PD's config file, such as schedule.leader-schedule-limit=0
    #[arg(long, value_name = "KEY=VALUE")]
    pd_set: Vec<Setting>,
    /// A setting of TiKV's config file, such as log-backup.max-flush-interval=10s
    #[arg(long, value_name = "KEY=VALUE")]
    tikv_set: Vec<Setting>,
}

pub async fn run(args: Args) -> Result<()> {
    let shape = Shape {
        stores: args.stores.get(),
        pd_members: args.pd_members.get(),
        tls: args.tls,
        pd_settings: args.pd_set,
        tikv_settings: args.tikv_set,
        ..Shape::default()
    };
    let binaries = args.search.find()?;
    eprintln!("Starting {}", binaries.describe().await?);
    let cluster = Cluster::start(&Kind::Real(binaries), &shape).await?;
    println!("{}", cluster.wire.pd_addresses().join(","));
    let flags = cluster.connection_flags().join(" ".as_ref());
    eprintln!("Try: locktide status {}", flags.display());
    eprintln!(
        "The logs are in {}. Ctrl-C stops and deletes everything.",
        cluster.folder().display()
    );
    let Err(death) = cluster.watch().await;
    Err(cluster.keep_logs(death))
}
