//! Tests tables whose coprocessors change what a scan returns.

use test_support::synthetic::{File, Snapshot};

use super::store_builder::{build_hfile, compact_scan, write_region};
use crate::import::{TABLE, start_bigtable};
use crate::sandbox::Sandbox;

const PHOENIX: (&str, &str) = (
    "coprocessor$1",
    "|org.apache.phoenix.coprocessor.ScanRegionObserver|805306366|",
);

/// Describes a Phoenix table with the families `0` and `g`, and a TTL of 10 seconds.
fn describe_table(snapshot_name: &str) -> Snapshot {
    let settings = [("TTL", "10"), ("VERSIONS", "1")];
    (Snapshot::new(snapshot_name, "t").attributes(&[PHOENIX]))
        .family("0", &settings)
        .family("g", &settings)
}

/// Each row is named for its state under Phoenix's rule at time 40,000.
fn write_table(sandbox: &Sandbox) {
    let updates = build_hfile(
        "0",
        "boundary/_0/30000/x boundary/a/20000/v
         bridged/_0/35000/x bridged/_0/26000/x bridged/_0/17000/x bridged/_0/8000/x
         expired/_0/29999/x expired/a/39000/v
         gap/_0/35000/x gap/_0/24999/x gap/a/24999/v gap/b/35000/v
         unmanaged/a/1000/v",
    );
    let other_family = build_hfile("g", "bridged/a/8000/v expired/a/29999/v gap/a/24999/v");
    write_region(
        describe_table("1"),
        &sandbox.path("in"),
        &[("0", &updates), ("g", &other_family)],
    );
}

#[test]
fn phoenix_table_with_ttl_requires_policy() {
    let (_fake, sandbox) = start_bigtable();
    write_table(&sandbox);
    sandbox
        .run(["schema", "in", TABLE, "--ttl-policy", "ignore"])
        .assert_success();
    for argv in [
        &["scan", "in"][..],
        &["count", "in"],
        &["schema", "in"],
        &["schema", "in", "--write-schema-file", "schema.json"],
        &["hash", "in", "hashes"],
        &["export", "in", "out", "--format", "hfile"],
        &["import", "in", "memory:"],
        &["verify", "in", TABLE],
    ] {
        sandbox.run(argv).assert_error_contains(&[
            "--ttl-policy phoenix-row",
            "--ttl-policy cell",
            "--ttl-policy ignore",
        ]);
    }
    assert!(
        sandbox
            .run(["check", "in"])
            .assert_exit_code(1)
            .contains("--ttl-policy")
    );
    sandbox.run(["inspect", "in"]).assert_success();
}

#[test]
fn each_ttl_policy_selects_its_cells_and_gc_rule() {
    let sandbox = Sandbox::new();
    write_table(&sandbox);
    let scan = |flags: &[&str]| {
        let argv = [&["scan", "in", "--as-of", "40000", "--ttl-policy"], flags].concat();
        compact_scan(&sandbox.run(argv).assert_success())
    };
    assert_eq!(
        scan(&["phoenix-row"]),
        "boundary/0/_0/30000/x boundary/0/a/20000/v bridged/0/_0/35000/x bridged/g/a/8000/v \
         gap/0/_0/35000/x gap/0/b/35000/v unmanaged/0/a/1000/v"
    );
    assert_eq!(
        scan(&["phoenix-row", "--families", "g"]),
        "bridged/g/a/8000/v"
    );
    assert_eq!(scan(&["phoenix-row", "--start-time", "39000"]), "");
    assert_eq!(
        scan(&["cell"]),
        "boundary/0/_0/30000/x bridged/0/_0/35000/x expired/0/a/39000/v gap/0/_0/35000/x gap/0/b/35000/v"
    );
    assert_eq!(scan(&["ignore"]).split(' ').count(), 12);

    for (policy, has_age_rule) in [("cell", true), ("phoenix-row", false), ("ignore", false)] {
        let schema = sandbox
            .run(["schema", "in", "--ttl-policy", policy])
            .assert_success();
        assert_eq!(schema.contains("maxage"), has_age_rule, "{schema}");
        sandbox
            .run([
                "schema",
                "in",
                "--ttl-policy",
                policy,
                "--write-schema-file",
                policy,
            ])
            .assert_success();
        for (file, policy) in [(policy, "cell"), ("cell", policy)] {
            let schema = sandbox
                .run(["schema", file, "--schema-file", "--ttl-policy", policy])
                .assert_success();
            assert_eq!(schema.contains("maxage"), has_age_rule, "{schema}");
        }
    }
}

#[test]
fn ignore_policy_keeps_cell_with_elapsed_ttl_tag() {
    let sandbox = Sandbox::new();
    let source = crate::snapshot_builder::write_single_file_snapshot(
        &sandbox.path("in"),
        "t",
        &[],
        |store| store.put_with_ttl("r", 1000, 1),
    );
    let count = |flags: &[&str]| {
        sandbox
            .run([&["count", &source, "--as-of", "5000", "--json"], flags].concat())
            .parse_json(0)
    };
    let (default, cell, ignore) = (
        count(&[]),
        count(&["--ttl-policy", "cell"]),
        count(&["--ttl-policy", "ignore"]),
    );
    assert_eq!([&default["written"], &ignore["written"]], [0, 1]);
    assert_eq!(default["job"], cell["job"]);
    assert_ne!(default["job"], ignore["job"]);
}

#[test]
fn catch_up_follows_row_expiry_caused_by_unselected_family() {
    let (_fake, sandbox) = start_bigtable();
    let updates = build_hfile("0", "expiring/_0/31000/x revived/_0/25000/x");
    let values = build_hfile("g", "expiring/a/29000/v revived/a/25000/v");
    let later_updates = build_hfile("0", "revived/_0/43000/x revived/_0/34000/x");
    let files = [("0", &updates[..]), ("g", &values), ("0", &later_updates)];
    write_region(
        describe_table("1").created(40_000),
        &sandbox.path("in"),
        &files[..2],
    );
    write_region(
        describe_table("2").created(45_000),
        &sandbox.path("in"),
        &files,
    );
    let run = |command: &str, flags: &[&str]| {
        let argv = [
            command,
            "in",
            TABLE,
            "--families",
            "g",
            "--ttl-policy",
            "phoenix-row",
        ];
        sandbox.run([&argv, flags].concat()).assert_success()
    };
    let scan_table = || compact_scan(&sandbox.run(["scan", TABLE]).assert_success());

    let summary = run(
        "import",
        &["--snapshot", "1", "--as-of", "40000", "--verify"],
    );
    assert!(
        summary.contains("org.apache.phoenix.coprocessor.ScanRegionObserver"),
        "{summary}"
    );
    assert_eq!(scan_table(), "expiring/g/a/29000/v");
    run(
        "import",
        &[
            "--snapshot",
            "2",
            "--since-snapshot",
            "1",
            "--as-of",
            "45000",
        ],
    );
    assert_eq!(scan_table(), "revived/g/a/25000/v");
    run("verify", &["--snapshot", "2", "--as-of", "45000"]);
}

#[test]
fn local_index_with_references_is_refused() {
    let sandbox = Sandbox::new();
    let (data, index) = (build_hfile("0", "a/_0/1/x"), build_hfile("L#0", "i/_0/1/x"));
    let describe = |name| {
        Snapshot::new(name, "t")
            .attributes(&[PHOENIX])
            .family("0", &[])
            .family("L#0", &[])
    };
    let paths = write_region(
        describe("compacted"),
        &sandbox.path("in"),
        &[("0", &data), ("L#0", &index)],
    );
    let parent = paths[0]
        .ancestors()
        .nth(2)
        .unwrap()
        .file_name()
        .unwrap()
        .to_str()
        .unwrap();
    let references = [
        File::new("0", &format!("a_SeqId_0_.{parent}"), data.len() as u64),
        File::new("L#0", &format!("a_SeqId_1_.{parent}"), index.len() as u64),
    ];
    (describe("split").region(b"", b"h", &references.clone().map(|file| file.bottom(b"h"))))
        .region(b"h", b"", &references.map(|file| file.top(b"h")))
        .write(&sandbox.path("in"));

    let scan = |flags: &[&str]| sandbox.run([&["scan", "in", "--snapshot"], flags].concat());
    assert_eq!(
        compact_scan(&scan(&["compacted"]).assert_success()),
        "a/0/_0/1/x i/L#0/_0/1/x"
    );
    scan(&["split"]).assert_error_contains(&["L#0", "major compaction", "--families"]);
    assert_eq!(
        compact_scan(&scan(&["split", "--families", "0"]).assert_success()),
        "a/0/_0/1/x"
    );
}

#[test]
fn import_report_names_coprocessors() {
    let sandbox = Sandbox::new();
    let snapshot =
        Snapshot::new("s", "t").attributes(&[("coprocessor$1", "|org.example.Masking|1|")]);
    write_region(
        snapshot.family("f", &[("TTL", "10")]),
        &sandbox.path("in"),
        &[],
    );
    let report = sandbox
        .run(["import", "in", "memory:", "--json"])
        .parse_json(0);
    assert!(
        report["notes"].to_string().contains("org.example.Masking"),
        "{report}"
    );
}

mod shared {
    use crate::sandbox::Sandbox;
    use crate::sources::store_builder::{locate_field_case, read_field_case};

    #[test]
    #[ignore = "needs the shared corpus"]
    fn row_ttl_matches_phoenix() {
        let (sandbox, source) = (Sandbox::new(), locate_field_case("phoenix-row-ttl/input"));
        let argv = [
            "scan",
            &source,
            "--as-of",
            "1799431187781",
            "--versions",
            "1",
        ];
        sandbox.run(argv).assert_error_contains(&["--ttl-policy"]);
        assert_eq!(
            sandbox
                .run([&argv[..], &["--ttl-policy", "phoenix-row"]].concat())
                .assert_success(),
            read_field_case("phoenix-row-ttl/expected.tsv")
        );
    }

    #[test]
    #[ignore = "needs the shared corpus"]
    fn local_index_is_refused_and_data_family_matches_cluster() {
        let sandbox = Sandbox::new();
        for case in [
            "phoenix-local-index/after-split",
            "phoenix-local-index/after-merge",
        ] {
            let source = locate_field_case(case);
            sandbox.run(["scan", &source]).assert_error_contains(&[
                "local index",
                "major compaction",
                "--families",
            ]);
            let expected = read_field_case(&format!("{case}.tsv"));
            let expected: String = (expected.split_inclusive('\n'))
                .filter(|line| !line.contains("L#0"))
                .collect();
            assert_eq!(
                sandbox
                    .run(["scan", &source, "--families", "0"])
                    .assert_success(),
                expected
            );
        }
    }
}
