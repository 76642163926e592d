//! Classifies the errors of `object_store` as transient or permanent, and adds remedies.

use std::error::Error as StdError;
use std::iter;

use object_store::client::{HttpError, HttpErrorKind};
use object_store::{Error, RetryError};

use crate::error::ErrorKind;

impl From<Error> for ErrorKind {
    fn from(error: Error) -> Self {
        match error {
            Error::NotFound { .. } => return Self::NotFound,
            // Status 409 means a concurrent write, which is transient, not an existing object.
            Error::AlreadyExists { .. } if get_http_status(&error) != Some(409) => {
                return Self::AlreadyExists;
            }
            _ => {}
        }
        #[cfg(feature = "gcs")]
        if let Some(cause) = find_cause::<hb2bt_credentials::Error>(&error) {
            return Self::from_message(cause.is_transient(), cause.to_string());
        }
        if let Some(status) = get_http_status(&error) {
            let body = find_cause::<RetryError>(&error).and_then(RetryError::body);
            return convert_http_error(status, body.unwrap_or_default());
        }
        let root_cause = iter_causes(&error).last().unwrap_or(&error).to_string();
        match find_cause::<HttpError>(&error) {
            Some(http_error) => Self::from_message(
                http_error.kind() != HttpErrorKind::InvalidRequest,
                root_cause,
            ),
            None if root_cause.contains("configured region") => convert_http_error(301, ""),
            None => Self::Other(root_cause),
        }
    }
}

impl ErrorKind {
    fn from_message(is_transient: bool, message: String) -> Self {
        if is_transient {
            Self::Transient(message)
        } else {
            Self::Other(message)
        }
    }
}

/// Converts the error of a request that needs no existing object: 404 means a missing bucket.
pub(super) fn map_missing_bucket(error: ErrorKind) -> ErrorKind {
    match error {
        ErrorKind::NotFound => ErrorKind::other("no such bucket; check its name"),
        other => other,
    }
}

/// Converts the error of completing a multipart upload. `object_store` recognizes its 404 only for
/// S3.
pub(super) fn convert_completion_error(error: Error) -> ErrorKind {
    match get_http_status(&error) {
        Some(404) => ErrorKind::NotFound,
        _ => error.into(),
    }
}

fn convert_http_error(status: u16, body: &str) -> ErrorKind {
    // Only these elements are reported, because S3 echoes the session token in others.
    let get_xml_element =
        |name: &str| Some(body.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let mut message = format!("HTTP status {status}");
    for part in ["Code", "Message", "Details"]
        .into_iter()
        .filter_map(get_xml_element)
    {
        message.extend([": ", part]);
    }
    match status {
        401 | 403 => message.push_str("; check the credentials, and their access to the bucket"),
        301 | 307 => message.push_str("; for S3, set AWS_REGION to the bucket's region"),
        _ => {}
    }
    let is_transient = matches!(status, 408 | 409 | 429 | 500 | 502..)
        || matches!(
            get_xml_element("Code"),
            Some("RequestTimeout" | "InternalError" | "SlowDown")
        );
    ErrorKind::from_message(is_transient, message)
}

fn get_http_status(error: &Error) -> Option<u16> {
    Some(find_cause::<RetryError>(error)?.status()?.as_u16())
}

fn find_cause<T: StdError + 'static>(error: &Error) -> Option<&T> {
    iter_causes(error).find_map(|cause| cause.downcast_ref())
}

fn iter_causes(error: &Error) -> impl Iterator<Item = &(dyn StdError + 'static)> {
    iter::successors(Some(error as &dyn StdError), |&cause| cause.source())
}
