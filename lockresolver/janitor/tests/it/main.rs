//! The janitor on a mock cluster, through the real client and resolver, in virtual time.

mod cost;
mod faults;
mod hidden;
mod orphans;
mod pins;
mod rig;
