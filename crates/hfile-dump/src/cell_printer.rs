//! Prints one cell per line, as text or JSON. Both formats avoid `fmt` and allocation, because a
//! file has millions of cells.

use anyhow::Result;
use hfile_parse::escape::escape_into;
use hfile_parse::{Cell, CellKind};

use crate::output::Output;

pub struct CellPrinter {
    with_values: bool,
    escape_buffer: Vec<u8>,
}

impl CellPrinter {
    pub fn new(with_values: bool) -> Self {
        Self {
            with_values,
            escape_buffer: Vec::new(),
        }
    }

    pub fn print(&mut self, cell: &Cell<'_>, output: &mut Output) -> Result<()> {
        if output.json {
            self.append_json(cell, output.buffer())?;
        } else {
            self.append_text(cell, output.buffer());
        }
        output.end_line()
    }

    fn append_text(&self, cell: &Cell<'_>, line: &mut Vec<u8>) {
        append_escaped(line, "K: ", cell.row);
        append_escaped(line, "/", cell.family);
        append_escaped(
            line,
            if cell.family.is_empty() { "" } else { ":" },
            cell.qualifier,
        );
        match cell.timestamp {
            i64::MAX => line.extend(b"/LATEST_TIMESTAMP"),
            i64::MIN => line.extend(b"/OLDEST_TIMESTAMP"),
            timestamp => append_integer(line, "/", timestamp),
        }
        line.push(b'/');
        line.extend(get_cell_type_name(cell.kind).as_bytes());
        append_integer(line, "/vlen=", cell.value.len());
        append_integer(line, "/seqid=", cell.sequence_id);
        if self.with_values {
            append_escaped(line, " V: ", cell.value);
            for (index, tag) in cell.iter_tags().enumerate() {
                append_integer(line, " T[", index);
                // HBase prints the tag type as a signed Java byte.
                append_integer(line, "]: [Tag type : ", tag.code as i8);
                append_escaped(line, ", value : ", tag.body);
                line.push(b']');
            }
        }
    }

    fn append_json(&mut self, cell: &Cell<'_>, line: &mut Vec<u8>) -> Result<()> {
        self.append_json_string(line, r#"{"type":"cell","row":"#, cell.row)?;
        self.append_json_string(line, r#","family":"#, cell.family)?;
        self.append_json_string(line, r#","qualifier":"#, cell.qualifier)?;
        append_integer(line, r#","timestamp":"#, cell.timestamp);
        self.append_json_string(
            line,
            r#","kind":"#,
            get_cell_type_name(cell.kind).as_bytes(),
        )?;
        append_integer(line, r#","vlen":"#, cell.value.len());
        append_integer(line, r#","seqid":"#, cell.sequence_id);
        if self.with_values {
            self.append_json_string(line, r#","value":"#, cell.value)?;
            line.extend(br#","tags":["#);
            for (index, tag) in cell.iter_tags().enumerate() {
                let label = if index == 0 {
                    r#"{"type":"#
                } else {
                    r#",{"type":"#
                };
                append_integer(line, label, tag.code);
                self.append_json_string(line, r#","value":"#, tag.body)?;
                line.push(b'}');
            }
            line.push(b']');
        }
        line.push(b'}');
        Ok(())
    }

    /// Appends `label`, then `value` in HBase's escaped form as a JSON string.
    fn append_json_string(&mut self, line: &mut Vec<u8>, label: &str, value: &[u8]) -> Result<()> {
        self.escape_buffer.clear();
        escape_into(&mut self.escape_buffer, value);
        line.extend(label.as_bytes());
        Ok(serde_json::to_writer(
            line,
            str::from_utf8(&self.escape_buffer)?,
        )?)
    }
}

#[inline]
fn append_escaped(line: &mut Vec<u8>, label: &str, value: &[u8]) {
    line.extend(label.as_bytes());
    escape_into(line, value);
}

#[inline]
fn append_integer(line: &mut Vec<u8>, label: &str, value: impl itoa::Integer) {
    line.extend(label.as_bytes());
    line.extend(itoa::Buffer::new().format(value).as_bytes());
}

fn get_cell_type_name(kind: CellKind) -> &'static str {
    match kind {
        CellKind::Put => "Put",
        CellKind::Delete => "Delete",
        CellKind::DeleteFamilyVersion => "DeleteFamilyVersion",
        CellKind::DeleteColumn => "DeleteColumn",
        CellKind::DeleteFamily => "DeleteFamily",
    }
}
