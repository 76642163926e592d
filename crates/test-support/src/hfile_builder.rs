//! Builds small HFiles byte by byte: format versions that no available HBase release writes, and
//! invalid files.
//!
//! The builder follows the HFile specification and shares no code with `hfile-parse` or
//! `hfile-write`.

use crate::synthetic::Message;

/// A cell of type Put.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Put {
    /// The row key.
    pub row: String,
    /// The column family. The qualifier is `q` and the timestamp 1000.
    pub family: &'static str,
    /// The cell value.
    pub value: Vec<u8>,
    /// The encoded tags. Only HFile version 3 stores tags.
    pub tags: Vec<u8>,
}

impl Put {
    /// Creates a cell in family `f` whose value is `v-` followed by `row`.
    pub fn new(row: impl Into<String>) -> Self {
        let row = row.into();
        let value = format!("v-{row}").into();
        Self {
            row,
            family: "f",
            value,
            tags: Vec::new(),
        }
    }

    fn encode_key(&self) -> Vec<u8> {
        let (row, family) = (self.row.as_bytes(), self.family.as_bytes());
        let row_length = (row.len() as u16).to_be_bytes();
        [
            &row_length,
            row,
            &[family.len() as u8],
            family,
            b"q",
            &1000_i64.to_be_bytes(),
            &[4],
        ]
        .concat()
    }
}

/// Describes an uncompressed HFile with a single-level block index.
#[derive(Clone)]
pub struct HFileBuilder {
    /// The major and minor format version.
    pub version: (u8, u8),
    /// The cells of each data block.
    pub blocks: Vec<Vec<Put>>,
    /// Whether the file info block is encoded as protobuf instead of Writables.
    pub has_protobuf_file_info: bool,
    /// Whether each cell ends with the sequence id 256.
    pub has_sequence_ids: bool,
    /// Whether the checksum type is CRC32, rather than NULL.
    pub has_checksums: bool,
    /// The name of the Java comparator class, which is stored in the trailer.
    pub comparator: &'static str,
    /// File info entries that are appended to the default entries and can override them.
    pub extra_file_info: Vec<(&'static str, Vec<u8>)>,
    /// Keys that replace the index keys of the first `index_keys.len()` data blocks.
    pub index_keys: Vec<Vec<u8>>,
    /// Whether the trailer has an encryption key.
    pub is_encrypted: bool,
}

/// An HFile that [`HFileBuilder`] has encoded.
#[derive(Default)]
pub struct EncodedHFile {
    /// The file offset of `bytes`. It is 0 unless [`HFileBuilder::build_tail`] built the file.
    pub start_offset: usize,
    /// The file's contents from `start_offset` to the end.
    pub bytes: Vec<u8>,
    /// The file offset of each block: the data blocks, the two root indexes, then the file info.
    pub block_offsets: Vec<usize>,
}

impl HFileBuilder {
    /// Creates a version 3.3 file from `layout`, in which each whitespace-separated token is a data
    /// block and each character is a row key.
    pub fn from_rows(layout: &str) -> Self {
        let block = |row_keys: &str| row_keys.chars().map(Put::new).collect();
        Self {
            version: (3, 3),
            blocks: layout.split_whitespace().map(block).collect(),
            has_protobuf_file_info: true,
            has_sequence_ids: true,
            has_checksums: true,
            comparator: "org.apache.hadoop.hbase.KeyValue$KeyComparator",
            extra_file_info: Vec::new(),
            index_keys: Vec::new(),
            is_encrypted: false,
        }
    }

    /// Encodes the whole file.
    pub fn build(&self) -> EncodedHFile {
        let mut file = EncodedHFile::default();
        let mut index = Vec::new();
        let mut last_data_offset = -1;
        for (block_index, cells) in self.blocks.iter().enumerate() {
            let payload: Vec<u8> = cells
                .iter()
                .flat_map(|cell| self.encode_cell(cell))
                .collect();
            last_data_offset =
                self.append_block(&mut file, b"DATABLK*", last_data_offset, &payload);
            index.extend(last_data_offset.to_be_bytes());
            index.extend((file.bytes.len() as i32 - last_data_offset as i32).to_be_bytes());
            index.extend(prefix_with_length(
                self.index_keys
                    .get(block_index)
                    .unwrap_or(&cells[0].encode_key()),
            ));
        }
        self.append_metadata(file, &index, last_data_offset)
    }

    /// Encodes only the load-on-open section and the trailer, as if each data block had
    /// `block_bytes` bytes. That is sufficient to plan partitions.
    pub fn build_tail(&self, block_bytes: u32) -> EncodedHFile {
        let mut index = Vec::new();
        let compute_offset = |block_index: usize| block_index as i64 * i64::from(block_bytes);
        for (block_index, cells) in self.blocks.iter().enumerate() {
            index.extend(compute_offset(block_index).to_be_bytes());
            index.extend(block_bytes.to_be_bytes());
            index.extend(prefix_with_length(&cells[0].encode_key()));
        }
        let file = EncodedHFile {
            start_offset: compute_offset(self.blocks.len()) as usize,
            ..EncodedHFile::default()
        };
        self.append_metadata(file, &index, compute_offset(self.blocks.len() - 1))
    }

    fn append_metadata(
        &self,
        mut file: EncodedHFile,
        index: &[u8],
        last_data_offset: i64,
    ) -> EncodedHFile {
        let root_index_offset = self.append_block(&mut file, b"IDXROOT2", -1, index);
        self.append_block(&mut file, b"IDXROOT2", root_index_offset, &[]);
        let file_info_offset =
            self.append_block(&mut file, b"FILEINF2", -1, &self.encode_file_info());
        file.bytes.extend(self.encode_trailer(
            file_info_offset,
            root_index_offset,
            last_data_offset,
        ));
        file
    }

    fn encode_cell(&self, cell: &Put) -> Vec<u8> {
        let key = cell.encode_key();
        let lengths = [key.len(), cell.value.len()].map(|length| (length as i32).to_be_bytes());
        let mut bytes = [lengths.as_flattened(), &key, &cell.value].concat();
        if self.version.0 == 3 {
            bytes.extend((cell.tags.len() as u16).to_be_bytes());
            bytes.extend(&cell.tags);
        }
        if self.has_sequence_ids {
            bytes.extend([0x8E, 1, 0]);
        }
        bytes
    }

    /// Appends a block to `file` and returns the block's offset.
    fn append_block(
        &self,
        file: &mut EncodedHFile,
        magic: &[u8],
        previous_offset: i64,
        payload: &[u8],
    ) -> i64 {
        const BYTES_PER_CHECKSUM: usize = 64;
        let encode_int = |number: usize| (number as i32).to_be_bytes();
        let has_checksum_slots = self.version != (2, 0);
        let checksummed_bytes = 33 + payload.len();
        let checksum_count = if has_checksum_slots {
            checksummed_bytes.div_ceil(BYTES_PER_CHECKSUM)
        } else {
            0
        };
        let mut block = [
            magic,
            &encode_int(payload.len() + 4 * checksum_count),
            &encode_int(payload.len()),
            &previous_offset.to_be_bytes(),
        ]
        .concat();
        if has_checksum_slots {
            block.push(self.has_checksums.into());
            block.extend(
                [
                    encode_int(BYTES_PER_CHECKSUM),
                    encode_int(checksummed_bytes),
                ]
                .as_flattened(),
            );
        }
        block.extend(payload);
        let compute_checksum = |slice| {
            if self.has_checksums {
                crc32fast::hash(slice)
            } else {
                0
            }
        };
        let checksums = block
            .chunks(BYTES_PER_CHECKSUM)
            .take(checksum_count)
            .map(compute_checksum);

        let offset = file.start_offset + file.bytes.len();
        file.block_offsets.push(offset);
        file.bytes.extend(&block);
        file.bytes.extend(checksums.flat_map(u32::to_be_bytes));
        offset as i64
    }

    fn encode_file_info(&self) -> Vec<u8> {
        let last_key = self.blocks.iter().flatten().last().map(Put::encode_key);
        let mut entries = Vec::from_iter(last_key.map(|key| ("hfile.LASTKEY", key)));
        if self.has_sequence_ids {
            entries.push(("KEY_VALUE_VERSION", vec![0, 0, 0, 1]));
        }
        if self.version.0 == 3 {
            entries.push(("hfile.MAX_TAGS_LEN", vec![0; 4]));
        }
        entries.extend(self.extra_file_info.iter().cloned());
        if self.has_protobuf_file_info {
            let message = entries
                .iter()
                .fold(Message::default(), |message, (key, value)| {
                    message.bytes(1, Message::default().bytes(1, key).bytes(2, value))
                });
            return [b"PBUF".to_vec(), message.into_delimited()].concat();
        }
        let mut bytes = (entries.len() as i32).to_be_bytes().to_vec();
        for (key, value) in entries {
            bytes.extend(
                [
                    prefix_with_length(key.as_bytes()),
                    vec![0],
                    prefix_with_length(&value),
                ]
                .concat(),
            );
        }
        bytes
    }

    fn encode_trailer(
        &self,
        file_info_offset: i64,
        root_index_offset: i64,
        last_data_offset: i64,
    ) -> Vec<u8> {
        const NO_COMPRESSION: i64 = 2;
        let cell_count = self.blocks.iter().flatten().count() as i64;
        // Each tuple is a protobuf field number, the field's width in the fixed-size trailer, and
        // its value. The tuples are in the order of the fixed-size trailer.
        let fields = [
            (1, 8, file_info_offset),
            (2, 8, root_index_offset),
            (5, 4, self.blocks.len() as i64),
            (3, 8, 0),
            (6, 4, 0),
            (4, 8, 0),
            (7, 8, cell_count),
            (12, 4, NO_COMPRESSION),
            (8, 4, 1),
            (9, 8, last_data_offset.min(0)),
            (10, 8, last_data_offset),
        ];
        let mut trailer = b"TRABLK\"$".to_vec();
        if self.version < (2, 2) {
            for (_, width, value) in fields {
                trailer.extend(&value.to_be_bytes()[8 - width..]);
            }
            trailer.extend(self.comparator.as_bytes());
        } else {
            let mut body = Message::default().bytes(11, self.comparator);
            for (number, _, value) in fields {
                body = body.number(number, value as u64);
            }
            if self.is_encrypted {
                body = body.bytes(13, "a wrapped key");
            }
            trailer.extend(body.into_delimited());
        }
        trailer.resize(
            match self.version.0 {
                1 => 60,
                2 => 212,
                _ => 4096,
            } - 4,
            0,
        );
        trailer.extend([self.version.1, 0, 0, self.version.0]);
        trailer
    }
}

fn prefix_with_length(bytes: &[u8]) -> Vec<u8> {
    assert!(
        bytes.len() < 128,
        "a length of {} needs a multi-byte vint, which is not implemented",
        bytes.len()
    );
    [&[bytes.len() as u8], bytes].concat()
}
