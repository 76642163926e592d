//! HBase's rules for which stored cells a scan returns. `docs/scan-rules.md` describes them.

mod delete_tracker;
mod filter;
mod labels;
mod new_version_tracker;
mod stream;

pub use filter::VisibilityFilter;
pub(crate) use stream::{VisibleCellStream, VisibleCells};
