//! Fuzzes the decoder of write-ahead logs. The first input byte selects a chunk size, and the rest
//! is the file.
#![no_main]

use std::hash::{DefaultHasher, Hash, Hasher};

use hb2bt_fuzz::{assert_printable, assert_tags_complete};
use hbase_wal::{DecodeStatus, Decoder, Options};

/// Returns a hash of the entries, and the offset at which decoding stopped.
fn decode_file(file: &[u8], chunk_bytes: usize) -> (u64, u64) {
    let options = Options {
        max_entry_bytes: 1 << 18,
        max_dictionary_bytes: 1 << 12,
        ..Options::default()
    };
    let mut decoder = Decoder::new("input", options);
    let mut chunks = file.chunks(chunk_bytes);
    let mut hasher = DefaultHasher::new();
    loop {
        match decoder.advance() {
            Ok(DecodeStatus::Header) => {}
            Ok(DecodeStatus::Entry) => {
                let entry = decoder.current_entry().unwrap();
                format!("{entry:?}").hash(&mut hasher);
                entry.cells().for_each(|cell| assert_tags_complete(&cell));
            }
            Ok(DecodeStatus::NeedsInput | DecodeStatus::Trailer) => match chunks.next() {
                Some(chunk) => decoder.push_bytes(chunk),
                None => break,
            },
            Err(error) => {
                assert_printable(error);
                break;
            }
        }
    }
    (hasher.finish(), decoder.offset())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&chunk_size, file)) = input.split_first() else {
        return;
    };
    assert_eq!(
        decode_file(file, usize::from(chunk_size) + 1),
        decode_file(file, usize::MAX)
    );
});
