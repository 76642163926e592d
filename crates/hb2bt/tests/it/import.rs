//! Imports snapshots written by real HBase, and reads the tables back.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bigtable_fake::{Fake, Options, TlsIdentity};
use hb2bt::{BigtableOptions, Destination, ImportOptions, Input, Job, RowKeys, Selection};
use serde_json::json;
use test_support::{Emulator, TokenServer};

use crate::sandbox::{Sandbox, testdata};
use crate::scan_cases::{ScanCase, find_first_difference};
use crate::snapshot_builder;

pub const INSTANCE: &str = "bigtable://p/i";
pub const TABLE: &str = "bigtable://p/i/t";

/// Starts an empty fake Bigtable, and creates a sandbox whose commands connect to it.
pub fn start_bigtable() -> (Fake, Sandbox) {
    let fake = Fake::start(Options::default()).unwrap();
    let sandbox = Sandbox::with_bigtable(fake.address());
    (fake, sandbox)
}

#[track_caller]
pub fn assert_table_equals(fake: &Fake, table: &str, lines: &str) {
    assert_eq!(
        find_first_difference(&fake.table(table).unwrap().to_tsv(), lines),
        None
    );
}

/// Returns the output of HBase's first scan of the snapshot `name` in `testdata/`.
pub fn read_hbase_scan(name: &str) -> String {
    let source = testdata(&format!("snapshots/{name}"));
    ScanCase::load_all(&test_support::testdata(""))
        .iter()
        .find(|case| case.source == source)
        .unwrap()
        .read_expected()
}

/// Imports each of `cases` into a separate table, and compares the result of `read_back` with
/// HBase's scan.
fn assert_imports_match(
    cases: &[ScanCase],
    sandbox: &Sandbox,
    read_back: impl FnOnce(&[String]) -> Vec<String>,
) {
    let tables: Vec<_> = (0..cases.len())
        .map(|number| format!("t{number}"))
        .collect();
    assert!(!cases.is_empty());
    for (case, table) in cases.iter().zip(&tables) {
        let extra_args = [
            &format!("{INSTANCE}/{table}"),
            "--json",
            "--drop-cell-ttl",
            "--drop-labels",
            "--allow-skipflush",
        ];
        let report = sandbox
            .run(case.build_argv("import", &extra_args))
            .parse_json(0);
        assert_eq!(
            report["written"],
            case.cells,
            "{:?}",
            case.build_argv("import", &[])
        );
    }
    for (case, actual) in cases.iter().zip(read_back(&tables)) {
        assert_eq!(
            find_first_difference(&actual, &case.read_expected()),
            None,
            "{:?}",
            case.build_argv("import", &[])
        );
    }
}

fn load_testdata_cases() -> Vec<ScanCase> {
    let mut cases = ScanCase::load_all(&test_support::testdata(""));
    cases.retain(|case| {
        !case.source.ends_with("unfit") && case.args.iter().any(|arg| arg == "--snapshot")
    });
    cases
}

#[test]
fn import_matches_hbase_scan() {
    let (fake, sandbox) = start_bigtable();
    let read_back = |tables: &[String]| {
        tables
            .iter()
            .map(|id| fake.table(id).unwrap().to_tsv())
            .collect()
    };
    assert_imports_match(&load_testdata_cases(), &sandbox, read_back);
    assert_eq!(fake.counters().invalid_call_count, 0);
}

#[test]
fn memory_destination_prints_cells_and_writes_no_files() {
    let sandbox = Sandbox::new();
    for _ in 0..2 {
        let stdout = sandbox
            .run(["import", &testdata("snapshots/demo"), "memory:"])
            .assert_success();
        assert!(stdout.contains(&read_hbase_scan("demo")), "{stdout}");
    }
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn cell_counts_balance_and_match_dry_run() {
    let (fake, sandbox) = start_bigtable();
    let argv = [
        "import",
        &testdata("snapshots/demo"),
        INSTANCE,
        "--versions",
        "2",
        "--json",
    ];
    let dry_run_report = sandbox.run(argv.iter().chain(&["--dry-run"])).parse_json(0);
    assert!(fake.tables().is_empty() && !sandbox.path(".hb2bt").exists());

    let report = sandbox
        .run(argv.iter().chain(&["--report", "report.json"]))
        .parse_json(0);
    let stored: serde_json::Value =
        serde_json::from_slice(&std::fs::read(sandbox.path("report.json")).unwrap()).unwrap();
    assert_eq!(
        (&stored, &dry_run_report["tables"]),
        (&report, &report["tables"])
    );
    // HBase returns 14 cells, one of which is the third version of a column.
    assert_eq!(
        (
            &report["written"],
            &report["not_selected"],
            &report["set_aside"]
        ),
        (&json!(13), &json!(1), &json!({}))
    );
    let hidden: u64 = report["hidden"]
        .as_object()
        .unwrap()
        .values()
        .map(|count| count.as_u64().unwrap())
        .sum();
    assert_eq!(report["read"], 14 + hidden);
}

#[test]
fn import_of_incomplete_source_fails_before_writing() {
    let (fake, sandbox) = start_bigtable();
    let copy = sandbox.copy_directory(testdata("snapshots/demo"), "demo");
    let file = test_support::list_hfiles(&copy).pop().unwrap();
    let (name, bytes) = (
        file.file_name().unwrap().to_str().unwrap(),
        std::fs::read(&file).unwrap(),
    );
    std::fs::write(&file, &bytes[..bytes.len() - 1]).unwrap();
    sandbox
        .run(["import", "demo", INSTANCE])
        .assert_error_contains(&[name]);
    std::fs::remove_file(&file).unwrap();
    sandbox
        .run(["import", "demo", INSTANCE])
        .assert_error_contains(&[name, "missing"]);
    sandbox
        .run(["import", &testdata("snapshots/skipflush"), INSTANCE])
        .assert_error_contains(&["--allow-skipflush"]);
    assert!(fake.tables().is_empty());
}

#[test]
fn import_never_writes_into_source() {
    let (fake, sandbox) = start_bigtable();
    sandbox.copy_directory(testdata("snapshots/demo"), "demo");
    for flag in ["--state", "--rejects", "--report"] {
        sandbox
            .run(["import", "demo", TABLE, flag, "demo/archive/x"])
            .assert_error_contains(&["never written to"]);
    }
    sandbox.run(["import", "demo", TABLE]).assert_success();
    sandbox
        .run(["import", TABLE, INSTANCE, "--merge"])
        .assert_error_contains(&["both the source and the destination"]);
    assert_table_equals(&fake, "t", &read_hbase_scan("demo"));
}

#[test]
fn connection_errors_include_endpoint_and_hint() {
    let (fake, sandbox) = start_bigtable();
    let demo = testdata("snapshots/demo");
    Sandbox::new()
        .run(["import", &demo, INSTANCE])
        .assert_error_contains(&["cannot reach", "127.0.0.1:1"]);
    sandbox
        .run(["import", &demo, "p/i"])
        .assert_error_contains(&["bigtable://PROJECT/INSTANCE"]);
    sandbox
        .run(["import", &demo, INSTANCE, "--app-profile", "none"])
        .assert_error_contains(&["app profile"]);
    fake.set_permission_denied(true);
    sandbox
        .run(["import", &demo, INSTANCE])
        .assert_error_contains(&["roles/bigtable.user"]);
}

#[test]
fn tls_import_sends_token_without_printing_it() {
    let (tokens, certificate) = (
        TokenServer::start(),
        rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap(),
    );
    let tls = TlsIdentity {
        certificate_pem: certificate.cert.pem(),
        key_pem: certificate.signing_key.serialize_pem(),
    };
    let options = Options {
        tls: Some(tls),
        token: Some("token-1".into()),
        app_profiles: vec!["bulk".into()],
        ..Options::default()
    };
    let fake = Fake::start(options).unwrap();
    let (endpoint, ca_file) = (
        format!("https://{}", fake.address()),
        tokens.write_file(&certificate.cert.pem()),
    );
    let argv = [
        "import",
        &testdata("snapshots/demo"),
        TABLE,
        "--app-profile",
        "bulk",
        "--endpoint",
        &endpoint,
        "--ca-file",
        ca_file.to_str().unwrap(),
    ];
    let with_credentials = |file: &std::path::Path| {
        Sandbox::new().with_env([
            ("GOOGLE_APPLICATION_CREDENTIALS", file.display().to_string()),
            ("GCE_METADATA_HOST", tokens.host()),
        ])
    };

    with_credentials(&tokens.write_file(&"{}"))
        .run(argv)
        .assert_error_contains(&["GOOGLE_APPLICATION_CREDENTIALS"]);
    assert!(tokens.requests().is_empty(), "no other identity is tried");
    let sandbox = with_credentials(&tokens.write_credentials_file());
    sandbox.run(argv).assert_success();
    assert_table_equals(&fake, "t", &read_hbase_scan("demo"));
    let expired = sandbox.run(argv);
    fake.set_token(Some("another"));
    for output in [expired, sandbox.run(argv)] {
        assert!(!(output.stdout + &output.stderr).contains("token-"));
    }
}

#[test]
fn bigtable_source_supports_scan_count_and_import() {
    let (fake, sandbox) = start_bigtable();
    let expected = read_hbase_scan("demo");
    sandbox
        .run(["import", &testdata("snapshots/demo"), TABLE])
        .assert_success();
    assert_eq!(sandbox.run(["scan", TABLE]).assert_success(), expected);
    assert_eq!(
        sandbox.run(["count", TABLE]).assert_success(),
        "rows=4 cells=14\n"
    );
    for selection in [
        &[
            "--families",
            "stock:a,item",
            "--start-row",
            "coffee#f",
            "--stop-row",
            "tea#s",
        ][..],
        &[
            "--versions",
            "1",
            "--start-time",
            "1700000000001",
            "--end-time",
            "1700172800000",
        ],
    ] {
        let scan = |source: &str| {
            sandbox
                .run(["scan", source].iter().chain(selection))
                .assert_success()
        };
        assert_eq!(
            scan(TABLE),
            scan(&testdata("snapshots/demo")),
            "{selection:?}"
        );
    }

    let copy = ["import", TABLE, "bigtable://p/other"];
    sandbox.run(copy).assert_success();
    assert_table_equals(&fake, "projects/p/instances/other/tables/t", &expected);
    let [original, copied] = &fake.tables()[..] else {
        panic!("two tables")
    };
    assert_eq!(original.families(), copied.families());
    // A Bigtable source is mutable, so the completed import's checkpoint is not reused.
    sandbox
        .run(copy)
        .assert_error_contains(&["already has rows"]);
    sandbox
        .run(["scan", "bigtable://p/i/absent"])
        .assert_error_contains(&["no Bigtable table \"absent\""]);
}

#[test]
fn large_bigtable_source_is_read_in_ranges() {
    let fake = Fake::start(Options {
        sample_interval_bytes: 10_000,
        ..Options::default()
    })
    .unwrap();
    let sandbox = Sandbox::with_bigtable(fake.address());
    let (source, lines) =
        snapshot_builder::write_single_cell_rows(&sandbox.path("source"), "t", 2000);
    sandbox.run(["import", &source, INSTANCE]).assert_success();
    let before = fake.counters().read_call_count;
    assert_eq!(
        find_first_difference(&sandbox.run(["scan", TABLE]).assert_success(), &lines),
        None
    );
    assert!(fake.counters().read_call_count - before > 10);
}

#[test]
fn library_import_rewrites_row_keys() {
    static CALL_COUNT: AtomicU64 = AtomicU64::new(0);
    let (fake, sandbox) = start_bigtable();
    let inputs = Input::open(&testdata("snapshots/demo"), &Default::default()).unwrap();
    let endpoint = Some(format!("http://{}", fake.address()));
    let destination = Destination::open(
        TABLE,
        &BigtableOptions {
            endpoint,
            ..Default::default()
        },
    )
    .unwrap();
    let prefixed = RowKeys::new("prefix", |old, new| {
        CALL_COUNT.fetch_add(1, Relaxed);
        new.extend(b"eu/".iter().chain(old));
    });
    let mut options = ImportOptions {
        row_keys: Some(prefixed),
        ..ImportOptions::default()
    };
    options.checkpoint.state = sandbox.path("state").into();
    let import = || {
        hb2bt::import(
            &inputs,
            &Selection::everything(),
            &destination,
            &options,
            &Job::default(),
        )
        .unwrap()
    };

    let (report, call_count) = (import(), CALL_COUNT.load(Relaxed));
    let expected: String = read_hbase_scan("demo")
        .lines()
        .map(|line| format!("eu/{line}\n"))
        .collect();
    assert_table_equals(&fake, "t", &expected);
    // A second call sends nothing, and cannot confirm the table either.
    let second = import();
    assert_eq!(
        (&second.total, CALL_COUNT.load(Relaxed)),
        (&report.total, call_count)
    );
    assert!(
        report.is_clean() && second.problems[0].contains("--restart"),
        "{second:?}"
    );
}

#[test]
#[ignore = "needs Google's emulator and Python client"]
fn google_client_read_back_matches_hbase_scan() {
    let emulator = Emulator::start();
    let sandbox = Sandbox::with_bigtable(emulator.address());
    let mut cases = load_testdata_cases();
    // The emulator runs garbage collection against the current time.
    cases.retain(|case| {
        !case.args.iter().any(|arg| arg == "--as-of") || case.source.contains("ttl")
    });
    assert_imports_match(&cases, &sandbox, |tables| {
        emulator.read_back_tables("p", "i", tables)
    });
}

mod shared {
    use super::*;
    use crate::sandbox::shared_path;

    fn load_corpus_cases() -> Vec<ScanCase> {
        let mut cases = ScanCase::load_all(&test_support::shared_path("data/hbase"));
        let needs_flags = |case: &ScanCase| {
            ["unfit", "needs-dictionary"]
                .iter()
                .any(|name| case.source.ends_with(name))
        };
        cases.retain(|case| !needs_flags(case));
        cases
    }

    #[test]
    #[ignore = "needs the external corpus, Google's emulator and Python client"]
    fn google_client_read_back_matches_hbase_scan() {
        let emulator = Emulator::start();
        let mut cases = load_corpus_cases();
        cases.retain(|case| {
            !case.source.ends_with("wide-row") && case.args.iter().any(|arg| arg == "--snapshot")
        });
        assert_imports_match(
            &cases,
            &Sandbox::with_bigtable(emulator.address()),
            |tables| emulator.read_back_tables("p", "i", tables),
        );
    }

    #[test]
    #[ignore = "needs the external corpus and Google's Python client"]
    fn google_client_reads_wide_row_from_fake() {
        let (fake, sandbox) = start_bigtable();
        let mut cases = load_corpus_cases();
        cases.retain(|case| case.source.ends_with("wide-row"));
        assert_imports_match(&cases, &sandbox, |tables| {
            test_support::read_back_tables(&fake.address().to_string(), "p", "i", tables)
        });
    }

    #[test]
    #[ignore = "needs the external corpus, Google's emulator and Python client"]
    fn import_loads_google_snapshots() {
        let emulator = Emulator::start();
        let sandbox = Sandbox::with_bigtable(emulator.address());
        let sources = [
            ("google-e2e/data", "test-snapshot"),
            ("google-e2e/data", "test-snappy-snapshot"),
            ("google-snappy-renamed", "snappy-compressed-snapshot"),
            ("google-hbase1-snapshot", "test-snapshot"),
            ("google-hbase1-hashtable/data", "test-snapshot"),
        ];
        let (mut tables, mut scans) = (Vec::new(), Vec::new());
        for (source, snapshot) in sources {
            let (source, table) = (
                shared_path(&format!("data/public/{source}")),
                format!("t{}", tables.len()),
            );
            sandbox
                .run([
                    "import",
                    &source,
                    &format!("{INSTANCE}/{table}"),
                    "--snapshot",
                    snapshot,
                ])
                .assert_success();
            scans.push(
                sandbox
                    .run(["scan", &source, "--snapshot", snapshot])
                    .assert_success(),
            );
            tables.push(table);
        }
        assert_eq!(emulator.read_back_tables("p", "i", &tables), scans);
    }

    #[test]
    #[ignore = "needs the external corpus"]
    fn missing_mob_file_fails_import_before_writing() {
        let (fake, sandbox) = start_bigtable();
        sandbox
            .run(["import", &shared_path("data/hbase/mob-clone"), INSTANCE])
            .assert_error_contains(&["MOB file"]);
        assert!(fake.tables().is_empty());
    }
}
