//! The result of a command, and its exit status.

use std::io;

use hb2bt::Error;

/// Selects between exit statuses 0 and 1. An error, which is status 2, has no `Outcome`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Clean,
    /// The job found differences or problems, or rejected cells.
    ProblemsFound,
}

/// Returns the message for `error`, or `None` if a consumer such as `head` closed standard output,
/// which is not a failure.
pub fn describe_error(error: &anyhow::Error) -> Option<String> {
    match error.downcast_ref() {
        Some(Error::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => None,
        Some(error) => Some(hb2bt::format_error(error)),
        None => Some(error.to_string()),
    }
}

pub fn get_exit_status(result: &anyhow::Result<Outcome>) -> u8 {
    match result {
        Ok(Outcome::Clean) => 0,
        Ok(Outcome::ProblemsFound) => 1,
        Err(error) => describe_error(error).map_or(0, |_| 2),
    }
}
