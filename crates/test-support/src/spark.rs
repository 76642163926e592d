//! Runs a Spark standalone cluster on loopback, from the `pyspark` package.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::{Process, build_python_command, capture_stdout, list_files, path_from_env};

/// Timeout of [`Spark::wait_until`]. Only a failing test reaches it.
const WAIT_TIMEOUT: Duration = Duration::from_secs(600);
/// Options that minimize startup time, because these JVMs run for only a few seconds.
const JAVA_OPTIONS: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData";

/// A Spark master and two workers with one core each. Dropping it kills them.
pub struct Spark {
    spark_home: PathBuf,
    directory: TempDir,
    master_url: String,
    servers: Vec<Child>,
}

impl Spark {
    /// Starts the cluster. The workers and their executors get the environment `variables`.
    pub fn start(variables: &[(&str, String)]) -> Self {
        let locate_pyspark = "import importlib.util as u; print(u.find_spec('pyspark').submodule_search_locations[0])";
        let mut spark = Self {
            spark_home: capture_stdout(build_python_command().args(["-c", locate_pyspark]))
                .trim_end()
                .into(),
            directory: TempDir::new().unwrap(),
            master_url: String::new(),
            servers: Vec::new(),
        };
        spark.spawn_server("master", "master.Master", &[], &[]);
        spark.master_url = spark.wait_until("the master's address", || {
            let logs = spark.read_logs();
            let (address, _) = logs.split_once("master at ")?.1.split_once('\n')?;
            Some(address.to_owned())
        });
        for name in ["worker-1", "worker-2"] {
            let master_url = spark.master_url.clone();
            let arguments = [
                "--cores",
                "1",
                "--memory",
                "512m",
                "--work-dir",
                name,
                &master_url,
            ];
            spark.spawn_server(name, "worker.Worker", &arguments, variables);
        }
        spark
    }

    fn spawn_server(
        &mut self,
        name: &str,
        class: &str,
        arguments: &[&str],
        variables: &[(&str, String)],
    ) {
        let log = File::create(self.directory.path().join(format!("{name}.log"))).unwrap();
        let server = (self.build_command("spark-class"))
            .arg(format!("org.apache.spark.deploy.{class}"))
            .args(["--host", "127.0.0.1", "--port", "0", "--webui-port", "0"])
            .args(arguments)
            .env("SPARK_MASTER_OPTS", "-Dspark.master.rest.enabled=false")
            .envs(variables.iter().cloned())
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn();
        self.servers.push(server.unwrap());
    }

    /// Builds a `spark-submit` command for this cluster. The caller appends a script and its
    /// arguments.
    pub fn build_submit_command(&self) -> Command {
        let mut submit = self.build_command("spark-submit");
        submit.args(["--master", &self.master_url, "--executor-memory", "512m"]);
        submit.args(["--conf", "spark.ui.enabled=false"]);
        submit
    }

    fn build_command(&self, name: &str) -> Command {
        let inherited = ["PATH", "JAVA_HOME"].map(|name| Some((name, std::env::var_os(name)?)));
        let mut command = Command::new(self.spark_home.join("bin").join(name));
        (command.env_clear().envs(inherited.into_iter().flatten()))
            .env("SPARK_HOME", &self.spark_home)
            .env("SPARK_LOCAL_IP", "127.0.0.1")
            .env("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
            .env("SPARK_LOCAL_DIRS", self.directory.path())
            .env("PYSPARK_PYTHON", path_from_env("HB2BT_PYTHON"))
            .env(
                "JAVA_TOOL_OPTIONS",
                format!(
                    "{JAVA_OPTIONS} -Djava.io.tmpdir={}",
                    self.directory.path().display()
                ),
            )
            .current_dir(&self.directory)
            .stdin(Stdio::null());
        command
    }

    /// Returns the concatenated logs of the master, the workers and the executors.
    pub fn read_logs(&self) -> String {
        let entries = self.directory.path().read_dir().unwrap().flatten();
        let logs = entries.flat_map(|entry| match entry.file_name().to_string_lossy() {
            name if name.ends_with(".log") => vec![entry.path()],
            name if name.starts_with("worker") => list_files(&entry.path()),
            _ => Vec::new(),
        });
        logs.filter(|file| {
            file.ends_with("stderr") || file.extension().is_some_and(|extension| extension == "log")
        })
        .map(|file| fs::read_to_string(file).unwrap())
        .collect()
    }

    /// Calls `poll` until it returns a value. On timeout, panics with `description` and the logs.
    pub fn wait_until<T>(&self, description: &str, mut poll: impl FnMut() -> Option<T>) -> T {
        let start_time = Instant::now();
        loop {
            if let Some(value) = poll() {
                return value;
            }
            assert!(
                start_time.elapsed() < WAIT_TIMEOUT,
                "timed out after {WAIT_TIMEOUT:?} waiting for {description}; Spark logs:\n{}",
                self.read_logs()
            );
            std::thread::sleep(Duration::from_millis(300));
        }
    }

    /// Lists the running executor processes.
    pub fn list_executors(&self) -> Vec<Process> {
        let workers = self.servers[1..].iter();
        workers
            .flat_map(|worker| Process(worker.id()).list_children())
            .collect()
    }
}

impl Drop for Spark {
    fn drop(&mut self) {
        for server in &mut self.servers {
            Process(server.id())
                .list_process_tree()
                .into_iter()
                .for_each(Process::kill);
            drop(server.wait());
        }
    }
}
