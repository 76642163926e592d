//! Tests of HashTable's manifest, partitions and digests.

use std::fs::{self, File};
use std::num::NonZeroUsize;
use std::path::Path;

use hbase_formats::Cell;
use hbase_formats::hash_table::{
    self, Batch, BatchReader, BatchSplitter, BatchWriter, Hasher, Manifest, read_partitions,
    select_partitions, write_partitions,
};
use hfile_parse::CellBlock;
use test_support::testdata;

use crate::{assert_fails, read_reference_scan};

pub struct Output {
    pub manifest: Manifest,
    pub partitions: Vec<Vec<u8>>,
    pub batches: Vec<Batch>,
}

pub fn read_output(directory: &Path) -> Output {
    let open = |name: &str| File::open(directory.join(name)).unwrap();
    let manifest =
        Manifest::parse(&fs::read(directory.join(hash_table::MANIFEST_FILE_NAME)).unwrap())
            .unwrap();
    let data = (0..manifest.hash_files)
        .map(|file_index| open(&hash_table::build_hash_file_paths(file_index)[0]));
    Output {
        batches: data.flat_map(read_batches).collect(),
        partitions: read_partitions(open(hash_table::PARTITIONS_FILE_NAME)).unwrap(),
        manifest,
    }
}

fn read_batches(data: impl std::io::Read) -> Vec<Batch> {
    let mut reader = BatchReader::new(data).unwrap();
    std::iter::from_fn(|| reader.next_batch().unwrap()).collect()
}

/// Asserts that the batches and partitions computed from `table` equal HashTable's output in
/// `directory`, using the scan parameters in its manifest.
pub fn assert_matches_hash_table_output(
    directory: &Path,
    table: &CellBlock,
    region_start_keys: &[&str],
    ignore_timestamps: bool,
) {
    let Output {
        manifest,
        partitions,
        batches,
    } = read_output(directory);
    let is_before_stop = |row: &[u8]| manifest.stop_row.is_empty() || *row < *manifest.stop_row;
    let time_range = manifest.start_time.unwrap_or(0)..manifest.end_time.unwrap_or(i64::MAX);
    let has_family = |family| {
        manifest.families.is_empty()
            || manifest
                .families
                .iter()
                .any(|name| name.as_bytes() == family)
    };
    let selected: Vec<_> = (table.cells())
        .filter(|cell| *cell.row >= *manifest.start_row && is_before_stop(cell.row))
        .filter(|cell| has_family(cell.family) && time_range.contains(&cell.timestamp))
        .collect();
    let columns =
        selected.chunk_by(|a, b| (a.row, a.family, a.qualifier) == (b.row, b.family, b.qualifier));
    let mut cells = columns
        .flat_map(|column| column.iter().take(manifest.versions as usize))
        .peekable();

    let mut starts = vec![&manifest.start_row[..]];
    starts.extend(
        region_start_keys
            .iter()
            .map(|start| start.as_bytes())
            .filter(|&start| *start > *manifest.start_row && is_before_stop(start)),
    );
    let mut actual_batches = Vec::new();
    for (region_index, start) in starts.iter().enumerate() {
        let mut splitter = BatchSplitter::new(start, manifest.batch_size, ignore_timestamps);
        let end = starts.get(region_index + 1);
        while let Some(cell) = cells.next_if(|cell| end.is_none_or(|&end| cell.row < end)) {
            actual_batches.extend(splitter.add(cell));
        }
        actual_batches.push(splitter.finish());
    }
    assert_eq!(actual_batches, batches, "{directory:?}");
    assert_eq!(
        select_partitions(&starts, NonZeroUsize::new(manifest.hash_files)),
        partitions
    );
}

#[test]
fn batches_match_hbase_hash_table() {
    let table = read_reference_scan(&testdata("expected/tools.0.tsv.gz"));
    for name in ["default", "all-versions"] {
        let directory = testdata("tools/hashtable").join(name);
        assert_matches_hash_table_output(&directory, &table, &["row20", "row20+", "row21"], false);
    }
}

#[test]
fn hasher_resets_after_each_batch() {
    let cell = Cell {
        row: b"00",
        family: b"cf",
        qualifier: b"a",
        timestamp: 1_617_828_990,
        value: b"value0",
        ..Cell::default()
    };
    let mut hasher = Hasher::new(false);
    hasher.add(&cell);
    assert_eq!(
        hex::encode(hasher.finish_batch()),
        "6655a91e02d67a2ec19d19a198ade161"
    );
    assert_eq!(
        hex::encode(hasher.finish_batch()),
        "d41d8cd98f00b204e9800998ecf8427e"
    );
}

#[test]
fn partitions_batches_and_manifest_round_trip() {
    let Output {
        manifest,
        partitions,
        batches,
    } = read_output(&testdata("tools/hashtable/all-versions"));
    let written = write_partitions(Vec::new(), &partitions).unwrap();
    assert_eq!(read_partitions(&written[..]).unwrap(), partitions);
    let mut writer = BatchWriter::new(Vec::new(), Vec::new()).unwrap();
    batches
        .iter()
        .for_each(|batch| writer.append(batch).unwrap());
    assert_fails(writer.append(&batches[0]), "out of order");
    assert_eq!(read_batches(&writer.finish().unwrap().0[..]), batches);

    let manifest = Manifest {
        table: "ns:t".into(),
        families: vec![" caf\u{e9} #=\u{1F375}".into(), "b".into()],
        start_row: vec![0, 0xFF],
        stop_row: vec![1],
        start_time: Some(1),
        end_time: Some(2),
        raw_scan: true,
        ignore_timestamps: Some(true),
        ..manifest
    };
    assert_eq!(
        Manifest::parse(&manifest.to_bytes().unwrap()).unwrap(),
        manifest
    );
}

#[test]
fn rejects_invalid_or_unsupported_manifest() {
    let parse = |extra_properties: &str| {
        Manifest::parse(format!("table=t\r\ntargetBatchSize=8000\r\n{extra_properties}").as_bytes())
    };
    assert_eq!(parse("numHashFiles=1").unwrap(), Manifest::new("t"));
    assert_fails(parse(""), "missing property numHashFiles");
    assert_fails(parse("numHashFiles=0"), "invalid value for numHashFiles");
    assert_fails(
        parse("numHashFiles=1\nstartRowHex=row"),
        "invalid value for startRowHex",
    );
    assert_fails(parse("hashAlgorithm=SHA-256"), "only MD5");
    for truncated in [&b"table=caf\xC3"[..], b"\xEF\xBB", b"\xFF\xFEt"] {
        assert_fails(Manifest::parse(truncated), "not UTF-8");
    }
    assert_fails(
        Manifest {
            end_time: Some(0),
            ..Manifest::new("t")
        }
        .to_bytes(),
        "endTimestamp cannot be 0",
    );
    assert_fails(
        Manifest {
            families: vec!["a,b".into()],
            ..Manifest::new("t")
        }
        .to_bytes(),
        "comma",
    );
}
