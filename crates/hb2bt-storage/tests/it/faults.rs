//! Retries and error reporting when a server fails.

use std::io::Read;

use hb2bt_storage::{Location, Settings};
use test_support::StorageFault::{LostResponse, Stall, Status, TruncatedBody};

use crate::{CREATE_NEW, MIB, MockBucket, OVERWRITE, assert_fails, generate_bytes, list_names};

#[test]
fn download_resumes_after_truncated_or_idle_body() {
    let mock = MockBucket::start();
    mock.put_object("file", &generate_bytes(80_000));
    mock.server
        .inject_faults(&[Some(TruncatedBody), Some(Status(503)), Some(Stall)]);
    let file = mock.locate_with_variables(
        "gs://bucket/file",
        &[("HB2BT_STORAGE_IDLE_TIMEOUT_SECONDS", "1")],
    );
    assert!(file.read().unwrap() == generate_bytes(80_000));
    let sent_bytes = mock.server.take_traffic().bytes_sent;
    assert!(
        sent_bytes < 140_000,
        "restarting the download would transfer 160,000 bytes; actual: {sent_bytes}"
    );
}

#[test]
fn failed_listing_is_retried() {
    let mock = MockBucket::start();
    mock.put_object("file", b"");
    mock.server
        .inject_faults(&[Some(TruncatedBody), Some(LostResponse), Some(Status(429))]);
    assert_eq!(list_names(&mock.locate("s3://bucket")), ["file"]);
}

#[test]
fn reader_reports_outage_and_recovers_afterwards() {
    let mock = MockBucket::start();
    mock.put_object("file", &generate_bytes(MIB));
    mock.server.inject_faults(&[Some(Status(503)); 1000]);
    let file = mock.locate_with_variables(
        "s3://bucket/file",
        &[("HB2BT_STORAGE_RETRY_SECONDS", "0.1")],
    );
    assert_fails(file.stat(), "s3://bucket/file: HTTP status 503");
    assert_fails(file.list(), "attempts in");
    let mut reader = file.reader(0..MIB as u64, MIB);
    assert_fails(reader.read_at(0, 10), "HTTP status 503: Injected");

    mock.server.inject_faults(&[]);
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();
    assert!(bytes == generate_bytes(MIB));
}

#[test]
fn status_403_fails_without_retry_and_omits_session_token() {
    let mock = MockBucket::start();
    let bucket =
        mock.locate_with_variables("s3://bucket", &[("AWS_SESSION_TOKEN", "session-secret")]);
    mock.server.inject_faults(&[Some(Status(403)); 2]);
    let error = bucket.list().unwrap_err();
    assert_eq!(mock.server.take_traffic().request_count, 1);
    let output = format!("{error} {error:?}");
    assert!(
        output.contains("check the credentials") && !output.contains("session-secret"),
        "{output}"
    );
    assert_fails(bucket.join("file").stat(), "HTTP status 403");
}

#[test]
fn write_succeeds_if_only_response_is_lost() {
    for url in ["gs://bucket", "s3://bucket"] {
        let mock = MockBucket::start();
        let bucket = mock.locate(url);
        mock.server.inject_faults(&[None, Some(LostResponse)]);
        bucket.join("small").write(b"ours", CREATE_NEW).unwrap();
        mock.server
            .inject_faults(&[None, None, None, None, Some(LostResponse)]);
        bucket
            .join("multipart")
            .write(&generate_bytes(6 * MIB), OVERWRITE)
            .unwrap();
        assert_eq!(list_names(&bucket), ["multipart", "small"]);
    }
}

#[test]
fn write_fails_if_retry_finds_different_object() {
    for url in ["gs://bucket", "s3://bucket"] {
        let mock = MockBucket::start();
        let mut file = mock.locate(url).join("small").create(CREATE_NEW).unwrap();
        std::io::Write::write_all(&mut file, b"ours").unwrap();
        mock.put_object("small", b"else");
        mock.server.inject_faults(&[Some(LostResponse)]);
        assert!(file.commit().unwrap_err().is_already_exists());

        mock.put_object("multipart", &vec![0; 6 * MIB]);
        mock.server
            .inject_faults(&[None, None, None, None, Some(Status(503)), Some(Status(404))]);
        let file = mock.locate(url).join("multipart");
        assert_fails(
            file.write(&generate_bytes(6 * MIB), OVERWRITE),
            "write the file again",
        );
    }
}

#[test]
fn failed_write_prevents_commit_and_aborts_upload() {
    let mock = MockBucket::start();
    let mut file = mock.locate("gs://bucket/file").create(OVERWRITE).unwrap();
    // Either of the first two parts may arrive first. The writer waits for both before it sends the
    // fourth.
    mock.server.inject_faults(&[None, Some(Status(403))]);
    assert!(std::io::Write::write_all(&mut file, &vec![0; 21 * MIB]).is_err());
    assert_fails(file.commit(), "discarded after a failed write");
    assert_eq!(mock.server.take_traffic().abort_count, 1);
}

#[test]
fn stat_fails_if_name_node_closes_connection() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("hdfs://{}/file", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let settings = Settings::new([
        ("HB2BT_STORAGE_RETRY_SECONDS", "0"),
        ("HADOOP_CONF_DIR", "/no/such"),
    ]);
    assert_fails(
        Location::parse(&url)
            .unwrap()
            .with_settings(&settings)
            .stat(),
        "check the address",
    );
}
