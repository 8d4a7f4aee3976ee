//! How keys are printed, since they can hold user data.

use std::fmt::{self, Display};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, Ordering};

use crate::Key;

static CURRENT: AtomicU8 = AtomicU8::new(KeyStyle::Escaped as u8);

pub(crate) static DESCRIBE: OnceLock<fn(&Key) -> Option<String>> = OnceLock::new();

/// How every [`Key`] of this process prints itself, in reports, errors and logs.
///
/// ```
/// use gcutil::{KeyRange, KeyStyle, Redactable};
///
/// let shown = || format!("{}: {}", KeyRange::prefix("a\n"), Redactable("no key 610A"));
/// assert_eq!(shown(), r#"["a\n", "a\x0b"): no key 610A"#);
/// KeyStyle::Hex.set();
/// assert_eq!(shown(), "[610a, 610b): no key 610A");
/// KeyStyle::Redacted.set();
/// assert_eq!(shown(), "[?, ?): ?");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum KeyStyle {
    /// In quotes, with each unprintable byte escaped, or [in words](Self::describe_with).
    /// A process starts with this.
    Escaped,
    /// In hex.
    Hex,
    /// As `?`.
    Redacted,
}

/// Text that may quote keys, such as a store's error. It prints as `?` while keys are redacted.
#[derive(Clone, Copy, Debug)]
pub struct Redactable<T>(pub T);

impl KeyStyle {
    /// Applies the style to the whole process. Call it first: an error is worded when it is made.
    pub fn set(self) {
        CURRENT.store(self as u8, Ordering::Relaxed);
    }

    /// Under [`Self::Escaped`], makes each key that `describe` has words for print as `<words>`.
    /// They must be safe on a terminal. Only the first call in a process counts.
    pub fn describe_with(describe: fn(&Key) -> Option<String>) {
        DESCRIBE.get_or_init(|| describe);
    }

    /// Tells whether this is the process's style.
    pub fn is_set(self) -> bool {
        CURRENT.load(Ordering::Relaxed) == self as u8
    }
}

impl<T: Display> Display for Redactable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if KeyStyle::Redacted.is_set() { f.write_str("?") } else { self.0.fmt(f) }
    }
}
