//! Tests of the compression codecs.

use std::io::{BufReader, Read};

use hadoop_io::{
    Codec, CodecError, Compressor, Decompressor, StreamReader, ZstdDictionary, ZstdFraming,
};

use crate::{WRITABLE_CODECS, generate_text, prefix_with_length};

fn build_sample() -> Vec<u8> {
    b"one row after another, ".repeat(4)
}

/// Returns the sample compressed by reference implementations: Python's modules, the `zstd` command
/// and Node's Brotli. The Snappy, LZ4 and LZO streams are derived from their specifications: 23
/// literal bytes followed by one match.
fn build_reference_streams() -> Vec<(Codec, Vec<u8>)> {
    let decode_hex = |digits: &str| hex::decode(digits).unwrap();
    let wrap_literals = |before, after| {
        [
            decode_hex(before),
            build_sample()[..23].to_vec(),
            decode_hex(after),
        ]
        .concat()
    };
    let wrap_in_group =
        |chunk: Vec<u8>| [&92_u32.to_be_bytes(), &prefix_with_length(&chunk)[..]].concat();
    let zstd = decode_hex(
        "28b52ffd0458f50000b86f6e6520726f7720616674657220616e6f746865722c20010045d1d904cf8b4ee5",
    );
    vec![
        (Codec::None, build_sample()),
        (
            Codec::Zlib,
            decode_hex("789ccbcf4b5528ca2f57484c2b492d5248cccb2fc9482dd251c8a786300011c82125"),
        ),
        (
            Codec::Gzip,
            decode_hex(
                "1f8b0800000000000203cbcf4b5528ca2f57484c2b492d5248cccb2fc9482dd251c8a786300015fd03b15c000000",
            ),
        ),
        (
            Codec::Bzip2,
            decode_hex(
                "425a68393141592653590924717c00001d91804004234194802000508069a680aa8d1a192ca344906c78b28f1059049270e8d16707c5dc914e142402491c5f00",
            ),
        ),
        (
            Codec::Lzma,
            wrap_in_group(decode_hex(
                "5d00008000ffffffffffffffff00379b88ce76d0c7d0c707b50d4e7c50ac43da6699ee62e9fcf072855d8ffffff4786800",
            )),
        ),
        (
            Codec::Brotli,
            wrap_in_group(decode_hex(
                "1b5b00f88d946ede44f9e6269720657759c82ecfa4095ffc1465cb09b103",
            )),
        ),
        (
            Codec::Snappy,
            wrap_in_group(wrap_literals("5c58", "fe1700121700")),
        ),
        (
            Codec::Lz4,
            wrap_in_group(wrap_literals("ff08", "17002d506865722c20")),
        ),
        (
            Codec::Lzo,
            wrap_in_group(wrap_literals("28", "20245800110000")),
        ),
        (Codec::Zstd, wrap_in_group(zstd.clone())),
        (Codec::Zstd, zstd),
    ]
}

fn decompress_exact(codec: Codec, compressed: &[u8], len: usize) -> Result<Vec<u8>, CodecError> {
    let mut output = vec![0xAA; len];
    Decompressor::new(codec, None)?.decompress_exact(compressed, &mut output)?;
    Ok(output)
}

fn decompress_to_vec(codec: Codec, compressed: &[u8], limit: usize) -> Result<Vec<u8>, CodecError> {
    let mut output = b"left over".to_vec();
    Decompressor::new(codec, None)?.decompress_to_vec(compressed, &mut output, limit)?;
    Ok(output)
}

#[test]
fn reference_streams_decompress_to_exact_length() {
    for (codec, compressed) in build_reference_streams() {
        assert_eq!(
            decompress_exact(codec, &compressed, 92),
            Ok(build_sample()),
            "{codec}"
        );
        for wrong_len in [0, 91, 93] {
            let result = decompress_exact(codec, &compressed, wrong_len);
            assert!(
                matches!(result, Err(CodecError::Corrupt { .. })),
                "{codec} {result:?}"
            );
        }
        assert_eq!(
            decompress_to_vec(codec, &compressed, 92),
            Ok(build_sample()),
            "{codec}"
        );
        assert_eq!(
            decompress_to_vec(codec, &compressed, 91),
            Err(CodecError::TooLarge { limit: 91 }),
            "{codec}"
        );
    }
}

#[test]
fn decompresses_concatenated_streams_with_zero_padding() {
    for (codec, compressed) in build_reference_streams().into_iter().skip(1) {
        let compressed = [compressed.repeat(30), vec![0; 4]].concat();
        assert_eq!(
            decompress_exact(codec, &compressed, 30 * 92),
            Ok(build_sample().repeat(30)),
            "{codec}"
        );
        assert_eq!(
            decompress_to_vec(codec, &compressed, usize::MAX),
            Ok(build_sample().repeat(30)),
            "{codec}"
        );
        assert_eq!(decompress_exact(codec, &[0; 4], 0), Ok(vec![]));
        assert_eq!(decompress_exact(codec, &[], 0), Ok(vec![]));
    }
}

#[test]
fn decompresses_group_with_multiple_chunks() {
    let groups = build_reference_streams()
        .into_iter()
        .filter(|(_, compressed)| compressed[0] == 0);
    for (codec, group) in groups {
        let compressed = [&(3 * 92_u32).to_be_bytes(), &group[4..].repeat(3)[..]].concat();
        assert_eq!(
            decompress_exact(codec, &compressed, 3 * 92),
            Ok(build_sample().repeat(3)),
            "{codec}"
        );
    }
}

#[test]
fn decompresses_lzma_with_explicit_size_in_header() {
    let (_, mut compressed) = build_reference_streams()
        .into_iter()
        .find(|(codec, _)| *codec == Codec::Lzma)
        .unwrap();
    compressed[13..21].copy_from_slice(&92_u64.to_le_bytes());
    assert_eq!(
        decompress_exact(Codec::Lzma, &compressed, 92),
        Ok(build_sample())
    );
}

#[test]
fn corrupt_input_never_panics_and_checksums_are_verified() {
    for (codec, compressed) in build_reference_streams() {
        for len in 0..compressed.len() {
            assert!(
                decompress_exact(codec, &compressed[..len], 92).is_err(),
                "{codec} truncated at {len}"
            );
        }
        let has_checksum = matches!(
            codec,
            Codec::Zlib | Codec::Gzip | Codec::Bzip2 | Codec::Zstd
        );
        for (index, mask) in (0..compressed.len()).flat_map(|i| [(i, 0x01), (i, 0x10), (i, 0xFF)]) {
            let mut corrupted = compressed.clone();
            corrupted[index] ^= mask;
            if let Ok(bytes) = decompress_exact(codec, &corrupted, 92) {
                assert!(
                    !has_checksum || bytes == build_sample(),
                    "{codec} at {index}"
                );
            }
            let mut output = Vec::new();
            let _ = Decompressor::new(codec, None).unwrap().decompress_to_vec(
                &corrupted,
                &mut output,
                1 << 30,
            );
            assert!(
                output.capacity() < 1 << 20,
                "{codec} at {index} allocated from a corrupt length"
            );
        }
        assert_eq!(
            decompress_exact(codec, &compressed, 92),
            Ok(build_sample()),
            "{codec} after errors"
        );
    }
}

#[test]
fn compression_round_trips() {
    let framings = WRITABLE_CODECS.map(|codec| (codec, ZstdFraming::Bare));
    for (codec, framing) in framings
        .into_iter()
        .chain([(Codec::Zstd, ZstdFraming::Blocks)])
    {
        let mut compressor = Compressor::with_zstd_framing(codec, framing).unwrap();
        for uncompressed in [generate_text(140_000), vec![], vec![0], vec![7; 50_000]] {
            let mut compressed = b"kept".to_vec();
            compressor.compress(&uncompressed, &mut compressed).unwrap();
            let compressed = compressed.strip_prefix(b"kept").unwrap();
            assert!(
                decompress_to_vec(codec, compressed, uncompressed.len()) == Ok(uncompressed),
                "{codec}"
            );
        }
    }
    assert_eq!(
        Compressor::new(Codec::Lzo).unwrap_err(),
        CodecError::ReadOnly(Codec::Lzo)
    );
}

#[test]
fn codec_names_are_case_insensitive() {
    for codec in Codec::ALL {
        assert_eq!(codec.to_string().to_lowercase().parse(), Ok(codec));
    }
    assert_eq!("Gzip".parse::<Codec>().unwrap().to_string(), "GZ");
    assert_eq!(
        "rar".parse::<Codec>(),
        Err(CodecError::UnknownName("rar".into()))
    );
}

#[test]
fn reports_missing_and_invalid_zstd_dictionaries() {
    let frame = hex::decode("28b52ffd220201010900006f").unwrap();
    assert_eq!(
        decompress_exact(Codec::Zstd, &frame, 1),
        Err(CodecError::MissingDictionary { id: 0x0102 })
    );
    for bytes in [
        &b"plain text"[..],
        b"\x37\xA4\x30\xEC\x01\x00\x00\x00 no tables",
    ] {
        assert!(matches!(
            ZstdDictionary::new(bytes),
            Err(CodecError::InvalidDictionary(_))
        ));
    }
}

fn read_stream(codec: Codec, compressed: &[u8], buffer_len: usize) -> std::io::Result<Vec<u8>> {
    let mut output = Vec::new();
    StreamReader::new(codec, BufReader::with_capacity(buffer_len, compressed))?
        .read_to_end(&mut output)?;
    Ok(output)
}

#[test]
fn stream_reader_decodes_concatenated_reference_streams() {
    for (codec, compressed) in build_reference_streams() {
        for buffer_len in [1, 7, 4096] {
            let output = read_stream(codec, &compressed.repeat(3), buffer_len);
            assert_eq!(output.unwrap(), build_sample().repeat(3), "{codec}");
        }
    }
}

#[test]
fn stream_reader_rejects_truncation_and_trailing_garbage() {
    for (codec, compressed) in build_reference_streams().into_iter().skip(1) {
        assert!(codec.matches_prefix(&compressed), "{codec}");
        for len in 1..compressed.len() {
            assert!(
                read_stream(codec, &compressed[..len], 64).is_err(),
                "{codec} {len}"
            );
        }
        let extended = [&compressed[..], b"row\tvalue\n"].concat();
        assert!(read_stream(codec, &extended, 64).is_err(), "{codec}");
    }
}
