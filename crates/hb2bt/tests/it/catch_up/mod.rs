//! Tests catch-up on snapshot pairs written by real HBase: imports the first, then catches up to
//! the second.

mod snapshot_pairs;

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;
use test_support::Emulator;

use crate::import::{INSTANCE, TABLE, assert_table_equals, start_bigtable};
use crate::sandbox::{CommandOutput, Sandbox, testdata};
use crate::scan_cases::{ScanCase, find_first_difference};
use crate::verify::parse_diff_output;

/// Returns the first scan case, which selects all cells, of both snapshots of each source that has
/// a pair.
fn load_snapshot_pairs(directory: &Path) -> Vec<[ScanCase; 2]> {
    let mut cases = ScanCase::load_all(directory);
    cases.retain(|case| {
        case.args
            .get(1)
            .is_some_and(|name| name.ends_with("before") || name.ends_with("after"))
    });
    cases.dedup_by(|a, b| (&a.source, &a.args[1]) == (&b.source, &b.args[1]));
    let mut cases = cases.into_iter();
    let pairs: Vec<_> = std::iter::from_fn(|| Some([cases.next()?, cases.next()?])).collect();
    assert!(!pairs.is_empty());
    pairs
}

fn run_catch_up(sandbox: &Sandbox, [old, new]: &[ScanCase; 2], flags: &[&str]) -> CommandOutput {
    sandbox.run(new.build_argv(
        "import",
        &[flags, &["--since-snapshot", &old.args[1]]].concat(),
    ))
}

fn assert_catch_ups_match(pairs: &[[ScanCase; 2]]) {
    let emulator = Emulator::start();
    let sandbox = Sandbox::with_bigtable(emulator.address());
    let tables: Vec<_> = (0..pairs.len())
        .map(|number| format!("t{number}"))
        .collect();
    for (pair, table) in pairs.iter().zip(&tables) {
        let flags = [&format!("{INSTANCE}/{table}"), "--drop-cell-ttl"];
        sandbox
            .run(pair[0].build_argv("import", &flags))
            .assert_success();
        let stdout =
            run_catch_up(&sandbox, pair, &[flags[0], flags[1], "--verify"]).assert_success();
        // The emulator runs garbage collection. The tables must be equal without relying on it.
        assert!(
            !stdout.contains("uncollected") && !stdout.contains("stricter"),
            "{stdout}"
        );
    }
    for ([_, new], actual) in pairs
        .iter()
        .zip(emulator.read_back_tables("p", "i", &tables))
    {
        assert_eq!(
            find_first_difference(&actual, &new.read_expected()),
            None,
            "{}",
            new.source
        );
    }
}

#[test]
#[ignore = "needs Java, Google's emulator and Python client"]
fn catch_up_matches_hbase_on_random_histories() {
    assert_catch_ups_match(&load_snapshot_pairs(test_support::generate_histories(
        env!("CARGO_TARGET_TMPDIR"),
    )));
}

/// Uses the scan cases with random selections. The base import has the same `--as-of` as the
/// catch-up, and garbage collection runs between them.
#[test]
#[ignore = "needs Java"]
fn catch_up_matches_hbase_on_random_selections_after_gc() {
    let mut cases = ScanCase::load_all(test_support::generate_histories(env!(
        "CARGO_TARGET_TMPDIR"
    )));
    cases.retain(|case| case.args[1] == "after");
    for case in cases.iter().step_by(2) {
        let (fake, sandbox) = start_bigtable();
        let flags = [TABLE, "--drop-cell-ttl"];
        let mut first = case.build_argv("import", &flags);
        *first.iter_mut().find(|arg| *arg == "after").unwrap() = "before".to_owned();
        let output = sandbox.run(first);
        if output.stderr.contains("has no family") {
            continue;
        }
        output.assert_success();
        let as_of = std::time::Duration::from_millis(case.args[3].parse().unwrap());
        fake.collect_garbage(std::time::UNIX_EPOCH + as_of);
        let base_cells = fake.table("t").unwrap().to_tsv();
        let catch_up_flags = [flags[0], flags[1], "--since-snapshot", "before"];
        let output = sandbox.run(case.build_argv("import", &catch_up_flags));
        if output.stderr.contains("NEW_VERSION_BEHAVIOR and cell tags") {
            output.assert_error_contains(&["verify --repair"]);
            assert!(case.args.contains(&"--end-time".to_owned()));
            assert_eq!(fake.table("t").unwrap().to_tsv(), base_cells);
            continue;
        }
        output.assert_success();
        let actual = fake.table("t").unwrap().to_tsv();
        assert_eq!(
            find_first_difference(&actual, &case.read_expected()),
            None,
            "{} {:?}",
            case.source,
            case.args
        );
    }
}

#[test]
fn catch_up_sends_only_changes_and_dry_run_lists_them() {
    let (fake, sandbox) = start_bigtable();
    let pair = &load_snapshot_pairs(&test_support::testdata(""))[0];
    sandbox
        .run(pair[0].build_argv("import", &[TABLE]))
        .assert_success();
    let [old, new] = pair.each_ref().map(ScanCase::read_expected);
    let [before, after] = [&old, &new].map(|text| text.lines().collect::<BTreeSet<_>>());
    let strip_last_field = |line: &str| line.rsplit_once('\t').unwrap().0.to_owned();
    let written: BTreeSet<_> = after
        .difference(&before)
        .map(|line| strip_last_field(line))
        .collect();
    let deleted = before
        .difference(&after)
        .map(|line| strip_last_field(line))
        .filter(|key| !written.contains(key));
    let mut expected: Vec<_> = deleted.map(|key| format!("delete\tt\t{key}")).collect();
    expected.extend(written.iter().map(|key| format!("write\tt\t{key}")));

    let mutation_count = fake.counters().mutation_count;
    let stdout = run_catch_up(&sandbox, pair, &[TABLE, "--dry-run"]).assert_success();
    let lines = stdout.lines().filter(|line| line.contains('\t'));
    let mut listed: Vec<_> = lines
        .map(|line| strip_last_field(&strip_last_field(line)))
        .collect();
    listed.sort();
    assert_eq!(
        (&listed, fake.counters().mutation_count),
        (&expected, mutation_count)
    );
    // The dry run did not modify the import's checkpoint.
    sandbox
        .run(pair[0].build_argv("import", &[TABLE]))
        .assert_success();

    let report = run_catch_up(&sandbox, pair, &[TABLE, "--json"]).parse_json(0);
    assert_table_equals(&fake, "t", &new);
    assert_eq!(
        fake.counters().mutation_count - mutation_count,
        expected.len() as u64
    );
    assert_eq!(report["written"], written.len());
    assert!(report["read"].as_u64().unwrap() < 100, "{report}");

    for rerun_flags in [
        &[TABLE][..],
        &[TABLE, "--restart"],
        &[TABLE, "--state", "other"],
    ] {
        run_catch_up(&sandbox, pair, rerun_flags).assert_success();
        assert_table_equals(&fake, "t", &new);
    }
    sandbox
        .run(pair[0].build_argv("import", &[TABLE]))
        .assert_error_contains(&["already has rows"]);

    // The completed catch-up's checkpoint does not apply to a table that was cleared and
    // reimported.
    fake.table("t").unwrap().clear();
    sandbox
        .run(pair[0].build_argv("import", &[TABLE, "--state", "other"]))
        .assert_success();
    run_catch_up(&sandbox, pair, &[TABLE]).assert_success();
    assert_table_equals(&fake, "t", &new);
}

#[test]
fn catch_up_rejects_invalid_base_snapshot_or_table() {
    let (fake, sandbox) = start_bigtable();
    sandbox.copy_directory(testdata("snapshots/pair"), "root");
    let other = testdata("snapshots/demo/.hbase-snapshot/demo");
    let run = |new, old| {
        sandbox.run([
            "import",
            "root",
            TABLE,
            "--snapshot",
            new,
            "--since-snapshot",
            old,
        ])
    };
    run("after", "before").assert_error_contains(&["no Bigtable table \"t\"", "before"]);
    sandbox
        .run(["schema", "root", TABLE, "--snapshot", "before"])
        .assert_success();
    run("after", "before").assert_error_contains(&["is empty", "before"]);
    run("before", "after").assert_error_contains(&["not older"]);
    run("after", "after").assert_error_contains(&["not older"]);
    run("after", &other).assert_error_contains(&["none of that table", "demo"]);
    assert_eq!(fake.counters().mutation_count, 0);
}

#[test]
fn catch_up_accepts_table_mapping_of_base_snapshot_only() {
    let (fake, sandbox) = start_bigtable();
    let pair = &load_snapshot_pairs(&test_support::testdata(""))[0];
    let flags = [INSTANCE, "--rename-tables", "before=t"];
    sandbox
        .run(pair[0].build_argv("import", &flags))
        .assert_success();
    run_catch_up(
        &sandbox,
        pair,
        &[INSTANCE, "--rename-tables", "before=t,after=u"],
    )
    .assert_error_contains(&["map both"]);
    run_catch_up(&sandbox, pair, &flags).assert_success();
    assert_table_equals(&fake, "t", &pair[1].read_expected());
}

#[test]
fn incremental_time_range_import_supports_family_aliases() {
    let (fake, sandbox) = start_bigtable();
    let source = testdata("snapshots/demo");
    let run = |command: &str, flags: &[&str]| {
        sandbox.run(
            [
                command,
                &source,
                TABLE,
                "--families",
                "price:cost",
                "--json",
            ]
            .iter()
            .chain(flags),
        )
    };
    run("import", &["--end-time", "1700086400000", "--verify"]).assert_success();
    let (missing, _) = parse_diff_output(run("verify", &[]), 1);
    assert_eq!(
        missing
            .iter()
            .map(|line| &line["expected"])
            .collect::<Vec<_>>(),
        [&json!("13.40"), &json!("12.90")]
    );
    run(
        "import",
        &["--start-time", "1700086400000", "--merge", "--verify"],
    )
    .assert_success();
    let all = crate::import::read_hbase_scan("demo").replace("\tprice\t", "\tcost\t");
    assert_table_equals(
        &fake,
        "t",
        &all.split_inclusive('\n')
            .filter(|line| line.contains("\tcost\t"))
            .collect::<String>(),
    );
}

mod shared {
    use super::*;

    #[test]
    #[ignore = "needs the external corpus, Google's emulator and Python client"]
    fn catch_up_matches_hbase_on_snapshot_pairs() {
        let pairs = load_snapshot_pairs(&test_support::shared_path("data/hbase"));
        assert_eq!(pairs.len(), 5);
        assert_catch_ups_match(&pairs);
    }
}
