//! What state GC and log backup are in, and why.
//!
//! A stall is seldom where it shows. An orphan lock pins a region, the region pins the backup's
//! checkpoint, and the checkpoint's hold blocks GC. So a [`Finding`] is a chain of causes, from the
//! symptom down to the one thing that an operator can act on.
//!
//! ```text
//! cluster --gather--> facts --judge--> Diagnosis
//!         only reads          pure
//! ```

mod cause;
mod facts;
mod gather;
mod judge;
mod report;
mod words;

use std::time::Duration;

pub use locktide_client::{Job, Part, Process};

pub use self::cause::{Cause, DaemonSetting, HoldOwner, PinningTxn, PrimaryState};
pub use self::facts::Unread;
pub use self::report::{
    BackupStatus, BackupVerdict, Diagnosis, Finding, GcStatus, GcVerdict, Health, LockStatus,
    RoundState, RoundStatus, StoreStatus,
};
use crate::{Cluster, Result};

/// The settings of [`Cluster::diagnose_with`].
#[non_exhaustive]
pub struct Options {
    /// The history that GC should keep. By default it is that of the last recorded round.
    pub retention: Option<Duration>,
    /// Is told, in words, of each step that can take long.
    pub on_progress: Box<dyn Fn(&str) + Send + Sync>,
}

impl Default for Options {
    fn default() -> Self {
        Self { retention: None, on_progress: Box::new(|_| {}) }
    }
}

impl Cluster {
    /// Says what state GC and log backup are in, and why. It changes nothing.
    ///
    /// It fails only if PD gives no time. Other failures are in [`Diagnosis::unread`]. Peers that
    /// do not answer cost it at most 11 s in all.
    pub async fn diagnose(&self) -> Result<Diagnosis> {
        self.diagnose_with(&Options::default()).await
    }

    /// As [`diagnose`](Self::diagnose), with settings.
    pub async fn diagnose_with(&self, options: &Options) -> Result<Diagnosis> {
        Ok(judge::diagnose(&gather::gather(self.client(), options).await?))
    }

    /// Returns the sign, if there is one, of a GC runner that may ignore holds. It asks only PD.
    pub async fn other_runner(&self) -> Result<Option<Cause>> {
        let facts = gather::of_runners(self.client()).await?;
        Ok(judge::other_runner(&facts))
    }
}
