//! A seeded, model-based test of the mistakes that an operator makes in a migration of several steps.
//!
//! It checks these invariants after every process, against HBase's own scans:
//!
//! - A process that exits with status 0 has left what it claims.
//! - Every cell that a process removes was deleted in HBase, or is in an undo file that loads.
//! - A process that is refused writes nothing.
//!
//! `HB2BT_SEQUENCES` sets the number of sequences, and `HB2BT_FIRST_SEED` the first seed.

mod breakpoint;
mod cells;
mod chains;
mod claims;
mod environment;
mod generator;
mod invocation;
mod model;
mod outputs;
mod random_sequences;
mod regressions;
mod removals;
mod sequence;
mod step;
