//! Tests sources, checkpoints, rejects and reports in remote storage.

use test_support::{EnvVars, Hdfs, Moto, RangeServer};

use crate::import::{TABLE, assert_table_equals, read_hbase_scan, start_bigtable};
use crate::sandbox::testdata;
use crate::snapshot_builder;

/// `root` must contain the snapshots `mob` and `unfit` from `testdata/`.
fn assert_import_uses_only_remote_root(root: &str, variables: EnvVars) {
    let (fake, sandbox) = start_bigtable();
    let sandbox = sandbox.with_env(variables);
    let import = |name: &str| {
        let [source, state, reports] =
            [name, "state", "reports/"].map(|name| format!("{root}/{name}"));
        sandbox.run([
            "import",
            &source,
            "bigtable://p/i",
            "--state",
            &state,
            "--report",
            &reports,
            "--json",
        ])
    };
    import("mob").assert_success();
    assert_table_equals(&fake, "mob", &read_hbase_scan("mob"));
    let (report, entry_count) = (import("unfit").parse_json(1), fake.counters().entry_count);
    assert!(report["rejects"][0].as_str().unwrap().starts_with(root));
    let rerun_report = import("unfit").parse_json(1);
    for key in ["job", "as_of", "written", "set_aside", "rejects"] {
        assert_eq!(rerun_report[key], report[key], "{key}");
    }
    assert_eq!(rerun_report["written_by_previous_runs"], report["written"]);
    assert_eq!(fake.counters().entry_count, entry_count);
    assert_eq!(std::fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

fn upload_sources(upload: impl Fn(&std::path::Path, &str)) {
    ["mob", "unfit"]
        .iter()
        .for_each(|name| upload(testdata(&format!("snapshots/{name}")).as_ref(), name));
}

#[test]
#[ignore = "needs moto"]
fn import_uses_object_store_for_all_files() {
    let moto = Moto::start();
    upload_sources(|directory, name| moto.upload(directory, name));
    assert_import_uses_only_remote_root("s3://bucket", moto.env_vars());
    assert_import_uses_only_remote_root("gs://bucket", moto.env_vars());
}

#[test]
#[ignore = "needs Java"]
fn import_uses_hdfs_for_all_files() {
    let hdfs = Hdfs::start();
    upload_sources(|directory, name| hdfs.upload(directory, &format!("hbase/{name}")));
    assert_import_uses_only_remote_root(&hdfs.url("hbase"), hdfs.env_vars());
}

#[test]
fn import_fetches_each_byte_about_once() {
    let (fake, sandbox) = start_bigtable();
    let (_, lines) =
        snapshot_builder::write_single_cell_rows(&sandbox.path("bucket/export"), "t", 40_000);
    let storage = RangeServer::start(&sandbox.path("bucket"));
    let stored_bytes: u64 = test_support::list_files(&sandbox.path("bucket"))
        .iter()
        .map(|file| file.metadata().unwrap().len())
        .sum();
    sandbox
        .with_env(storage.env_vars())
        .run(["import", "s3://bucket/export", TABLE])
        .assert_success();
    assert_table_equals(&fake, "t", &lines);
    let fetched_bytes = storage.take_traffic().bytes_sent;
    assert!(
        fetched_bytes <= stored_bytes * 11 / 10,
        "{fetched_bytes} bytes for {stored_bytes}"
    );
}
