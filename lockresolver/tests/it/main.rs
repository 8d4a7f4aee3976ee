//! The resolver and the inspector, through the real client, on mockstore in virtual time.

mod both_policies;
mod cost;
mod deaths;
mod faults;
mod histories;
mod inspect;
mod known_crashes;
mod polite;
mod support;
