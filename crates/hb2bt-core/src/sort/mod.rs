//! An external sort of cells into HBase's order, within a job's memory limit.
//!
//! Each thread writes cells to its own [`SortWriter`], which spills sorted runs to a temporary file
//! in `TMPDIR`. [`ExternalSorter::finish`] returns the runs, which readers merge for any row range.
//!
//! ```
//! use hb2bt_core::merge::Merge;
//! use hb2bt_core::sort::ExternalSorter;
//! use hb2bt_core::{Cell, Job, KeyHistogram, MemoryPool, RowRange, SortedRuns};
//!
//! let job = Job::default();
//! let sorter = ExternalSorter::new(&job, 1);
//! let mut writer = sorter.create_writer();
//! for row in [b"b", b"a"] {
//!     writer.write_cell(&Cell { row, family: b"f", ..Cell::default() })?;
//! }
//! writer.finish()?;
//! let runs = sorter.finish(KeyHistogram::default())?;
//!
//! let (rows, memory) = (RowRange::default(), MemoryPool::default().register_consumer());
//! let mut merge = Merge::new(runs.open_runs(&rows, &memory)?, &rows)?;
//! let batch = merge.next_batch()?.unwrap();
//! assert!(batch.cells().map(|cell| cell.row).eq([b"a", b"b"]));
//! # Ok::<(), hb2bt_core::Error>(())
//! ```

mod buffer;
mod large_values;
mod sorter;
mod spill;
mod temp_file;

pub use sorter::{ExternalSorter, SortWriter, SpilledRuns};
