//! Tests of the variable-length integer encodings.

use hadoop_io::{leb128, vlong};
use proptest::prelude::*;

#[test]
fn vlong_matches_writable_utils() {
    for (value, expected_hex) in [
        (0, "00"),
        (127, "7f"),
        (128, "8f80"),
        (256, "8e0100"),
        (-112, "90"),
        (-113, "8770"),
        (-257, "860100"),
        (i64::MAX, "887fffffffffffffff"),
        (i64::MIN, "807fffffffffffffff"),
    ] {
        let mut bytes = Vec::new();
        vlong::write(&mut bytes, value);
        assert_eq!(hex::encode(&bytes), expected_hex);
        assert_eq!(vlong::read(&mut &bytes[..]), Some(value));
    }
}

#[test]
fn leb128_matches_protobuf() {
    for (value, expected_hex) in [
        (0, "00"),
        (128, "8001"),
        (150, "9601"),
        (u64::MAX, "ffffffffffffffffff01"),
    ] {
        let mut bytes = Vec::new();
        leb128::write(&mut bytes, value);
        assert_eq!(hex::encode(&bytes), expected_hex);
        assert_eq!(leb128::read(&mut &bytes[..]), Some(value));
    }
    for overflowing_hex in ["ffffffffffffffffff02", "8080808080808080808000"] {
        assert_eq!(
            leb128::read(&mut &hex::decode(overflowing_hex).unwrap()[..]),
            None
        );
    }
}

proptest! {
    #![proptest_config(crate::create_proptest_config())]

    #[test]
    fn decoders_consume_exactly_one_integer(bits: i64, shift in 0..64) {
        let value = bits >> shift;
        let mut bytes = Vec::new();
        vlong::write(&mut bytes, value);
        prop_assert_eq!(vlong::read(&mut &bytes[..bytes.len() - 1]), None);
        let vlong_len = bytes.len();
        leb128::write(&mut bytes, value as u64);
        prop_assert_eq!(leb128::encoded_len(value as u64), bytes.len() - vlong_len);

        let mut rest = &bytes[..];
        prop_assert_eq!(vlong::read(&mut rest), Some(value));
        prop_assert_eq!(leb128::read(&mut &rest[..rest.len() - 1]), None);
        prop_assert_eq!(leb128::read(&mut rest), Some(value as u64));
        prop_assert!(rest.is_empty());
    }
}
