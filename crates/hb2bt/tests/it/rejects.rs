//! Tests the handling of cells that Bigtable cannot store.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::import::{TABLE, assert_table_equals, read_hbase_scan, start_bigtable};
use crate::sandbox::{Sandbox, testdata};
use crate::snapshot_builder;

/// Returns the cells of the rejects file `name` in `scan` format, and their reject reasons.
fn read_rejects(sandbox: &Sandbox, name: &str) -> (Vec<String>, Vec<String>) {
    assert_eq!(
        std::fs::metadata(sandbox.path(name))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    let text = std::fs::read_to_string(sandbox.path(name)).unwrap();
    let cells = text
        .lines()
        .skip(1)
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    let format_field = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    let format_cell = |cell: &Value| {
        ["row", "family", "qualifier", "timestamp", "value"]
            .map(|key| format_field(&cell[key]))
            .join("\t")
    };
    cells
        .map(|cell| (format_cell(&cell), format_field(&cell["reason"])))
        .unzip()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.into_iter().collect();
    items.sort();
    items
}

#[test]
fn every_cell_is_imported_or_rejected() {
    let (fake, sandbox) = start_bigtable();
    let argv = ["import", &testdata("snapshots/unfit"), TABLE, "--json"];
    let first = sandbox.run(argv).parse_json(1);
    let reasons = json!({
        "cell_acl": 1, "cell_ttl": 1, "oversized_key": 1, "oversized_qualifier": 1,
        "timestamp_out_of_range": 2, "visibility_label": 1,
    });
    assert_eq!(first["set_aside"], reasons);

    let file = first["rejects"][0].as_str().unwrap();
    for removed_path in [file, ".hb2bt"] {
        let (stored, (rejected, _)) = (
            fake.table("t").unwrap().to_tsv(),
            read_rejects(&sandbox, file),
        );
        assert_eq!(
            sorted(stored.lines().chain(rejected.iter().map(String::as_str))),
            sorted(read_hbase_scan("unfit").lines())
        );
        // A rerun returns the exit code of the whole job, and recreates the deleted rejects.
        let staged = test_support::list_files(&sandbox.path(".hb2bt")).into_iter();
        let files_to_remove = staged.filter(|path| {
            path.starts_with(sandbox.path(removed_path)) && path.extension().unwrap() == "jsonl"
        });
        files_to_remove.for_each(|path| std::fs::remove_file(path).unwrap());
        assert_eq!(
            crate::sandbox::strip_run_details(sandbox.run(argv).parse_json(1)),
            crate::sandbox::strip_run_details(first.clone())
        );
    }
    assert_eq!(read_rejects(&sandbox, file).0.len(), 7);
}

#[test]
fn each_compatibility_flag_resolves_only_its_reject_reasons() {
    let (fake, sandbox) = start_bigtable();
    let source = testdata("snapshots/unfit");
    for (flag, reasons) in [
        ("--drop-cell-ttl", &["cell_ttl"][..]),
        ("--drop-labels", &["cell_acl", "visibility_label"]),
        (
            "--skip-oversized",
            &["oversized_key", "oversized_qualifier"],
        ),
        ("--timestamps=keep-order", &["timestamp_out_of_range"]),
    ] {
        let report = sandbox
            .run(["import", &source, TABLE, flag, "--json"])
            .parse_json(1);
        let remaining = report["set_aside"].as_object().unwrap();
        assert!(
            remaining.len() == 6 - reasons.len()
                && reasons
                    .iter()
                    .all(|&reason| !remaining.contains_key(reason)),
            "{flag}: {remaining:?}"
        );
        fake.delete_table("t");
    }
    let all_flags = [
        "--drop-cell-ttl",
        "--drop-labels",
        "--skip-oversized",
        "--timestamps=keep-order",
        "--json",
    ];
    let report = sandbox
        .run(["import", &source, TABLE].iter().chain(&all_flags))
        .parse_json(0);
    assert_eq!(
        (
            &report["written"],
            &report["not_selected"],
            &report["rejects"]
        ),
        (&json!(9), &json!(2), &json!([]))
    );
}

#[test]
fn keep_order_timestamps_preserve_all_versions() {
    let (fake, sandbox) = start_bigtable();
    let source = snapshot_builder::write_single_file_snapshot(
        &sandbox.path("source"),
        "t",
        &[("VERSIONS", "9")],
        |store| {
            (1..4).rev().for_each(|nanos| {
                store.put_at(
                    "r",
                    "q",
                    snapshot_builder::TIMESTAMP * 1_000_000 + nanos,
                    nanos.to_string(),
                )
            });
        },
    );
    let report = sandbox
        .run([
            "import",
            &source,
            "bigtable://p/i/nanos",
            "--timestamps",
            "nanos",
            "--json",
        ])
        .parse_json(1);
    assert_eq!(report["set_aside"], json!({"timestamp_collision": 2}));
    assert_table_equals(&fake, "nanos", "r\tf\tq\t1700000000000\t3\n");
    sandbox
        .run(["import", &source, TABLE, "--timestamps", "keep-order"])
        .assert_success();
    assert_table_equals(
        &fake,
        "t",
        "r\tf\tq\t9223372036854775\t3\nr\tf\tq\t9223372036854774\t2\nr\tf\tq\t9223372036854773\t1\n",
    );
}

#[test]
fn import_isolates_row_rejected_by_server() {
    let (fake, sandbox) = start_bigtable();
    let (source, lines) =
        snapshot_builder::write_single_cell_rows(&sandbox.path("source"), "t", 500);
    let rejected_rows = ["row00000000", "row00000333"];
    fake.set_rejected_rows(rejected_rows);
    let argv = [
        "import",
        &source,
        TABLE,
        "--rejects",
        "rejects.jsonl",
        "--json",
    ];
    let report = sandbox.run(argv).parse_json(1);
    assert_eq!(
        (&report["written"], &report["rows"]),
        (&json!(498), &json!(498))
    );
    let (rejected, stored): (Vec<_>, Vec<_>) = lines
        .lines()
        .map(str::to_owned)
        .partition(|line| rejected_rows.contains(&&line[..11]));
    assert_table_equals(&fake, "t", &(stored.join("\n") + "\n"));
    assert_eq!(
        read_rejects(&sandbox, "rejects.jsonl"),
        (rejected, vec!["refused_by_server".to_owned(); 2])
    );

    fake.set_rejected_rows([""; 0]);
    sandbox
        .run(argv.iter().chain(&["--restart"]))
        .assert_success();
    assert_table_equals(&fake, "t", &lines);
    assert!(!sandbox.path("rejects.jsonl").exists());
}

#[test]
fn max_rejects_stops_import_and_higher_limit_resumes() {
    let (_fake, sandbox) = start_bigtable();
    let argv = |max_rejects| {
        [
            "import",
            "unfit",
            TABLE,
            "--rejects",
            "rejects.jsonl",
            "--max-rejects",
            max_rejects,
        ]
    };
    sandbox.copy_directory(testdata("snapshots/unfit"), "unfit");
    sandbox
        .run(argv("6"))
        .assert_error_contains(&["more than 6 cells", "--max-rejects"]);
    sandbox.run(argv("7")).assert_exit_code(1);
    assert_eq!(read_rejects(&sandbox, "rejects.jsonl").0.len(), 7);
}

#[test]
fn rejects_file_does_not_overwrite_unrelated_file() {
    let (fake, sandbox) = start_bigtable();
    let argv = |table, file| ["import", "unfit", table, "--rejects", file];
    sandbox.copy_directory(testdata("snapshots/unfit"), "unfit");
    std::fs::write(sandbox.path("notes.txt"), "mine").unwrap();
    sandbox
        .run(argv(TABLE, "notes.txt"))
        .assert_error_contains(&["notes.txt", "another name"]);
    assert!(fake.tables().is_empty());
    sandbox
        .run(argv(TABLE, "rejects.jsonl"))
        .assert_exit_code(1);
    sandbox
        .run(argv("bigtable://p/i/other", "rejects.jsonl"))
        .assert_error_contains(&["not this job's"]);
}

#[test]
fn import_with_all_cells_rejected_can_be_rerun() {
    let (_fake, sandbox) = start_bigtable();
    let source =
        snapshot_builder::write_single_file_snapshot(&sandbox.path("source"), "t", &[], |store| {
            store.put_at("r", "q", i64::MAX - 1, "v")
        });
    for _ in 0..2 {
        sandbox
            .run(["import", &source, TABLE, "--rejects", "rejects.jsonl"])
            .assert_exit_code(1);
        assert_eq!(read_rejects(&sandbox, "rejects.jsonl").0.len(), 1);
    }
}

#[test]
fn rerun_allows_adding_but_not_removing_compatibility_flags() {
    let (fake, sandbox) = start_bigtable();
    let source = testdata("snapshots/unfit");
    let import =
        |flags: &[&str]| sandbox.run(["import", &source, TABLE, "--json"].iter().chain(flags));
    assert_eq!(import(&["--drop-labels"]).parse_json(1)["written"], 6);
    import(&["--drop-cell-ttl"]).assert_error_contains(&["already has rows"]);
    import(&["--drop-labels", "--drop-cell-ttl"]).assert_exit_code(1);
    assert_eq!(fake.table("t").unwrap().cell_count(), 7);
}
