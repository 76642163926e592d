//! Tests of the storage backends against the local file system and servers on loopback.

mod backends;
mod buckets;
mod conformance;
mod faults;
mod local;
mod locations;

use std::fmt::Debug;

use hb2bt_storage::{Location, Result, Settings, WriteOptions};
use tempfile::TempDir;
use test_support::RangeServer;

const CREATE_NEW: WriteOptions = WriteOptions {
    overwrite: false,
    private: false,
};
const OVERWRITE: WriteOptions = WriteOptions {
    overwrite: true,
    ..CREATE_NEW
};
const MIB: usize = 1 << 20;

/// Returns `len` pseudo-random bytes, seeded by `len`.
fn generate_bytes(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(len as u64).fill(&mut bytes);
    bytes
}

fn list_names(directory: &Location) -> Vec<String> {
    let entries = directory.list().unwrap().into_iter();
    entries
        .map(|entry| entry.name + if entry.is_dir { "/" } else { "" })
        .collect()
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, expected: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

/// A mock object store, and the directory that it serves.
struct MockBucket {
    server: RangeServer,
    directory: TempDir,
}

impl MockBucket {
    fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let server = RangeServer::start(directory.path());
        Self { server, directory }
    }

    fn put_object(&self, name: &str, bytes: &[u8]) {
        let path = self.directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    fn locate(&self, url: &str) -> Location {
        self.locate_with_variables(url, &[])
    }

    fn locate_with_variables(
        &self,
        url: &str,
        extra_variables: &[(&'static str, &str)],
    ) -> Location {
        let extra_variables = extra_variables
            .iter()
            .map(|&(name, value)| (name, value.to_owned()));
        let settings = Settings::new(self.server.env_vars().into_iter().chain(extra_variables));
        Location::parse(url).unwrap().with_settings(&settings)
    }
}
