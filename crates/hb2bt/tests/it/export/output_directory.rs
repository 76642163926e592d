//! Tests the output directory of `export` under sharding, reruns, kills and write failures.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use test_support::{Moto, list_files, write_file};

use super::helpers::{
    assert_export_equals, is_complete, list_data_files, list_entry_names, load_case,
    write_synthetic_snapshot,
};
use super::{FORMATS, run_export, run_export_case};
use crate::sandbox::Sandbox;

const AS_OF: &str = "--as-of 2020-01-01";

#[test]
fn shards_export_each_row_once_and_last_shard_commits() {
    let sandbox = Sandbox::new();
    let cells = write_synthetic_snapshot(&sandbox, 2, 500, 2);
    for format in FORMATS {
        let output_directory = sandbox.path(format);
        let run = |shard, extra_flags| {
            let args = format!("source {format} --format {format} --max-file-size 256KiB");
            run_export(&sandbox, &format!("{args} --shard {shard}/3 {extra_flags}"))
        };
        for shard in [2, 0, 0] {
            run(shard, AS_OF).assert_success();
            assert!(!is_complete(&output_directory));
            sandbox
                .run(["count", format])
                .assert_error_contains(&["unfinished"]);
        }
        run(1, "--as-of 2021-01-01").assert_error_contains(&["unfinished", "other flags"]);
        assert!(
            run(1, AS_OF)
                .assert_success()
                .contains("all shards are done")
        );
        assert_export_equals(&output_directory, &cells);
        run(2, AS_OF).assert_success();
        assert_export_equals(&output_directory, &cells);
        assert_eq!(
            sandbox.run(["count", format]).assert_success(),
            "rows=500 cells=2000\n"
        );

        // Remove the data files, as an HBase bulk load does, then rerun the job.
        (list_data_files(&output_directory).iter()).for_each(|file| fs::remove_file(file).unwrap());
        for shard in 0..3 {
            run(shard, AS_OF).assert_success();
            assert_eq!(is_complete(&output_directory), shard == 2);
        }
        assert_export_equals(&output_directory, &cells);
    }
    let expected_parts =
        (0..9).map(|number| sandbox.path(&format!("sequencefile/part-m-0000{number}")));
    assert_eq!(
        list_data_files(&sandbox.path("sequencefile")),
        Vec::from_iter(expected_parts)
    );
}

#[test]
fn concurrent_shards_overwrite_previous_export() {
    let (sandbox, tools) = (Sandbox::new(), load_case("tools.0"));
    write_synthetic_snapshot(&sandbox, 2, 300, 2);
    for format in FORMATS {
        let earlier = format!("source {format} --format {format} --max-file-size 64KiB");
        run_export(&sandbox, &earlier).assert_success();
        std::thread::scope(|scope| {
            for shard in 0..7 {
                let args =
                    format!("{format} --format {format} --overwrite {AS_OF} --shard {shard}/7");
                let (sandbox, tools) = (&sandbox, &tools);
                scope.spawn(move || run_export_case(sandbox, tools, &args).assert_success());
            }
        });
        assert_export_equals(&sandbox.path(format), &tools.read_expected());
    }
}

#[test]
fn overwrite_is_required_and_deletes_only_export_files() {
    let (sandbox, tools) = (Sandbox::new(), load_case("tools.0"));
    let (cells, output_directory) = (
        write_synthetic_snapshot(&sandbox, 2, 300, 1),
        sandbox.path("out"),
    );
    for (earlier, later) in [(0, 0), (0, 1), (1, 1), (1, 0)].map(|(a, b)| (FORMATS[a], FORMATS[b]))
    {
        run_export(
            &sandbox,
            &format!("source out --format {earlier} --max-file-size 64KiB"),
        )
        .assert_success();
        run_export_case(&sandbox, &tools, &format!("out --format {later}"))
            .assert_error_contains(&["--overwrite"]);
        assert_export_equals(&output_directory, &cells);

        let user_files =
            ["notes.txt", "f000/notes.txt", "_mine"].map(|name| output_directory.join(name));
        user_files.iter().for_each(|file| write_file(file, "mine"));
        write_file(&output_directory.join(".part-m-00000.crc"), "stale");
        let args = format!("out --format {later} --overwrite");
        assert!(
            run_export_case(&sandbox, &tools, &args)
                .assert_success()
                .contains("notes.txt")
        );
        for file in user_files {
            assert_eq!(fs::read(&file).unwrap(), b"mine");
            fs::remove_file(file).unwrap();
        }
        assert!(
            !output_directory.join("f001").exists()
                && !output_directory.join(".part-m-00000.crc").exists()
        );
        assert_export_equals(&output_directory, &tools.read_expected());
        fs::remove_dir_all(&output_directory).unwrap();
    }
}

#[test]
fn export_does_not_modify_source_or_unrelated_data() {
    let sandbox = Sandbox::new();
    sandbox.copy_directory(test_support::testdata("snapshots/demo"), "all/source");
    sandbox.copy_directory(test_support::testdata("tools/importtsv/hfiles"), "theirs");
    write_file(&sandbox.path("file"), "mine");
    let before = list_files(&sandbox.path(""));
    for (directory, fragment) in [
        ("all/source/archive/out", "is inside the source"),
        ("all/source", "contains the source"),
        ("all", "contains the source"),
        ("theirs", "another job's data"),
        ("file", "name a directory"),
    ] {
        let args = format!("all/source {directory} --format hfile --overwrite");
        run_export(&sandbox, &args).assert_error_contains(&[fragment]);
    }
    assert_eq!(list_files(&sandbox.path("")), before);
}

#[test]
fn killed_export_is_incomplete_and_can_be_rerun() {
    let sandbox = Sandbox::new();
    let cells = write_synthetic_snapshot(&sandbox, 2, 2000, 2);
    fs::create_dir(sandbox.path("existing")).unwrap();
    for (args, output_directory, staging_directory) in [
        ("--format sequencefile", "new", ".new.hb2bt-unfinished"),
        ("--format hfile", "existing", "existing"),
        (
            "--format hfile --shard 0/1 --as-of 2020-01-01",
            "shards",
            "shards",
        ),
    ] {
        let args = format!("source {output_directory} {args} --max-file-size 64KiB --threads 1");
        let mut command = sandbox.build_command(["export"].into_iter().chain(args.split(' ')));
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        let (output_directory, staging_directory) = (
            sandbox.path(output_directory),
            sandbox.path(staging_directory),
        );
        while !staging_directory.exists() || list_data_files(&staging_directory).is_empty() {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(!is_complete(&staging_directory));
        assert_eq!(
            output_directory.exists(),
            output_directory == staging_directory
        );

        run_export(&sandbox, &args).assert_success();
        assert_export_equals(&output_directory, &cells);
    }
    assert_eq!(
        list_entry_names(&sandbox.path("")),
        ["existing", "new", "shards", "source"]
    );
}

/// A file size limit simulates a full disk, which would require root.
#[test]
fn write_failure_reports_error_and_removes_output() {
    let sandbox = Sandbox::new();
    write_synthetic_snapshot(&sandbox, 2, 1000, 2);
    for args in [
        "export --format sequencefile",
        "export --format hfile",
        "hash --batchsize 1",
    ] {
        let script = format!("trap '' XFSZ; ulimit -f 16; exec \"$0\" {args} source out");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_hb2bt")]);
        let output = shell.current_dir(sandbox.path("")).output().unwrap();
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.contains("File too large"), "{message}");
        assert_eq!(message.matches(".out.").count(), 1, "{message}");
        assert_eq!(list_entry_names(&sandbox.path("")), ["source"]);
    }
}

#[test]
#[ignore = "needs Python"]
fn object_store_export_supports_shards_and_overwrite() {
    let (sandbox, moto, tools) = (Sandbox::new(), Moto::start(), load_case("tools.0"));
    let run = |args: &str| {
        let args = format!("s3://bucket/out {AS_OF} --format {args}");
        let argv = tools.build_argv("export", &Vec::from_iter(args.split(' ')));
        let output = sandbox
            .build_command(argv)
            .envs(moto.env_vars())
            .output()
            .unwrap();
        output.status.code()
    };
    let download = |name: &str| -> Box<Path> {
        moto.download("out", &sandbox.path(name));
        sandbox.path(name).into()
    };
    assert_eq!(run("sequencefile"), Some(0));
    assert_eq!(run("hfile --shard 1/2"), Some(2));
    assert_eq!(run("hfile --shard 1/2 --overwrite"), Some(0));
    let half = download("half");
    assert!(is_complete(&half) && half.join("part-m-00000").exists());
    assert_eq!(run("hfile --shard 0/2"), Some(0));
    assert_export_equals(&download("whole"), &tools.read_expected());
}
