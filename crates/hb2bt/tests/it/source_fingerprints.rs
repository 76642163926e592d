//! Tests that a source's fingerprint covers the content of its files, and not their location or
//! modification time.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use bigtable_fake::{Fake, Options};
use hb2bt::{Input, InputOptions, Job};
use test_support::{RangeServer, list_files, write_file};

use crate::import::{INSTANCE, TABLE, assert_table_equals, start_bigtable};
use crate::sandbox::{Sandbox, testdata};

const COLUMNS_FLAG: &str = "--columns=HBASE_ROW_KEY,d:v";
/// The modification time of the source of the checkpoints in `testdata/format-v1-text`.
const MODIFIED_SECONDS: u64 = 1_700_000_000;

fn set_modified(directory: &Path, epoch_seconds: u64) {
    for file in list_files(directory) {
        let time = UNIX_EPOCH + Duration::from_secs(epoch_seconds);
        File::open(file).unwrap().set_modified(time).unwrap();
    }
}

#[test]
fn import_loads_file_with_same_name_size_and_modification_time() {
    for prefix in ["bucket", "s3://bucket"] {
        let (fake, sandbox) = start_bigtable();
        let storage = RangeServer::start(&sandbox.path("bucket"));
        let sandbox = sandbox.with_env(storage.env_vars());
        let import = |region: &str, flags: &[&str]| {
            write_file(&sandbox.path("bucket/users.tsv"), format!("{region}\tv\n"));
            set_modified(&sandbox.path("bucket"), MODIFIED_SECONDS);
            let source = format!("{prefix}/users.tsv");
            sandbox.run(
                [
                    &["import", &source, TABLE, COLUMNS_FLAG, "--timestamp=5"],
                    flags,
                ]
                .concat(),
            )
        };
        import("eu", &[]).assert_success();
        import("us", &[]).assert_error_contains(&["already has rows"]);
        import("us", &["--merge"]).assert_success();
        assert_table_equals(&fake, "t", "eu\td\tv\t5\tv\nus\td\tv\t5\tv\n");
    }
}

fn resolve_fingerprint(source: &Path) -> String {
    let input = Input::open_one(source.to_str().unwrap(), &InputOptions::default()).unwrap();
    (input.fingerprint.resolve(&Job::default()).unwrap()).to_owned()
}

#[test]
fn fingerprint_depends_on_content_only() {
    let sandbox = Sandbox::new();
    for value in ["1", "2"] {
        write_file(&sandbox.path("in.tsv"), format!("row\t{value}\n"));
        for format in ["sequencefile", "hfile"] {
            let output = format!("{value}/{format}");
            let args = [
                "export",
                "in.tsv",
                &output,
                "--format",
                format,
                COLUMNS_FLAG,
            ];
            sandbox
                .run([&args[..], &["--timestamp=5"]].concat())
                .assert_success();
        }
        let hfile = list_files(&sandbox.path(&format!("{value}/hfile/d"))).remove(0);
        let bytes = fs::read(&hfile).unwrap();
        write_file(&sandbox.path(&format!("{value}/renamed/d/data")), bytes);
        fs::rename(&hfile, hfile.with_file_name("a".repeat(32))).unwrap();
        let rejects = fs::read_to_string(testdata("format-v1/rejects.jsonl")).unwrap();
        let rejects = rejects.replacen("\"value\":\"", &format!("\"value\":\"{value}"), 1);
        write_file(&sandbox.path(&format!("{value}/rejects.jsonl")), rejects);
        set_modified(&sandbox.path(value), MODIFIED_SECONDS);
    }
    set_modified(&sandbox.copy_directory(sandbox.path("1"), "copy"), 1);
    for name in ["sequencefile", "hfile", "renamed", "rejects.jsonl"] {
        let [first, second, copy] =
            ["1", "2", "copy"].map(|it| resolve_fingerprint(&sandbox.path(it).join(name)));
        assert_ne!(first, second, "{name}");
        assert_eq!(first, copy, "{name}");
    }
}

#[test]
fn fingerprint_of_hfiles_from_hbase_reads_no_data() {
    let sandbox = Sandbox::new();
    let source = sandbox.copy_directory(testdata("tools/importtsv/hfiles"), "hfiles");
    let expected = resolve_fingerprint(&source);
    let input = Input::open_one(source.to_str().unwrap(), &InputOptions::default()).unwrap();
    fs::remove_dir_all(source).unwrap();
    assert_eq!(
        input.fingerprint.resolve(&Job::default()).unwrap(),
        expected
    );
}

#[test]
fn verify_identifies_hashes_by_content() {
    let (_fake, sandbox) = start_bigtable();
    let text_flags = [COLUMNS_FLAG, "--timestamp=5"];
    for value in ["1", "2"] {
        write_file(&sandbox.path("in.tsv"), format!("row\t{value}\n"));
        (sandbox.run([&["hash", "in.tsv", value][..], &text_flags].concat())).assert_success();
        set_modified(&sandbox.path(value), MODIFIED_SECONDS);
    }
    fs::copy(sandbox.path("1/manifest"), sandbox.path("2/manifest")).unwrap();
    set_modified(&sandbox.copy_directory(sandbox.path("2"), "copy"), 1);
    (sandbox.run([&["import", "in.tsv", TABLE][..], &text_flags].concat())).assert_success();
    let [first, second, copy] = [("1", 1), ("2", 0), ("copy", 0)].map(|(source, status)| {
        let stdout = (sandbox.run(["verify", source, TABLE, "--json"])).assert_exit_code(status);
        let report: serde_json::Value =
            serde_json::from_str(stdout.lines().last().unwrap()).unwrap();
        report["job"].clone()
    });
    assert_ne!(first, second);
    assert_eq!(second, copy);
}

#[test]
fn version_1_state_of_text_source_keeps_as_of_and_sends_all_cells_again() {
    const AS_OF: i64 = 1_750_000_000_000;
    let options = Options {
        port: 18088,
        ..Options::default()
    };
    let fake = Fake::start(options).unwrap();
    let sandbox = Sandbox::with_bigtable(fake.address());
    set_modified(
        &sandbox.copy_directory(testdata("format-v1-text"), ""),
        MODIFIED_SECONDS,
    );
    let run = |command: &str, table: &str, flags: &[&str]| {
        let (command, table) = (command.split(' '), format!("{INSTANCE}/{table}"));
        let args = ["users.tsv", &table, COLUMNS_FLAG];
        sandbox.run(command.chain(args).chain(flags.iter().copied()))
    };
    let as_of_flag = format!("--as-of={AS_OF}");
    for table in ["users", "launch"] {
        run("import", table, &[&as_of_flag, "--state=setup"]).assert_success();
    }
    let flags = ["--state=state", "--json"];
    assert_eq!(run("verify", "users", &flags).parse_json(0)["as_of"], AS_OF);

    for expected_mutation_count in [3, 0] {
        let initial_count = fake.counters().mutation_count;
        assert_eq!(run("import", "users", &flags).parse_json(0)["as_of"], AS_OF);
        assert_eq!(
            fake.counters().mutation_count - initial_count,
            expected_mutation_count
        );
    }
    assert_eq!(fake.table("users").unwrap().cell_count(), 3);
    let files = format!(
        "{:?}",
        list_files(&sandbox.path("state/users-bab128307eb8"))
    );
    assert_eq!(files.matches("/import-").count(), 1, "{files}");

    let prepare = "prepare --shards 2 --parallel 2 --state STATE import";
    let prepare = prepare.replace("STATE", sandbox.path("state").to_str().unwrap());
    let launch = run(&prepare, "launch", &[]).assert_success();
    assert!(launch.contains(&AS_OF.to_string()), "{launch}");
}
