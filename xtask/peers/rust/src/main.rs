//! Drives the unmodified `tikv-client` crate. `../README.md` lists the commands.

mod bank;

use anyhow::{Result, bail, ensure};
use tikv_client::{Timestamp, TimestampExt, TransactionClient};

#[tokio::main]
async fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let [pd, command @ ..] = args.as_slice() else { bail!("usage: PD COMMAND ARGUMENTS...") };
    let client = TransactionClient::new(vec![*pd]).await?;
    match *command {
        ["open", bank, accounts, balance] => {
            bank::open(&client, bank, accounts.parse()?, balance).await
        }
        ["transfer", bank, accounts, mode] => {
            bank::transfer_forever(&client, bank, accounts.parse()?, mode).await
        }
        ["dump", bank] => bank::dump(&client, bank).await,
        ["gc", safe_point] => gc(&client, safe_point.parse()?).await,
        _ => bail!("unknown command {command:?}"),
    }
}

async fn gc(client: &TransactionClient, safe_point: u64) -> Result<()> {
    let accepted = client.gc(Timestamp::from_version(safe_point)).await?;
    ensure!(accepted, "PD already has a later safe point than {safe_point}");
    Ok(())
}
