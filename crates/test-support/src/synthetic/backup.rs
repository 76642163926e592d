//! Builds the `.backup.manifest` file of a backup image.

use super::protobuf::Message;
use super::snapshot::encode_table_name;

/// Encodes the manifest of the image `backup_{number}`, which starts `number` seconds after
/// 1,700,000,000,000 epoch milliseconds. `ancestors` are encoded manifests, and the image is
/// incremental if there are any.
pub fn encode_backup_manifest(number: u64, tables: &[&str], ancestors: &[&[u8]]) -> Vec<u8> {
    let mut message = Message::default()
        .bytes(1, format!("backup_{number}"))
        .number(2, u64::from(!ancestors.is_empty()));
    for table in tables {
        message = message.bytes(4, encode_table_name(table));
    }
    message = message.number(5, 1_700_000_000_000 + 1000 * number);
    (ancestors
        .iter()
        .fold(message, |message, ancestor| message.bytes(7, ancestor)))
    .0
}
