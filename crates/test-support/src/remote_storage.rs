//! Runs third-party storage servers: moto for S3 and GCS, and Hadoop's mini cluster for HDFS.
//!
//! Uploads and downloads use each server's own client, so that hb2bt's reader and writer are not
//! tested only against each other.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use tempfile::TempDir;

use crate::{build_hbase_command, build_python_command, repository_path};

/// Environment variables for `Command::envs`, or for the settings of `hb2bt-storage`.
pub type EnvVars = Vec<(&'static str, String)>;

/// Builds the variables that direct `s3://` and `gs://` URLs to `endpoint`, with fake credentials.
pub(crate) fn build_bucket_env_vars(endpoint: &str) -> EnvVars {
    vec![
        ("STORAGE_EMULATOR_HOST", endpoint.to_owned()),
        ("AWS_ENDPOINT_URL", endpoint.to_owned()),
        ("AWS_ACCESS_KEY_ID", "fake".to_owned()),
        ("AWS_SECRET_ACCESS_KEY", "fake".to_owned()),
    ]
}

/// A moto server that serves one bucket as both `s3://bucket` and `gs://bucket`. Dropping it stops
/// the server.
pub struct Moto(ServerProcess);

impl Moto {
    /// Starts the server, which takes one or two seconds.
    pub fn start() -> Self {
        Self(ServerProcess::start(
            build_python_command().arg(repository_path("scripts/serve_moto.py")),
        ))
    }

    /// Returns the environment variables that direct a client to this server.
    pub fn env_vars(&self) -> EnvVars {
        build_bucket_env_vars(&self.0.url)
    }

    /// Copies `directory` to `prefix` in the bucket, with Hadoop's directory markers.
    pub fn upload(&self, directory: &Path, prefix: &str) {
        self.0.copy_tree(&to_file_url(directory), prefix);
    }

    /// Copies the objects under `prefix` to `directory`, which must not exist.
    pub fn download(&self, prefix: &str, directory: &Path) {
        self.0.copy_tree(prefix, &to_file_url(directory));
    }
}

/// An HDFS cluster with one NameNode, one DataNode and a block size of 3 MiB. Dropping it stops the
/// cluster.
pub struct Hdfs {
    server: ServerProcess,
    config_directory: TempDir,
}

impl Hdfs {
    /// Starts the cluster, which takes several seconds.
    pub fn start() -> Self {
        let config_directory = TempDir::new().unwrap();
        let server = ServerProcess::start(
            build_hbase_command("hdfs").arg(config_directory.path().join("blocks")),
        );
        let core_site = format!(
            "<configuration><property><name>fs.defaultFS</name><value>{}</value></property></configuration>",
            server.url
        );
        std::fs::write(config_directory.path().join("core-site.xml"), core_site).unwrap();
        Self {
            server,
            config_directory,
        }
    }

    /// Returns the URL `hdfs://127.0.0.1:PORT/{path}`.
    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.server.url)
    }

    /// Returns a `HADOOP_CONF_DIR` variable whose configuration has this cluster as the default
    /// file system.
    pub fn env_vars(&self) -> EnvVars {
        vec![(
            "HADOOP_CONF_DIR",
            self.config_directory.path().display().to_string(),
        )]
    }

    /// Copies `directory` to the HDFS `path`, which must not exist.
    pub fn upload(&self, directory: &Path, path: &str) {
        self.server
            .copy_tree(&to_file_url(directory), &self.url(path));
    }

    /// Copies the HDFS `path` to `directory`, which must not exist.
    pub fn download(&self, path: &str, directory: &Path) {
        self.server
            .copy_tree(&self.url(path), &to_file_url(directory));
    }
}

fn to_file_url(path: &Path) -> String {
    format!("file:{}", std::path::absolute(path).unwrap().display())
}

/// A server process that prints its URL, copies a directory tree for each `SOURCE<tab>DESTINATION`
/// line on standard input, and exits when standard input is closed.
struct ServerProcess {
    url: String,
    process: Mutex<(Child, BufReader<ChildStdout>)>,
}

impl ServerProcess {
    fn start(command: &mut Command) -> Self {
        let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn())
            .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let mut output = BufReader::new(child.stdout.take().unwrap());
        Self {
            url: read_line(&mut output),
            process: Mutex::new((child, output)),
        }
    }

    fn copy_tree(&self, source: &str, destination: &str) {
        let (child, output) = &mut *self.process.lock().unwrap();
        writeln!(child.stdin.as_ref().unwrap(), "{source}\t{destination}").unwrap();
        assert_eq!(read_line(output), "copied");
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        if let Ok((child, _)) = self.process.get_mut() {
            // `wait` closes the child's standard input first, which makes the child exit.
            drop(child.wait());
        }
    }
}

fn read_line(output: &mut impl BufRead) -> String {
    let line = output.lines().next();
    line.expect("the storage server exited; its standard error is printed above")
        .unwrap()
}
