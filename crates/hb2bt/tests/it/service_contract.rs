//! Tests the jobs against behaviour of the service that Google's emulator does not have.

use std::thread;
use std::time::Duration;

use bigtable_fake::{Fake, GcRule};
use serde_json::Value;

use crate::import::{INSTANCE, TABLE, start_bigtable};
use crate::sandbox::{CommandOutput, Sandbox, testdata};

const REPLICATION_NOTE: &str = "table \"t\" is replicated to the clusters cluster-1, cluster-2";

fn count_calls(fake: &Fake, method: &str) -> usize {
    fake.recorded_calls()
        .iter()
        .filter(|call| call.method == method)
        .count()
}

fn count_notes(report: &Value, fragment: &str) -> usize {
    let notes = report["notes"].as_array().unwrap().iter();
    notes
        .filter(|note| note.as_str().unwrap().contains(fragment))
        .count()
}

/// Imports the demo snapshot into one of two clusters, and runs `args`. The second cluster gets the
/// writes only when the command has polled for them twice.
fn run_after_unreplicated_import(args: &[&str]) -> CommandOutput {
    let (fake, sandbox) = start_bigtable();
    fake.set_replication_lag(Some(Duration::from_hours(1)));
    sandbox
        .run([
            "import",
            &testdata("snapshots/demo"),
            TABLE,
            "--state=first",
        ])
        .assert_success();
    thread::scope(|scope| {
        let command = scope.spawn(|| sandbox.run(args));
        while !command.is_finished() && count_calls(&fake, "CheckConsistency") < 2 {
            thread::sleep(Duration::from_millis(10));
        }
        fake.set_replication_lag(Some(Duration::ZERO));
        command.join().unwrap()
    })
}

#[test]
fn export_and_verify_wait_for_replication_and_report_it() {
    let source = testdata("snapshots/demo");
    for args in [
        &["export", TABLE, "out", "--format=sequencefile", "--json"][..],
        &["verify", &source, TABLE, "--json"],
    ] {
        let report = run_after_unreplicated_import(args).parse_json(0);
        assert_eq!(
            (
                report["written"].as_u64(),
                count_notes(&report, REPLICATION_NOTE)
            ),
            (Some(14), 1),
            "{report}"
        );
    }
}

#[test]
fn import_sees_rows_that_are_not_replicated_yet() {
    run_after_unreplicated_import(&["import", &testdata("snapshots/demo"), TABLE])
        .assert_error_contains(&["already has rows"]);
}

#[test]
fn table_with_one_cluster_needs_no_consistency_call() {
    let (fake, sandbox) = start_bigtable();
    sandbox
        .run(["import", &testdata("snapshots/demo"), TABLE, "--verify"])
        .assert_success();
    assert_eq!(count_calls(&fake, "GenerateConsistencyToken"), 0);
}

#[test]
fn admin_endpoint_receives_only_admin_calls() {
    let ((fake, sandbox), admin_fake) =
        (start_bigtable(), Fake::start(Default::default()).unwrap());
    let admin_url = format!("http://{}", admin_fake.address());
    sandbox
        .run([
            "schema",
            &testdata("snapshots/demo"),
            TABLE,
            "--admin-endpoint",
            &admin_url,
        ])
        .assert_success();
    assert_eq!((fake.tables().len(), admin_fake.tables().len()), (0, 1));
    sandbox
        .run(["schema", &testdata("snapshots/demo"), TABLE])
        .assert_success();
    sandbox
        .run([
            "import",
            &testdata("snapshots/demo"),
            TABLE,
            "--admin-endpoint",
            &admin_url,
        ])
        .assert_success();
    assert_eq!(
        (
            fake.tables()[0].cell_count(),
            admin_fake.counters().write_call_count
        ),
        (14, 0)
    );
}

/// Creates the demo snapshot's table, and returns it with the name of one family.
fn create_demo_table(fake: &Fake, sandbox: &Sandbox) -> (bigtable_fake::Table, String) {
    sandbox
        .run(["schema", &testdata("snapshots/demo"), TABLE])
        .assert_success();
    let table = fake.table("t").unwrap();
    let family = table.families().into_keys().next().unwrap();
    (table, family)
}

#[test]
fn aggregate_family_and_row_key_schema_are_noticed_before_the_first_write() {
    let ((fake, sandbox), source) = (start_bigtable(), testdata("snapshots/demo"));
    let (table, family) = create_demo_table(&fake, &sandbox);
    table.set_row_key_schema();
    let report = sandbox
        .run(["import", &source, TABLE, "--dry-run", "--json"])
        .parse_json(0);
    assert_eq!(count_notes(&report, "has a row key schema"), 1);
    table.set_aggregate_family(&family).unwrap();
    for args in [
        ["import", "--dry-run"],
        ["import", "--merge"],
        ["verify", "--repair"],
    ] {
        sandbox
            .run([args[0], &source, TABLE, args[1]])
            .assert_error_contains(&[&family, "aggregate type"]);
    }
    assert_eq!(fake.counters().write_call_count, 0);
}

#[test]
fn verify_lists_the_cells_of_a_selected_family_that_the_table_lacks() {
    let (fake, sandbox) = start_bigtable();
    let (_, family) = create_demo_table(&fake, &sandbox);
    fake.delete_table("t");
    fake.create_table(
        "projects/p/instances/i/tables/t",
        [("other", GcRule::Never)],
    )
    .unwrap();
    let output = sandbox
        .run([
            "verify",
            &testdata("snapshots/demo"),
            TABLE,
            "--families",
            &family,
        ])
        .assert_exit_code(1);
    assert!(output.contains("missing"), "{output}");
}

#[test]
fn shard_reads_only_the_schemas_of_its_own_tables() {
    let (fake, sandbox) = start_bigtable();
    let source = testdata("snapshots/pair");
    for command in ["import", "verify"] {
        let mut table_counts = Vec::new();
        for shard in 0..4 {
            let call_count = fake.recorded_calls().len();
            let shard_flag = format!("--shard={shard}/4");
            let args = [
                command,
                &source,
                INSTANCE,
                "--snapshot=*",
                "--rename-tables=before=x,after=y",
                "--as-of=1800000000000",
                &shard_flag,
            ];
            sandbox.run(args).assert_success();
            let calls = fake.recorded_calls().into_iter().skip(call_count);
            let names: std::collections::BTreeSet<_> = calls
                .filter(|call| call.method == "GetTable")
                .map(|call| call.headers["x-goog-request-params"].clone())
                .collect();
            table_counts.push(names.len());
        }
        // At most one shard spans the boundary between the two tables.
        assert!(table_counts.iter().sum::<usize>() <= 5, "{table_counts:?}");
    }
    assert_eq!(fake.tables().len(), 2);
}
