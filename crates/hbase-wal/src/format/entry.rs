//! An entry as a borrowed view into a decoder's buffers.

use std::fmt;

use hfile_parse::Cell;

use super::cell_codec::CellOffsets;
use super::marker::{MARKER_FAMILY, Marker};

/// One atomic batch of one region: cells of any number of rows, a marker, or nothing.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    /// The table: `NAMESPACE:NAME`, or `NAME` in the default namespace.
    pub table: &'a str,
    /// The name of the region's directory.
    pub encoded_region_name: &'a str,
    /// The sequence id, which counts per region. Every cell of the entry has this id.
    pub sequence_id: i64,
    /// The server's clock when it logged the entry, in epoch milliseconds.
    pub write_time_millis: i64,
    /// The event that the entry records, if any.
    pub marker: Option<&'a Marker>,
    /// The number of Phoenix index updates in the entry. They are not among the cells.
    pub index_update_count: usize,
    /// The file offset of the entry's first byte.
    pub offset: u64,
    /// The file offset after the entry's last byte.
    pub end_offset: u64,
    pub(super) cell_offsets: &'a [CellOffsets],
    pub(super) cell_bytes: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Iterates over all cells, including those of `METAFAMILY`, in logged order.
    #[inline]
    pub fn cells(&self) -> impl ExactSizeIterator<Item = Cell<'a>> + Clone + use<'a> {
        let (bytes, sequence_id) = (self.cell_bytes, self.sequence_id);
        (self.cell_offsets.iter()).map(move |offsets| offsets.to_cell(bytes, sequence_id))
    }

    /// Iterates over the cells that HBase adds to the region, in logged order. They are not sorted,
    /// and the last of several cells with equal keys takes precedence.
    #[inline]
    pub fn data_cells(&self) -> impl Iterator<Item = Cell<'a>> + Clone + use<'a> {
        self.cells().filter(|cell| cell.family != MARKER_FAMILY)
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry")
            .field("table", &self.table)
            .field("encoded_region_name", &self.encoded_region_name)
            .field("sequence_id", &self.sequence_id)
            .field("write_time_millis", &self.write_time_millis)
            .field("marker", &self.marker)
            .field("index_update_count", &self.index_update_count)
            .field("offsets", &(self.offset..self.end_offset))
            .field("cells", &Vec::from_iter(self.cells()))
            .finish()
    }
}
