//! Promises that GC will keep a snapshot readable.

use std::time::Duration;

use async_trait::async_trait;

use crate::{Result, Timestamp};

/// Places and lifts holds: service safe points on legacy PD, GC barriers on new PD.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait Holds: Send + Sync {
    /// Keeps GC from passing `at` for `ttl`, replacing any hold named `id`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Collected`](crate::ErrorKind::Collected) if GC is already past `at`.
    async fn hold(&self, id: &str, at: Timestamp, ttl: Duration) -> Result<()>;

    /// Lifts the hold named `id`, if there is one.
    async fn release(&self, id: &str) -> Result<()>;
}

/// A hold that has not expired.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Hold {
    /// The name that its owner chose. It may hold any character.
    pub id: String,
    /// No safe point passes this.
    pub at: Timestamp,
    /// How long it lasts unless renewed. `None` is forever.
    #[cfg_attr(feature = "serde", serde(rename = "expires_in_seconds", with = "crate::seconds"))]
    pub expires_in: Option<Duration>,
}

impl Hold {
    /// Begins the name of a hold that was taken for one keyspace, as in `/keyspace/7/dump`.
    ///
    /// Such a hold limits the whole cluster. [`Holds`] can lift it, but not place it.
    pub const KEYSPACE_PREFIX: &str = "/keyspace/";

    /// Describes a hold.
    pub fn new(id: impl Into<String>, at: Timestamp, expires_in: Option<Duration>) -> Self {
        Self { id: id.into(), at, expires_in }
    }
}
