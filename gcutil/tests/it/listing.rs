//! Paging through regions.

use gcutil::{KeyRange, Listing};

use crate::support::*;

#[tokio::test(start_paused = true)]
async fn pages_name_each_region_of_a_range_once() {
    let table = Table::new(&["b", "c", "d", "e"], []);
    let (mut rest, mut pages) = (Some(range("bb", "dd")), Vec::<Vec<KeyRange>>::new());

    while let Some(unlisted) = rest {
        let listing = Listing::fetch(&table, &unlisted, count(2)).await.unwrap();
        pages.push(listing.regions().map(|region| region.range.clone()).collect());
        rest = listing.rest;
    }

    assert_eq!(pages, [vec![range("b", "c"), range("c", "d")], vec![range("d", "e")]]);
}
