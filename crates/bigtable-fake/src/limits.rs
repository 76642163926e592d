//! The service's hard limits, from its protocol files and quota page, and validation against them.

use std::time::Duration;

use tonic::Status;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

pub const MAX_MUTATIONS: usize = 100_000;
/// The service does not publish this limit. Users of Google's C++ client have reported it.
pub const MAX_OUTSTANDING_MUTATIONS: u64 = 300_000;
/// The longest `max_age` to which the rule of a replicated family can be relaxed.
pub const MAX_RELAXED_AGE: Duration = Duration::from_hours(90 * 24);
pub const MAX_KEY_BYTES: usize = 4 * KIB;
pub const MAX_QUALIFIER_BYTES: usize = 16 * KIB;
pub const MAX_VALUE_BYTES: usize = 100 * MIB;
pub const MAX_ENTRY_BYTES: usize = 200 * MIB;
pub const MAX_ROW_BYTES: usize = 256 * MIB;
/// The service does not publish this limit. The value is the one that Google's emulator and clients
/// use.
pub const MAX_REQUEST_BYTES: usize = 256 * MIB;
pub const MAX_FILTER_BYTES: usize = 20 * KIB;
pub const MAX_FILTER_DEPTH: usize = 20;
pub const MAX_GC_RULE_BYTES: usize = 500;
pub const MAX_SPLITS: usize = 100;
pub const MAX_TABLES: usize = 1_000;
pub const MAX_STREAMS_PER_CONNECTION: u32 = 100;
const MAX_TABLE_ID_LENGTH: usize = 50;
const MAX_FAMILY_NAME_LENGTH: usize = 64;

/// Returns INVALID_ARGUMENT from the enclosing function unless the condition is true.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let is_valid: bool = $condition;
        if !is_valid {
            return Err(tonic::Status::invalid_argument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Returns INVALID_ARGUMENT if `actual` exceeds `limit`. `quantity` names the value in the message.
pub fn check_limit(quantity: &str, actual: usize, limit: usize) -> Result<(), Status> {
    require!(
        actual <= limit,
        "{quantity}: {actual} exceeds the limit of {limit}"
    );
    Ok(())
}

pub fn validate_row_key(key: &[u8]) -> Result<(), Status> {
    require!(!key.is_empty(), "a row key must not be empty");
    check_limit("bytes in a row key", key.len(), MAX_KEY_BYTES)
}

pub fn validate_qualifier(qualifier: &[u8]) -> Result<(), Status> {
    check_limit("bytes in a qualifier", qualifier.len(), MAX_QUALIFIER_BYTES)
}

pub fn validate_timestamp(micros: i64) -> Result<(), Status> {
    require!(
        micros >= 0 && micros % 1_000 == 0,
        "timestamp {micros} is negative or not a multiple of 1000 microseconds"
    );
    Ok(())
}

pub fn validate_family_name(name: &str) -> Result<(), Status> {
    validate_identifier("family name", name, MAX_FAMILY_NAME_LENGTH)
}

pub fn validate_instance_name(name: &str) -> Result<(), Status> {
    let parts: Vec<_> = name.split('/').collect();
    require!(
        matches!(parts[..], ["projects", _, "instances", _]) && !parts.contains(&""),
        "{name:?} is not of the form projects/PROJECT/instances/INSTANCE"
    );
    Ok(())
}

/// Validates a full table name and splits it into the instance name and the table id.
pub fn parse_table_name(name: &str) -> Result<(&str, &str), Status> {
    let (instance, id) = name.split_once("/tables/").unwrap_or((name, ""));
    validate_instance_name(instance)?;
    validate_identifier("table id", id, MAX_TABLE_ID_LENGTH)?;
    Ok((instance, id))
}

fn validate_identifier(kind: &str, name: &str, max_length: usize) -> Result<(), Status> {
    if name.len() > max_length {
        return check_limit(&format!("bytes in a {kind}"), name.len(), max_length);
    }
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    require!(
        !name.is_empty() && !name.starts_with(['-', '.']) && name.bytes().all(is_allowed),
        "{kind} {name:?} does not match [_a-zA-Z0-9][-_.a-zA-Z0-9]*"
    );
    Ok(())
}
