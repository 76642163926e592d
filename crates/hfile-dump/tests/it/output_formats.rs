//! The text and JSON output for valid files.

use serde_json::json;
use test_support::hfile_builder::HFileBuilder;

use crate::run_on_hfile;

fn build_file_with_special_bytes() -> HFileBuilder {
    let mut file = HFileBuilder::from_rows("a");
    let cell = &mut file.blocks[0][0];
    cell.row = "\x1b\"".into();
    cell.value = b"\\\xFF".into();
    cell.tags = vec![0, 2, 8, b'x', 0, 1, 200];
    file
}

#[test]
fn prints_cell_as_escaped_text_line() {
    let key = r#"K: \x1B"/f:q/1000/Put/vlen=2/seqid=256"#;
    let value = r"V: \x5C\xFF T[0]: [Tag type : 8, value : x] T[1]: [Tag type : -56, value : ]";
    assert_eq!(
        run_on_hfile(&build_file_with_special_bytes(), "-e").stdout,
        format!("{key}\nScanned kv count -> 1\n")
    );
    assert_eq!(
        run_on_hfile(&build_file_with_special_bytes(), "-pv").stdout,
        format!("Scanning -> f/0a\n{key} {value}\nScanned kv count -> 1\n")
    );
}

#[test]
fn prints_cell_as_json_with_same_escapes() {
    let expected = json!({
        "type": "cell", "row": "\\x1B\"", "family": "f", "qualifier": "q", "timestamp": 1000,
        "kind": "Put", "vlen": 2, "seqid": 256, "value": "\\x5C\\xFF",
        "tags": [{ "type": 8, "value": "x" }, { "type": 200, "value": "" }],
    });
    assert_eq!(
        run_on_hfile(&build_file_with_special_bytes(), "-p --json").parse_records("cell"),
        [expected]
    );
}

#[test]
fn escapes_control_characters_in_every_section() {
    let mut file = build_file_with_special_bytes();
    file.comparator = "\x1b[2J";
    file.extra_file_info.push(("\x1b[2J", b"\x1b[2J".into()));
    let run = run_on_hfile(&file, "-pmbhdk --index --layout");
    assert_eq!(run.status, 0);
    assert!(!(run.stdout + &run.stderr).contains(|c: char| c.is_control() && c != '\n'));
}

#[test]
fn seeks_to_row_at_any_block_position() {
    for checksums in [true, false] {
        let file = HFileBuilder {
            has_checksums: checksums,
            ..HFileBuilder::from_rows("bc cc cd f")
        };
        for (row, expected) in [
            ("a", ""),
            ("b", "b"),
            ("c", "cccc"),
            (r"\x64", "d"),
            ("e", ""),
            ("f", "f"),
            ("g", ""),
            ("-", ""),
        ] {
            let run = run_on_hfile(&file, &format!("-w {row}"));
            run.assert_success();
            assert_eq!(run.rows(), expected);
        }
    }
}

#[test]
fn prints_every_section_as_json() {
    let built = HFileBuilder::from_rows("ab bc").build();
    let run = crate::run_on_bytes(&built.bytes, "--json -pmbhdc --layout");
    run.assert_success();
    let collect_field = |kind, field: &str| {
        Vec::from_iter(
            run.parse_records(kind)
                .iter()
                .map(|record| record[field].clone()),
        )
    };
    assert_eq!(collect_field("file", "length"), [built.bytes.len()]);
    assert_eq!(collect_field("meta", "midKey"), ["b/f:q/1000/Put"]);
    assert_eq!(collect_field("meta", "trailer")[0]["entryCount"], 4);
    assert_eq!(collect_field("index", "offset"), built.block_offsets[..2]);
    assert_eq!(
        collect_field("header", "fileOffset"),
        built.block_offsets[..2]
    );
    assert_eq!(collect_field("block", "offset")[..5], built.block_offsets);
    assert_eq!(
        collect_field("block", "blockType"),
        [
            "DATA",
            "DATA",
            "ROOT_INDEX",
            "ROOT_INDEX",
            "FILE_INFO",
            "TRAILER"
        ]
    );
    assert_eq!(collect_field("check", "problems"), [0]);
    assert_eq!(collect_field("count", "cells"), [4]);

    // Each cell has 8 bytes of lengths, a 15-byte key and a 3-byte value. Row b has two cells.
    let sizes = &collect_field("stats", "rowBytes")[0];
    assert_eq!([&sizes["min"], &sizes["max"], &sizes["count"]], [26, 52, 3]);
    let buckets = json!([{ "atMost": 10, "count": 0 }, { "atMost": 50, "count": 2 }, { "atMost": 100, "count": 1 }]);
    assert_eq!(sizes["buckets"], buckets);
    assert_eq!(collect_field("stats", "biggestRow"), ["b"]);
}

#[test]
fn prints_every_section_of_empty_file() {
    let run = run_on_hfile(&HFileBuilder::from_rows(""), "-pmbhsc --index --layout");
    run.assert_success();
    for expected_text in [
        "OK, 0 cells",
        "firstKey=Optional.empty",
        "size=0",
        "no data available",
    ] {
        assert!(run.stdout.contains(expected_text), "{expected_text}");
    }
}
