//! Tests on copies of the root directories of running HBase 1.4 and 2.6 clusters.

use std::collections::{BTreeSet, HashMap};
use std::fs;

use hbase_wal::{ErrorKind, Marker, Options, StreamReader, StreamState, WalRoot};
use serde_json::Value;
use test_support::{list_files, shared_path};

#[test]
#[ignore = "needs the shared corpus"]
fn cluster_streams_are_listed_read_and_deduplicated() {
    let cases = fs::read_to_string(shared_path("data/wal/cases.jsonl")).unwrap();
    assert!(cases.lines().count() > 25);
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let root = shared_path("data/wal").join(case["source"].as_str().unwrap());
        let streams = WalRoot::new((&*root).into()).list_streams().unwrap();
        let all_files = list_files(&root);

        let listed_files = streams.iter().flat_map(|stream| &stream.files);
        let listed_paths = listed_files.map(|file| file.location.local_path().unwrap());
        let expected_paths = all_files.iter().filter(|path| {
            let is_in_log_directory =
                path.starts_with(root.join("WALs")) || path.starts_with(root.join("oldWALs"));
            is_in_log_directory && !path.to_str().unwrap().ends_with('$')
        });
        assert_eq!(
            BTreeSet::from_iter(listed_paths),
            expected_paths.map(AsRef::as_ref).collect()
        );

        let mut duplicate_count = 0;
        let mut assignment_regions = HashMap::new();
        for stream in streams.iter().filter(|stream| !stream.is_meta()) {
            let mut reader = StreamReader::new(stream, Options::default());
            if case["source"] == "encrypted" {
                let error = reader.next_entry().unwrap_err();
                assert!(matches!(error.kind(), ErrorKind::Encrypted), "{error}");
                continue;
            }
            while let Some(entry) = reader.next_entry().unwrap() {
                if let Some(Marker::RegionOpen(event)) = entry.marker {
                    assert!(event.event_sequence_id <= entry.sequence_id, "{entry:?}");
                    let key = (
                        entry.table.to_owned(),
                        event.start_key.clone(),
                        event.assignment_id(),
                    );
                    let region = entry.encoded_region_name.to_owned();
                    assert_eq!(assignment_regions.insert(key, region), None, "{entry:?}");
                }
                // The only cells outside the data are those of the typed markers.
                let marker_count = usize::from(entry.marker.is_some());
                assert_eq!(
                    entry.data_cells().count() + marker_count,
                    entry.cells().len()
                );
            }
            assert_ne!(reader.state(), StreamState::Unreadable);
            duplicate_count += reader.duplicate_count();
        }
        let expected_count = case["duplicate_entries"].as_u64().unwrap_or_default();
        assert_eq!(duplicate_count, expected_count, "{line}");
    }
}
