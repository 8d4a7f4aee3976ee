//! Tests of the `locktide` binary, in one executable so that it links once.

mod config;
mod daemon;
mod demo;
mod docs;
mod dry_run;
mod frame;
mod gc;
mod harness;
mod hold;
mod hold_run;
mod inputs;
mod lock_keys;
mod locks;
mod log_backup;
mod metrics;
mod mock;
mod read_only;
mod released;
mod run;
mod space;
mod status;
mod terminal;
mod tls;
