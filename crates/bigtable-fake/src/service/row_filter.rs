//! Validates `RowFilter` messages and applies them to the cells of a row.

use std::fmt::Write;
use std::ops::{Bound, RangeBounds, RangeInclusive};

use bytes::Bytes;
use prost::Message;
use regex::bytes::Regex;
use tonic::Status;

use crate::limits::{self, require};
use crate::storage::time_range::{to_inclusive_range, validate_time_range};
use crate::storage::{CellRef, FamilyRules};
use crate::v2::column_range::{EndQualifier, StartQualifier};
use crate::v2::row_filter::Filter as FilterProto;
use crate::v2::{ColumnRange, RowFilter};

static EMPTY_VALUE: Bytes = Bytes::new();

type CellIterator<'a> = Box<dyn Iterator<Item = CellRef<'a>> + 'a>;

pub enum Filter {
    PassAll,
    Chain(Vec<Filter>),
    Interleave(Vec<Filter>),
    FamilyRegex(Regex),
    QualifierRegex(Regex),
    ColumnRange(String, (Bound<Bytes>, Bound<Bytes>)),
    TimestampRange(RangeInclusive<i64>),
    PerColumnLimit(usize),
    PerRowLimit(usize),
    PerRowOffset(usize),
    StripValue,
}

/// Returns NOT_FOUND if `proto` names a family that is not in `families`. A family regex names each
/// of its alternatives that is a literal.
pub fn validate_filter_families(proto: &RowFilter, families: &FamilyRules) -> Result<(), Status> {
    let validate_children = |filters: &[RowFilter]| {
        filters
            .iter()
            .try_for_each(|filter| validate_filter_families(filter, families))
    };
    let names = match &proto.filter {
        Some(FilterProto::Chain(chain)) => return validate_children(&chain.filters),
        Some(FilterProto::Interleave(interleave)) => return validate_children(&interleave.filters),
        Some(FilterProto::ColumnRangeFilter(range)) => vec![range.family_name.clone()],
        Some(FilterProto::FamilyNameRegexFilter(pattern)) if !pattern.contains(['(', '[']) => {
            (pattern.split('|'))
                .filter(|alternative| !alternative.replace("\\.", "").contains('.'))
                .map(|alternative| alternative.replace("\\.", "."))
                .collect()
        }
        _ => return Ok(()),
    };
    let is_missing = |name: &&String| {
        limits::validate_family_name(name).is_ok() && !families.contains_key(*name)
    };
    match names.iter().find(is_missing) {
        Some(name) => Err(Status::not_found(format!(
            "column family {name:?} not found"
        ))),
        None => Ok(()),
    }
}

impl Filter {
    pub fn new(proto: RowFilter) -> Result<Self, Status> {
        limits::check_limit(
            "bytes in a filter",
            proto.encoded_len(),
            limits::MAX_FILTER_BYTES,
        )?;
        Self::from_proto(proto, 0)
    }

    fn from_proto(proto: RowFilter, depth: usize) -> Result<Self, Status> {
        limits::check_limit("nesting depth of a filter", depth, limits::MAX_FILTER_DEPTH)?;
        let parse_children = |filters: Vec<RowFilter>| {
            require!(
                filters.len() >= 2,
                "a chain or interleave must have at least two filters"
            );
            filters
                .into_iter()
                .map(|filter| Self::from_proto(filter, depth + 1))
                .collect()
        };
        let parse_count = |count: i32, minimum: i32| {
            require!(
                count >= minimum,
                "a filter's cell count must be at least {minimum}, but is {count}"
            );
            Ok(count as usize)
        };
        Ok(match proto.filter {
            None | Some(FilterProto::PassAllFilter(true)) => Self::PassAll,
            Some(FilterProto::Chain(chain)) => Self::Chain(parse_children(chain.filters)?),
            Some(FilterProto::Interleave(interleave)) => {
                Self::Interleave(parse_children(interleave.filters)?)
            }
            Some(FilterProto::FamilyNameRegexFilter(pattern)) => {
                require!(
                    !pattern.contains(':'),
                    "family_name_regex_filter must not contain ':'"
                );
                Self::FamilyRegex(compile_regex(pattern.as_bytes())?)
            }
            Some(FilterProto::ColumnQualifierRegexFilter(pattern)) => {
                Self::QualifierRegex(compile_regex(&pattern)?)
            }
            Some(FilterProto::ColumnRangeFilter(range)) => parse_column_range(range)?,
            Some(FilterProto::TimestampRangeFilter(range)) => {
                validate_time_range(range)?;
                Self::TimestampRange(to_inclusive_range(range))
            }
            Some(FilterProto::CellsPerColumnLimitFilter(limit)) => {
                Self::PerColumnLimit(parse_count(limit, 1)?)
            }
            Some(FilterProto::CellsPerRowLimitFilter(limit)) => {
                Self::PerRowLimit(parse_count(limit, 1)?)
            }
            Some(FilterProto::CellsPerRowOffsetFilter(offset)) => {
                Self::PerRowOffset(parse_count(offset, 0)?)
            }
            Some(FilterProto::StripValueTransformer(true)) => Self::StripValue,
            Some(FilterProto::PassAllFilter(false) | FilterProto::StripValueTransformer(false)) => {
                return Err(Status::invalid_argument(
                    "pass_all_filter and strip_value_transformer must be true if set",
                ));
            }
            Some(_) => {
                return Err(Status::unimplemented(
                    "the fake does not implement this kind of RowFilter",
                ));
            }
        })
    }

    pub fn apply<'a>(&'a self, cells: CellIterator<'a>) -> CellIterator<'a> {
        match self {
            Self::PassAll => cells,
            Self::Chain(filters) => filters
                .iter()
                .fold(cells, |cells, filter| filter.apply(cells)),
            Self::Interleave(filters) => {
                let input: Vec<_> = cells.collect();
                let apply_branch =
                    |filter: &'a Self| filter.apply(Box::new(input.clone().into_iter()));
                // As in the service, a cell that passes two branches is returned twice.
                let mut output: Vec<_> = filters.iter().flat_map(apply_branch).collect();
                output.sort_by(CellRef::cmp_response_order);
                Box::new(output.into_iter())
            }
            Self::FamilyRegex(pattern) => {
                let (mut last_family, mut is_match) = ("", false);
                Box::new(cells.filter(move |cell| {
                    if last_family != cell.family {
                        (last_family, is_match) =
                            (cell.family, pattern.is_match(cell.family.as_bytes()));
                    }
                    is_match
                }))
            }
            Self::QualifierRegex(pattern) => {
                Box::new(cells.filter(|cell| pattern.is_match(cell.qualifier)))
            }
            Self::ColumnRange(family, range) => Box::new(
                cells.filter(move |cell| cell.family == family && range.contains(cell.qualifier)),
            ),
            Self::TimestampRange(range) => {
                Box::new(cells.filter(|cell| range.contains(&cell.timestamp)))
            }
            Self::PerColumnLimit(limit) => {
                let (mut previous_column, mut version_count) = (None, 0);
                Box::new(cells.filter(move |cell| {
                    let current_column = (cell.family, cell.qualifier);
                    version_count =
                        if previous_column.replace(current_column) == Some(current_column) {
                            version_count + 1
                        } else {
                            1
                        };
                    version_count <= *limit
                }))
            }
            Self::PerRowLimit(limit) => Box::new(cells.take(*limit)),
            Self::PerRowOffset(offset) => Box::new(cells.skip(*offset)),
            Self::StripValue => Box::new(cells.map(|cell| CellRef {
                value: &EMPTY_VALUE,
                ..cell
            })),
        }
    }
}

fn parse_column_range(range: ColumnRange) -> Result<Filter, Status> {
    limits::validate_family_name(&range.family_name)?;
    let start = range
        .start_qualifier
        .map_or(Bound::Unbounded, |start| match start {
            StartQualifier::StartQualifierClosed(qualifier) => Bound::Included(qualifier),
            StartQualifier::StartQualifierOpen(qualifier) => Bound::Excluded(qualifier),
        });
    let end = range
        .end_qualifier
        .map_or(Bound::Unbounded, |end| match end {
            EndQualifier::EndQualifierClosed(qualifier) => Bound::Included(qualifier),
            EndQualifier::EndQualifierOpen(qualifier) => Bound::Excluded(qualifier),
        });
    Ok(Filter::ColumnRange(range.family_name, (start, end)))
}

/// Compiles `pattern` with Bigtable's RE2 semantics: it matches raw bytes, must match the whole
/// input, and `\C` matches any byte.
fn compile_regex(pattern: &[u8]) -> Result<Regex, Status> {
    let mut translated = String::new();
    let mut bytes = pattern.iter().copied();
    while let Some(byte) = bytes.next() {
        let escaped = if byte == b'\\' { bytes.next() } else { None };
        let _ = match escaped {
            Some(b'C') => write!(translated, "(?s:.)"),
            Some(class) if class.is_ascii_alphanumeric() => {
                write!(translated, "\\{}", class as char)
            }
            Some(literal) => write!(translated, "\\x{literal:02X}"),
            None if byte.is_ascii() => write!(translated, "{}", byte as char),
            None => write!(translated, "\\x{byte:02X}"),
        };
    }
    Regex::new(&format!("(?-u)^(?:{translated})$")).map_err(|_| {
        Status::invalid_argument(
            "the pattern of a family or qualifier filter is not a valid regular expression",
        )
    })
}
