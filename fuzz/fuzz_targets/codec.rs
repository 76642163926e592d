//! Fuzzes each codec in Hadoop's framing. The first input byte is an index into `Codec::ALL`.
#![no_main]

use std::io::{BufReader, Read};

use hadoop_io::{Codec, Decompressor, StreamReader};

const MAX_OUTPUT_BYTES: usize = 1 << 18;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&codec_index, compressed)) = input.split_first() else {
        return;
    };
    let codec = Codec::ALL[usize::from(codec_index) % Codec::ALL.len()];
    check_stream(codec, compressed);
    let mut decompressor = Decompressor::new(codec, None).unwrap();
    let mut expected = Vec::new();
    if decompressor
        .decompress_to_vec(compressed, &mut expected, MAX_OUTPUT_BYTES)
        .is_err()
    {
        return;
    }
    // The output must not depend on the buffer's size or previous contents.
    let mut actual = vec![0xA5; expected.len()];
    decompressor
        .decompress_exact(compressed, &mut actual)
        .unwrap();
    assert!(actual == expected);
    actual.push(0);
    assert!(
        decompressor
            .decompress_exact(compressed, &mut actual)
            .is_err()
    );
});

/// Asserts that a stream's output does not depend on how its input is buffered.
fn check_stream(codec: Codec, compressed: &[u8]) {
    let [expected, actual] = [compressed.len() + 1, 3].map(|buffer_len| {
        let reader = StreamReader::new(codec, BufReader::with_capacity(buffer_len, compressed));
        let mut output = Vec::new();
        reader
            .ok()?
            .take(MAX_OUTPUT_BYTES as u64)
            .read_to_end(&mut output)
            .ok()?;
        // A decoder that stops at the limit may not have reached an error.
        (output.len() < MAX_OUTPUT_BYTES).then_some(output)
    });
    assert!(actual == expected);
}
