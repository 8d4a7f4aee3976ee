//! The walk, the sweep and the arithmetic under them, with no cluster.

mod backoff;
mod campaign;
mod keys;
mod listing;
mod mocks;
mod page;
mod ranges;
mod support;
mod sweep;
mod values;
mod walk;
