//! Tests the launcher in `deploy/` on a real Spark cluster.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::process::Child;
use std::sync::{Arc, Condvar, Mutex};
use std::thread;

use hb2bt::Report;
use test_support::{Emulator, Moto, Process, Spark, list_files, repository_path, testdata};

use crate::import::{INSTANCE, read_hbase_scan};
use crate::sandbox::{CommandOutput, Sandbox};

const SNAPSHOT: &str = "deep-index";
/// Each shard has about 66 of the snapshot's 200 rows, so this limit leaves every shard incomplete.
const ROWS_BEFORE_KILL: usize = 50;
const SHARD_COUNT: usize = 3;

/// TCP proxy to Bigtable that blocks all requests after forwarding `row_limit` row keys.
#[derive(Clone)]
struct BlockingProxy(Arc<(Mutex<usize>, Condvar)>);

impl BlockingProxy {
    fn start(server: SocketAddr, row_limit: usize) -> (Self, SocketAddr) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (proxy, address) = (
            Self(Arc::new((row_limit.into(), Condvar::new()))),
            listener.local_addr().unwrap(),
        );
        let shared_proxy = proxy.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let server = TcpStream::connect(server).unwrap();
                let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                let proxy = shared_proxy.clone();
                thread::spawn(move || io::copy(&mut from, &mut to));
                thread::spawn(move || {
                    proxy
                        .relay(&client, &server)
                        .and(server.shutdown(Shutdown::Both))
                });
            }
        });
        (proxy, address)
    }

    fn relay(&self, mut client: &TcpStream, mut server: &TcpStream) -> io::Result<()> {
        let ((remaining_rows, unblocked), mut buffer) = (&*self.0, vec![0; 1 << 16]);
        while let size @ 1.. = client.read(&mut buffer)? {
            // Row keys have the form `rowNNN`.
            let is_key = |offset: &usize| buffer[*offset..size].starts_with(b"row");
            let mut sent_bytes = 0;
            for offset in (0..size).filter(is_key) {
                server.write_all(&buffer[std::mem::replace(&mut sent_bytes, offset)..offset])?;
                *unblocked
                    .wait_while(remaining_rows.lock().unwrap(), |remaining_rows| {
                        *remaining_rows == 0
                    })
                    .unwrap() -= 1;
            }
            server.write_all(&buffer[sent_bytes..size])?;
        }
        Ok(())
    }

    fn unblock(&self) {
        *self.0.0.lock().unwrap() = usize::MAX;
        self.0.1.notify_all();
    }
}

/// A `spark-submit` process that runs the launcher. Dropping it kills the process tree.
struct Launcher(Child, Sandbox);

impl Launcher {
    fn start(spark: &Spark, variables: &[(&str, String)], state: &str, job: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        let child = (spark
            .build_submit_command()
            .arg(repository_path("deploy/hb2bt_spark.py")))
        .args(["--binary", env!("CARGO_BIN_EXE_hb2bt"), "--state", state])
        .args(["--shards", &SHARD_COUNT.to_string(), "--parallel", "2"])
        .args(job)
        .envs(variables.iter().cloned())
        .stdout(File::create(sandbox.path("stdout")).unwrap())
        .stderr(File::create(sandbox.path("stderr")).unwrap())
        .spawn();
        Self(child.unwrap(), sandbox)
    }

    fn try_wait(&mut self) -> Option<CommandOutput> {
        let text = |name| fs::read_to_string(self.1.path(name)).unwrap();
        self.0.try_wait().unwrap().map(|status| CommandOutput {
            status: status.code(),
            stdout: text("stdout"),
            stderr: text("stderr"),
        })
    }

    fn wait_for_exit(mut self, spark: &Spark) -> CommandOutput {
        spark.wait_until("the launcher's end", || self.try_wait())
    }

    /// Waits for a successful exit and parses the report. `spark-submit` redirects all output of
    /// the script to stdout.
    fn wait_for_report(self, spark: &Spark) -> Report {
        let stdout = self.wait_for_exit(spark).assert_success();
        assert!(stdout.contains("3 of 3 shards done"), "{stdout}");
        serde_json::from_str(stdout.lines().last().unwrap()).unwrap()
    }
}

impl Drop for Launcher {
    fn drop(&mut self) {
        if self.try_wait().is_none() {
            Process(self.0.id())
                .list_process_tree()
                .into_iter()
                .for_each(Process::kill);
        }
    }
}

/// Returns the index of a shard whose checkpoint in `bucket` has a nonzero `written` count.
fn find_shard_with_progress(bucket: &Moto) -> Option<usize> {
    let copy = tempfile::tempdir().unwrap();
    bucket.download("state", copy.path());
    let files = list_files(copy.path());
    (0..SHARD_COUNT).find(|index| {
        let name = format!("-{index}-of-{SHARD_COUNT}.json");
        let mut shard_files = files
            .iter()
            .filter(|file| file.to_string_lossy().ends_with(&name));
        shard_files.any(|file| {
            let checkpoint: serde_json::Value =
                serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
            checkpoint["account"]["written"].as_u64() > Some(0)
        })
    })
}

#[test]
#[ignore = "needs Java, Python and the emulator"]
fn spark_import_resumes_after_executor_is_killed() {
    let (bucket, emulator) = (Moto::start(), Emulator::start());
    let (proxy, proxy_address) = BlockingProxy::start(emulator.address(), ROWS_BEFORE_KILL);
    let build_env =
        |host: String| [bucket.env_vars(), vec![("BIGTABLE_EMULATOR_HOST", host)]].concat();
    // The workers' endpoint is a closed port, so the launcher must propagate its own endpoint.
    let spark = Spark::start(&build_env("127.0.0.1:1".to_owned()));
    let variables = build_env(proxy_address.to_string());
    let launch = |job: &[&str]| Launcher::start(&spark, &variables, "s3://bucket/state", job);
    bucket.upload(&testdata("snapshots").join(SNAPSHOT), "hbase");

    let operands = [
        "s3://bucket/hbase",
        INSTANCE,
        "--json",
        "--stop-row",
        "z $(exit) 'a\" *",
    ];
    let mut import = launch(
        &[
            &["import", "--threads=1", "--max-rate=1MB/s"],
            &operands[..],
        ]
        .concat(),
    );
    let index = spark.wait_until("a shard's progress", || {
        import.try_wait().inspect(|output| panic!("{output:#?}"));
        find_shard_with_progress(&bucket)
    });
    let find_shard_process = |executor: Process| {
        let is_shard =
            |process: &Process| process.has_argument(&format!("--shard={index}/{SHARD_COUNT}"));
        Some((
            executor,
            executor.list_process_tree().into_iter().find(is_shard)?,
        ))
    };
    let (executor, shard) = spark
        .list_executors()
        .into_iter()
        .find_map(find_shard_process)
        .unwrap();
    assert!(shard.has_argument("--max-rate=500000B/s"));
    assert!(shard.has_argument(&format!("--stop-row={}", operands[4])));
    executor.kill();
    // The shard cannot complete while the proxy is blocking.
    spark.wait_until("the end of the killed executor's shard", || {
        (!shard.is_running()).then_some(())
    });
    proxy.unblock();

    let (report, expected) = (import.wait_for_report(&spark), read_hbase_scan(SNAPSHOT));
    assert_eq!(report.total.written as usize, expected.lines().count());
    let resumed = format!("shard {index}: {SNAPSHOT}: resuming from a previous run");
    assert!(
        spark.read_logs().contains(&resumed),
        "{}",
        spark.read_logs()
    );
    assert_eq!(emulator.read_back_tables("p", "i", &[SNAPSHOT]), [expected]);

    let verified = launch(&[&["verify"], &operands[..]].concat()).wait_for_report(&spark);
    assert_eq!(verified.total.written, report.total.written);
    assert!(verified.is_clean(), "{verified:?}");

    // This path is absolute, but resolves to a different directory in each executor.
    let count = ["count", "s3://bucket/hbase"];
    let unshared_state_launch = Launcher::start(&spark, &variables, "/proc/self/cwd/state", &count);
    let stdout = unshared_state_launch
        .wait_for_exit(&spark)
        .assert_exit_code(2);
    assert!(
        stdout.contains("not the same directory on every machine"),
        "{stdout}"
    );
}

#[test]
#[ignore = "needs Python"]
fn launcher_forwards_settings_but_no_credentials() {
    const SETTINGS: [&str; 4] = [
        "AWS_DEFAULT_REGION",
        "AWS_ENDPOINT_URL_S3",
        "GOOGLE_CLOUD_QUOTA_PROJECT",
        "HADOOP_USER_NAME",
    ];
    // Spark and the binary are mocks, so the job ends after `prepare`.
    const SCRIPT: &str = "
import sys
from unittest.mock import MagicMock
sys.modules['pyspark'] = MagicMock()
import hb2bt_spark
hb2bt_spark.DistributedBinary = binary_class = MagicMock()
hb2bt_spark.run_job(MagicMock(binary='hb2bt'))
print(*sorted(binary_class.call_args.args[1]))";
    let mut command = test_support::build_python_command();
    command
        .args(["-B", "-c", SCRIPT])
        .current_dir(repository_path("deploy"))
        .env_clear()
        .envs(SETTINGS.map(|name| (name, "value")))
        .env("AWS_SECRET_ACCESS_KEY", "secret");
    let output = test_support::capture_stdout(&mut command);
    assert_eq!(output.trim_end(), SETTINGS.join(" "));
}
