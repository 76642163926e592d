//! Decompresses a text file by the extension of its name, as ImportTsv does.

use std::io::{BufRead, BufReader, Read};

use hadoop_io::{Codec, StreamReader};
use hb2bt_core::Result;

use crate::source::files::source_file::SourceFile;

/// The read buffer for the start of a file, from which its codec and its layout are detected.
const PROBE_BYTES: usize = 64 << 10;
/// The formats of command-line tools, whose extensions Hadoop's block framing also uses.
const FOREIGN_SIGNATURES: [(&[u8], &str); 4] = [
    (b"\x89LZO", "the lzop format"),
    (b"\x04\x22\x4D\x18", "the LZ4 frame format"),
    (b"\xFF\x06\x00\x00sNaPpY", "the Snappy framing format"),
    (b"\x5D\x00\x00", "the format of the lzma command"),
];

pub(super) fn get_codec(file: &SourceFile) -> Codec {
    Codec::from_file_name(file.location.name())
}

/// Returns the text of `file`, whose stored bytes `input` reads.
pub(super) fn decompress<'a>(
    file: &SourceFile,
    input: impl BufRead + 'a,
) -> Result<StreamReader<'a>> {
    StreamReader::new(get_codec(file), input).map_err(|error| file.build_error(error))
}

/// Opens the start of the text of `file`. Fails if the extension does not account for all of the
/// file's compression, so that no byte of a codec's framing is parsed as text.
pub(super) fn open_checked_text(file: &SourceFile) -> Result<impl Read + use<>> {
    let to_error = |error| file.build_error(error);
    let open_text = || {
        let mut input = file.open_reader(0, PROBE_BYTES)?;
        check_framing(file, input.fill_buf().map_err(to_error)?)?;
        decompress(file, input)
    };
    let (mut text, mut prefix) = (open_text()?, Vec::new());
    (&mut text)
        .take(8)
        .read_to_end(&mut prefix)
        .map_err(to_error)?;
    for codec in Codec::ALL
        .into_iter()
        .filter(|codec| codec.matches_prefix(&prefix))
    {
        let decoded_len =
            StreamReader::new(codec, BufReader::new(open_text()?)).and_then(|decoded| {
                std::io::copy(&mut decoded.take(PROBE_BYTES as u64), &mut std::io::sink())
            });
        if decoded_len.is_ok_and(|len| len > 0) {
            return Err(file.build_error(match get_codec(file) {
                Codec::None => format!(
                    "the file is compressed with {codec}, but the extension selects the codec; add {} to its name",
                    codec.list_extensions()[0]
                ),
                outer => format!("the {outer} data is itself compressed with {codec}; decompress the file once"),
            }));
        }
    }
    Ok(std::io::Cursor::new(prefix).chain(text))
}

fn check_framing(file: &SourceFile, stored_prefix: &[u8]) -> Result<()> {
    let signature = (FOREIGN_SIGNATURES.iter()).find(|(magic, _)| stored_prefix.starts_with(magic));
    match signature.filter(|_| get_codec(file) != Codec::None) {
        Some((_, format)) => Err(file.build_error(format!(
            "the file is in {format}, not in Hadoop's block framing; decompress it first"
        ))),
        None => Ok(()),
    }
}
