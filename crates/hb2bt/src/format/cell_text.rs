//! Formats cells as lines of TSV or JSON.

use hb2bt_core::Cell;
use hfile_parse::escape::escape_into;

/// How [`scan`](crate::scan) prints a cell. Bytes other than printable ASCII, and `\`, are `\xNN`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TextFormat {
    /// The row, family, qualifier, timestamp in milliseconds and value, separated by tabs.
    #[default]
    Tsv,
    /// A JSON object with those five keys.
    Jsonl,
}

impl TextFormat {
    /// Appends the fields that precede the cell's value.
    #[inline]
    fn append_key_fields(self, cell: &Cell<'_>, line: &mut Vec<u8>) {
        let [row, family, qualifier, timestamp, value]: [&[u8]; 5] = match self {
            Self::Tsv => [b"", b"\t", b"\t", b"\t", b"\t"],
            Self::Jsonl => [
                br#"{"row":""#,
                br#"","family":""#,
                br#"","qualifier":""#,
                br#"","timestamp":"#,
                br#","value":""#,
            ],
        };
        for (prefix, name) in [
            (row, cell.row),
            (family, cell.family),
            (qualifier, cell.qualifier),
        ] {
            line.extend_from_slice(prefix);
            self.append_escaped(name, line);
        }
        line.extend_from_slice(timestamp);
        line.extend_from_slice(itoa::Buffer::new().format(cell.timestamp).as_bytes());
        line.extend_from_slice(value);
    }

    /// Appends `bytes`, escaped for this format.
    #[inline]
    pub(crate) fn append_escaped(self, bytes: &[u8], line: &mut Vec<u8>) {
        let start = line.len();
        escape_into(line, bytes);
        let needs_backslash = |byte: &u8| matches!(byte, b'"' | b'\\');
        if self == Self::Jsonl && memchr::memchr2(b'"', b'\\', &line[start..]).is_some() {
            for byte in line.split_off(start) {
                line.extend(needs_backslash(&byte).then_some(b'\\'));
                line.push(byte);
            }
        }
    }

    /// Appends the line of `cell`. `flush` may empty `buffer`. It is called after each 32 KiB of
    /// the value, because the escaped text can be five times as large.
    #[inline]
    pub(crate) fn append_line<E>(
        self,
        cell: &Cell<'_>,
        extra_json_fields: &[u8],
        buffer: &mut Vec<u8>,
        mut flush: impl FnMut(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.append_key_fields(cell, buffer);
        for chunk in cell.value.chunks(32 << 10) {
            self.append_escaped(chunk, buffer);
            flush(buffer)?;
        }
        if self == Self::Jsonl {
            buffer.push(b'"');
            buffer.extend_from_slice(extra_json_fields);
            buffer.push(b'}');
        }
        buffer.push(b'\n');
        flush(buffer)
    }
}
