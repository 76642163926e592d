//! Integration tests of `hadoop-io`, and their shared helper functions.

mod codec;
mod hadoop_interop;
mod sequence_file;
mod shared;
mod varint;

use hadoop_io::Codec;
use hadoop_io::sequence_file::{Compression, Error, Reader, Writer};

type Records = Vec<(Vec<u8>, Vec<u8>)>;

const WRITABLE_CODECS: [Codec; 6] = [
    Codec::Zlib,
    Codec::Gzip,
    Codec::Snappy,
    Codec::Lz4,
    Codec::Bzip2,
    Codec::Zstd,
];
const BYTES_CLASS: &str = "org.apache.hadoop.io.BytesWritable";

fn create_proptest_config() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// Generates `len` bytes of compressible text without long repetitions.
fn generate_text(len: usize) -> Vec<u8> {
    let words = (0_u64..).flat_map(|n| format!("row {} of many, ", n * n % 9973).into_bytes());
    words.take(len).collect()
}

fn prefix_with_length(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Generates `BytesWritable` records with ascending keys and values of `value_lengths`.
fn generate_records(value_lengths: impl IntoIterator<Item = usize>) -> Records {
    let record = |(index, len)| {
        (
            prefix_with_length(format!("key{index:06}").as_bytes()),
            prefix_with_length(&generate_text(len)),
        )
    };
    value_lengths.into_iter().enumerate().map(record).collect()
}

fn write_records(records: &Records, compression: Compression) -> Vec<u8> {
    let mut writer = Writer::new(Vec::new(), BYTES_CLASS, BYTES_CLASS, compression).unwrap();
    for (key, value) in records {
        writer.append(key, value).unwrap();
    }
    writer.finish().unwrap()
}

fn collect_records(mut reader: Reader<impl std::io::Read>) -> Result<Records, Error> {
    let mut records = Vec::new();
    while let Some(record) = reader.next_record()? {
        records.push((record.key.to_vec(), record.value.to_vec()));
    }
    Ok(records)
}

fn read_records(file: &[u8]) -> Result<Records, Error> {
    collect_records(Reader::new(file)?)
}

/// Reads `file` as the splits delimited by the ascending `split_offsets`.
fn read_in_splits(file: &[u8], split_offsets: &[usize]) -> Result<Records, Error> {
    let header = hadoop_io::sequence_file::Header::read(file)?;
    let bounds = [&[0], split_offsets, &[file.len()]].concat();
    let mut records = Vec::new();
    for &[start, end] in bounds.array_windows() {
        records.extend(collect_records(Reader::from_split(
            &header,
            &file[start..],
            start as u64..end as u64,
        )?)?);
    }
    Ok(records)
}
