//! The janitor on a mock cluster, through the real client and resolver, in virtual time.

mod cost;
mod faults;
mod orphans;
mod pins;
mod rig;
