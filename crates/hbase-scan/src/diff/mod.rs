//! Finds the rows that can differ between two scans of one table, from the scans' store files.
//!
//! HFiles are immutable. A row can therefore differ only if a file that holds it was added or
//! removed, if its family's settings changed, or if one of its cells expired between the `as_of`
//! times of the two scans.

mod expiry_window;
mod snapshot_diff;
mod store_file_diff;

pub use snapshot_diff::SnapshotDiff;
