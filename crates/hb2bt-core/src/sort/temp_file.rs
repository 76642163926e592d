//! Creates the temporary files of the sort, and builds their errors.

use std::fmt::Display;
use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;

use crate::Error;

pub(super) fn create_private_file() -> io::Result<File> {
    let file = tempfile::tempfile()?;
    file.set_permissions(Permissions::from_mode(0o600))?;
    Ok(file)
}

pub(super) fn build_write_error(cause: io::Error) -> Error {
    let message = format!(
        "cannot write a temporary file of the external sort: {cause}; set TMPDIR to a directory \
         with free space of about twice the source's uncompressed size"
    );
    Error::from_file(std::env::temp_dir().display(), message)
}

pub(super) fn build_read_error(cause: impl Display) -> Error {
    let message = format!(
        "cannot read a temporary file of the external sort: {cause}; set TMPDIR to a directory on \
         another disk"
    );
    Error::from_file(std::env::temp_dir().display(), message)
}
