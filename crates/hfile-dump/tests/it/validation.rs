//! Validation of files that have valid checksums but invalid content.

use test_support::hfile_builder::HFileBuilder;
use test_support::synthetic::encode_split_key;
use test_support::write_file;

use crate::{run_in_directory, run_on_hfile};

#[test]
fn reports_and_prints_out_of_order_cells() {
    for (rows, expected_text) in [
        ("ba cd", "a/f:q/1000/Put is out of order: it follows b/"),
        ("ac bd", "b/f:q/1000/Put is out"),
    ] {
        let file = HFileBuilder::from_rows(rows);
        run_on_hfile(&file, "-k").assert_status_and_stderr(1, expected_text);
        let printed = run_on_hfile(&file, "-e");
        assert_eq!((printed.status, printed.rows()), (1, rows.replace(' ', "")));
    }
    let custom = HFileBuilder {
        comparator: "org.example.Reversed",
        ..HFileBuilder::from_rows("dc ba")
    };
    run_on_hfile(&custom, "-k").assert_status_and_stderr(0, "the order of cells is not checked");
}

#[test]
fn reports_mixed_families_and_directory_mismatch() {
    let mut file = HFileBuilder::from_rows("a b");
    run_on_hfile(&file, "-a").assert_success();
    file.blocks[0][0].family = "g";
    run_on_hfile(&file, "--check").assert_status_and_stderr(0, "HBase reads both");
    run_on_hfile(&file, "-a")
        .assert_status_and_stderr(1, "a/g:q/1000/Put differs from the directory name f");
    run_on_hfile(&file, "-a")
        .assert_status_and_stderr(1, "b/f:q/1000/Put has a different family than a/g");
}

#[test]
fn check_validates_metadata_against_cells() {
    let valid = HFileBuilder::from_rows("ab de");
    assert_eq!(
        run_on_hfile(&valid, "--check").stdout,
        "f/0a: OK, 4 cells\n"
    );
    assert!(
        run_on_hfile(
            &HFileBuilder {
                has_checksums: false,
                ..valid.clone()
            },
            "--check"
        )
        .stdout
        .contains("no checksums")
    );

    let with_info = |key, value| HFileBuilder {
        extra_file_info: vec![(key, value)],
        ..valid.clone()
    };
    let with_index = |row| HFileBuilder {
        index_keys: vec![encode_split_key(b"a"), encode_split_key(row)],
        ..valid.clone()
    };
    run_on_hfile(&with_index(b"c"), "--check").assert_success();
    for (file, expected_text) in [
        (with_index(b"b"), "index has no valid entry"),
        (with_index(b"e"), "index has no valid entry"),
        (
            with_info("hfile.LASTKEY", encode_split_key(b"z")),
            "last cell",
        ),
        (with_info("TIMERANGE", vec![0; 16]), "outside TIMERANGE"),
    ] {
        let run = run_on_hfile(&file, "--check");
        run.assert_status_and_stderr(1, expected_text);
        assert!(run.stdout.contains("DAMAGED"));
    }
}

#[test]
fn finds_mob_files_under_inferred_or_given_root() {
    let mut file = HFileBuilder::from_rows("ab");
    file.blocks[0][0].tags = [&[0, 1, 5, 0, 3, 6], &b"t1"[..]].concat();
    file.blocks[0][0].value = b"\0\0\0\x09large".into();
    let directory = tempfile::tempdir().unwrap();
    let root = directory.path();
    let exported = "export/archive/data/default/clone/1b/f/0a";
    for path in [exported, "copy"] {
        write_file(&root.join(path), file.build().bytes);
    }
    run_in_directory(root, &format!("-i {exported}"))
        .assert_status_and_stderr(1, "a/f:q/1000/Put references the missing MOB file large");
    run_in_directory(root, "-i copy").assert_status_and_stderr(2, "pass --root");

    write_file(
        &root.join("export/mobdir/data/default/t1/78e317a6e78a0fceb27b9fa0cb9dcf5b/f/large"),
        "",
    );
    run_in_directory(root, &format!("-i {exported}")).assert_success();
    run_in_directory(root, "-i copy --root export").assert_success();

    for value in [&b"\0\0"[..], b"\0\0\0\x09../large"] {
        file.blocks[0][0].value = value.into();
        run_on_hfile(&file, "-i --root .").assert_status_and_stderr(1, "malformed MOB reference");
    }
}

#[test]
fn accepts_row_only_metadata_keys_of_hudi() {
    let file = HFileBuilder {
        comparator: "org.apache.hudi.io.storage.HoodieHBaseKVComparator",
        index_keys: vec![b"\0\x01a".into(), b"\0\x01c".into()],
        extra_file_info: vec![("hfile.LASTKEY", b"\0\x01d".into())],
        ..HFileBuilder::from_rows("ab cd")
    };
    assert_eq!(run_on_hfile(&file, "--check").stdout, "f/0a: OK, 4 cells\n");
    let run = run_on_hfile(&file, "-m");
    run.assert_success();
    assert!(run.stdout.contains("Mid-key: Optional[c/"), "{run:?}");
}
