//! The resolver and the inspector, through the real client, on mockstore in virtual time.

mod both_policies;
mod cost;
mod deaths;
mod expired_only;
mod faults;
mod histories;
mod inspect;
mod known_crashes;
mod support;
