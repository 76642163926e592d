//! Adds the remedy to errors whose own message cannot name a command-line flag.

use hb2bt_core::Error;

/// Formats `error` for a user of the command.
pub fn format_error(error: &Error) -> String {
    match error {
        Error::Source(cause)
            if cause
                .downcast_ref()
                .is_some_and(hbase_scan::Error::needs_dictionary) =>
        {
            format!("{error}. Pass it with --zstd-dictionary FILE")
        }
        Error::Cancelled => format!("{error}. Run the same command again to finish"),
        _ => error.to_string(),
    }
}
