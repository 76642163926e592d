//! Fuzzes Hadoop's checksum files. The input is the length of the data, the start of a byte range,
//! the data, and the checksum file.
#![no_main]

use std::io::Read;

use hb2bt_storage::{ChecksumFile, Location, VerifiedReader};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&[data_len, start], files)) = input.split_first_chunk() else {
        return;
    };
    let Some((data, checksums)) = files.split_at_checked(data_len.into()) else {
        return;
    };
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("data"), data).unwrap();
    std::fs::write(directory.path().join(".data.crc"), checksums).unwrap();
    let file = Location::from(directory.path()).join("data");
    let is_valid = file.read_verified(u64::from(data_len)).is_ok();
    let Ok(layout) = ChecksumFile::find(&file, data_len.into()) else {
        return assert!(!is_valid);
    };
    for start in [0, start.min(data_len)] {
        let mut actual = Vec::new();
        let result = VerifiedReader::new(&file, start.into()..data_len.into(), 0, layout)
            .read_to_end(&mut actual);
        match result {
            Ok(_) => assert!(actual == data[start.into()..] && (is_valid || start > 0)),
            Err(_) => assert!(!is_valid),
        }
    }
});
