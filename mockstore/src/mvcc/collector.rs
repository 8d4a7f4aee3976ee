//! When the engine's garbage is collected.
//!
//! Real stores collect some time after the safe point moves. These collect before anyone next
//! looks, which is the worst case. They do not collect within the call that moves it, since a real
//! PD answers without waiting for a pass over every key.

use super::Engine;

/// The only way to the engine, so that nothing is seen that should be gone.
#[derive(Default)]
pub(crate) struct Collector {
    engine: Engine,
    /// The safe point that the engine has yet to collect up to.
    due: Option<u64>,
}

impl Collector {
    pub fn collect_up_to(&mut self, safe_point: u64) {
        self.due = self.due.max(Some(safe_point));
    }

    pub fn engine(&mut self) -> &mut Engine {
        if let Some(safe_point) = self.due.take() {
            self.engine.gc(safe_point);
        }
        &mut self.engine
    }
}
