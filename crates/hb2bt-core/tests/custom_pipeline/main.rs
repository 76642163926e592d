//! Runs a user-defined source, transform and sink, sharded and resumed.

mod stages;

use std::sync::{Arc, Mutex};

use hb2bt_core::*;
use stages::{EvenRows, KeySink, Numbers};

fn run_shard(state: &Location, shard_index: usize, sink: &KeySink) -> Result<CellCounts> {
    let job = Job {
        shard: Some(Shard::new(shard_index, 2)?),
        ..Job::default()
    };
    let provider = Arc::new(Numbers(TableMetadata::default()));
    let mut spec = TableSpec::new(provider, Selection::everything());
    spec.transforms = TransformChain::default().with_transform(EvenRows);
    spec.checkpoint = Checkpoint::new(state, "copy", &spec.transforms.fingerprint(), job.shard, 0);
    (spec.checkpoint).resume(&Default::default(), |_| Ok(CheckpointValidity::Valid))?;
    Ok(execute_plan(&JobPlan::new([spec], &job)?, "copying", sink, &job)?.remove(0))
}

#[test]
fn custom_pipeline_writes_each_row_once_when_sharded_and_resumed() {
    let (directory, keys) = (tempfile::tempdir().unwrap(), Mutex::default());
    let state = Location::from(directory.path());
    for shard_index in 0..2 {
        let interrupted = run_shard(&state, shard_index, &KeySink(&keys, 2));
        assert!(matches!(interrupted, Err(Error::Cancelled)));
        assert_eq!(keys.lock().unwrap().len(), 25 * shard_index + 10);
        let counts = run_shard(&state, shard_index, &KeySink(&keys, usize::MAX)).unwrap();
        assert_eq!(
            (counts.read, counts.written, counts.not_selected),
            (50, 25, 25)
        );
    }
    let mut keys = keys.into_inner().unwrap();
    keys.sort();
    assert_eq!(keys, Vec::from_iter((0..100).step_by(2)));
}
