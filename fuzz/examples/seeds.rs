//! Writes seed inputs to `fuzz/corpus`, extracted from the files in `testdata/` and in the
//! directories given as arguments.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use hadoop_io::sequence_file::{Compression, Writer};
use hadoop_io::{Codec, Compressor};
use hb2bt_fuzz::{block_flags, snapshot_input_kind, strip_trailer_padding};
use hfile_parse::{BlockKind, HFile};
use test_support::synthetic::{Message, encode_backup_manifest, encode_split_key};
use test_support::{hfile_builder, list_files, repository_path, testdata, write_file};

/// Maximum size of a seed. Mutations of a longer input rarely change a structural byte.
const MAX_SEED_BYTES: usize = 12 << 10;
const MAX_SEEDS_PER_KIND: usize = 4;

/// Writes up to `MAX_SEEDS_PER_KIND` seeds for each fuzz target and kind of input.
#[derive(Default)]
struct SeedWriter {
    /// The number of seeds written for each fuzz target and kind of input.
    seed_counts: HashMap<(&'static str, String), usize>,
}

impl SeedWriter {
    fn add_seed(&mut self, target: &'static str, kind: impl std::fmt::Debug, fragments: &[&[u8]]) {
        let input = fragments.concat();
        let count = self
            .seed_counts
            .entry((target, format!("{kind:?}")))
            .or_default();
        if *count < MAX_SEEDS_PER_KIND && input.len() <= MAX_SEED_BYTES {
            *count += 1;
            let name = format!("fuzz/corpus/{target}/seed-{:08x}", crc32fast::hash(&input));
            write_file(&repository_path(&name), input);
        }
    }

    fn add_codec(&mut self, codec: Codec, compressed: &[u8]) {
        let codec_index = Codec::ALL.iter().position(|&other| other == codec).unwrap();
        self.add_seed(
            "codec",
            (codec, compressed.len().checked_ilog(8)),
            &[&[codec_index as u8], compressed],
        );
    }

    fn add_log(&mut self, bytes: &[u8]) {
        let mut decoder = hbase_wal::Decoder::new("seed", hbase_wal::Options::default());
        decoder.push_bytes(bytes);
        let is_supported = decoder.advance().is_ok();
        let kind = (is_supported, decoder.header(), bytes.len().ilog(4));
        let chunk_size = 16;
        self.add_seed("wal", kind, &[&[chunk_size], bytes]);
    }

    fn add_hfile(&mut self, mut bytes: &[u8]) -> hfile_parse::Result<()> {
        let file = HFile::parse(bytes)?;
        let (trailer, info) = (file.trailer(), file.info());
        let encoding = info.get("DATA_BLOCK_ENCODING");
        let version = (trailer.major_version, trailer.minor_version);
        // Compression hides the block structure from mutations, and the `codec` target covers it,
        // so only uncompressed files are distinguished by version and encoding.
        let uncompressed_format = (trailer.codec == Codec::None).then_some((version, encoding));
        let kind = (
            uncompressed_format,
            trailer.index_levels,
            file.has_checksums(),
        );
        self.add_seed("hfile", kind, &[&strip_trailer_padding(bytes)]);

        let mut reader = file.block_reader()?;
        let header = reader.read_header(&mut bytes, 0)?;
        self.add_codec(
            trailer.codec,
            reader.read_stored_payload(&mut bytes, &header)?,
        );
        let flags = [
            (header.kind == BlockKind::EncodedData, block_flags::ENCODED),
            (info.get("hfile.MAX_TAGS_LEN").is_some(), block_flags::TAGS),
            (
                info.get_bool("hfile.TAGS_COMPRESSED"),
                block_flags::COMPRESSED_TAGS,
            ),
            (
                info.get_i64("KEY_VALUE_VERSION") == Some(1),
                block_flags::SEQUENCE_IDS,
            ),
        ];
        let flags: u8 = flags
            .iter()
            .filter(|(is_set, _)| *is_set)
            .map(|(_, flag)| flag)
            .sum();
        let payload = reader.read_payload(&mut bytes, &header)?;
        self.add_seed(
            "data_block",
            (flags, encoding),
            &[&[flags], &payload[..payload.len().min(MAX_SEED_BYTES - 1)]],
        );
        Ok(())
    }

    fn add_file(&mut self, path: &Path) {
        let bytes = fs::read(path).unwrap();
        let name = path.file_name().unwrap().to_string_lossy();
        let input_kind = match &*name {
            "data.manifest" => snapshot_input_kind::MANIFEST,
            ".snapshotinfo" => snapshot_input_kind::DESCRIPTION,
            ".regioninfo" => snapshot_input_kind::REGION_INFO,
            ".backup.manifest" => return self.add_seed("backup", "real", &[&bytes]),
            _ if name.starts_with(".tableinfo") => snapshot_input_kind::SCHEMA,
            _ if name == "manifest" || bytes.starts_with(b"SEQ") => {
                // The SequenceFile header contains the key class, the value class and the codec.
                let header = &bytes[..bytes.len().min(100)];
                return self.add_seed("tool_output", header, &[&bytes]);
            }
            _ if bytes.starts_with(hbase_wal::MAGIC) => return self.add_log(&bytes),
            "input.tsv" => {
                return self.add_seed(
                    "text",
                    "real",
                    &[b"\0\tHBASE_ROW_KEY,d:name,d:note,e\n", &bytes],
                );
            }
            _ => return drop(self.add_hfile(&bytes)),
        };
        let has_links = bytes.contains(&b'=');
        self.add_seed(
            "snapshot",
            (input_kind, has_links, bytes.len() / 1000),
            &[&[input_kind], &bytes],
        );
    }

    fn add_synthetic_tool_files(&mut self) {
        let columns = b"HBASE_ROW_KEY,HBASE_TS_KEY,HBASE_CELL_TTL,HBASE_CELL_VISIBILITY,d:a,e\n";
        let file =
            "\u{feff}row,time,ttl,label,a,e\r\n\r\nr,1,2,x&y,\"a\n\"\"b\",compressor\rs,3,,,d\n";
        for flags in [0, 0b0_11_11, 0b1_10_10] {
            self.add_seed("text", flags, &[&[flags, b','], columns, file.as_bytes()]);
        }

        // An Export record in HBase 0.94's format, in which each field has a length prefix.
        let prefix_length = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
        let key = b"\0\x01r\x01fq\0\0\0\0\0\0\0\x07\x04";
        let cell = [&[0, 0, 0, key.len() as u8, 0, 0, 0, 1][..], key, b"v"].concat();
        let [key_class, value_class] = ["io.ImmutableBytesWritable", "client.Result"]
            .map(|class| format!("org.apache.hadoop.hbase.{class}"));
        for compression in [Compression::None, Compression::Block(Codec::Snappy)] {
            let mut file = Writer::new(Vec::new(), &key_class, &value_class, compression).unwrap();
            file.append(&prefix_length(b"r"), &prefix_length(&prefix_length(&cell)))
                .unwrap();
            self.add_seed("tool_output", compression, &[&file.finish().unwrap()]);
        }
    }

    /// Adds seeds for the formats that have no file in `testdata/`.
    fn add_synthetic_inputs(&mut self) {
        for version in [(2, 0), (2, 1), (2, 2), (3, 3)] {
            let has_protobuf_file_info = version >= (2, 2);
            let file = hfile_builder::HFileBuilder {
                version,
                has_protobuf_file_info,
                ..hfile_builder::HFileBuilder::from_rows("ab cd e")
            };
            self.add_hfile(&file.build().bytes).unwrap();
        }
        for codec in Codec::ALL {
            let mut compressed = Vec::new();
            if Compressor::new(codec)
                .and_then(|mut compressor| {
                    compressor.compress(&b"a cell, ".repeat(9), &mut compressed)
                })
                .is_ok()
            {
                self.add_codec(codec, &compressed);
            }
        }
        self.add_synthetic_tool_files();
        let full_image = encode_backup_manifest(1, &["t", "ns:u"], &[]);
        let increment = encode_backup_manifest(2, &["t"], &[&full_image]);
        self.add_seed("backup", "synthetic", &[&increment]);
        let key = encode_split_key(b"m");
        let reference = Message::default().bytes(1, &key).number(2, 1);
        self.add_seed(
            "snapshot",
            "reference",
            &[&[snapshot_input_kind::REFERENCE], b"PBUF", &reference.0],
        );
        self.add_seed(
            "snapshot",
            "reference",
            &[&[snapshot_input_kind::REFERENCE, 1, 13], &key],
        );
        for name in ["0a_SeqId_1_.1bc", "ns=t.u-v=1b-0a", "t=1b-0a.2cd"] {
            self.add_seed(
                "snapshot",
                "name",
                &[&[snapshot_input_kind::FILE_NAME], name.as_bytes()],
            );
        }
    }
}

fn main() {
    let mut writer = SeedWriter::default();
    writer.add_synthetic_inputs();
    let checksum = crc32fast::hash(b"data").to_be_bytes();
    writer.add_seed(
        "checksum_file",
        (),
        &[b"\x08\x05datadatacrc\0\0\0\0\x04", &checksum, &checksum],
    );
    writer.add_seed(
        "rejects_line",
        (),
        &[&[8], br#"some text \\x00\"\u005cx41\ud83d\ude00 more text"#],
    );
    let directories = [testdata("")]
        .into_iter()
        .chain(std::env::args_os().skip(1).map(PathBuf::from));
    let mut files = Vec::from_iter(directories.flat_map(|directory| list_files(&directory)));
    files.retain(|path| !path.starts_with(testdata("generator")));
    files.sort_by_cached_key(|path| path.metadata().unwrap().len());
    for path in files {
        writer.add_file(&path);
    }
}
