//! Scans an HBase snapshot or a set of HFiles, and returns exactly the cells that HBase would return.
//!
//! A [`Table`] is a schema and its store files. A [`Scan`] merges the files of each region, and
//! applies HBase's rules for deletes, versions and TTLs to a [`Selection`].
//!
//! ```
//! use hbase_scan::{Location, Selection, Snapshot, Table};
//!
//! # let export = test_support::testdata("snapshots/demo");
//! let snapshot = Snapshot::open(&Location::from(export.as_path()), "demo")?;
//! let scan = Table::from_snapshot(snapshot, Default::default()).scan(&Selection::everything())?;
//! let mut stream = scan.read_all()?;
//! while let Some(batch) = stream.next_batch()? {
//!     for cell in batch.cells() {
//!         println!("{} has {} bytes", cell.key(), cell.value.len());
//!     }
//! }
//! assert!(stream.stats().visible_count() > 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! A scan is a [`Source`], so many threads can read its row ranges under one [`MemoryPool`]. The
//! `scan_snapshot` example does that with the [`partitioner`] and [`map_parallel`].
//! [`SnapshotDiff`] finds the rows that can differ between two scans, and [`SortedRunsSource`]
//! applies HBase's rules to sorted cells from any other storage.

mod block_stream;
mod damage_locator;
mod diff;
mod error;
mod file_reader;
mod index_sampler;
mod mob;
mod open_hfile;
mod policy;
mod region;
mod row_expiry;
mod salvage;
mod scan;
mod scan_context;
mod scan_stream;
mod sorted_runs;
mod store_file;
mod table;
mod visibility;

pub use diff::SnapshotDiff;
pub use error::{Error, Result};
/// The crate of the pipeline traits, and of the error type that their methods return.
pub use hb2bt_core;
pub use hb2bt_core::{
    BlockStream, CellBatch, CellStream, ChangeSource, FamilyProjection, FilterDecision,
    FilterReason, KeyHistogram, MemoryConsumer, MemoryPool, MemoryReservation, Partition, RowRange,
    RowSet, ScanStats, SelectedFamily, Selection, SortedRuns, Source, map_parallel, partitioner,
};
pub use hb2bt_storage::Location;
pub use hfile_parse::{Cell, CellBlock, CellKind, KeyBoundary, Options, Tag, ZstdDictionary};
pub use open_hfile::StoreFileMetadata;
pub use policy::{ScanPolicy, TtlPolicy};
pub use scan::Scan;
pub use snapshot_manifest::{Family, Snapshot, TableName, TableSchema};
pub use sorted_runs::SortedRunsSource;
pub use table::{StandaloneHFile, Table};
pub use visibility::VisibilityFilter;
