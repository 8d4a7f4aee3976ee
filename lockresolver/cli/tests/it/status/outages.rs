//! A cluster that cannot serve.

use mockstore::Node;

use super::*;

#[tokio::test]
async fn without_a_quorum_nothing_is_healthy() {
    let site = Site::new().await;
    site.start_backup();
    site.cluster.stop(Node::Store(2));
    site.cluster.stop(Node::Store(3));
    let status =
        site.status(1).await.gc("unknown", &["no_quorum > store_unreachable", "backup_hold"]);
    status.omits("HEALTHY");

    site.cluster.advance_clock(2 * MINUTE);
    let status = site.status(3).await.gc("blocked", &["no_quorum > store_down", "backup_hold"]);
    status.says(&["cannot serve all its keys", "without stores 2, 3"]).omits("HEALTHY");
}
