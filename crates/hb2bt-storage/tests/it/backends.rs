//! Runs the conformance suite on each backend.

use std::fs;
use std::path::Path;

use hb2bt_storage::{Location, Settings};
use tempfile::TempDir;
use test_support::{Hdfs, Moto, list_files};

use crate::conformance::{BackendFixture, check_conformance};
use crate::{MockBucket, assert_fails, list_names};

fn copy_tree(from: &Path, to: &Path) {
    for file in list_files(from) {
        let copy = to.join(file.strip_prefix(from).unwrap());
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(file, copy).unwrap();
    }
}

fn check_directory_backend(root: Location, directory: &Path) {
    check_conformance(&BackendFixture {
        root,
        upload: &|local, name| copy_tree(local, &directory.join(name)),
        download: &|name, local| copy_tree(&directory.join(name), local),
    });
}

#[test]
fn local_backend_conforms() {
    let directory = TempDir::new().unwrap();
    check_directory_backend(directory.path().into(), directory.path());
}

#[test]
fn gcs_and_s3_conform_with_20_percent_faults() {
    for (seed, url) in [(1, "gs://bucket"), (2, "s3://bucket")] {
        let mock = MockBucket::start();
        mock.server.set_fault_probability(0.2, seed);
        check_directory_backend(mock.locate(url), mock.directory.path());
        assert!(mock.server.take_traffic().fault_count > 10);
    }
}

#[test]
fn s3_conforms_inside_tokio_runtime() {
    let mock = MockBucket::start();
    let runtime = tokio::runtime::Builder::new_current_thread().build();
    runtime.unwrap().block_on(async {
        check_directory_backend(mock.locate("s3://bucket"), mock.directory.path())
    });
}

#[test]
#[ignore = "needs Python"]
fn gcs_and_s3_conform_on_moto() {
    let moto = Moto::start();
    let settings = Settings::new(moto.env_vars());
    for scheme in ["gs", "s3"] {
        let root = Location::parse(&format!("{scheme}://bucket/{scheme}")).unwrap();
        check_conformance(&BackendFixture {
            root: root.with_settings(&settings),
            upload: &|local, name| moto.upload(local, &format!("{scheme}/{name}")),
            download: &|name, local| moto.download(&format!("{scheme}/{name}"), local),
        });
    }
}

#[test]
#[ignore = "needs Java"]
fn hdfs_conforms_on_mini_cluster() {
    let hdfs = Hdfs::start();
    let settings = Settings::new(hdfs.env_vars());
    let locate = |url: &str| Location::parse(url).unwrap().with_settings(&settings);
    check_conformance(&BackendFixture {
        root: locate(&hdfs.url("")),
        upload: &|local, name| hdfs.upload(local, name),
        download: &|name, local| hdfs.download(name, local),
    });
    assert_eq!(list_names(&locate("hdfs:///")), ["uploaded/"]);
    assert_fails(locate("hdfs:///uploaded").read(), "is a directory");
}
