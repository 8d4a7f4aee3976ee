//! A closure of the test that the cluster calls.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

pub(crate) struct Hook<F: ?Sized> {
    slot: Mutex<Option<Box<F>>>,
    is_closed: AtomicBool,
}

impl<F: ?Sized> Default for Hook<F> {
    fn default() -> Self {
        Self { slot: Mutex::new(None), is_closed: AtomicBool::new(false) }
    }
}

impl<F: ?Sized> Hook<F> {
    pub fn set(&self, hook: Box<F>) {
        *self.slot.lock() = Some(hook);
    }

    /// Drops the hook, or leaves that to the call in progress, which may be this one's caller.
    pub fn close(&self) {
        self.is_closed.store(true, Ordering::SeqCst);
        drop(self.slot.try_lock().and_then(|mut slot| slot.take()));
    }

    /// Runs the hook, if there is one. Fails with the message of its panic.
    pub fn run(&self, call: impl FnOnce(&mut F)) -> Result<(), String> {
        let mut slot = self.slot.lock();
        let Some(hook) = slot.as_deref_mut() else { return Ok(()) };
        let ran = catch_unwind(AssertUnwindSafe(|| call(hook)));
        drop(slot);
        if self.is_closed.load(Ordering::SeqCst) {
            self.close();
        }
        ran.map_err(|panic| {
            let message = (panic.downcast_ref::<String>().map(String::as_str))
                .or_else(|| panic.downcast_ref::<&str>().copied());
            message.unwrap_or("no message").to_owned()
        })
    }
}
