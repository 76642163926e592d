//! Parses ImportTsv's column specification.

use std::fmt;
use std::str::FromStr;

use crate::MAX_FAMILY_LEN;

const SPECIAL_COLUMN_NAMES: [&str; 5] = [
    "HBASE_ROW_KEY",
    "HBASE_TS_KEY",
    "HBASE_CELL_TTL",
    "HBASE_CELL_VISIBILITY",
    "HBASE_ATTRIBUTES_KEY",
];

/// The mapping from fields to columns, parsed from an `importtsv.columns` value such as
/// `HBASE_ROW_KEY,d:name,e`.
///
/// A data column is `family:qualifier`, or `family` for the empty qualifier. The special columns
/// are `HBASE_ROW_KEY`, which is required, `HBASE_TS_KEY`, `HBASE_CELL_TTL`,
/// `HBASE_CELL_VISIBILITY` and `HBASE_ATTRIBUTES_KEY`, whose field is ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Columns {
    pub(super) field_count: usize,
    /// Minimum number of fields per line: all fields up to the last special column.
    pub(super) min_field_count: usize,
    pub(super) row_index: usize,
    pub(super) timestamp_index: Option<usize>,
    pub(super) ttl_index: Option<usize>,
    pub(super) visibility_index: Option<usize>,
    /// The data columns, sorted by family and qualifier.
    pub(super) data_columns: Vec<Column>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Column {
    pub family: String,
    pub qualifier: String,
    pub field_index: usize,
}

/// An error from parsing a column specification.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseColumnsError {
    /// The specification has no `HBASE_ROW_KEY`.
    #[error("the columns must include HBASE_ROW_KEY, as in HBASE_ROW_KEY,family:qualifier")]
    MissingRowKey,
    /// The specification has no data column.
    #[error("the columns must include at least one family:qualifier")]
    MissingDataColumn,
    /// A column occurs twice.
    #[error("duplicate column {0:?}")]
    DuplicateColumn(String),
    /// A name starts with `HBASE_` but is not a special column.
    #[error(
        "unknown special column {0:?}, expected one of {names}; append a colon if it is a family",
        names = SPECIAL_COLUMN_NAMES.join(", ")
    )]
    UnknownSpecialColumn(String),
    /// A family name is invalid in HBase.
    #[error(
        "invalid family name in column {0:?}: expected 1 to 127 bytes without a slash, backslash, \
         control character or leading dot"
    )]
    InvalidFamily(String),
}

impl Columns {
    /// Returns whether the specification includes `HBASE_TS_KEY`.
    pub fn has_timestamp(&self) -> bool {
        self.timestamp_index.is_some()
    }

    /// Returns the distinct family names in sorted order.
    pub fn families(&self) -> impl Iterator<Item = &str> {
        self.data_columns
            .chunk_by(|a, b| a.family == b.family)
            .map(|columns| &*columns[0].family)
    }

    /// Returns whether cells can have tags, from a TTL or a visibility column.
    pub fn has_tags(&self) -> bool {
        self.ttl_index.is_some() || self.visibility_index.is_some()
    }
}

impl FromStr for Columns {
    type Err = ParseColumnsError;

    fn from_str(specification: &str) -> Result<Self, ParseColumnsError> {
        let mut special_field_indexes = [None; SPECIAL_COLUMN_NAMES.len()];
        let mut data_columns = Vec::new();
        for (field_index, name) in specification.split(',').map(str::trim).enumerate() {
            match SPECIAL_COLUMN_NAMES
                .iter()
                .position(|candidate| candidate.eq_ignore_ascii_case(name))
            {
                Some(special_index) if special_field_indexes[special_index].is_some() => {
                    return Err(ParseColumnsError::DuplicateColumn(name.into()));
                }
                Some(special_index) => special_field_indexes[special_index] = Some(field_index),
                None => data_columns.push(Column::parse(name, field_index)?),
            }
        }
        let [
            row_index,
            timestamp_index,
            ttl_index,
            visibility_index,
            _attributes_index,
        ] = special_field_indexes;
        let row_index = row_index.ok_or(ParseColumnsError::MissingRowKey)?;
        if data_columns.is_empty() {
            return Err(ParseColumnsError::MissingDataColumn);
        }
        data_columns.sort();
        let is_duplicate =
            |[a, b]: &&[Column; 2]| (&a.family, &a.qualifier) == (&b.family, &b.qualifier);
        if let Some([column, _]) = data_columns.array_windows().find(is_duplicate) {
            return Err(ParseColumnsError::DuplicateColumn(column.to_string()));
        }
        let min_field_count = special_field_indexes
            .into_iter()
            .flatten()
            .fold(row_index, usize::max)
            + 1;
        Ok(Columns {
            field_count: specification.split(',').count(),
            min_field_count,
            row_index,
            timestamp_index,
            ttl_index,
            visibility_index,
            data_columns,
        })
    }
}

impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.family, self.qualifier)
    }
}

impl Column {
    fn parse(name: &str, field_index: usize) -> Result<Self, ParseColumnsError> {
        if name.starts_with("HBASE_") && !name.contains(':') {
            return Err(ParseColumnsError::UnknownSpecialColumn(name.into()));
        }
        let (family, qualifier) = name.split_once(':').unwrap_or((name, ""));
        let is_forbidden = |c: char| c.is_control() || c == '/' || c == '\\';
        if !(1..=MAX_FAMILY_LEN).contains(&family.len())
            || family.starts_with('.')
            || family.contains(is_forbidden)
        {
            return Err(ParseColumnsError::InvalidFamily(name.into()));
        }
        Ok(Column {
            family: family.into(),
            qualifier: qualifier.into(),
            field_index,
        })
    }
}
