use gcutil::backup::{CheckpointStore, Task, TaskDefect};
use gcutil::mock::MockCheckpointStore;

/// A test that was written before the method existed can have set none.
#[tokio::test]
async fn a_method_with_a_default_needs_no_expectation() {
    let task = Task::new("pitr", 1, Err(TaskDefect::NoRanges));
    assert_eq!(MockCheckpointStore::new().unpaused_through(&task, Some(7)).await.unwrap(), Some(7));
}
