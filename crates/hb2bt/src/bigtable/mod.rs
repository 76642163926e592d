//! What sources, transforms, sinks and jobs share about Bigtable.

mod address;
pub(crate) mod gc_rule;
mod instance;
pub(crate) mod monitor;
mod query;
pub(crate) mod reject_reason;
mod replication;
pub(crate) mod timestamp_mapping;

pub(crate) use address::Address;
pub use instance::BigtableOptions;
pub(crate) use instance::{Instance, convert_error};
pub(crate) use query::{find_first_row, query_rows, to_micros_range};
pub(crate) use replication::wait_for_replication;
