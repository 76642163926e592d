//! Tests on the external corpus of snapshots written by HBase.

use std::collections::BTreeSet;
use std::fs;

use snapshot_manifest::{Snapshot, SnapshotKind, SplitReference, TableSchema};
use test_support::synthetic::File;
use test_support::{list_files, shared_path, write_file};

use crate::{assert_fails, create_builder, find_snapshots, open_and_locate_files, open_snapshot};

fn open_case(name: &str) -> Snapshot {
    open_and_locate_files(&shared_path("data/hbase").join(name), name)
}

#[test]
#[ignore = "needs the shared corpus"]
fn opens_every_snapshot_and_locates_its_files() {
    let snapshots = find_snapshots(&shared_path("data"));
    assert!(snapshots.len() > 85, "{}", snapshots.len());
    for (root, name) in snapshots {
        let schema = open_and_locate_files(&root, &name).schema;
        assert_eq!(
            TableSchema::from_protobuf(&schema.to_protobuf()).unwrap(),
            schema
        );
    }
}

/// The exported files are the expected values, because ExportSnapshot resolved the same names to
/// copy them.
#[test]
#[ignore = "needs the shared corpus"]
fn links_and_references_resolve_to_exported_files() {
    for name in [
        "basic",
        "split",
        "merge",
        "clone",
        "clone-then-split",
        "split-then-clone",
        "file-tracker",
        "disabled",
        "manifest-v1",
        "mob",
        "mob-clone",
    ] {
        let snapshot = open_case(name);
        let archive = shared_path("data/hbase").join(name).join("archive");
        let files = snapshot.files().chain(snapshot.mob_files());
        let targets: BTreeSet<_> = files.map(|file| archive.join(file.target_path())).collect();
        assert_eq!(Vec::from_iter(targets), list_files(&archive), "{name}");
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn lower_daughter_references_bottom_half() {
    for name in [
        "split",
        "disabled",
        "clone-then-split",
        "split-then-clone",
        "file-tracker",
    ] {
        let list_references = |region: &snapshot_manifest::Region| {
            let files = region.stores.iter().flat_map(|store| &store.files);
            let mut references: Vec<_> = files.filter_map(|file| file.reference.clone()).collect();
            references.dedup();
            references
        };
        let references: Vec<_> = open_case(name)
            .regions
            .iter()
            .map(list_references)
            .collect();
        let split_row = || b"row00150".to_vec();
        assert_eq!(
            references,
            [
                [SplitReference::Bottom(split_row())],
                [SplitReference::Top(split_row())]
            ],
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn snapshot_info_and_schemas_match_corpus() {
    let basic = open_case("basic");
    assert_ne!(basic.table.namespace, "default");
    assert_eq!((basic.regions.len(), basic.schema.families.len()), (4, 4));
    assert_eq!(
        (basic.kind, open_case("skipflush").kind),
        (SnapshotKind::Flush, SnapshotKind::SkipFlush)
    );
    assert_eq!(open_case("manifest-v1").manifest_version, 1);
    assert!(open_case("mob").schema.find_family("f").unwrap().is_mob);
    assert!(open_case("new-version-behavior").schema.families[0].new_version_behavior);
    assert!(
        open_case("deletes-kept").schema.families[0]
            .keep_deleted_cells
            .is_enabled()
    );

    let (root, name) = find_snapshots(&shared_path("data/hbase/needs-dictionary")).remove(0);
    let schema = open_and_locate_files(&root, &name).schema;
    let dictionary = schema.get_setting(
        &schema.families[0].name,
        "hbase.io.compress.zstd.dictionary",
    );
    assert_eq!(dictionary, Some(&b"resource://zstd.dict"[..]));

    let google =
        open_and_locate_files(&shared_path("data/public/google-e2e/data"), "test-snapshot");
    assert_eq!(google.table.to_string(), "test-table");
    assert_eq!((google.regions.len(), google.files().count()), (10, 10));
    assert_eq!(google.schema.find_family("cf").unwrap().versions, 4);
}

#[test]
#[ignore = "needs the shared corpus"]
fn locates_inherited_mob_files_only_with_origin_export() {
    let root_with_origin = shared_path("data/hbase/mob-with-origin");
    let snapshots = find_snapshots(&root_with_origin)
        .into_iter()
        .map(|(root, name)| open_and_locate_files(&root, &name));
    let (clones, origins): (Vec<_>, Vec<_>) =
        snapshots.partition(|snapshot| snapshot.files().any(|file| file.is_link()));
    let (origin, clone_without_origin) = (&origins[0], open_case("mob-clone"));
    assert!(origin.mob_files().count() > 0);
    for file in origin.mob_files() {
        let located = clones[0]
            .locate_mob(&origin.table, "f", &file.name)
            .unwrap();
        assert_eq!(Some(located.size), file.size);
        assert_fails(
            clone_without_origin.locate_mob(&origin.table, "f", &file.name),
            "cloned or restored",
        );
    }
}

#[test]
#[ignore = "needs the shared corpus"]
fn recognizes_hbase_0_94_layout_and_reference_file() {
    let corpus_directory = shared_path("data/public/hbase");
    let root = corpus_directory.join("rootdir-0.94-snapshots");
    assert_fails(Snapshot::open(&root.into(), "foo_snapshot1"), "HBase 0.94");

    let is_reference = |path: &std::path::PathBuf| path.to_string_lossy().contains("/a6a6562b");
    let reference_bytes = fs::read(
        list_files(&corpus_directory)
            .into_iter()
            .find(is_reference)
            .unwrap(),
    )
    .unwrap();
    let root = tempfile::tempdir().unwrap();
    let file_paths = create_builder()
        .region(b"", b"", &[File::new("f", "0a.1b", 1)])
        .write(root.path());
    write_file(&file_paths[0], reference_bytes);
    let reference = open_snapshot(root.path())
        .unwrap()
        .files()
        .next()
        .unwrap()
        .reference
        .clone();
    assert_eq!(
        reference,
        Some(SplitReference::Bottom(b"0001049952".into()))
    );
}
