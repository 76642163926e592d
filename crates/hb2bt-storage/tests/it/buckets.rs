//! Behavior specific to object stores: request counts, directory markers, settings and credentials.

use hb2bt_credentials::Credentials;
use hb2bt_storage::{Location, Settings};
use test_support::{Subprocess, TokenFault, TokenServer};

use crate::{CREATE_NEW, MIB, MockBucket, assert_fails, generate_bytes, list_names};

#[test]
fn reader_fetches_each_byte_once_and_only_within_range() {
    let mock = MockBucket::start();
    mock.put_object("file", &generate_bytes(6 * MIB));
    let (start, end) = (1000, 1000 + 5 * MIB as u64);
    let mut reader = mock.locate("gs://bucket/file").reader(start..end, 4 * MIB);
    for offset in (start..end).step_by(40 << 10) {
        reader.read_at(offset, 33).unwrap();
        reader.read_at(offset, 40 << 10).unwrap();
    }
    let traffic = mock.server.take_traffic();
    assert_eq!(
        (traffic.request_count, traffic.bytes_sent),
        (5, 5 * MIB as u64)
    );

    reader.read_at(5, 10).unwrap();
    reader.read_at(end - 3, 10).unwrap();
    assert_eq!(mock.server.take_traffic().bytes_sent, 20);
}

#[test]
fn reader_prefetches_exactly_buffer_bytes() {
    let mock = MockBucket::start();
    mock.put_object("file", &generate_bytes(3 * MIB));
    let file = mock.locate("s3://bucket/file");
    let _reader = file.reader(0..3 * MIB as u64, MIB);
    let mut sent_bytes = 0;
    for _ in 0..60_000 {
        sent_bytes += mock.server.take_traffic().bytes_sent;
        if sent_bytes >= MIB as u64 {
            break;
        }
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    file.stat().unwrap();
    assert_eq!(
        sent_bytes + mock.server.take_traffic().bytes_sent,
        MIB as u64
    );
}

#[test]
fn list_follows_pagination_and_omits_directory_markers() {
    let mock = MockBucket::start();
    let expected: Vec<_> = (1000..2100).map(|number| number.to_string()).collect();
    expected
        .iter()
        .for_each(|name| mock.put_object(&format!("many/{name}"), b""));
    mock.put_object("many_$folder$", b"");
    mock.put_object("spaces/ a ", b"");
    for bucket in [mock.locate("gs://bucket"), mock.locate("s3://bucket")] {
        assert_eq!(list_names(&bucket), ["many/", "spaces/"]);
        assert_eq!(list_names(&bucket.join("many")), expected);
        assert_eq!(list_names(&bucket.join("spaces")), [" a "]);
    }
}

#[test]
fn errors_describe_invalid_buckets_and_settings() {
    let mock = MockBucket::start();
    for url in ["gs://other/file", "s3://other/file"] {
        assert_fails(mock.locate(url).list(), "no such bucket");
        assert_fails(mock.locate(url).stat(), "no such bucket");
        assert_fails(mock.locate(url).write(b"", CREATE_NEW), "no such bucket");
    }
    let bucket = mock.locate("s3://bucket");
    assert_fails(bucket.remove(), "is a bucket root");
    assert_fails(bucket.write(b"", CREATE_NEW), "is a bucket root");
    assert_fails(bucket.remove_all(), "is a root directory");

    let list_with = |variables| mock.locate_with_variables("s3://bucket", variables).list();
    assert_fails(
        list_with(&[("HB2BT_STORAGE_RETRY_SECONDS", "soon")]),
        "number of seconds",
    );
    let profile = [
        ("AWS_ACCESS_KEY_ID", ""),
        ("AWS_SECRET_ACCESS_KEY", ""),
        ("AWS_PROFILE", "work"),
    ];
    assert_fails(list_with(&profile), "profiles are not read");
    mock.server
        .inject_faults(&[Some(test_support::StorageFault::Status(301))]);
    assert_fails(bucket.list(), "set AWS_REGION");
}

#[test]
fn emulator_endpoints_skip_credential_search() {
    let child = Subprocess::new(|| {
        let read = |url| String::from_utf8(Location::parse(url).unwrap().read().unwrap()).unwrap();
        read("gs://bucket/file") + &read("s3a://bucket/file")
    });
    let (mock, metadata) = (MockBucket::start(), TokenServer::start());
    mock.put_object("file", b"here");
    let endpoint = mock.server.env_vars().swap_remove(0).1;
    let variables = [
        (
            "STORAGE_EMULATOR_HOST",
            endpoint.trim_start_matches("http://"),
        ),
        ("AWS_ENDPOINT_URL", &endpoint),
        ("GCE_METADATA_HOST", &metadata.host()),
        ("AWS_METADATA_ENDPOINT", &metadata.url("")),
    ];
    assert_eq!(child.run_with_env(variables), "herehere");
    assert!(metadata.requests().is_empty());
}

#[test]
fn gcs_sends_token_and_quota_project() {
    let (mock, token_server) = (MockBucket::start(), TokenServer::start());
    let credentials = Credentials::from_file(token_server.write_credentials_file()).unwrap();
    let settings = Settings::new(mock.server.env_vars()).with_google_credentials(credentials);
    let bucket = Location::parse("gs://bucket")
        .unwrap()
        .with_settings(&settings);

    token_server.inject_faults(&[TokenFault::Status(400); 100]);
    assert_fails(
        bucket.list(),
        "gs://bucket/: cannot use the Google credentials",
    );
    token_server.inject_faults(&[TokenFault::Status(503); 5]);
    assert_eq!(bucket.list().unwrap(), []);
    let headers = mock.server.last_request().headers;
    assert_eq!(headers["authorization"], "Bearer token-1");
    assert_eq!(headers["x-goog-user-project"], "fake-quota");
}
