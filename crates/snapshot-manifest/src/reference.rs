//! Reference files, through which a region reads half of a parent's HFile after a split or merge.

use crate::end_key::is_before_end_key;
use crate::parse_error::{ParseError, bail_parse};
use crate::proto;

/// The suffix of a split key after the row: an empty family, the maximum timestamp and the maximum
/// key type.
const FIRST_ON_ROW_SUFFIX: [u8; 10] = [0, 0x7F, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF];

const RANGE_TOP: i32 = 0;
const RANGE_BOTTOM: i32 = 1;

/// The half of an HFile that a reference file selects, with the split row.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum SplitReference {
    /// The split row and all later rows. HBase adds 1 to the sequence id of such a file.
    Top(Vec<u8>),
    /// The rows before the split row.
    Bottom(Vec<u8>),
}

impl SplitReference {
    pub(crate) fn from_proto(reference: &proto::Reference) -> Result<Self, ParseError> {
        let key = reference.split_key.strip_suffix(&FIRST_ON_ROW_SUFFIX);
        let row = match key.and_then(|key| key.split_first_chunk()) {
            Some((length, row)) if usize::from(u16::from_be_bytes(*length)) == row.len() => row,
            _ => bail_parse!("the split key is not the first key of a row"),
        };
        match reference.range {
            Some(RANGE_TOP) => Ok(Self::Top(row.to_vec())),
            Some(RANGE_BOTTOM) => Ok(Self::Bottom(row.to_vec())),
            _ => bail_parse!("the reference range is neither top nor bottom"),
        }
    }

    /// Returns whether the selected half overlaps the row range `start..end`. A split or merge
    /// never creates a reference that lies outside its region.
    pub(crate) fn overlaps(&self, start: &[u8], end: &[u8]) -> bool {
        match self {
            Self::Top(row) => is_before_end_key(row, end),
            Self::Bottom(row) => start < &row[..],
        }
    }
}

/// Parses the contents of a reference file.
pub(crate) fn parse_reference_file(bytes: &[u8]) -> Result<proto::Reference, ParseError> {
    if let Some(message) = bytes.strip_prefix(proto::MAGIC) {
        return proto::decode(message);
    }
    // The format before HBase 0.96 is a boolean, the key length as a Hadoop vlong, and the key. The
    // length needs at most two bytes. It is skipped here because `SplitReference::from_proto`
    // validates the row length inside the key.
    let (is_top, key) = match bytes {
        [is_top, 0..0x80, key @ ..]
        | [is_top, 0x8F, _, key @ ..]
        | [is_top, 0x8E, _, _, key @ ..] => (*is_top != 0, key),
        _ => bail_parse!("invalid reference file format"),
    };
    Ok(proto::Reference {
        split_key: key.to_vec(),
        range: Some(if is_top { RANGE_TOP } else { RANGE_BOTTOM }),
    })
}
