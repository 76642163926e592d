//! Merges the chunks of a `ReadRows` response into cells, and asserts that they are well-formed.

use bigtable_fake::Cell;
use tonic::{Code, Status};

use crate::v2;
use crate::v2::read_rows_response::cell_chunk::RowStatus;

#[derive(Default)]
pub struct ReadResult {
    pub messages: Vec<v2::ReadRowsResponse>,
    pub error: Option<Status>,
    /// The cells of the committed rows, in response order.
    pub cells: Vec<Cell>,
    pub ended_mid_row: bool,
    pub reset_count: usize,
}

impl ReadResult {
    /// Merges `messages` into `cells`, as `bigtable.proto` specifies for `ReadRowsResponse`.
    pub fn merge_chunks(&mut self) {
        let mut row: Vec<Cell> = Vec::new();
        let mut value_size = 0;
        for chunk in self.messages.iter().flat_map(|message| &message.chunks) {
            if chunk.row_status == Some(RowStatus::ResetRow(true)) {
                assert!(!std::mem::take(&mut row).is_empty());
                self.reset_count += 1;
                continue;
            }
            if value_size == 0 {
                let last = row.last();
                assert!(chunk.family_name.is_none() || chunk.qualifier.is_some());
                row.push(Cell {
                    row: last.map_or_else(|| chunk.row_key.to_vec(), |last| last.row.clone()),
                    family: chunk
                        .family_name
                        .clone()
                        .unwrap_or_else(|| last.unwrap().family.clone()),
                    qualifier: chunk
                        .qualifier
                        .clone()
                        .unwrap_or_else(|| last.unwrap().qualifier.clone()),
                    timestamp_micros: chunk.timestamp_micros,
                    value: Vec::new(),
                });
            } else {
                assert!(chunk.qualifier.is_none() && chunk.timestamp_micros == 0);
            }
            let value = &mut row.last_mut().unwrap().value;
            value.extend_from_slice(&chunk.value);
            if value_size != 0 && chunk.value_size == 0 {
                assert_eq!(value.len(), value_size);
            }
            value_size = chunk.value_size as usize;
            if chunk.row_status == Some(RowStatus::CommitRow(true)) {
                assert!(self.cells.last().is_none_or(|last| last.row < row[0].row));
                self.cells.append(&mut row);
            }
        }
        self.ended_mid_row = !row.is_empty();
    }

    pub fn code(&self) -> Code {
        self.error.as_ref().map_or(Code::Ok, Status::code)
    }

    /// Asserts that the read succeeded, and returns its cells with families in ascending order.
    pub fn into_sorted_cells(mut self) -> Vec<Cell> {
        assert!(
            self.error.is_none() && !self.ended_mid_row,
            "{:?}",
            self.error
        );
        self.cells
            .sort_by(|a, b| (&a.row, &a.family).cmp(&(&b.row, &b.family)));
        self.cells
    }
}
