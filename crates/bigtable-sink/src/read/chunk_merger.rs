//! Assembles rows from the cell chunks of `ReadRowsResponse` messages.

use super::row::{CellOffsets, Row};
use crate::wire_format::{FieldValue, read_field};

type Result<T> = std::result::Result<T, &'static str>;

/// A `CellChunk` that borrows from the response message.
#[derive(Default)]
struct Chunk<'a> {
    key: &'a [u8],
    family: Option<&'a [u8]>,
    qualifier: Option<&'a [u8]>,
    timestamp_micros: i64,
    value: &'a [u8],
    value_continues: bool,
    resets_row: bool,
    commits_row: bool,
}

impl<'a> Chunk<'a> {
    fn parse(mut message: &'a [u8]) -> Result<Self> {
        let mut chunk = Self::default();
        while !message.is_empty() {
            match read_field(&mut message)? {
                (1, FieldValue::Bytes(key)) => chunk.key = key,
                (2, FieldValue::Bytes(family)) => chunk.family = Some(parse_wrapper(family)?),
                (3, FieldValue::Bytes(qualifier)) => {
                    chunk.qualifier = Some(parse_wrapper(qualifier)?)
                }
                (4, FieldValue::Varint(timestamp_micros)) => {
                    chunk.timestamp_micros = timestamp_micros.cast_signed()
                }
                (6, FieldValue::Bytes(value)) => chunk.value = value,
                (7, FieldValue::Varint(size)) => chunk.value_continues = size != 0,
                (8, FieldValue::Varint(flag)) => chunk.resets_row = flag != 0,
                (9, FieldValue::Varint(flag)) => chunk.commits_row = flag != 0,
                _ => {}
            }
        }
        Ok(chunk)
    }

    fn has_cell_fields(&self) -> bool {
        !self.key.is_empty()
            || self.family.is_some()
            || self.qualifier.is_some()
            || self.timestamp_micros != 0
            || !self.value.is_empty()
            || self.value_continues
    }
}

/// Returns the content of a `google.protobuf.StringValue` or `BytesValue`.
fn parse_wrapper(mut wrapper: &[u8]) -> Result<&[u8]> {
    let mut content = &[][..];
    while !wrapper.is_empty() {
        if let (1, FieldValue::Bytes(bytes)) = read_field(&mut wrapper)? {
            content = bytes;
        }
    }
    Ok(content)
}

/// The state machine that merges chunks. A row or a value may span several messages.
#[derive(Default)]
pub(super) struct ChunkMerger {
    is_row_open: bool,
    is_value_open: bool,
    /// The current cell. A chunk that omits the family or qualifier inherits it from this cell.
    cell: CellOffsets,
}

impl ChunkMerger {
    pub fn is_row_open(&self) -> bool {
        self.is_row_open
    }

    /// Appends the encoded `chunk` to `row`. Returns true if the chunk commits the row.
    pub fn add_chunk(&mut self, chunk: &[u8], row: &mut Row) -> Result<bool> {
        let chunk = Chunk::parse(chunk)?;
        if chunk.resets_row {
            if !self.is_row_open {
                return Err("reset_row outside a row");
            }
            if chunk.has_cell_fields() {
                return Err("a reset_row chunk has other fields");
            }
            *self = Self::default();
            return Ok(false);
        }
        if !self.is_row_open {
            if chunk.key.is_empty() || chunk.family.is_none() {
                return Err("the first chunk of a row has no row key or no family name");
            }
            row.clear();
            row.key.extend_from_slice(chunk.key);
            self.is_row_open = true;
        } else if !chunk.key.is_empty() && chunk.key != row.key {
            return Err("a new row key precedes commit_row of the previous row");
        }
        if !self.is_value_open {
            self.start_cell(&chunk, row)?;
        } else if chunk.family.is_some() || chunk.qualifier.is_some() {
            return Err("a new cell starts inside a split value");
        }
        row.bytes.extend_from_slice(chunk.value);
        self.is_value_open = chunk.value_continues;
        if !self.is_value_open {
            self.cell.value.end = row.bytes.len();
            row.cells.push(self.cell.clone());
        }
        if chunk.commits_row {
            if self.is_value_open {
                return Err("commit_row inside a split value");
            }
            self.is_row_open = false;
            row.sort_families();
        }
        Ok(chunk.commits_row)
    }

    fn start_cell(&mut self, chunk: &Chunk, row: &mut Row) -> Result<()> {
        if let Some(family) = chunk.family {
            if chunk.qualifier.is_none() {
                return Err("a chunk has a family name but no qualifier");
            }
            if row.cells.is_empty() || family != &row.families.as_bytes()[self.cell.family.clone()]
            {
                let family =
                    str::from_utf8(family).map_err(|_| "a family name is not valid UTF-8")?;
                self.cell.family = row.families.len()..row.families.len() + family.len();
                row.families.push_str(family);
            }
        }
        if let Some(qualifier) = chunk.qualifier {
            self.cell.qualifier = row.bytes.len()..row.bytes.len() + qualifier.len();
            row.bytes.extend_from_slice(qualifier);
        }
        self.cell.timestamp_micros = chunk.timestamp_micros;
        self.cell.value.start = row.bytes.len();
        Ok(())
    }
}

/// Chunk sequences that `bigtable.proto` forbids and `bigtable-fake` never sends.
#[cfg(test)]
mod tests {
    use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::read_rows_response::CellChunk;
    use googleapis_tonic_google_bigtable_v2::google::bigtable::v2::read_rows_response::cell_chunk::RowStatus;
    use prost::Message;

    use super::*;

    fn build_first_chunk(key: &'static str) -> CellChunk {
        CellChunk {
            row_key: key.into(),
            family_name: Some("f".into()),
            qualifier: Some(Vec::new()),
            ..CellChunk::default()
        }
    }

    #[test]
    fn invalid_chunk_sequences_are_rejected() {
        let split_value = CellChunk {
            value_size: 9,
            ..build_first_chunk("r")
        };
        let build_status_chunk = |status| CellChunk {
            row_status: Some(status),
            ..CellChunk::default()
        };
        let commit = Some(RowStatus::CommitRow(true));
        let sequences = [
            vec![build_status_chunk(RowStatus::ResetRow(true))],
            vec![build_status_chunk(RowStatus::CommitRow(true))],
            vec![build_first_chunk("")],
            vec![CellChunk {
                qualifier: None,
                ..build_first_chunk("r")
            }],
            vec![build_first_chunk("r"), build_first_chunk("s")],
            vec![
                build_first_chunk("r"),
                CellChunk {
                    value: "v".into(),
                    ..build_status_chunk(RowStatus::ResetRow(true))
                },
            ],
            vec![split_value.clone(), build_first_chunk("r")],
            vec![CellChunk {
                row_status: commit,
                ..split_value
            }],
        ];
        for chunks in sequences {
            let (mut merger, mut row) = (ChunkMerger::default(), Row::default());
            let (invalid_chunk, valid_chunks) = chunks.split_last().unwrap();
            for chunk in valid_chunks {
                assert_eq!(
                    merger.add_chunk(&chunk.encode_to_vec(), &mut row),
                    Ok(false)
                );
            }
            assert!(
                merger
                    .add_chunk(&invalid_chunk.encode_to_vec(), &mut row)
                    .is_err(),
                "{chunks:?}"
            );
        }
    }

    #[test]
    fn corrupt_chunks_do_not_panic() {
        let mut random = fastrand::Rng::with_seed(1);
        let valid_chunk = CellChunk {
            value: "value".into(),
            row_status: Some(RowStatus::CommitRow(true)),
            ..build_first_chunk("r")
        };
        let (mut merger, mut row, mut error_count) = (ChunkMerger::default(), Row::default(), 0);
        for _ in 0..20_000 {
            let mut bytes = valid_chunk.encode_to_vec();
            let index = random.usize(..bytes.len());
            bytes[index] = random.u8(..);
            match merger.add_chunk(&bytes, &mut row) {
                Ok(is_complete) => assert!(!is_complete || row.cells().last().is_some()),
                Err(_) => (merger, error_count) = (ChunkMerger::default(), error_count + 1),
            }
        }
        assert!(error_count > 1000);
    }
}
