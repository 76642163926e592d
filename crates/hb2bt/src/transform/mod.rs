//! The transforms between a source and Bigtable.

mod cell_converter;
mod compatibility_policy;
mod row_keys;

pub(crate) use cell_converter::CellConverter;
pub use compatibility_policy::CompatibilityPolicy;
pub use row_keys::RowKeys;
