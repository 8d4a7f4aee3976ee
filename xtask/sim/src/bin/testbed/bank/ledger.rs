//! Auditing a bank from a dump of its keys.
//!
//! Each transfer changes two balances and adds one entry. Replaying the entries must therefore
//! give every balance: a transfer that ended half committed shows even if the total survives.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};

pub const ACCOUNTS: u32 = 24;
pub const OPENING_BALANCE: i64 = 1000;

/// Checks a dump, and returns the start timestamps of the transfers that committed.
pub fn audit(dump: &str, acknowledged: &BTreeSet<u64>) -> Result<BTreeSet<u64>> {
    let mut balances = BTreeMap::new();
    let mut replayed: BTreeMap<u32, i64> = (0..ACCOUNTS).map(|n| (n, OPENING_BALANCE)).collect();
    let mut committed = BTreeSet::new();
    for line in dump.lines() {
        match line.split(['/', ' ']).collect::<Vec<_>>()[..] {
            [_, "account", number, balance] => {
                balances.insert(number.parse::<u32>()?, balance.parse::<i64>()?);
            }
            [_, "entry", start_ts, from, to, amount] => {
                let amount: i64 = amount.parse()?;
                *replayed.entry(from.parse()?).or_default() -= amount;
                *replayed.entry(to.parse()?).or_default() += amount;
                committed.insert(start_ts.parse()?);
            }
            _ => bail!("the dump has a strange line: {line}"),
        }
    }
    let (total, opening_total) =
        (balances.values().sum::<i64>(), OPENING_BALANCE * i64::from(ACCOUNTS));
    ensure!(total == opening_total, "the total is {total}, not {opening_total}");
    for (number, expected) in replayed {
        let balance =
            *balances.get(&number).with_context(|| format!("account {number} is gone"))?;
        ensure!(
            balance == expected,
            "account {number} holds {balance}, and its entries give {expected}"
        );
    }
    let lost: Vec<_> = acknowledged.difference(&committed).collect();
    ensure!(lost.is_empty(), "acknowledged transfers are lost: {lost:?}");
    Ok(committed)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Audits a bank whose transfer 7 was acknowledged.
    fn audit_of(first_two_balances: [i64; 2], entries: &str) -> Result<BTreeSet<u64>, String> {
        let balances = first_two_balances.into_iter().chain(std::iter::repeat(OPENING_BALANCE));
        let accounts = (0..ACCOUNTS).zip(balances).map(|(n, b)| format!("b/account/{n:02} {b}\n"));
        audit(&(accounts.collect::<String>() + entries), &[7].into()).map_err(|e| e.to_string())
    }

    #[test]
    fn a_transfer_may_commit_without_being_acknowledged() {
        let entries = "b/entry/7 0 1 5\nb/entry/8 1 0 2\n";
        assert_eq!(audit_of([997, 1003], entries), Ok([7, 8].into()));
    }

    #[test]
    fn half_a_transfer_fails() {
        let error = audit_of([995, 1000], "b/entry/7 0 1 5\n").unwrap_err();
        assert_eq!(error, "the total is 23995, not 24000");
    }

    #[test]
    fn an_entry_without_its_balances_fails() {
        let error = audit_of([1000, 1000], "b/entry/7 0 1 5\n").unwrap_err();
        assert_eq!(error, "account 0 holds 1000, and its entries give 995");
    }

    #[test]
    fn a_lost_transfer_fails() {
        assert_eq!(audit_of([1000, 1000], "").unwrap_err(), "acknowledged transfers are lost: [7]");
    }
}
