//! The contents of complete logs.

use hbase_wal::{
    AssignmentId, BulkLoad, Compaction, FileState, Flush, FlushAction, Marker, RegionEvent,
    StoreFiles,
};
use hfile_parse::escape::escaped;

use crate::fixture::{LOG_NAMES, create_reader, read_hbase_output, read_log};

#[test]
fn data_cells_and_offsets_match_hbase() {
    for name in LOG_NAMES {
        let mut reader = create_reader(&read_log(name));
        let mut actual = Vec::new();
        while let Some(entry) = reader.next_entry().unwrap() {
            for cell in entry.data_cells() {
                assert_eq!(cell.sequence_id, entry.sequence_id);
                let [row, family, qualifier, value] =
                    [cell.row, cell.family, cell.qualifier, cell.value].map(escaped);
                let (timestamp, kind) = (cell.timestamp, cell.kind);
                actual.push(format!(
                    "row={row}, column={family}:{qualifier}, timestamp={timestamp}, type={kind:?}"
                ));
                actual.push(format!("    value: {value}"));
            }
            if entry.cells().len() + entry.index_update_count > 0 {
                actual.push(format!("position: {}", entry.end_offset));
            }
        }
        assert_eq!(reader.state(), FileState::Closed);

        let text = read_hbase_output(name);
        let mut is_data_cell = false;
        let expected = text.lines().filter(|line| {
            if line.starts_with("row=") {
                is_data_cell = !line.contains("column=METAFAMILY:");
            }
            let is_cell_line = line.starts_with("row=") || line.starts_with("    value:");
            line.starts_with("position:") || (is_data_cell && is_cell_line)
        });
        assert_eq!(actual, Vec::from_iter(expected), "{name}");
    }
}

#[test]
fn markers_have_the_fields_that_hbase_wrote() {
    let create_stores = |file: &str| {
        vec![StoreFiles {
            family: b"d".into(),
            files: vec![file.into()],
        }]
    };
    let create_event = |event_sequence_id, stores| RegionEvent {
        region_id: 1_700_000_000_000,
        start_key: b"a,b".into(),
        event_sequence_id,
        stores,
    };
    let expected = [
        Marker::RegionOpen(create_event(2, create_stores("0a"))),
        Marker::Flush(Flush {
            action: FlushAction::Commit,
            flush_sequence_id: 6,
            stores: create_stores("0b"),
        }),
        Marker::Compaction(Compaction {
            family: b"d".into(),
            input_files: vec!["0a".into(), "0b".into()],
            output_files: vec!["0c".into()],
        }),
        Marker::Replication,
        Marker::BulkLoad(BulkLoad {
            stores: create_stores("0d_SeqId_9_"),
            load_sequence_id: 9,
        }),
        Marker::RegionClose(create_event(11, Vec::new())),
    ];
    for name in ["plain", "dictionary", "value-gz"] {
        let mut reader = create_reader(&read_log(name));
        let mut actual = Vec::new();
        while let Some(entry) = reader.next_entry().unwrap() {
            actual.extend(entry.marker.cloned());
        }
        assert_eq!(actual, expected, "{name}");
    }
}

#[test]
fn assignments_sort_by_region_id_first() {
    let create_id = |region_id, open_sequence_id| AssignmentId {
        region_id,
        open_sequence_id,
    };
    assert!([create_id(1, 2), create_id(1, 90), create_id(2, 1)].is_sorted());
}

#[test]
fn phoenix_index_updates_are_counted_and_skipped() {
    for name in ["phoenix", "phoenix-dictionary"] {
        let mut reader = create_reader(&read_log(name));
        let mut counts = Vec::new();
        while let Some(entry) = reader.next_entry().unwrap() {
            counts.push((entry.cells().len(), entry.index_update_count));
        }
        assert_eq!(counts, [(1, 1), (0, 2), (1, 1)]);
        assert!(reader.header().unwrap().is_phoenix());
    }
}
