//! The owned cell type of the library API, and its text format.

use std::fmt;

/// One version of one column of one row.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cell {
    /// The row key.
    pub row: Vec<u8>,
    /// The column family name.
    pub family: String,
    /// The column qualifier.
    pub qualifier: Vec<u8>,
    /// The timestamp in microseconds since the Unix epoch. In a table, it is a multiple of 1,000.
    pub timestamp_micros: i64,
    /// The cell value.
    pub value: Vec<u8>,
}

impl Cell {
    /// Creates a cell. `row`, `qualifier` and `value` accept strings or bytes.
    pub fn new(
        row: impl AsRef<[u8]>,
        family: &str,
        qualifier: impl AsRef<[u8]>,
        timestamp_micros: i64,
        value: impl AsRef<[u8]>,
    ) -> Self {
        Self {
            row: row.as_ref().to_vec(),
            family: family.to_owned(),
            qualifier: qualifier.as_ref().to_vec(),
            timestamp_micros,
            value: value.as_ref().to_vec(),
        }
    }
}

/// Formats the row key, family, qualifier, timestamp in milliseconds and value, separated by tabs.
/// A backslash and each byte outside printable ASCII is escaped as `\xNN`.
impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write_escaped = |bytes: &[u8], formatter: &mut fmt::Formatter<'_>| {
            bytes.iter().try_for_each(|&byte| match byte {
                b' '..=b'~' if byte != b'\\' => fmt::Write::write_char(formatter, byte.into()),
                _ => write!(formatter, "\\x{byte:02X}"),
            })
        };
        write_escaped(&self.row, formatter)?;
        write!(formatter, "\t{}\t", self.family)?;
        write_escaped(&self.qualifier, formatter)?;
        write!(formatter, "\t{}\t", self.timestamp_micros / 1_000)?;
        write_escaped(&self.value, formatter)
    }
}
