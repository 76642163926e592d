//! Reads a file's blocks sequentially, and resynchronizes after damaged blocks.

use std::ops::Range;

use anyhow::Result;
use hfile_parse::{BlockHeader, Error, ErrorKind};
use serde_json::json;

use crate::index::FlatIndex;
use crate::input_file::{InputFile, add_flag_hint};
use crate::output::Output;

/// A byte range of the file that cannot be read.
pub struct DamagedRange {
    pub range: Range<u64>,
    pub reason: String,
    /// `false` if the range is known to contain no data block.
    pub loses_cells: bool,
}

impl DamagedRange {
    /// Reports the range as a `damaged_block` problem.
    pub fn report(&self, output: &mut Output) -> Result<()> {
        let (offset, size) = (self.range.start, self.range.end - self.range.start);
        let note = if self.loses_cells {
            ""
        } else {
            "; it contains no cells"
        };
        output.report_problem(
            "damaged_block",
            format_args!(
                "the block at byte {offset} is damaged ({size} bytes): {}{note}",
                self.reason
            ),
            json!({ "offset": offset, "size": size, "losesCells": self.loses_cells }),
        )
    }
}

pub struct BlockScanner {
    remaining: Range<u64>,
    /// Loaded when the first damaged block is found.
    index: Option<FlatIndex>,
}

impl BlockScanner {
    pub fn new(input: &mut InputFile, range: Range<u64>) -> Self {
        input.source.start_read_ahead(range.clone());
        Self {
            remaining: range,
            index: None,
        }
    }

    /// Returns the next block's header and the result of `read` for it, or the damaged range at the
    /// current offset. Returns `None` at the end.
    pub fn next_block<T>(
        &mut self,
        input: &mut InputFile,
        read: impl FnOnce(&mut InputFile, &BlockHeader) -> hfile_parse::Result<T>,
    ) -> Result<Option<Result<(BlockHeader, T), DamagedRange>>> {
        if self.remaining.is_empty() {
            return Ok(None);
        }
        let (header, error) = match input
            .reader
            .read_header(&mut input.source, self.remaining.start)
        {
            Err(error) => (None, error),
            Ok(header) => match read(input, &header) {
                Err(error) => (Some(header), error),
                Ok(content) => {
                    self.remaining.start = header.end();
                    return Ok(Some(Ok((header, content))));
                }
            },
        };
        // The file opened successfully, so an unknown encoding or an excessive size also indicates
        // damage.
        if !error.is_damage() && !matches!(error.kind(), ErrorKind::Unsupported(_)) {
            return Err(add_flag_hint(error));
        }
        Ok(Some(Err(self.skip_damaged_range(input, header, &error)?)))
    }

    /// Advances to the next block boundary given by the header, the index or the trailer. It never
    /// searches for a block's magic, because a value could contain those bytes.
    fn skip_damaged_range(
        &mut self,
        input: &mut InputFile,
        header: Option<BlockHeader>,
        error: &Error,
    ) -> Result<DamagedRange> {
        let index = match &mut self.index {
            Some(index) => index,
            empty => empty.insert(FlatIndex::read(input)?),
        };
        let start = self.remaining.start;
        let trailer = &input.trailer;
        let trailer_offsets = [
            trailer.load_on_open_offset,
            trailer.file_info_offset,
            trailer.offset,
        ];
        let candidates = trailer_offsets
            .into_iter()
            .chain(index.find_next_boundary(start));
        let candidates = candidates.chain(header.map(|header| header.end()));
        let end = candidates
            .filter(|&end| end > start)
            .min()
            .unwrap_or(self.remaining.end);
        self.remaining.start = end;

        let loses_cells = index
            .overlaps_data_block(start..end)
            .unwrap_or(match header {
                Some(header) => header.kind.is_data(),
                None => start < trailer.load_on_open_offset,
            });
        let reason = match error.kind() {
            ErrorKind::Damaged(reason) => reason.clone(),
            ErrorKind::Unsupported(description) => format!("{description} is not supported"),
            other => other.to_string(),
        };
        Ok(DamagedRange {
            range: start..end,
            reason,
            loses_cells,
        })
    }
}
