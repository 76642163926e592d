//! Splits rows into `ReadRows` chunks and batches the chunks into messages, regardless of row
//! boundaries.

use bytes::Bytes;
use prost::Message;
use tonic::Status;

use crate::grpc::ResponseStream;
use crate::storage::CellRef;
use crate::v2::ReadRowsResponse;
use crate::v2::read_rows_response::CellChunk;
use crate::v2::read_rows_response::cell_chunk::RowStatus;

const TARGET_MESSAGE_BYTES: usize = 64 << 10;
const MAX_CHUNK_BYTES: usize = 512 << 10;
/// One cell in this many has its value split even if it is small, so that tests with small values
/// cover split values.
const SPLIT_CELL_INTERVAL: usize = 5;

pub struct ChunkWriter<'a> {
    response_stream: &'a mut ResponseStream,
    message: ReadRowsResponse,
    message_bytes: usize,
    cell_count: usize,
    /// Whether each message starts with a row key, which the protocol does not guarantee.
    repeats_row_key: bool,
}

impl<'a> ChunkWriter<'a> {
    pub fn new(response_stream: &'a mut ResponseStream, repeats_row_key: bool) -> Self {
        Self {
            response_stream,
            message: ReadRowsResponse::default(),
            message_bytes: 0,
            cell_count: 0,
            repeats_row_key,
        }
    }

    pub async fn write_row(&mut self, key: &Bytes, cells: &[CellRef<'_>]) -> Result<(), Status> {
        self.write_cells(key, cells, Some(RowStatus::CommitRow(true)))
            .await
    }

    /// Writes the first half of `cells` without committing the row.
    pub async fn write_partial_row(
        &mut self,
        key: &Bytes,
        cells: &[CellRef<'_>],
    ) -> Result<(), Status> {
        self.write_cells(key, &cells[..cells.len().div_ceil(2)], None)
            .await
    }

    pub fn reset_row(&mut self) {
        self.message.chunks.push(CellChunk {
            row_status: Some(RowStatus::ResetRow(true)),
            ..CellChunk::default()
        });
    }

    /// Sends `key`, whose cells were all removed by the filter, as `last_scanned_row_key`.
    pub async fn send_last_scanned_key(&mut self, key: Bytes) -> Result<(), Status> {
        self.flush().await?;
        self.response_stream
            .send(&ReadRowsResponse {
                last_scanned_row_key: key,
                ..Default::default()
            })
            .await
    }

    pub async fn flush(&mut self) -> Result<(), Status> {
        if !self.message.chunks.is_empty() {
            self.response_stream.send(&self.message).await?;
            self.message.chunks.clear();
            self.message_bytes = 0;
        }
        Ok(())
    }

    async fn write_cells(
        &mut self,
        key: &Bytes,
        cells: &[CellRef<'_>],
        final_status: Option<RowStatus>,
    ) -> Result<(), Status> {
        for (index, cell) in cells.iter().enumerate() {
            let mut chunk = build_first_chunk(key, cell, cells[..index].last());
            let mut remaining_value = cell.value.clone();
            let max_length = match self.cell_count % SPLIT_CELL_INTERVAL {
                0 => remaining_value.len().div_ceil(3).min(MAX_CHUNK_BYTES),
                _ => MAX_CHUNK_BYTES,
            };
            self.cell_count += 1;
            while remaining_value.len() > max_length {
                let (value, value_size) = (
                    remaining_value.split_to(max_length),
                    cell.value.len() as i32,
                );
                self.push_chunk(
                    key,
                    CellChunk {
                        value,
                        value_size,
                        ..std::mem::take(&mut chunk)
                    },
                )
                .await?;
            }
            let row_status = final_status.filter(|_| index + 1 == cells.len());
            self.push_chunk(
                key,
                CellChunk {
                    value: remaining_value,
                    row_status,
                    ..chunk
                },
            )
            .await?;
        }
        Ok(())
    }

    async fn push_chunk(&mut self, key: &Bytes, mut chunk: CellChunk) -> Result<(), Status> {
        if self.message_bytes >= TARGET_MESSAGE_BYTES {
            self.flush().await?;
        }
        if self.repeats_row_key && self.message.chunks.is_empty() {
            chunk.row_key = key.clone();
        }
        // Add two bytes of protobuf framing, so that empty chunks also count towards the message
        // size.
        self.message_bytes += chunk.encoded_len() + 2;
        self.message.chunks.push(chunk);
        Ok(())
    }
}

/// Builds the first chunk of `cell`, omitting the row key, family and qualifier that it shares with
/// `previous`.
fn build_first_chunk(key: &Bytes, cell: &CellRef, previous: Option<&CellRef>) -> CellChunk {
    let is_new_family = previous.is_none_or(|previous| previous.family != cell.family);
    let is_new_column =
        is_new_family || previous.is_some_and(|previous| previous.qualifier != cell.qualifier);
    CellChunk {
        row_key: if previous.is_none() {
            key.clone()
        } else {
            Bytes::new()
        },
        family_name: is_new_family.then(|| cell.family.to_owned()),
        qualifier: is_new_column.then(|| cell.qualifier.to_vec()),
        timestamp_micros: cell.timestamp,
        ..CellChunk::default()
    }
}
