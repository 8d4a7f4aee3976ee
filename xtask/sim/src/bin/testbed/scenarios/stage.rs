//! A fresh cluster, and the programs that a scenario points at it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::Deserialize;
use xtask::build::{Peer, Profile};

use crate::bank::{Bank, MODES};
use crate::cluster::Cluster;
use crate::program::{Program, Running};
use crate::wire::Wire;

/// What the keys of every scenario but `crashes` begin with, and the backup covers.
pub const DATA: &str = "data";

pub struct Programs {
    locktide: PathBuf,
    peers: Vec<(Peer, PathBuf)>,
}

impl Programs {
    pub fn build(locktide: PathBuf, needs: impl Fn(Peer) -> bool) -> Result<Self> {
        let peers = [Peer::Go, Peer::Rust].into_iter().filter(|&peer| needs(peer));
        let peers = peers.map(|peer| Ok((peer, peer.build(Profile::Debug)?)));
        Ok(Self { locktide, peers: peers.collect::<Result<_>>()? })
    }
}

pub struct Stage<'a> {
    pub cluster: &'a Cluster,
    pub wire: &'a Wire,
    pub locktide: Program,
    programs: &'a Programs,
}

/// The part of a round's record in etcd that the scenarios read.
#[derive(Deserialize)]
pub struct Round {
    pub started_at: String,
    pub runner: String,
    pub outcome: String,
    /// Whether it failed only because its runner was stopped.
    #[serde(default)]
    pub stopped: bool,
}

impl<'a> Stage<'a> {
    pub fn new(cluster: &'a Cluster, programs: &'a Programs) -> Self {
        let locktide = Program::locktide(&programs.locktide, cluster.connection_flags());
        Self { cluster, wire: &cluster.wire, locktide, programs }
    }

    /// Starts locktide with the arguments in `line`, and leaves it running.
    pub fn start(&self, line: &str) -> Result<Running> {
        self.cluster.run_beside(&self.locktide, line, "locktide")
    }

    pub fn peer(&self, peer: Peer) -> Result<Program> {
        let built = self.programs.peers.iter().find(|(built, _)| *built == peer);
        let (_, path) = built.context("the peers were not built")?;
        Ok(Program::peer(path, &self.wire.pd_addresses()[0]))
    }

    /// Opens one bank for each of the client's commit modes.
    pub async fn open_banks(&self, peer: Peer) -> Result<Vec<Bank>> {
        let mut banks = Vec::new();
        for mode in MODES {
            let name = format!("{DATA}-{}", peer.name());
            banks.push(Bank::open(self.wire, self.peer(peer)?, &name, mode).await?);
        }
        Ok(banks)
    }

    /// The GC rounds on record, oldest first.
    pub async fn rounds(&self) -> Result<Vec<Round>> {
        let records = self.wire.etcd_values("/locktide/gc/rounds/").await?;
        records.iter().map(|record| Ok(serde_json::from_slice(record)?)).collect()
    }
}
