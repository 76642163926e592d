//! Properties that hold for a scan of any table. The `hb2bt` crate compares scans with HBase's.

mod fixtures;
mod moved_files;
mod parallel_scan;
mod partitioning;
mod row_ranges;
mod sorted_runs;
mod visibility_labels;
