//! GC rounds through the real resolver and client, on mockstore in virtual time.
//! `order` alone uses mocks of the traits.

mod above_safe_point;
mod checks;
mod crashes;
mod daemon;
mod neighbours;
mod order;
mod rounds;
mod support;
mod upgrades;
