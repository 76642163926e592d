//! The error type for invalid snapshot metadata, independent of its file.

/// An invalid name, attribute or protobuf message in HBase metadata.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ParseError(pub(crate) String);

/// Returns early from the enclosing function with a [`ParseError`] that has a formatted message.
macro_rules! bail_parse {
    ($($message:tt)*) => {
        return Err($crate::ParseError(format!($($message)*)))
    };
}
pub(crate) use bail_parse;
