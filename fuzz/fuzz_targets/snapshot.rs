//! Fuzzes the metadata files of both snapshot manifest versions, and store file names.
#![no_main]

use std::path::Path;
use std::sync::LazyLock;

use hb2bt_fuzz::snapshot_input_kind::*;
use snapshot_manifest::{Family, Snapshot, TableSchema};
use tempfile::TempDir;
use test_support::synthetic::{self, File, Message, RegionState, encode_region_name};
use test_support::write_file;

static ROOT_DIRECTORY: LazyLock<TempDir> = LazyLock::new(|| tempfile::tempdir().unwrap());

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&input_kind, content)) = input.split_first() else {
        return;
    };
    let root = ROOT_DIRECTORY.path();
    let write_metadata = |name: &str, content: &[u8]| {
        write_file(&root.join(".hbase-snapshot/s").join(name), content)
    };
    let write_snapshot_with_file = |file| {
        synthetic::Snapshot::new("s", "t")
            .family("f", &[])
            .region(b"", b"", &[file])
            .write(root)
    };
    let encode_description =
        |table: &str, version| Message::default().bytes(2, table).number(5, version).0;
    match input_kind {
        MANIFEST => {
            write_metadata("data.manifest", content);
            write_metadata(
                ".snapshotinfo",
                &encode_description(&parse_table_name(content).unwrap_or_default(), 2),
            );
        }
        DESCRIPTION => {
            write_snapshot_with_file(File::new("f", "0a", 1));
            write_metadata(".snapshotinfo", content);
        }
        SCHEMA => {
            if let Ok(schema) = TableSchema::from_protobuf(content) {
                check_schema(&schema);
            }
            return;
        }
        REGION_INFO => {
            let region = encode_region_name("t", b"", RegionState::OPEN.id);
            let schema = TableSchema::new("t".parse().unwrap(), vec![Family::unlimited("f")]);
            write_metadata(".snapshotinfo", &encode_description("t", 0));
            write_metadata(".tabledesc/.tableinfo.1", &schema.to_protobuf());
            write_metadata(&format!("{region}/.regioninfo"), content);
        }
        REFERENCE => write_file(
            &write_snapshot_with_file(File::new("f", "0a.1b", 1))[0],
            content,
        ),
        FILE_NAME => {
            let name = String::from_utf8_lossy(content);
            let file = File::new("f", &name, 1);
            write_snapshot_with_file(if content.len() % 2 == 0 {
                file
            } else {
                file.top(b"m")
            });
        }
        _ => return,
    }
    check_snapshot(root);
});

/// Returns the table name from the schema at the start of `manifest`. The snapshot description must
/// name the same table.
fn parse_table_name(manifest: &[u8]) -> Option<String> {
    let mut rest = manifest.get(1..)?;
    let length = hadoop_io::leb128::read(&mut rest)?;
    let schema = [b"PBUF", rest.get(..usize::try_from(length).ok()?)?].concat();
    Some(TableSchema::from_protobuf(&schema).ok()?.table.to_string())
}

fn check_snapshot(root: &Path) {
    let snapshot = match Snapshot::open(&root.into(), "s") {
        Ok(snapshot) => snapshot,
        Err(error) => return hb2bt_fuzz::assert_printable(error),
    };
    check_schema(&snapshot.schema);
    let regions = &snapshot.regions;
    assert!(regions[0].start.is_empty() && regions[regions.len() - 1].end.is_empty());
    assert!(
        regions
            .array_windows()
            .all(|[a, b]| a.start < b.start && a.end == b.start)
    );
    for file in snapshot.files().chain(snapshot.mob_files()) {
        let path = file.target_path();
        let components = Vec::from_iter(path.split('/'));
        assert!(
            components.len() == 6
                && components
                    .iter()
                    .all(|component| !["", ".", ".."].contains(component)),
            "{path:?}"
        );
    }
}

fn check_schema(schema: &TableSchema) {
    assert_eq!(
        TableSchema::from_protobuf(&schema.to_protobuf()).as_ref(),
        Ok(schema)
    );
    assert!(schema.coprocessors().len() <= schema.attributes.iter().count());
}
