//! Surveys and runs on mockstore, through the real client, in virtual time.

mod daemon;
mod gentleness;
mod runs;
mod space;
mod support;
