//! Decompresses tags, which delta-encoded blocks may store with dictionary compression.
//!
//! Each tag is either a literal, which is added to an LRU dictionary of 127 entries, or a reference
//! to a dictionary entry:
//!
//! ```text
//! literal    0xFF | varint length | type code and body
//! reference  u16 entry index
//! ```

use crate::field_reader::FieldReader;

const MAX_ENTRY_COUNT: usize = 127;
const LITERAL_MARKER: u8 = 0xFF;

/// The LRU dictionary of one block. Each block starts with an empty dictionary.
#[derive(Default)]
pub(super) struct TagDictionary<'a> {
    /// Each tag's type code and body, and the value of `clock` when it was last used.
    entries: Vec<(&'a [u8], u64)>,
    clock: u64,
}

impl<'a> TagDictionary<'a> {
    /// Appends one cell's tags to `output`. `length` is their decompressed size.
    pub fn decompress_tags(
        &mut self,
        input: &mut FieldReader<'a>,
        length: usize,
        output: &mut Vec<u8>,
    ) -> Option<()> {
        let end = output.len() + usize::from(u16::try_from(length).ok()?);
        while output.len() < end {
            let tag = self.read_tag(input)?;
            output.extend_from_slice(&u16::try_from(tag.len()).ok()?.to_be_bytes());
            output.extend_from_slice(tag);
        }
        (output.len() == end).then_some(())
    }

    fn read_tag(&mut self, input: &mut FieldReader<'a>) -> Option<&'a [u8]> {
        self.clock += 1;
        let first_byte = input.read_u8()?;
        if first_byte != LITERAL_MARKER {
            let entry_index = u16::from_be_bytes([first_byte, input.read_u8()?]);
            let (tag, last_used) = self.entries.get_mut(usize::from(entry_index))?;
            *last_used = self.clock;
            return Some(tag);
        }
        let length = input.read_varint()?;
        let tag = input.read_bytes(length)?;
        if self.entries.len() < MAX_ENTRY_COUNT {
            self.entries.push((tag, self.clock));
        } else {
            *self
                .entries
                .iter_mut()
                .min_by_key(|(_, last_used)| *last_used)? = (tag, self.clock);
        }
        Some(tag)
    }
}
