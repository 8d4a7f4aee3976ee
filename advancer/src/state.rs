//! What is known of a running task, and what follows from it. Nothing here does I/O.

pub(crate) mod confirmation;
pub(crate) mod pins;
pub(crate) mod progress;
pub(crate) mod span;
mod span_map;
pub(crate) mod staleness;
pub(crate) mod stuck;
pub(crate) mod table;
