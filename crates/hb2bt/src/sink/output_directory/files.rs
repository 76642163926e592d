//! Creates the files of an output directory, and parses their names.

use hb2bt_core::{Error, Result};
use hb2bt_storage::{AtomicFileWriter, Location, WriteOptions};

pub(super) const OVERWRITE: WriteOptions = WriteOptions {
    overwrite: true,
    private: false,
};

/// Whether `text` consists of hexadecimal digits.
pub(crate) fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Parses the zero-padded number that follows `prefix` in a `name` such as `part-m-00012`.
pub(crate) fn parse_part_number(prefix: &str, name: &str) -> Option<u64> {
    let number = name.strip_prefix(prefix)?.parse().ok()?;
    (name == format!("{prefix}{number:05}")).then_some(number)
}

/// Creates a writer that atomically replaces `file` on commit.
pub(crate) fn create_file(file: &Location) -> Result<AtomicFileWriter> {
    Ok(file.create(OVERWRITE)?)
}

/// Returns a function that converts a format writer's error to one that names `file` exactly once.
/// The writer's error already names `file` if it wraps a storage error.
pub(crate) fn add_file_context<E: ToString>(file: &Location) -> impl Fn(E) -> Error {
    move |error| Error::from_file(file, error.to_string().replace(&format!("{file}: "), ""))
}
