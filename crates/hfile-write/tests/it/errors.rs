//! Invalid cells, invalid options and sink failures return an error and never produce a corrupt
//! file.

use std::io::{self, Write};

use hfile_write::{Cell, CellKind, Codec, Encoding, Error, Options, Writer};

use crate::{create_put, read_all_cells};

/// Returns the error from appending `invalid` after `first`, and asserts that the writer remains
/// usable.
fn get_append_error(options: &Options, first: Cell<'_>, invalid: Cell<'_>) -> Error {
    let mut writer = Writer::new(Vec::new(), options).unwrap();
    writer.append(&first).unwrap();
    let error = writer.append(&invalid).unwrap_err();
    writer.append(&create_put(b"z")).unwrap();
    assert!(
        read_all_cells(&writer.finish().unwrap())
            .cells()
            .eq([first, create_put(b"z")])
    );
    error
}

#[test]
fn rejects_out_of_order_cell() {
    let first = create_put(b"b");
    for earlier in [
        create_put(b"a"),
        Cell {
            family: b"e",
            ..first
        },
        Cell {
            qualifier: b"",
            ..first
        },
        Cell {
            timestamp: 6,
            ..first
        },
        Cell {
            kind: CellKind::Delete,
            ..first
        },
        Cell {
            sequence_id: 1,
            ..first
        },
    ] {
        let error = get_append_error(&Options::sorted_run(), first, earlier);
        assert!(matches!(error, Error::OutOfOrder { .. }), "{error}");
    }
    let message = get_append_error(&Options::bulk_load(), first, create_put(b"a\n")).to_string();
    assert!(message.starts_with(r"the cell a\x0A/f:q/5/Put must come before b/f:q/5/Put"));
}

#[test]
fn rejects_cell_that_exceeds_format_limits() {
    // Zeroed pages use no memory until they are written.
    let (huge_value, next) = (vec![0; 512 << 20], create_put(b"b"));
    let many_tags = b"\0\x01\x40".repeat(21_846);
    for (cell, expected_text) in [
        (create_put(&[b'b'; 32_768]), "32,767"),
        (
            Cell {
                family: &[b'f'; 128],
                ..next
            },
            "127 bytes",
        ),
        (
            Cell {
                family: b"",
                ..next
            },
            "127 bytes",
        ),
        (
            Cell {
                family: b"g",
                ..next
            },
            "another family",
        ),
        (
            Cell {
                tags: b"\0\x05\x08",
                ..next
            },
            "tags",
        ),
        (
            Cell {
                tags: &many_tags,
                ..next
            },
            "tags",
        ),
        (
            Cell {
                value: &huge_value,
                ..next
            },
            "512 MiB",
        ),
    ] {
        let message = get_append_error(&Options::bulk_load(), create_put(b"a"), cell).to_string();
        assert!(
            message.contains(expected_text) && message.len() < 500,
            "{message}"
        );
    }
    let mut writer = Writer::new(Vec::new(), &Options::bulk_load()).unwrap();
    assert!(matches!(
        writer.append(&create_put(b"")),
        Err(Error::InvalidCell { .. })
    ));
}

#[test]
fn unsupported_codec_or_encoding_error_lists_valid_values() {
    for codec in [Codec::Zlib, Codec::Lzo, Codec::Lzma, Codec::Brotli] {
        let result = Writer::new(
            Vec::new(),
            &Options {
                codec,
                ..Options::bulk_load()
            },
        );
        assert!(
            result
                .err()
                .unwrap()
                .to_string()
                .contains("choose none, gz")
        );
    }
    assert_eq!(
        " Fast-Diff".parse::<Encoding>().unwrap(),
        Encoding::FastDiff
    );
    assert!(
        "PREFIX"
            .parse::<Encoding>()
            .unwrap_err()
            .to_string()
            .contains("fast_diff")
    );
}

/// A sink that fails one write and accepts all others.
struct FailingSink {
    writes_until_failure: i32,
}

impl Write for FailingSink {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.writes_until_failure -= 1;
        match self.writes_until_failure {
            -1 => Err(io::ErrorKind::StorageFull.into()),
            _ => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn finish_fails_after_any_failed_write() {
    let options = Options {
        block_size: 0,
        index_block_size: 0,
        ..Options::bulk_load()
    };
    let does_finish_succeed = |writes_until_failure| {
        let mut writer = Writer::new(
            FailingSink {
                writes_until_failure,
            },
            &options,
        )
        .unwrap();
        for row in 1..=20 {
            _ = writer.append(&create_put(&[row]));
        }
        writer.finish().is_ok()
    };
    // The writes are the data blocks, two leaves, one bloom chunk, four load-on-open blocks and the
    // trailer.
    assert_eq!(
        (0..).position(does_finish_succeed),
        Some(20 + 2 + 1 + 4 + 1)
    );
}
