//! Tests the command lines of Google's and HBase's tools, with `hb2bt` substituted for `java -jar`.

use std::fs;

use bigtable_fake::{Fake, GcRule};
use serde_json::{Value, json};

use crate::import::{TABLE, assert_table_equals, read_hbase_scan, start_bigtable};
use crate::sandbox::{CommandOutput, Sandbox, testdata};

const DATAFLOW_FLAGS: &str = "--runner=DataflowRunner --project=p --bigtableInstanceId=i --region us-east1 \
     --stagingLocation=gs://b/staging --tempLocation=gs://b/temp --maxNumWorkers=9";
const TRANSLATOR_FLAGS: &str = "-Dgoogle.bigtable.project.id=p -Dgoogle.bigtable.instance.id=i";

/// Starts a fake Bigtable, and copies each `(testdata directory, name)` of `directories` into a
/// sandbox.
fn start_with_fixtures(directories: &[(&str, &str)]) -> (Fake, Sandbox) {
    let (fake, sandbox) = start_bigtable();
    for (directory, name) in directories {
        sandbox.copy_directory(testdata(directory), name);
    }
    (fake, sandbox)
}

/// Starts a fake Bigtable, and copies the snapshots `demo`, `tools` and `split` to `data`. The
/// table of `split` is in a namespace.
fn start_with_snapshots() -> (Fake, Sandbox) {
    let snapshots = ["snapshots/demo", "snapshots/tools", "snapshots/split"];
    start_with_fixtures(&snapshots.map(|directory| (directory, "data")))
}

impl Sandbox {
    fn run_command_line(&self, line: &str) -> CommandOutput {
        self.run(line.split_whitespace())
    }

    fn run_dataflow_command(&self, command: &str, flags: &str) -> CommandOutput {
        self.run_command_line(&format!("{command} {DATAFLOW_FLAGS} {flags}"))
    }
}

fn list_table_ids(fake: &Fake) -> Vec<String> {
    let mut ids: Vec<_> = fake.tables().iter().map(|t| t.id().to_owned()).collect();
    ids.sort();
    ids
}

/// Returns the lines of HBase's scan of `tools` whose fields satisfy `predicate`.
fn filter_tools_scan(predicate: impl Fn(&[&str]) -> bool) -> String {
    let all = read_hbase_scan("tools");
    let lines = all.split_inclusive('\n');
    let kept: String = lines
        .filter(|line| predicate(&line.split('\t').collect::<Vec<_>>()))
        .collect();
    assert!(!kept.is_empty() && kept != all);
    kept
}

#[test]
fn importsnapshot_imports_all_versions_and_reports_ignored_flags() {
    let (fake, sandbox) = start_with_snapshots();
    let flags =
        "--hbaseSnapshotSourceDir=data --snapshotName=demo --bigtableTableId=t --enableSnappy=true";
    let output = sandbox.run_dataflow_command("importsnapshot", flags);
    for flag in ["--runner", "--region", "--maxNumWorkers", "--enableSnappy"] {
        assert!(output.stderr.contains(flag), "{output:?}");
    }
    output.assert_success();
    assert_table_equals(&fake, "t", &read_hbase_scan("demo"));
}

#[test]
fn importsnapshot_accepts_snapshot_list_or_pattern() {
    for (list, tables) in [
        ("demo:a,tools:b", vec![("a", "demo"), ("b", "tools")]),
        ("demo,split", vec![("demo", "demo"), ("split", "split")]),
        ("to*", vec![("tools", "tools")]),
        ("^.?plit$", vec![("split", "split")]),
    ] {
        let (fake, sandbox) = start_with_snapshots();
        let flags = format!("--hbaseSnapshotSourceDir=data --snapshots={list}");
        sandbox
            .run_dataflow_command("importsnapshot", &flags)
            .assert_success();
        assert_eq!(list_table_ids(&fake).len(), tables.len());
        for (table, snapshot) in tables {
            assert_table_equals(&fake, table, &read_hbase_scan(snapshot));
        }
    }
}

#[test]
fn importsnapshot_accepts_config_file_and_shard_flags() {
    let (fake, sandbox) = start_with_snapshots();
    let config = "\u{feff}{\r\n // Gson takes comments\r\n 'sourcepath': 'data', \"restorepath\": \"gs://b/r\",
        \"snapshots\": {\"tools\": \"t\"},
        \"bigtableConfiguration\": {\"google.bigtable.enable.bulk.mutation.flow.control\": \"true\"}}";
    fs::write(sandbox.path("config.json"), config).unwrap();
    let run = |extra_flags| {
        let flags = format!("--importConfigFilePath=config.json {extra_flags}");
        sandbox
            .run_dataflow_command("importsnapshot", &flags)
            .assert_success()
    };
    run("--performOnlyRestoreStep=true");
    assert_eq!(list_table_ids(&fake), [""; 0]);
    run("--skipRestoreStep=true --numShards=2 --shardIndex=1");
    run("--skipRestoreStep=true --numShards=2 --shardIndex=0");
    assert_table_equals(&fake, "t", &read_hbase_scan("tools"));
}

#[test]
fn unsupported_flags_fail_before_writing() {
    let (fake, sandbox) = start_with_snapshots();
    for (flags, fragment) in [
        ("--snapshots=demo --filterWideRows=true", "loads them whole"),
        (
            "--snapshots=demo --filterLargeCellsThresholdBytes=5",
            "never",
        ),
        ("--snapshots=demo --bigtableTableId=t", "demo:t"),
        ("--snapshots=demo:a,demo:b", "twice"),
        ("--snapshots=demo:a,tools:a", "\"a\""),
        ("--snapshots=x*", "matches none"),
        ("--snapshotName=demo --bigtableTableId=", "shell variable"),
        ("--snapshotName=demo --bigtableTableID=t", "bigtableTableId"),
        ("--snapshotName=demo -Dsome.thing=1", "some.thing"),
    ] {
        let flags = format!("--hbaseSnapshotSourceDir=data {flags}");
        sandbox
            .run_dataflow_command("importsnapshot", &flags)
            .assert_error_contains(&[fragment]);
    }
    let quorum = "-Dhbase.zookeeper.quorum=zk -Dhbase.zookeeper.property.clientPort=2181";
    (sandbox.run_command_line(&format!("schema {TRANSLATOR_FLAGS} {quorum}")))
        .assert_error_contains(&["Take snapshots"]);
    assert_eq!(list_table_ids(&fake), [""; 0]);
}

#[test]
fn schema_translator_uses_schema_and_mapping_files() {
    let (fake, sandbox) = start_with_snapshots();
    let output = "-Dgoogle.bigtable.output.filepath=schema.json";
    (sandbox.run_command_line(&format!(
        "schema data {output} -Dgoogle.bigtable.table.filter=demo|tools"
    )))
    .assert_success();
    let file: Value =
        serde_json::from_slice(&fs::read(sandbox.path("schema.json")).unwrap()).unwrap();
    let tables = file["tableSchemaDefinitions"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(tables.iter().map(|table| &table["name"])),
        ["demo", "tools"]
    );
    assert_eq!(
        tables[0]["tableDescriptor"].as_array().unwrap()[..4],
        b"PBUF".map(Value::from)
    );

    fs::write(sandbox.path("map.json"), r#"{"demo": "shop"}"#).unwrap();
    let files = "-Dgoogle.bigtable.input.filepath=schema.json -Dgoogle.bigtable.schema.mapping.filepath=map.json";
    sandbox
        .run_command_line(&format!("{TRANSLATOR_FLAGS} {files}"))
        .assert_success();
    assert_eq!(list_table_ids(&fake), ["shop", "tools"]);
    sandbox
        .run_command_line(&format!("schema data {TABLE} --snapshot demo"))
        .assert_success();
    let [translated, direct] = ["shop", "t"].map(|id| fake.table(id).unwrap());
    assert_eq!(translated.families(), direct.families());
    assert_eq!(translated.split_keys().len(), 1);
}

/// The table descriptor is encoded field by field from HBase's `TableSchema` message.
#[test]
fn schema_translator_applies_gc_rules_and_splits_from_google_file() {
    use test_support::synthetic::Message;
    let encode_pair = |key, value| Message::default().bytes(1, key).bytes(2, value).0;
    let family = Message::default()
        .bytes(1, "f")
        .bytes(2, encode_pair("VERSIONS", "7"));
    let name = Message::default().bytes(1, "ns").bytes(2, "t");
    let schema = Message::default().bytes(1, name.0).bytes(3, family.0);
    let descriptor = [&b"PBUF"[..], &schema.0].concat();
    let descriptor: Vec<_> = descriptor.into_iter().map(u8::cast_signed).collect();
    let table =
        json!({"name": "ns:t", "tableDescriptor": descriptor, "splits": [[49, 48], [-1, 0]]});

    let (fake, sandbox) = start_bigtable();
    let file = json!({"tableSchemaDefinitions": [table]}).to_string();
    fs::write(sandbox.path("s.json"), file).unwrap();
    (sandbox.run_command_line(&format!(
        "schema {TRANSLATOR_FLAGS} -Dgoogle.bigtable.input.filepath=s.json"
    )))
    .assert_success();
    let table = fake.table("ns-t").unwrap();
    assert_eq!(
        table.families(),
        [("f".to_owned(), GcRule::MaxVersions(7))].into()
    );
    assert_eq!(table.split_keys(), [b"10", b"\xFF\x00"]);
}

#[test]
fn sequence_file_import_and_export_round_trip() {
    let (fake, sandbox) = start_with_fixtures(&[("tools/export/block", "in")]);
    let source = "--bigtableTableId=t --sourcePattern=in/part-*";
    sandbox
        .run_dataflow_command("create-table", &format!("{source} --families=d,more"))
        .assert_success();
    let families = fake.table("t").unwrap().families();
    assert_eq!(Vec::from_iter(families.keys()), ["d", "e", "more"]);
    sandbox
        .run_dataflow_command("import", source)
        .assert_success();
    assert_table_equals(&fake, "t", &read_hbase_scan("tools"));

    let export = |flags| {
        sandbox.run_dataflow_command(
            "export",
            &format!("--bigtableTableId=t --destinationPath=out {flags}"),
        )
    };
    export("--bigtableFilter=KeyOnlyFilter()").assert_error_contains(&["no filter language"]);
    export("--filenamePrefix=_x").assert_error_contains(&["does not start with _"]);
    export("--filenamePrefix=t --bigtableMaxVersions=2147483647").assert_success();
    assert_eq!(
        sandbox
            .run_command_line("scan out/t-*-of-*")
            .assert_success(),
        read_hbase_scan("tools")
    );
    export("--filenamePrefix=other --overwrite").assert_error_contains(&["t-00000-of-"]);
    export("--filenamePrefix=t --bigtableStartRow=row03 --bigtableStopRow=row1\\x --overwrite")
        .assert_success();
    let expected = filter_tools_scan(|cell| ("row03".."row1\\x").contains(&cell[0]));
    assert_eq!(
        sandbox.run_command_line("scan out").assert_success(),
        expected
    );
}

#[test]
fn hbase_properties_select_rename_and_compress() {
    let (fake, sandbox) = start_with_snapshots();
    let properties = "-Dhbase.mapreduce.scan.row.start=row03 -D hbase.mapreduce.scan.row.stop=row\\x32 \
        -Dhbase.mapreduce.scan.column.family=d -Dmapreduce.output.fileoutputformat.compress=true \
        -Dmapreduce.output.fileoutputformat.compress.codec=org.apache.hadoop.io.compress.GzipCodec \
        -Dmapreduce.output.fileoutputformat.compress.type=BLOCK -Dmapreduce.map.speculative=false";
    (sandbox.run_command_line(&format!(
        "export {properties} data out --snapshot tools --format sequencefile"
    )))
    .assert_success();
    let header = fs::read(sandbox.path("out/part-m-00000")).unwrap();
    assert!(String::from_utf8_lossy(&header).contains("compress.GzipCodec"));

    (sandbox.run_command_line(&format!(
        "import -DHBASE_IMPORTER_RENAME_CFS=d:new out {TABLE}"
    )))
    .assert_success();
    let expected = filter_tools_scan(|cell| ("row03".."row2").contains(&cell[0]) && cell[1] == "d");
    assert_table_equals(&fake, "t", &expected.replace("\td\t", "\tnew\t"));
}

#[test]
fn importtsv_properties_produce_importtsv_cells() {
    let (_fake, sandbox) = start_with_fixtures(&[("tools/importtsv", "in")]);
    let properties =
        "-Dimporttsv.columns=HBASE_ROW_KEY,d:name,d:note,e -Dimporttsv.timestamp=1700000000000";
    assert_eq!(
        sandbox
            .run_command_line(&format!("scan {properties} in/input.tsv"))
            .assert_success(),
        sandbox.run_command_line("scan in/hfiles").assert_success()
    );
}

#[test]
fn sync_table_counts_ranges_and_lists_mismatches() {
    let (fake, sandbox) = start_with_fixtures(&[
        ("snapshots/tools", "data"),
        ("tools/hashtable/default", "hashes"),
    ]);
    sandbox
        .run_command_line(&format!("import data {TABLE}"))
        .assert_success();
    let run_sync_table = |extra_flags| {
        sandbox.run_dataflow_command(
            "sync-table",
            &format!("--bigtableTableId=t --hashTableOutputDir=hashes {extra_flags}"),
        )
    };
    let read_output = || fs::read_to_string(sandbox.path("sync/out-00000-of-00001.txt")).unwrap();

    let (table, first) = (
        fake.table("t").unwrap(),
        &fake.table("t").unwrap().cells()[0],
    );
    table.delete(first);
    let counters = run_sync_table("--outputPrefix=sync/out").assert_exit_code(1);
    let matched = counters.strip_prefix("ranges_matched=").unwrap();
    let (matched, _) = matched.split_once(" ranges_not_matched=1\n").unwrap();
    let line: Value = serde_json::from_str(&read_output()).unwrap();
    assert_eq!(
        line["startInclusive"],
        json!({"bytes": [], "offset": 0, "length": 0})
    );
    assert_eq!(
        line["stopExclusive"]["bytes"].as_array().unwrap()[..3],
        b"row".map(Value::from)
    );
    let digest: Vec<i8> = serde_json::from_value(line["hash"]["bytes"].clone()).unwrap();
    let digest: Vec<_> = digest.into_iter().map(i8::cast_unsigned).collect();
    let hbase_hash_file = fs::read(sandbox.path("hashes/hashes/part-r-00000/data")).unwrap();
    assert!(hbase_hash_file.windows(16).any(|bytes| bytes == digest));
    assert!(
        run_sync_table("")
            .assert_exit_code(1)
            .starts_with(&read_output())
    );

    table.put(first.clone()).unwrap();
    let all = matched.parse::<u32>().unwrap() + 1;
    let counters = run_sync_table("--outputPrefix=sync/out").assert_success();
    assert!(counters.starts_with(&format!("ranges_matched={all} ranges_not_matched=0\n")));
    assert_eq!(read_output(), "");

    fs::write(sandbox.path("sync/out-00000-of-00001.txt"), "mine").unwrap();
    run_sync_table("--outputPrefix=sync/out").assert_error_contains(&["choose another prefix"]);
    run_sync_table("--outputPrefix=hashes/out").assert_error_contains(&["never written to"]);
}
