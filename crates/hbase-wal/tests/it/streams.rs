//! Listing streams, and following them across rolls and moves.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::{fs, io};

use hb2bt_storage::Location;
use hbase_wal::{
    Chunk, ChunkSource, ErrorKind, Options, StorageSource, Stream, StreamPosition, StreamReader,
    StreamState, WalRoot,
};
use test_support::{list_files, write_file};

use crate::fixture::{create_reader, read_log};

const FIRST_FILE: &str = "WALs/h,1,5/h%2C1%2C5.9";
const SECOND_FILE: &str = "WALs/h,1,5/h%2C1%2C5.10";
/// The sequence ids in the fixture, except that of its replication marker.
const ALL_IDS: [i64; 9] = [3, 4, 4, 5, 5, 7, 8, 10, 11];

struct Cluster {
    directory: tempfile::TempDir,
    bytes: Vec<u8>,
    /// The offset of each entry of `bytes`, and then that of the trailer.
    offsets: Vec<usize>,
}

impl Cluster {
    fn new() -> Self {
        let bytes = read_log("plain");
        let mut reader = create_reader(&bytes);
        let mut offsets = Vec::new();
        while let Some(entry) = reader.next_entry().unwrap() {
            offsets.push(entry.offset as usize);
        }
        offsets.push(reader.offset() as usize);
        Self {
            directory: tempfile::tempdir().unwrap(),
            bytes,
            offsets,
        }
    }

    fn join_path(&self, relative: &str) -> PathBuf {
        self.directory.path().join(relative)
    }

    /// Returns a log with the fixture's entries `start..end`, followed by `suffix`.
    fn build_log(&self, start: usize, end: usize, suffix: &[u8]) -> Vec<u8> {
        let entries = &self.bytes[self.offsets[start]..self.offsets[end]];
        [&self.bytes[..self.offsets[0]], entries, suffix].concat()
    }

    fn write_open_log(&self, path: &str, start: usize, end: usize) {
        write_file(&self.join_path(path), self.build_log(start, end, b""));
    }

    fn write_closed_log(&self, path: &str, start: usize, end: usize) {
        write_file(
            &self.join_path(path),
            self.build_log(start, end, b"\0\0\0\0LAWP"),
        );
    }

    fn move_path(&self, from: &str, to: &str) {
        fs::create_dir_all(self.join_path(to).parent().unwrap()).unwrap();
        fs::rename(self.join_path(from), self.join_path(to)).unwrap();
    }

    fn list_streams(&self) -> Vec<Stream> {
        let root = WalRoot::new(self.directory.path().into());
        root.list_streams().unwrap()
    }

    fn create_reader(&self) -> StreamReader {
        StreamReader::new(&self.list_streams()[0], Options::default())
    }
}

#[track_caller]
fn assert_reads(reader: &mut StreamReader, expected_ids: &[i64], expected_state: StreamState) {
    let mut ids = Vec::new();
    while let Some(entry) = reader.next_entry().unwrap() {
        ids.push(entry.sequence_id);
    }
    assert_eq!((&ids[..], reader.state()), (expected_ids, expected_state));
}

#[test]
fn listing_groups_and_orders_files() {
    let cluster = Cluster::new();
    assert!(cluster.list_streams().is_empty());
    for path in [
        "WALs/a.b,1,5/a.b%2C1%2C5.100",
        "WALs/a.b,1,5/.a.b%2C1%2C5.100.crc",
        "WALs/a.b,1,5/a.b%2C1%2C5.9",
        "oldWALs/a.b%2C1%2C5.20",
        "WALs/a.b,1,5/a.b%2C1%2C5.meta.7.meta",
        "WALs/c,1,5-splitting/c%2C1%2C5.c%2C1%2C5.regiongroup-0.7",
        "oldWALs/c,1,5/c%2C1%2C5.c%2C1%2C5.regiongroup-1.8",
        "oldWALs/m%2C1%2C5.6$masterlocalwal$",
        "oldWALs/pv2-00000000000000000001.log",
        "MasterData/WALs/m,1,5/m%2C1%2C5.7",
    ] {
        write_file(&cluster.join_path(path), "");
    }
    let streams = cluster.list_streams();
    let actual = streams.iter().map(|stream| {
        let times = Vec::from_iter(stream.files.iter().map(|file| file.creation_millis));
        (&*stream.name, times, stream.is_meta(), stream.is_complete)
    });
    assert_eq!(
        Vec::from_iter(actual),
        [
            ("a.b%2C1%2C5", vec![9, 20, 100], false, false),
            ("a.b%2C1%2C5.meta", vec![7], true, false),
            ("c%2C1%2C5.c%2C1%2C5.regiongroup-0", vec![7], false, false),
            ("c%2C1%2C5.c%2C1%2C5.regiongroup-1", vec![8], false, true),
        ]
    );
}

#[test]
fn reader_follows_a_file_through_splitting_to_the_archive() {
    for archive_path in ["oldWALs/h%2C1%2C5.9", "oldWALs/h,1,5/h%2C1%2C5.9"] {
        let cluster = Cluster::new();
        cluster.write_open_log(FIRST_FILE, 0, 2);
        let mut reader = cluster.create_reader();
        assert_reads(&mut reader, &ALL_IDS[..2], StreamState::EndOfOpenFile);

        cluster.write_open_log(FIRST_FILE, 0, 4);
        cluster.move_path("WALs/h,1,5", "WALs/h,1,5-splitting");
        assert_reads(&mut reader, &ALL_IDS[2..4], StreamState::EndOfOpenFile);

        let splitting_path = "WALs/h,1,5-splitting/h%2C1%2C5.9";
        let final_bytes = cluster.build_log(0, 10, b"\x50\x0A");
        write_file(&cluster.join_path(splitting_path), &final_bytes);
        cluster.move_path(splitting_path, archive_path);
        assert_reads(&mut reader, &ALL_IDS[4..], StreamState::AwaitingNextFile);
        reader.update_files(&cluster.list_streams()[0]);
        assert_reads(&mut reader, &[], StreamState::Finished);

        let files = list_files(cluster.directory.path());
        assert_eq!(files, [cluster.join_path(archive_path)]);
        assert_eq!(fs::read(&files[0]).unwrap(), final_bytes);
    }
}

#[test]
fn reader_leaves_an_open_file_only_once_its_successor_has_an_entry() {
    let cluster = Cluster::new();
    cluster.write_open_log(FIRST_FILE, 0, 1);
    cluster.write_open_log(SECOND_FILE, 0, 0);
    let mut reader = cluster.create_reader();
    assert_reads(&mut reader, &ALL_IDS[..1], StreamState::EndOfOpenFile);
    cluster.write_open_log(FIRST_FILE, 0, 4);
    assert_reads(&mut reader, &ALL_IDS[1..4], StreamState::EndOfOpenFile);

    // After a failed sync, the server repeats the last two entries in the next file.
    cluster.write_closed_log(SECOND_FILE, 2, 10);
    assert_reads(&mut reader, &ALL_IDS[4..], StreamState::AwaitingNextFile);
    assert_eq!((reader.duplicate_count(), reader.remaining_bytes()), (2, 0));
}

/// Writes a file when the path `SECOND_FILE` is first read.
#[derive(Debug)]
struct RacingSource(Mutex<Option<(PathBuf, Vec<u8>)>>);

impl ChunkSource for RacingSource {
    fn read_chunk(&self, file: &Location, offset: u64, max_bytes: usize) -> io::Result<Chunk> {
        if SECOND_FILE.ends_with(file.name())
            && let Some((path, bytes)) = self.0.lock().unwrap().take()
        {
            write_file(&path, bytes);
        }
        StorageSource.read_chunk(file, offset, max_bytes)
    }
}

#[test]
fn entries_appended_just_before_a_roll_are_not_skipped() {
    let cluster = Cluster::new();
    cluster.write_open_log(FIRST_FILE, 0, 1);
    cluster.write_open_log(SECOND_FILE, 4, 10);
    let late_write = (cluster.join_path(FIRST_FILE), cluster.build_log(0, 4, b""));
    let options = Options {
        source: Arc::new(RacingSource(Mutex::new(Some(late_write)))),
        ..Options::default()
    };
    let mut reader = StreamReader::new(&cluster.list_streams()[0], options);
    assert_reads(&mut reader, &ALL_IDS, StreamState::EndOfOpenFile);
}

/// Reports sizes as HDFS does, without a guarantee that they are current.
#[derive(Debug)]
struct LaggingSource;

impl ChunkSource for LaggingSource {
    fn read_chunk(&self, file: &Location, offset: u64, max_bytes: usize) -> io::Result<Chunk> {
        Ok(Chunk {
            is_size_current: false,
            ..StorageSource.read_chunk(file, offset, max_bytes)?
        })
    }
}

#[test]
fn file_of_unknown_size_blocks_the_stream_until_it_closes() {
    let cluster = Cluster::new();
    write_file(&cluster.join_path(FIRST_FILE), "");
    cluster.write_closed_log(SECOND_FILE, 4, 10);
    let options = Options {
        source: Arc::new(LaggingSource),
        ..Options::default()
    };
    let mut reader = StreamReader::new(&cluster.list_streams()[0], options);
    assert_reads(&mut reader, &[], StreamState::Unreadable);
    cluster.write_closed_log(FIRST_FILE, 0, 4);
    assert_reads(&mut reader, &ALL_IDS, StreamState::AwaitingNextFile);
}

#[test]
fn position_survives_a_move_and_a_deleted_file_is_an_error() {
    let cluster = Cluster::new();
    cluster.write_closed_log(FIRST_FILE, 0, 4);
    cluster.write_open_log(SECOND_FILE, 4, 10);
    let mut reader = cluster.create_reader();
    reader.next_entry().unwrap();
    let position = reader.position().unwrap();
    let expected_position = StreamPosition {
        file_name: "h%2C1%2C5.9".into(),
        offset: cluster.offsets[1] as u64,
    };
    assert_eq!(position, expected_position);

    cluster.move_path(FIRST_FILE, "oldWALs/h%2C1%2C5.9");
    let resume =
        || StreamReader::from_position(&cluster.list_streams()[0], &position, Options::default());
    assert_reads(
        &mut resume().unwrap(),
        &ALL_IDS[1..],
        StreamState::EndOfOpenFile,
    );

    let mut reader = cluster.create_reader();
    fs::remove_file(cluster.join_path("oldWALs/h%2C1%2C5.9")).unwrap();
    assert!(matches!(resume().unwrap_err().kind(), ErrorKind::NotFound));
    reader.update_files(&cluster.list_streams()[0]);
    let error = reader.next_entry().unwrap_err();
    assert!(matches!(error.kind(), ErrorKind::NotFound), "{error}");
    reader.skip_file();
    assert_reads(&mut reader, &ALL_IDS[4..], StreamState::EndOfOpenFile);
}

#[test]
fn recreated_region_may_restart_its_sequence_ids() {
    let cluster = Cluster::new();
    cluster.write_closed_log(FIRST_FILE, 0, 10);
    cluster.write_closed_log(SECOND_FILE, 0, 2);
    assert_reads(
        &mut cluster.create_reader(),
        &ALL_IDS,
        StreamState::AwaitingNextFile,
    );

    // Give the repeated OPEN marker a later write time, by raising the last byte of that varint.
    let mut bytes = cluster.build_log(0, 2, b"");
    let time_field = bytes.windows(3).position(|bytes| bytes == b"\x18\x03\x20");
    bytes[time_field.unwrap() + 8] += 1;
    write_file(&cluster.join_path(SECOND_FILE), bytes);
    let expected_ids = [&ALL_IDS[..], &ALL_IDS[..2]].concat();
    assert_reads(
        &mut cluster.create_reader(),
        &expected_ids,
        StreamState::EndOfOpenFile,
    );
}
