//! Bigtable's size and naming limits, and client-side checks against them.

/// Maximum length of a row key.
pub const MAX_ROW_KEY_BYTES: usize = 4 << 10;
/// Maximum length of a column qualifier.
pub const MAX_QUALIFIER_BYTES: usize = 16 << 10;
/// Maximum size of a cell value.
pub const MAX_VALUE_BYTES: usize = 100 << 20;
/// Maximum size of a row: its key length plus [`compute_cell_bytes`] of each cell.
pub const MAX_ROW_BYTES: u64 = 256 << 20;
/// Maximum timestamp. Timestamps are non-negative microseconds, in multiples of 1000.
pub const MAX_TIMESTAMP_MICROS: i64 = i64::MAX / 1000 * 1000;
/// Maximum number of mutations in one `MutateRows` request.
pub const MAX_MUTATIONS_PER_REQUEST: usize = 100_000;
/// Maximum number of split keys of a new table.
pub const MAX_INITIAL_SPLITS: usize = 100;
/// Maximum length of a table id.
pub const MAX_TABLE_ID_BYTES: usize = 50;
/// Maximum length of a column family name.
pub const MAX_FAMILY_BYTES: usize = 64;

/// The Bigtable limit that a row key, cell or row violates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, thiserror::Error)]
pub enum LimitViolation {
    /// The row key is empty or exceeds [`MAX_ROW_KEY_BYTES`].
    #[error("the row key is empty or longer than 4 KiB")]
    RowKey,
    /// The qualifier exceeds [`MAX_QUALIFIER_BYTES`].
    #[error("the qualifier is longer than 16 KiB")]
    Qualifier,
    /// The value exceeds [`MAX_VALUE_BYTES`].
    #[error("the value is larger than 100 MiB")]
    Value,
    /// The timestamp is negative, exceeds [`MAX_TIMESTAMP_MICROS`] or is not a multiple of 1000.
    #[error("the timestamp is negative, too large or not a whole millisecond")]
    Timestamp,
    /// The row exceeds [`MAX_ROW_BYTES`].
    #[error("the row is larger than 256 MiB")]
    Row,
}

/// Checks that `key` has 1 to [`MAX_ROW_KEY_BYTES`] bytes.
#[inline]
pub fn check_row_key(key: &[u8]) -> Result<(), LimitViolation> {
    if key.is_empty() || key.len() > MAX_ROW_KEY_BYTES {
        return Err(LimitViolation::RowKey);
    }
    Ok(())
}

/// Checks the qualifier, timestamp and value of a cell. It does not check the row size.
#[inline]
pub fn check_cell(
    qualifier: &[u8],
    timestamp_micros: i64,
    value: &[u8],
) -> Result<(), LimitViolation> {
    if qualifier.len() > MAX_QUALIFIER_BYTES {
        Err(LimitViolation::Qualifier)
    } else if value.len() > MAX_VALUE_BYTES {
        Err(LimitViolation::Value)
    } else if timestamp_micros < 0 || !timestamp_micros.cast_unsigned().is_multiple_of(1000) {
        Err(LimitViolation::Timestamp)
    } else {
        Ok(())
    }
}

/// Returns the bytes that a cell adds to its row's size. Google publishes no formula, so the
/// family, qualifier, timestamp and value all count.
#[inline]
pub fn compute_cell_bytes(family: &str, qualifier: &[u8], value: &[u8]) -> u64 {
    (family.len() + qualifier.len() + size_of::<i64>() + value.len()) as u64
}

/// Whether `id` is a valid Bigtable table id.
pub fn is_valid_table_id(id: &str) -> bool {
    is_valid_name(id, MAX_TABLE_ID_BYTES)
}

/// Whether `name` is a valid Bigtable column family name.
pub fn is_valid_family_name(name: &str) -> bool {
    is_valid_name(name, MAX_FAMILY_BYTES)
}

fn is_valid_name(name: &str, max_length: usize) -> bool {
    (1..=max_length).contains(&name.len())
        && !name.starts_with(['-', '.'])
        && (name.bytes()).all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}
