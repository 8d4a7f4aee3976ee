//! What a session shares with its background work.

use std::sync::{Mutex, MutexGuard};

use gcutil::Timestamp;

use crate::state::progress::Progress;
use crate::{Backend, Config};

pub(crate) struct Context {
    pub(crate) backend: Backend,
    pub(crate) config: Config,
    /// A value no later than this may be speaking of an earlier task, or of the time before a pause.
    pub(crate) doubted_up_to: Timestamp,
    /// An observer stores nothing, and so needs nothing confirmed.
    pub(crate) is_owner: bool,
    pub(crate) progress: Mutex<Progress>,
}

impl Context {
    pub(crate) fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().expect("a half-updated span map must not yield a checkpoint")
    }
}
