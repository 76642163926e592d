//! Flag groups. Each is defined once, so a flag has the same meaning in every subcommand.

mod bigtable;
mod checkpoint;
mod compatibility;
mod name_mapping;
mod observation;
mod output_path;
mod rate_limit;
mod report;
mod resources;
mod selection;
mod source;
mod text;

pub use bigtable::BigtableFlags;
pub use checkpoint::{CheckpointFlags, StateFlags};
pub use compatibility::{CompatibilityFlags, RejectsFlags};
pub use name_mapping::{NameMappingFlags, parse_rename};
pub use observation::ObservationFlags;
pub use rate_limit::{RateLimitFlags, parse_rate};
pub use report::ReportFlags;
pub use resources::{ResourceFlags, ShardFlags, parse_byte_size};
pub use selection::{
    RowKey, SelectionFlags, parse_family_projection, parse_row_key, parse_timestamp,
};
pub use source::{SourceFlags, TtlPolicyFlag};
pub use text::parse_separator;
