//! The advancer on the real client and resolver, over mockstore in virtual time.

mod bad_input;
mod checkpoint;
mod flushes;
mod hold;
mod lag_limit;
mod lifecycle;
mod locks;
mod ownership;
mod promises;
mod reshaping;
mod rig;
mod stalls;
mod stores;
