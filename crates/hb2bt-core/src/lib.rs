//! The pipeline that every hb2bt job runs on. It knows no input or output format and no service.
//!
//! ```text
//! TableProvider ─ Source ─ partitions ─┐
//!                                      ├─ Transform ─ Sink
//!        ChangeSource ─ changed rows ──┘
//! ```
//!
//! A [`TableProvider`] describes a table and creates a [`Source`] for a [`Selection`]. A [`JobPlan`]
//! combines sources with their [`Transform`]s and [`Checkpoint`]s. [`execute_plan`] splits the plan
//! into [`Task`]s and streams each task's [`CellBatch`]es into a [`Sink`]. The executor owns
//! partitioning, memory, progress, cancellation, checkpoints and [`CellCounts`], so a new source,
//! transform or sink gets all of them.
//!
//! `tests/custom_pipeline` implements one of each, and runs them sharded and resumed.

mod batch;
mod checkpoint;
mod clock;
mod column_tracker;
mod counts;
mod diff;
mod dispatch;
mod error;
mod executor;
mod fingerprint;
mod histogram;
mod job;
mod lock;
mod memory;
pub mod merge;
pub mod partitioner;
mod plan;
mod progress;
mod progress_sample;
mod progress_sampler;
mod provider;
mod rate;
mod reject;
mod row_range;
mod scan_stats;
mod selection;
mod service_monitor;
mod shard;
mod sink;
mod skipped_ranges;
pub mod sort;
mod source;
mod source_fingerprint;
pub mod stored_format;
mod task;
mod transform;

pub use batch::CellBatch;
pub use checkpoint::{
    Checkpoint, CheckpointOptions, CheckpointState, CheckpointValidity, CheckpointWriter,
    ResumeOutcome, SentinelCell, TaskResult,
};
pub use clock::{Clock, SystemClock};
pub use column_tracker::ColumnTracker;
pub use counts::{CellCounts, Counters, RowCounter};
pub use diff::{DiffCell, DiffPair, DiffVisitor, Differ, RowCursor};
pub use dispatch::{map_io, map_parallel, map_parallel_with_state};
pub use error::{Error, Result};
pub use executor::{check_files, execute_plan, execute_plan_with};
pub use fingerprint::compute_fingerprint;
pub use hb2bt_storage::Location;
pub use hfile_parse::{Cell, CellBlock, CellHeader, CellKind, KeyBoundary, Tag};
pub use histogram::{KeyHistogram, RowSample};
pub use job::Job;
pub use lock::{DirectoryLock, LockHolder, LockRequest, ProcessId, list_lock_holders};
pub use memory::{MemoryConsumer, MemoryPool, MemoryReservation};
pub use merge::{BlockStream, SortedRuns};
pub use plan::{JobPlan, TablePlan, TableSpec};
pub use progress::{JobId, PhaseGuard, Progress, ProgressCounter};
pub use progress_sample::{ProgressSample, ReplicationLag, Stall, Status};
pub use provider::{
    Capabilities, ConsistencyWarning, FileInventory, FileStats, RetentionPolicy, TableMetadata,
    TableProvider,
};
pub use rate::Rate;
pub use reject::{RejectReason, RejectedRows};
pub use row_range::{RowRange, RowSet};
pub use scan_stats::{FilterDecision, FilterReason, ScanStats};
pub use selection::{FamilyProjection, SelectedFamily, Selection};
pub use service_monitor::{ServiceMonitor, ServiceStats};
pub use shard::Shard;
pub use sink::{Acknowledger, PartitionWriter, Sink, SinkRequirements, TaskOrder};
pub use skipped_ranges::SkippedRanges;
pub use snapshot_manifest::{Family, TableName, TableSchema};
pub use source::{CellStream, ChangeSource, Partition, Source};
pub use source_fingerprint::SourceFingerprint;
pub use task::Task;
pub use transform::{Operator, OperatorOutput, Transform, TransformChain};
