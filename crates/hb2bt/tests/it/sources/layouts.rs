//! Tests directory layouts and stores that differ from the usual ones, but that HBase reads.

use hfile_parse::Tag;
use test_support::hfile_builder::HFileBuilder;
use test_support::synthetic::Snapshot;
use test_support::write_file;

use super::store_builder::{build_hfile, compact_scan, write_region};
use crate::sandbox::Sandbox;

#[test]
fn bulk_output_of_several_tables_loads_each_table() {
    let sandbox = Sandbox::new();
    for directory in ["a", "ns", "ns/b", "default/c"] {
        write_file(
            &sandbox.path(&format!("out/{directory}/f/0a")),
            build_hfile("f", "r/q/1/v"),
        );
    }
    sandbox
        .run(["count", "out"])
        .assert_error_contains(&["out/a contains HFiles", "out/default/c contains HFiles"]);
    write_file(&sandbox.path("out/_SUCCESS"), "");
    let report = sandbox
        .run(["import", "out", "memory:", "--json"])
        .parse_json(0);
    let mut table_ids = Vec::from_iter(
        report["tables"]
            .as_array()
            .unwrap()
            .iter()
            .map(|table| table["table"].as_str().unwrap()),
    );
    table_ids.sort();
    assert_eq!(
        (table_ids, &report["written"]),
        (vec!["a", "c", "ns", "ns-b"], &4.into())
    );

    write_file(&sandbox.path("out/d/f/0a"), "truncated");
    sandbox
        .run(["count", "out"])
        .assert_error_contains(&["out/d"]);
}

#[test]
fn unknown_source_error_lists_sources_below_it() {
    let sandbox = Sandbox::new();
    write_region(
        Snapshot::new("s", "t").family("f", &[]),
        &sandbox.path("all/x/y/export"),
        &[],
    );
    write_file(&sandbox.path("all/job/part-m-00000"), "");
    write_file(&sandbox.path("all/z/backup_1/.backup.manifest"), "");
    sandbox.run(["scan", "all"]).assert_error_contains(&[
        "all/x/y/export contains snapshots",
        "all/job contains a job's output",
        "all/z/backup_1 contains a backup image",
    ]);
}

#[test]
fn family_named_like_job_directory_is_read() {
    for family in ["_logs", "_temporary", "recovered.wals"] {
        let (sandbox, file) = (Sandbox::new(), build_hfile(family, "r/q/1/v"));
        let path = sandbox.path(&format!("out/{family}/0a"));
        write_file(&path, &file);
        write_file(&sandbox.path("out/d/0b"), build_hfile("d", "r/q/1/v"));
        write_file(&sandbox.path("out/_SUCCESS"), "");
        for source in ["out", "out/*/*"] {
            assert_eq!(
                sandbox.run(["count", source]).assert_success(),
                "rows=1 cells=2\n"
            );
        }
        write_file(&path, &file[..100]);
        sandbox
            .run(["count", "out"])
            .assert_error_contains(&[family, "truncated"]);
    }
}

#[test]
fn cells_of_other_family_load_into_their_store() {
    let sandbox = Sandbox::new();
    let mut compacted = HFileBuilder::from_rows("abc d");
    compacted.blocks[0][1].family = "old";
    let (compacted, loaded) = (
        compacted.build().bytes,
        build_hfile("old", "c/1000 e/q/1/v"),
    );
    let snapshot = Snapshot::new("s", "t").family("f", &[]);
    let paths = write_region(
        snapshot,
        &sandbox.path("in"),
        &[("f", &compacted), ("f", &loaded)],
    );
    let store = paths[0].parent().unwrap();
    let region = store.parent().unwrap();
    write_file(&region.join(".regioninfo"), "");
    for source in ["in", region.to_str().unwrap(), store.to_str().unwrap()] {
        let output = sandbox.run(["scan", source]);
        assert!(
            output.stderr.contains("2 cells of") && output.stderr.contains("name another family"),
            "{output:?}"
        );
        assert_eq!(
            compact_scan(&output.assert_success()),
            "a/f/q/1000/v-a b/f/q/1000/v-b d/f/q/1000/v-d e/f/q/1/v"
        );
    }
}

#[test]
fn missing_mob_file_error_names_its_cause() {
    let mut file = HFileBuilder::from_rows("a");
    let cell = &mut file.blocks[0][0];
    Tag {
        code: Tag::MOB_REFERENCE,
        body: b"",
    }
    .write_to(&mut cell.tags);
    Tag {
        code: Tag::MOB_TABLE,
        body: b"t",
    }
    .write_to(&mut cell.tags);
    cell.value = b"\0\0\0\x09large".into();
    for (is_mob, cause) in [
        ("false", "IS_MOB => 'false'"),
        ("true", "cloned or restored"),
    ] {
        let (sandbox, snapshot) = (
            Sandbox::new(),
            Snapshot::new("s", "t").family("f", &[("IS_MOB", is_mob)]),
        );
        write_region(snapshot, &sandbox.path("in"), &[("f", &file.build().bytes)]);
        sandbox.run(["scan", "in"]).assert_error_contains(&[cause]);
    }
}

mod shared {
    use crate::sandbox::Sandbox;
    use crate::sources::store_builder::{locate_field_case, read_field_case};

    #[test]
    #[ignore = "needs the shared corpus"]
    fn foreign_family_matches_cluster_under_store_name() {
        let expected = read_field_case("foreign-family/expected.tsv").replace("\told\t", "\tnew\t");
        for case in ["foreign-family/loaded", "foreign-family/compacted"] {
            let output = Sandbox::new().run(["scan", &locate_field_case(case)]);
            assert!(output.stderr.contains("5 cells of"), "{output:?}");
            assert_eq!(output.assert_success(), expected);
        }
    }

    #[test]
    #[ignore = "needs the shared corpus"]
    fn wal_player_output_loads_both_tables() {
        let source = locate_field_case("multi-table-bulk-output/input");
        let report = Sandbox::new()
            .run(["import", &source, "memory:", "--json"])
            .parse_json(0);
        for (index, (table_id, cell_count)) in
            [("mt-a", 18), ("ns-mt-b", 39)].into_iter().enumerate()
        {
            assert_eq!(report["tables"][index]["table"], table_id);
            assert_eq!(report["tables"][index]["written"], cell_count);
        }
    }

    #[test]
    #[ignore = "needs the shared corpus"]
    fn disabled_mob_error_names_is_mob() {
        let output = Sandbox::new().run(["scan", &locate_field_case("mob-switched-off/input")]);
        assert!(!output.stderr.contains("cloned"), "{output:?}");
        output.assert_error_contains(&["IS_MOB"]);
    }
}
