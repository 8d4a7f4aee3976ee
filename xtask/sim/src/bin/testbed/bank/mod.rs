//! One outside client moving money between its own accounts, in one commit mode.

mod ledger;

use std::collections::BTreeSet;
use std::process::Stdio;

use anyhow::{Context, Result};
use gcutil::Key;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::time::timeout;

use self::ledger::{ACCOUNTS, OPENING_BALANCE};
use crate::program::Program;
use crate::wait::PATIENCE;
use crate::wire::Wire;

pub const MODES: [&str; 3] = ["optimistic", "pessimistic", "async"];

/// With so few accounts to a region, most transfers span three regions.
const ACCOUNTS_PER_REGION: usize = 8;

pub struct Bank {
    /// What its keys begin with, before a `/`.
    pub name: String,
    client: Program,
    mode: &'static str,
    acknowledged: BTreeSet<u64>,
}

impl Bank {
    /// Gives the bank regions of its own, and fills its accounts.
    pub async fn open(
        wire: &Wire,
        client: Program,
        name: &str,
        mode: &'static str,
    ) -> Result<Self> {
        let name = format!("{name}-{mode}");
        let bank = Self { name, client, mode, acknowledged: BTreeSet::new() };
        let mut bounds = Vec::from_iter(bank.account_keys().step_by(ACCOUNTS_PER_REGION));
        bounds.push(format!("{}/entry/", bank.name).into());
        wire.split(&bounds).await?;
        bank.client.read(&format!("open {} {ACCOUNTS} {OPENING_BALANCE}", bank.name)).await?;
        Ok(bank)
    }

    pub fn account_keys(&self) -> impl Iterator<Item = Key> {
        (0..ACCOUNTS).map(|number| format!("{}/account/{number:02}", self.name).into())
    }

    /// Runs concurrent transfers, and kills the client once `count` are acknowledged. A client
    /// that gives up sooner, as it may under a fault, has only died another way.
    pub async fn transfer_and_crash(&mut self, count: usize) -> Result<()> {
        let mut client =
            self.client.command(&format!("transfer {} {ACCOUNTS} {}", self.name, self.mode));
        let mut client = client.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let mut lines = BufReader::new(client.stdout.take().context("stdout is piped")?).lines();
        let (name, goal) = (&self.name, self.acknowledged.len() + count);
        let stalled = || format!("bank {name} made no transfer for {PATIENCE:?}");
        while let Some(line) =
            timeout(PATIENCE, lines.next_line()).await.with_context(stalled)??
        {
            self.acknowledged.insert(line.parse()?);
            if self.acknowledged.len() == goal {
                client.start_kill()?;
            }
        }
        client.wait().await?;
        Ok(())
    }

    /// Has the same client read the bank back, and returns the transfers that committed.
    ///
    /// The bank must be free of locks, or the client would be the one to resolve them.
    pub async fn audit(&self) -> Result<BTreeSet<u64>> {
        let dump = self.client.read(&format!("dump {}", self.name)).await?;
        anyhow::ensure!(!self.acknowledged.is_empty(), "bank {} made no transfer", self.name);
        ledger::audit(&dump, &self.acknowledged).with_context(|| format!("bank {}", self.name))
    }

    pub fn acknowledged(&self) -> usize {
        self.acknowledged.len()
    }
}
