//! The key of an entry: HBase's `WALKey` message.
//!
//! | Field | Contents | Dictionary |
//! |---|---|---|
//! | 1 | The encoded region name | region |
//! | 2 | The table name | table |
//! | 3 | The sequence id | |
//! | 4 | The write time | |
//! | 6 | Replication scopes, each with a family in field 1 | family |
//! | 7 | The number of cells | |
//! | 12 | Attributes, each with a value in field 2 | table |
//!
//! Scopes and attributes are decoded only because they change the dictionaries. The message is
//! parsed without `prost`, which would allocate for each entry, and many entries have one cell.

use super::dictionary::{Dictionaries, Dictionary};
use super::input::{Input, ParseError, ParseResult, parse_complete};

/// Maximum length of a region or table name. Both are directory names in HBase.
const MAX_NAME_BYTES: usize = 512;

/// The decoded key. Its strings are reused for the next entry.
#[derive(Default)]
pub(super) struct EntryKey {
    pub encoded_region_name: String,
    pub table: String,
    pub sequence_id: i64,
    pub write_time_millis: i64,
    pub cell_count: usize,
}

enum FieldValue<'a> {
    Varint(u64),
    Bytes(&'a [u8]),
}

impl EntryKey {
    /// Replaces this key with the one serialized in `message`.
    pub fn decode_message(
        &mut self,
        message: &[u8],
        mut dictionaries: Option<&mut Dictionaries>,
    ) -> ParseResult<()> {
        let (mut region, mut table, mut sequence_id, mut write_time) = (None, None, None, None);
        let mut cell_count = 0;
        for_each_field(message, |number, value| {
            match (number, value, dictionaries.as_deref_mut()) {
                (1, FieldValue::Bytes(field), dictionaries) => {
                    let dictionary = dictionaries.map(|all| &mut all.region);
                    read_name(field, dictionary, &mut self.encoded_region_name)?;
                    region = Some(());
                }
                (2, FieldValue::Bytes(field), dictionaries) => {
                    let dictionary = dictionaries.map(|all| &mut all.table);
                    read_name(field, dictionary, &mut self.table)?;
                    table = Some(());
                }
                (3, FieldValue::Varint(value), _) => sequence_id = Some(value as i64),
                (4, FieldValue::Varint(value), _) => write_time = Some(value as i64),
                (6, FieldValue::Bytes(scope), Some(dictionaries)) => {
                    skip_nested_item(scope, 1, &mut dictionaries.family)?;
                }
                (7, FieldValue::Varint(value), _) => cell_count = value,
                (12, FieldValue::Bytes(attribute), Some(dictionaries)) => {
                    skip_nested_item(attribute, 2, &mut dictionaries.table)?;
                }
                _ => {}
            }
            Ok(())
        })?;
        (self.sequence_id, self.write_time_millis) =
            (region.and(table).and(sequence_id).zip(write_time)).ok_or_else(|| {
                ParseError::damaged("the entry's key lacks a region, table, sequence id or time")
            })?;
        self.cell_count = usize::try_from(cell_count).unwrap_or(usize::MAX);
        Ok(())
    }
}

fn for_each_field<'a>(
    message: &'a [u8],
    mut visit: impl FnMut(u64, FieldValue<'a>) -> ParseResult<()>,
) -> ParseResult<()> {
    parse_complete(message, "the entry's key", |input: &mut Input<'a>| {
        while !input.is_empty() {
            let tag = input.read_varint()?;
            match tag & 7 {
                0 => visit(tag >> 3, FieldValue::Varint(input.read_varint()?))?,
                2 => visit(tag >> 3, FieldValue::Bytes(input.read_delimited()?))?,
                1 => _ = input.read_bytes(8)?,
                5 => _ = input.read_bytes(4)?,
                wire_type => {
                    return Err(ParseError::damaged(format!(
                        "the entry's key has a field of protobuf wire type {wire_type}"
                    )));
                }
            }
        }
        Ok(())
    })
}

fn decompress_field<'a>(field: &[u8], dictionary: &'a mut Dictionary) -> ParseResult<&'a [u8]> {
    parse_complete(field, "a compressed field of the entry's key", |input| {
        dictionary.read_item(input)
    })
}

fn read_name(
    field: &[u8],
    dictionary: Option<&mut Dictionary>,
    name: &mut String,
) -> ParseResult<()> {
    let bytes = dictionary.map_or(Ok(field), |dictionary| decompress_field(field, dictionary))?;
    // Consecutive entries often have the same name, which is then already validated.
    if !bytes.is_empty() && bytes == name.as_bytes() {
        return Ok(());
    }
    let text = str::from_utf8(bytes).ok().filter(|text| is_file_name(text));
    let text = text.ok_or_else(|| {
        ParseError::damaged("the entry's region name or table name is not a valid name")
    })?;
    text.clone_into(name);
    Ok(())
}

/// Whether `name` is printable, and safe to use as one component of a path.
pub(super) fn is_file_name(name: &str) -> bool {
    !matches!(name, "" | "." | "..")
        && name.len() <= MAX_NAME_BYTES
        && !name.contains(|character: char| character == '/' || character.is_control())
}

/// Decodes the compressed field `field_number` of `message` and discards it.
fn skip_nested_item(
    message: &[u8],
    field_number: u64,
    dictionary: &mut Dictionary,
) -> ParseResult<()> {
    for_each_field(message, |number, value| match value {
        FieldValue::Bytes(field) if number == field_number => {
            decompress_field(field, dictionary).map(drop)
        }
        _ => Ok(()),
    })
}
