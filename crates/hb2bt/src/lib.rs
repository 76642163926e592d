//! Moves Apache HBase tables into Google Cloud Bigtable from their files, and verifies the copy.
//!
//! Every job reads one or more [`Input`]s under a [`Selection`], with the resources of a [`Job`].
//! Most jobs return a [`Report`] that accounts for each cell. Calls block, and work both inside and
//! outside a tokio runtime. The library prints nothing: notices are `tracing` events.
//!
//! ```
//! use hb2bt::{Input, Job, Selection};
//!
//! # let export = test_support::testdata("snapshots/demo").display().to_string();
//! let inputs = Input::open(&export, &Default::default())?;
//! let report = hb2bt::count(&inputs, &Selection::everything(), &Job::default())?;
//! assert_eq!(report.total.written, 14);
//! # Ok::<(), hb2bt::Error>(())
//! ```
//!
//! Each job is a plan for the executor of [`hb2bt_core`], which also defines the traits for custom
//! sources, transforms and sinks.

mod bigtable;
mod format;
mod job;
pub mod monitoring;
mod sink;
mod source;
mod transform;

pub use bigtable::BigtableOptions;
pub use bigtable::timestamp_mapping::TimestampMapping;
pub use bigtable_sink::GcRule;
pub use format::{TextFormat, format_time, parse_time};
pub use hb2bt_core::{
    CellCounts, CheckpointOptions, Clock, Counters, Error, FamilyProjection, Job, JobId, Location,
    Progress, ProgressSample, Rate, ReplicationLag, Result, RowRange, Selection, Shard,
    SkippedRanges, Stall, Status, SystemClock,
};
pub use hbase_scan::TtlPolicy;
pub use hfile_parse::ZstdDictionary;
pub use hfile_write::{Codec, Encoding, ZstdFraming};
pub use job::*;
pub use sink::diff_writer::DiffWriter;
pub use sink::hash_comparison::Mismatch;
pub use sink::mutation_writer::RateLimitOptions;
pub use sink::row_sizes::RowSize;
pub use source::{Input, InputOptions, TextOptions};
pub use transform::{CompatibilityPolicy, RowKeys};
