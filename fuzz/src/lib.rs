//! Assertions that the fuzz targets share, and the input layouts that the targets and the seed
//! generator have in common.

/// Asserts that the message of `error` contains no control characters, which could otherwise pass
/// from an input file to the terminal.
pub fn assert_printable(error: impl ToString) {
    let message = error.to_string();
    assert!(!message.contains(char::is_control), "{message:?}");
}

/// Asserts that the parsed tags of `cell` cover all of its tag bytes.
pub fn assert_tags_complete(cell: &hfile_parse::Cell) {
    let total_length: usize = cell.iter_tags().map(|tag| 3 + tag.body.len()).sum();
    assert_eq!(total_length, cell.tags.len());
}

/// Flags in the first byte of a `data_block` input. The block payload follows that byte.
pub mod block_flags {
    pub const ENCODED: u8 = 1;
    pub const TAGS: u8 = 2;
    pub const COMPRESSED_TAGS: u8 = 4;
    pub const SEQUENCE_IDS: u8 = 8;
}

/// Values of the first byte of a `snapshot` input, which identifies the content that follows.
pub mod snapshot_input_kind {
    pub const MANIFEST: u8 = 0;
    pub const DESCRIPTION: u8 = 1;
    pub const SCHEMA: u8 = 2;
    pub const REGION_INFO: u8 = 3;
    pub const REFERENCE: u8 = 4;
    pub const FILE_NAME: u8 = 5;
}

const TRAILER_MAGIC: &[u8] = b"TRABLK\"$";

/// Returns the HFile `file` without the zero padding of its trailer, so that the fuzzer spends no
/// mutations on the padding.
pub fn strip_trailer_padding(file: &[u8]) -> Vec<u8> {
    let (body, version) = file.split_at(file.len() - 4);
    let last_nonzero_index = body.iter().rposition(|&byte| byte != 0).unwrap_or_default();
    [&body[..=last_nonzero_index], version].concat()
}

/// The inverse of [`without_padding`].
pub fn restore_trailer_padding(input: &[u8]) -> Option<Vec<u8>> {
    let (body, version) = input.split_last_chunk::<4>()?;
    let trailer_offset = body
        .windows(TRAILER_MAGIC.len())
        .rposition(|bytes| bytes == TRAILER_MAGIC)?;
    let mut file = body.to_vec();
    file.resize(
        trailer_offset + if version[3] == 2 { 212 } else { 4096 } - 4,
        0,
    );
    file.extend(version);
    Some(file)
}
