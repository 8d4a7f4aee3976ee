//! The cheapest look at garbage: one call to each store.

use futures::future::join_all;
use gcutil::Result;

use crate::survey::Volume;
use crate::{Counts, Reclaimer};

impl Reclaimer {
    /// Adds up the files of all replicas, and changes nothing. It is blind to memtables, and
    /// knows no sizes: [`space`](Self::space) is the real answer.
    pub async fn glance(&self) -> Result<Counts> {
        let (safe_point, stores) = (self.safe_point().await?, self.backend.regions.stores().await?);
        let read = stores.iter().map(|it| self.backend.storage.files(it.id, &self.config.range));
        let mut sum = Volume::default();
        for files in join_all(read).await {
            sum.add(Volume::of(&files?, safe_point), 1.0);
        }
        Ok(Counts::estimated(sum.versions, sum.garbage, sum.collectable, 0.0))
    }
}
