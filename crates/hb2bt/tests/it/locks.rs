//! Tests that two runs exclude each other from a table's checkpoints and from an output directory.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use hb2bt_core::{Clock, DirectoryLock, Job, Location, LockRequest, Result};
use hb2bt_storage::{Settings, WriteOptions};
use serde_json::json;
use test_support::{RangeServer, list_files, write_file};

use crate::export::helpers::{assert_export_equals, list_data_files, write_synthetic_snapshot};
use crate::import::{INSTANCE, TABLE, assert_table_equals, start_bigtable};
use crate::resume::wait_for_entries;
use crate::sandbox::{Sandbox, testdata};
use crate::snapshot_builder::write_single_cell_rows;

const TEXT_IMPORT: &str = "import other.tsv bigtable://p/i/t --columns HBASE_ROW_KEY,d:v";

/// A child process that is killed on drop.
struct BackgroundRun(Child);

impl BackgroundRun {
    fn start(sandbox: &Sandbox, command_line: &str) -> Self {
        let mut command = sandbox.build_command(command_line.split(' '));
        command.stdout(Stdio::null()).stderr(Stdio::null());
        Self(command.spawn().unwrap())
    }

    fn send_signal(&self, signal: &str) {
        let args = ["-c", "kill -s $0 $1", signal, &self.0.id().to_string()];
        assert!(Command::new("sh").args(args).status().unwrap().success());
    }

    /// Suspends the process as soon as it has written a data file into `directory`.
    fn suspend_after_first_file(&mut self, directory: &Path) {
        while !directory.exists() || list_data_files(directory).is_empty() {
            assert_eq!(self.0.try_wait().unwrap(), None);
            std::thread::sleep(Duration::from_millis(1));
        }
        self.send_signal("STOP");
    }

    fn format_pid(&self) -> String {
        format!("pid {}, started at 20", self.0.id())
    }
}

impl Drop for BackgroundRun {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

#[test]
fn second_run_on_table_fails_until_first_run_is_dead() {
    let (fake, sandbox) = start_bigtable();
    let (_, lines) = write_single_cell_rows(&sandbox.path("source"), "t", 5000);
    write_file(&sandbox.path("other.tsv"), "stray\tv\n");
    let import = format!("import source {TABLE}");
    let mut first = BackgroundRun::start(&sandbox, &format!("{import} --max-rate 10rows/s"));
    wait_for_entries(&fake, 1, &mut first.0);
    first.send_signal("STOP");
    for command_line in [
        &*format!("{TEXT_IMPORT} --merge"),
        &import,
        &format!("{import} --shard 0/2 --as-of 2020-01-01"),
        &format!("verify source {TABLE}"),
        &format!("verify source {TABLE} --repair --sample 0.5"),
    ] {
        let expected = [
            "table \"t\" is locked by hb2bt import (host ",
            &first.format_pid(),
        ];
        (sandbox.run(command_line.split(' '))).assert_error_contains(&expected);
    }
    let dry_run = format!("{import} --merge --dry-run");
    sandbox.run(dry_run.split(' ')).assert_success();
    let other_table = format!("{INSTANCE}/other");
    (sandbox.run(["import", "source", &other_table])).assert_success();

    drop(first);
    sandbox.run(import.split(' ')).assert_success();
    assert_table_equals(&fake, "t", &lines);
    let files = format!("{:?}", list_files(&sandbox.path(".hb2bt")));
    assert!(!files.contains(".lock"), "{files}");
}

#[test]
fn only_distinct_shards_of_one_job_share_a_table() {
    let (fake, sandbox) = start_bigtable();
    write_single_cell_rows(&sandbox.path("source"), "t", 20_000);
    let import = format!("import source {TABLE} --as-of 2020-01-01");
    let slow_shard = format!("{import} --shard 0/2 --max-rate 10rows/s");
    let mut first = BackgroundRun::start(&sandbox, &slow_shard);
    wait_for_entries(&fake, 1, &mut first.0);
    let run = |flags| sandbox.run(format!("{import} {flags}").split(' '));
    for flags in ["--shard 0/2", "--shard 1/3", "--shard 1/2 --versions 1"] {
        run(flags).assert_error_contains(&["hb2bt import --shard 0/2", &first.format_pid()]);
    }
    run("--shard 1/2 --verify").assert_success();
}

/// A regular file at the state directory's path makes it unwritable even for root.
#[test]
fn unwritable_state_directory_names_state_flag() {
    let (_fake, sandbox) = start_bigtable();
    let source = &*testdata("snapshots/pair");
    let run = |command, flags: &str| {
        sandbox.run([command, source, TABLE].into_iter().chain(flags.split(' ')))
    };
    run("import", "--snapshot before --state elsewhere").assert_success();
    write_file(&sandbox.path(".hb2bt"), "");
    for (command, flags) in [
        ("import", "--snapshot before"),
        ("import", "--snapshot after --since-snapshot before"),
        ("verify", "--snapshot before"),
    ] {
        run(command, flags).assert_error_contains(&[".hb2bt", "pass --state"]);
    }
}

#[test]
fn second_export_fails_while_first_is_suspended() {
    let sandbox = Sandbox::new();
    let cells = write_synthetic_snapshot(&sandbox, 2, 2000, 2);
    fs::create_dir(sandbox.path("existing")).unwrap();
    for (name, working_directory) in [("new", ".new.hb2bt-unfinished"), ("existing", "existing")] {
        let export =
            format!("export source {name} --format hfile --max-file-size 64KiB --threads 1");
        let mut first = BackgroundRun::start(&sandbox, &export);
        first.suspend_after_first_file(&sandbox.path(working_directory));
        for command_line in [
            &export,
            &format!("{export} --overwrite --shard 0/2 --as-of 2020-01-01"),
            &format!("hash source {name} --overwrite"),
        ] {
            let expected = ["is locked by hb2bt export", &first.format_pid()];
            (sandbox.run(command_line.split(' '))).assert_error_contains(&expected);
        }
        first.send_signal("CONT");
        assert_eq!(first.0.wait().unwrap().code(), Some(0));
        assert_export_equals(&sandbox.path(name), &cells);
    }
}

#[test]
fn terminated_export_keeps_output_of_its_rerun() {
    let sandbox = Sandbox::new();
    let cells = write_synthetic_snapshot(&sandbox, 2, 2000, 2);
    let output_directory = sandbox.path("out");
    fs::create_dir(&output_directory).unwrap();
    let export = "export source out --format hfile --max-file-size 64KiB --threads 1";
    let mut first = BackgroundRun::start(&sandbox, export);
    first.suspend_after_first_file(&output_directory);
    // Deleting the directory deletes the lock file too.
    fs::remove_dir_all(&output_directory).unwrap();
    sandbox.run(export.split(' ')).assert_success();
    first.send_signal("TERM");
    first.send_signal("CONT");
    assert_eq!(first.0.wait().unwrap().code(), Some(2));
    assert_export_equals(&output_directory, &cells);
}

fn acquire_lock(directory: &Location, job: &Job) -> Result<DirectoryLock> {
    let request = LockRequest {
        directory,
        resource: "the resource",
        command: "test",
        shared_by_job: Some("job"),
        waits: false,
    };
    DirectoryLock::acquire(request, job)
}

#[test]
fn exactly_one_of_simultaneous_runs_acquires_lock() {
    let sandbox = Sandbox::new();
    let directory = Location::from(sandbox.path("state/lock"));
    for _ in 0..20 {
        let barrier = std::sync::Barrier::new(4);
        let acquire = || {
            barrier.wait();
            acquire_lock(&directory, &Job::default())
        };
        let results = std::thread::scope(|scope| {
            let threads = [(); 4].map(|()| scope.spawn(acquire));
            threads.map(|thread| thread.join().unwrap())
        });
        let errors = Vec::from_iter(results.iter().filter_map(|it| it.as_ref().err()));
        assert_eq!(errors.len(), 3);
        assert!(
            errors
                .iter()
                .all(|it| it.to_string().contains("is locked by")),
            "{errors:?}"
        );
    }
}

/// A lock directory in a bucket, whose files a test can also access locally.
struct RemoteLockDirectory {
    server: RangeServer,
    location: Location,
    path: PathBuf,
    _bucket: tempfile::TempDir,
}

impl RemoteLockDirectory {
    fn new() -> Self {
        let bucket = tempfile::tempdir().unwrap();
        let server = RangeServer::start(bucket.path());
        let location = Location::parse("s3://bucket/lock").unwrap();
        Self {
            location: location.with_settings(&Settings::new(server.env_vars())),
            path: bucket.path().join("lock"),
            server,
            _bucket: bucket,
        }
    }

    /// Writes the lock file of a process on another host, as last renewed `age` ago.
    fn write_foreign_lock(&self, renewal_count: u64, age: Duration) {
        let holder = json!({
            "format": "hb2bt-lock", "version": 1, "command": "import", "shard": null,
            "host": "worker-7", "pid": 4321, "started_at": 1_700_000_000_000_i64,
            "pid_namespace": null, "renewal_count": renewal_count,
        });
        let temporary_path = self.path.with_file_name("temporary");
        write_file(&temporary_path, holder.to_string());
        let file = File::open(&temporary_path).unwrap();
        file.set_modified(SystemTime::now() - age).unwrap();
        fs::create_dir_all(&self.path).unwrap();
        fs::rename(temporary_path, self.path.join("_exclusive-0.json")).unwrap();
    }
}

#[test]
fn renewed_lease_fails_second_run_and_names_holder() {
    let directory = RemoteLockDirectory::new();
    directory.write_foreign_lock(0, Duration::ZERO);
    let error = std::thread::scope(|scope| {
        let second = scope.spawn(|| acquire_lock(&directory.location, &Job::default()));
        for renewal_count in (1..).take_while(|_| !second.is_finished()) {
            directory.write_foreign_lock(renewal_count, Duration::ZERO);
            std::thread::sleep(Duration::from_millis(20));
        }
        second.join().unwrap().err().unwrap().to_string()
    });
    let expected = "hb2bt import (host worker-7, pid 4321, started at 2023-11-14T22:13:20Z)";
    assert!(error.contains(expected), "{error}");
    assert_eq!(list_files(&directory.path).len(), 1);
}

#[test]
fn lease_that_is_not_renewed_is_taken_over() {
    let directory = RemoteLockDirectory::new();
    for age_seconds in [3600, 58] {
        directory.write_foreign_lock(0, Duration::from_secs(age_seconds));
        drop(acquire_lock(&directory.location, &Job::default()).unwrap());
        assert!(list_files(&directory.path).is_empty());
    }
}

#[test]
fn lease_of_dead_local_process_is_taken_over_without_waiting() {
    let (fake, sandbox) = start_bigtable();
    let (_, lines) = write_single_cell_rows(&sandbox.path("source"), "t", 5000);
    let storage = RangeServer::start(&sandbox.path("bucket"));
    let sandbox = sandbox.with_env(storage.env_vars());
    let import = format!("import source {TABLE} --state gs://bucket/state");
    let mut first = BackgroundRun::start(&sandbox, &format!("{import} --max-rate 10rows/s"));
    wait_for_entries(&fake, 1, &mut first.0);
    drop(first);
    let output = sandbox.run(import.split(' '));
    assert!(!output.stderr.contains("Waiting"), "{output:?}");
    output.assert_success();
    assert_table_equals(&fake, "t", &lines);
}

struct ManualClock(AtomicI64);

impl Clock for ManualClock {
    fn now_millis(&self) -> i64 {
        self.0.load(Relaxed)
    }
}

#[test]
fn holder_of_expired_lease_modifies_nothing_and_stops_its_job() {
    let (directory, clock) = (RemoteLockDirectory::new(), Arc::new(ManualClock(0.into())));
    let job = Job {
        clock: clock.clone(),
        ..Job::default()
    };
    let lock = acquire_lock(&directory.location, &job).unwrap();
    let output = lock.guard_location(&directory.location.join("../out"));
    let options = WriteOptions::default();
    output.join("old").write(b"old", options).unwrap();
    let open_file = output.join("open").create(options).unwrap();

    clock.0.store(60_000, Relaxed);
    for result in [
        open_file.commit(),
        output.join("new").write(b"new", options),
        output.rename_descendant("old", "new"),
        output.join("old").remove(),
        output.remove_all(),
    ] {
        assert!(result.unwrap_err().to_string().contains("lost its lock"));
    }
    assert_eq!(
        Vec::from_iter(output.list().unwrap().into_iter().map(|it| it.name)),
        ["old"]
    );
    while !job.progress.is_cancelled() {
        std::thread::sleep(Duration::from_millis(10));
    }
    let error = job.progress.check_cancelled().unwrap_err();
    assert!(error.to_string().contains("lost its lock"), "{error}");
}

#[test]
fn shard_reads_no_lock_file_of_other_shards() {
    let directory = RemoteLockDirectory::new();
    let acquire_shard = |index| {
        let job = Job {
            shard: Some(hb2bt_core::Shard::new(index, 1000).unwrap()),
            ..Job::default()
        };
        acquire_lock(&directory.location, &job).unwrap()
    };
    let _first = acquire_shard(0);
    let first_file = list_files(&directory.path).remove(0);
    let first_name = first_file.file_name().unwrap().to_str().unwrap();
    for index in 1..999 {
        let name = first_name.replace("-0-", &format!("-{index}-"));
        fs::copy(&first_file, directory.path.join(name)).unwrap();
    }
    directory.server.take_traffic();
    let _last = acquire_shard(999);
    let traffic = directory.server.take_traffic();
    assert_eq!(traffic.bytes_sent, 0);
    assert!(traffic.request_count < 30, "{traffic:?}");
}
