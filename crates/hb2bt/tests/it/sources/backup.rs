//! Tests the images of `hbase backup` as a source.

use std::fs;

use test_support::synthetic::{Snapshot, encode_backup_manifest};
use test_support::write_file;

use super::store_builder::{build_hfile, compact_scan, write_region};
use crate::sandbox::Sandbox;

/// Writes a full image of `t` and `ns:u` and two incremental images of `t` under `root`.
fn write_images(sandbox: &Sandbox) {
    let describe = |table| Snapshot::new("s", table).family("f", &[("VERSIONS", "1")]);
    let write = |path: &str, bytes: &[u8]| write_file(&sandbox.path("root").join(path), bytes);
    let base = build_hfile("f", "a/q/1/full b/q/1/full c/q/1/full d/q/1/full");
    write_region(
        describe("t"),
        &sandbox.path("root/backup_1/default/t"),
        &[("f", &base)],
    );
    write_region(
        describe("ns:u"),
        &sandbox.path("root/backup_1/ns/u"),
        &[("f", &build_hfile("f", "u/q/1/v"))],
    );
    let full = encode_backup_manifest(1, &["t", "ns:u"], &[]);
    write("backup_1/.backup.manifest", &full);

    let first = encode_backup_manifest(2, &["t"], &[&full]);
    write("backup_2/.backup.manifest", &first);
    write(
        "backup_2/default/t/.tabledesc/.tableinfo.0000000001",
        &describe("t").encode_table_info(),
    );
    write(
        "backup_2/default/t/f/ff",
        &build_hfile("f", "a/2 b/q/1/first c/q/1/first"),
    );

    write(
        "backup_3/.backup.manifest",
        &encode_backup_manifest(3, &["t"], &[&first, &full]),
    );
    write(
        "backup_3/default/t/.tabledesc/.tableinfo.0000000001",
        &describe("t").family("g", &[]).encode_table_info(),
    );
    write(
        "backup_3/default/t/f/0a",
        &build_hfile("f", "c/q/1/second d/q/2/second"),
    );
    write("backup_3/default/t/0123/.regioninfo", b"");
    write(
        "backup_3/default/t/0123/g/0b",
        &build_hfile("g", "e/q/1/loaded"),
    );
}

#[test]
fn incremental_image_applies_its_ancestors_in_order() {
    let sandbox = Sandbox::new();
    write_images(&sandbox);
    let scan =
        |argv: &[&str]| compact_scan(&sandbox.run([&["scan"], argv].concat()).assert_success());
    assert_eq!(
        scan(&["root/backup_2"]),
        "b/f/q/1/first c/f/q/1/first d/f/q/1/full"
    );
    for argv in [
        &["root/backup_3"][..],
        &["root/backup_3/default/t"],
        &["root", "--snapshot", "*3"],
    ] {
        assert_eq!(
            scan(argv),
            "b/f/q/1/first c/f/q/1/second d/f/q/2/second e/g/q/1/loaded"
        );
    }
    sandbox
        .run(["import", "root/backup_3", "memory:", "--verify"])
        .assert_success();
    sandbox
        .run(["scan", "root"])
        .assert_error_contains(&["backup_1", "backup_3", "--snapshot"]);
}

#[test]
fn full_image_has_one_input_for_each_table() {
    let sandbox = Sandbox::new();
    write_images(&sandbox);
    let report = sandbox
        .run(["import", "root/backup_1", "memory:", "--json"])
        .parse_json(0);
    assert_eq!(
        [
            &report["tables"][0]["written"],
            &report["tables"][1]["written"]
        ],
        [4, 1]
    );
    sandbox
        .run(["scan", "root/backup_1"])
        .assert_error_contains(&["backup_1/ns/u"]);
}

#[test]
fn incomplete_incremental_image_is_refused() {
    let sandbox = Sandbox::new();
    write_images(&sandbox);
    for part in ["root/backup_2/default/t/f", "root/backup_2/default/t/f/ff"] {
        sandbox
            .run(["scan", part, "--store-files"])
            .assert_error_contains(&["incremental backup image backup_2"]);
    }
    write_file(
        &sandbox.path("root/backup_3/default/t/unknown/0c"),
        build_hfile("f", "z/1"),
    );
    sandbox
        .run(["scan", "root/backup_3"])
        .assert_error_contains(&["unknown/0c", "FAMILY/HFILE"]);
    fs::remove_dir_all(sandbox.path("root/backup_2")).unwrap();
    sandbox
        .run(["scan", "root/backup_3"])
        .assert_error_contains(&["incremental backup image", "backup_2 is not in"]);
    write_file(&sandbox.path("root/backup_3/.backup.manifest"), "\n\x7F");
    sandbox
        .run(["scan", "root/backup_3"])
        .assert_error_contains(&[".backup.manifest", "Copy the backup image again"]);
}

mod shared {
    use crate::sandbox::Sandbox;
    use crate::sources::store_builder::{locate_field_case, read_field_case};

    #[test]
    #[ignore = "needs the shared corpus"]
    fn incremental_image_matches_cluster() {
        let (sandbox, image) = (
            Sandbox::new(),
            locate_field_case("backup-image/backup/backup_1799431516943"),
        );
        assert_eq!(
            sandbox.run(["scan", &image]).assert_success(),
            read_field_case("backup-image/expected.tsv")
        );
        let full_image = locate_field_case("backup-image/backup/backup_1799431510366");
        assert!(
            sandbox
                .run(["scan", &full_image])
                .assert_success()
                .contains("row00001")
        );
        sandbox.copy_directory(&image, "alone");
        sandbox
            .run(["scan", "alone/default/saved", "--store-files"])
            .assert_error_contains(&["incremental", "backup_1799431510366"]);
    }
}
