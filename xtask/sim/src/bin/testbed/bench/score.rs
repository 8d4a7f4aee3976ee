//! What each client's GC makes of each kind of crashed transaction, alone on one store.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use tokio::time::timeout;

use super::contender::{Contender, GO_DEFAULT, Programs};
use crate::cluster::{Cluster, Kind, Shape};
use crate::crashes::{self, Age, Case, Crashed, Site, Traces, check_settled};

const CONTENDERS: [Contender; 3] =
    [Contender::Locktide, Contender::Go(GO_DEFAULT), Contender::Rust];
const RIGHT: &str = "right";

/// Two of a kind, since some faults need two transactions to meet on a key.
const COPIES: usize = 2;

/// A store can answer the write that it panics over, and then takes seconds to print a backtrace.
/// Its exit must not be charged to the next client.
const TIME_TO_DIE: Duration = Duration::from_secs(15);

/// Prints the table, and tells whether locktide was right throughout.
pub async fn run(kind: &Kind, programs: &Programs) -> Result<bool> {
    let mut scores = BTreeMap::<_, Vec<_>>::new();
    let mut clean = Some(fresh(kind).await?);
    let cases = crashes::cases(&clean.as_ref().expect("just started").0.wire).await?;
    for (number, &case) in cases.iter().enumerate() {
        for contender in CONTENDERS {
            let (cluster, mut site) = match clean.take() {
                Some(clean) => clean,
                None => fresh(kind).await?,
            };
            let score = score(programs, contender, &cluster, &mut site, case).await?;
            eprintln!("{}, {contender}: {score}", case.name);
            // What one client leaves behind must not count against the next.
            let is_clean = cluster.servers.check_alive().is_ok() && site.locks().await?.is_empty();
            clean = is_clean.then_some((cluster, site));
            scores.entry((number, case.name)).or_default().push(score);
        }
    }

    println!("| Kind | {} |", CONTENDERS.map(|contender| contender.to_string()).join(" | "));
    println!("|---|---|---|---|");
    for ((_, name), row) in &scores {
        println!("| {name} | {} |", row.join(" | "));
    }
    let right = [0, 1, 2].map(|column| scores.values().filter(|row| row[column] == RIGHT).count());
    println!("| Right, of {} | {} |\n", cases.len(), right.map(|n| n.to_string()).join(" | "));
    Ok(right[0] == cases.len())
}

async fn fresh(kind: &Kind) -> Result<(Cluster, Site)> {
    let cluster = Cluster::start(kind, &Shape { stores: 1, ..Shape::default() }).await?;
    let site = Site::prepare(cluster.wire.clone()).await?;
    Ok((cluster, site))
}

async fn score(
    programs: &Programs,
    contender: Contender,
    cluster: &Cluster,
    site: &mut Site,
    case: &'static Case,
) -> Result<&'static str> {
    let mut planted = Vec::new();
    for _ in 0..COPIES {
        planted.push(Crashed::plant(site, case, Age::Recent).await?);
    }
    let round = programs.collect(contender, cluster).await;
    let wait = if case.can_crash_a_store() { TIME_TO_DIE } else { Duration::ZERO };
    if timeout(wait, cluster.watch()).await.is_ok() {
        return Ok("crashes the store");
    }
    if round.is_err() {
        return Ok("fails the round");
    }
    if !site.locks().await?.is_empty() {
        return Ok("leaves locks");
    }
    for crashed in &planted {
        let traces = Traces::read(&site.wire, crashed, Vec::new()).await?;
        if check_settled(&site.wire, crashed, &traces).await.is_err() {
            return Ok("wrong data");
        }
    }
    Ok(RIGHT)
}
