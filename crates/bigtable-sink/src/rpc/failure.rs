//! Classifies the failure of one attempt as transient or permanent, and converts it to an `Error`.

use std::error::Error as StdError;
use std::time::Duration;
use std::{fmt, iter};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use googleapis_tonic_google_rpc::google::rpc::{ErrorInfo, RetryInfo, Status};
use prost::Message;
use tonic::Code;

use crate::error::Error;

const MAX_MESSAGE_CHARS: usize = 1000;

/// The failure of one call, or of one entry of a `MutateRows` call.
#[derive(Clone, Debug)]
pub(crate) struct RpcFailure {
    pub kind: FailureKind,
    /// Truncated to `MAX_MESSAGE_CHARS`, with control characters escaped.
    pub message: String,
    /// The delay in the server's `RetryInfo`. Its presence makes any status transient.
    pub retry_delay: Option<Duration>,
}

#[derive(Clone, Debug)]
pub(crate) enum FailureKind {
    /// A gRPC status other than OK.
    Status(Code),
    /// A row exceeds the server's read limit. Holds the row key if the server reports it.
    LargeRow(Option<Vec<u8>>),
    /// A connection failure, GOAWAY, a stream reset or an incomplete response.
    Transport,
    /// No response message arrived within the idle timeout.
    IdleTimeout,
    /// The server has responded to no call, including a probe. `Operation::wait_before_retry` ends
    /// the operation on this failure.
    Unreachable,
    /// The response violates the gRPC or Bigtable protocol.
    Protocol,
    /// No access token is available.
    Credentials(Box<hb2bt_credentials::Error>),
}

impl RpcFailure {
    pub fn new(kind: FailureKind, message: &str) -> Self {
        let mut escaped = String::new();
        for character in message.chars().take(MAX_MESSAGE_CHARS) {
            match character {
                '"' | '\'' | '\\' => escaped.push(character),
                _ => escaped.extend(character.escape_debug()),
            }
        }
        Self {
            kind,
            message: escaped,
            retry_delay: None,
        }
    }

    pub fn from_transport_error(cause: &dyn StdError) -> Self {
        Self::new(FailureKind::Transport, &format_error_chain(cause))
    }

    pub fn from_protocol_error(cause: impl ToString) -> Self {
        Self::new(FailureKind::Protocol, &cause.to_string())
    }

    /// Converts the status of a call. A status with a source was not sent by the server: tonic
    /// derived it from an error of the transport.
    pub fn from_call_status(status: &tonic::Status) -> Self {
        if let Some(source) = status.source() {
            let failure = source.downcast_ref::<Self>().cloned();
            return failure.unwrap_or_else(|| Self::from_transport_error(source));
        }
        Self::from_status_proto(&Status {
            code: status.code() as i32,
            message: status.message().to_owned(),
            ..Status::decode(status.details()).unwrap_or_default()
        })
    }

    /// Converts a `google.rpc.Status`, including its `RetryInfo` and `ErrorInfo` details.
    pub fn from_status_proto(status: &Status) -> Self {
        let mut failure = Self::new(FailureKind::Status(status.code.into()), &status.message);
        let find_detail = |type_name| {
            let mut details = status.details.iter();
            let detail = details.find(|detail| detail.type_url.ends_with(type_name))?;
            Some(&detail.value[..])
        };
        failure.retry_delay = find_detail("/google.rpc.RetryInfo")
            .and_then(|bytes| RetryInfo::decode(bytes).ok()?.retry_delay?.try_into().ok());
        if let Some(Ok(info)) = find_detail("/google.rpc.ErrorInfo").map(ErrorInfo::decode)
            && info.reason == "LargeRowReadError"
        {
            let key = info.metadata.get("rowKeyBase64Encoded");
            failure.kind = FailureKind::LargeRow(key.and_then(|key| STANDARD.decode(key).ok()));
        }
        failure
    }

    pub fn code(&self) -> Option<Code> {
        match self.kind {
            FailureKind::Status(code) => Some(code),
            _ => None,
        }
    }

    /// Whether a retry may succeed. Every request of this crate is idempotent, so a failure with
    /// an unknown outcome counts as transient.
    pub fn is_transient(&self) -> bool {
        use Code::*;
        match &self.kind {
            FailureKind::Transport | FailureKind::IdleTimeout | FailureKind::Unreachable => true,
            FailureKind::Protocol | FailureKind::LargeRow(_) => false,
            FailureKind::Credentials(error) => error.is_transient(),
            FailureKind::Status(_) if self.retry_delay.is_some() => true,
            FailureKind::Status(_) if self.message.contains("is either creating or deleting") => {
                true
            }
            FailureKind::Status(Internal | Unknown) => !self.is_unknown_family(),
            FailureKind::Status(code) => matches!(
                code,
                Unavailable | DeadlineExceeded | ResourceExhausted | Aborted | Cancelled
            ),
        }
    }

    /// Whether the call ended without a final status from the server, which may still execute it.
    pub fn is_call_abandoned(&self) -> bool {
        matches!(
            self.kind,
            FailureKind::Transport
                | FailureKind::IdleTimeout
                | FailureKind::Status(Code::Cancelled)
        )
    }

    /// For a missing column family, the emulator returns INTERNAL and the service NOT_FOUND.
    fn is_unknown_family(&self) -> bool {
        self.message.contains("unknown family")
    }

    pub fn into_error(self, table_name: &str) -> Error {
        let (table, cause) = (table_name.to_owned(), self.to_string());
        match self.kind {
            FailureKind::Credentials(error) => Error::Credentials(*error),
            FailureKind::Protocol => Error::Protocol { table, cause },
            FailureKind::Status(Code::NotFound) => Error::NotFound { table, cause },
            FailureKind::Status(Code::PermissionDenied) => Error::PermissionDenied { table, cause },
            FailureKind::Status(Code::Unauthenticated) => Error::Unauthenticated { table, cause },
            _ if self.is_unknown_family() => Error::NotFound { table, cause },
            _ => Error::Rejected { table, cause },
        }
    }
}

impl From<hb2bt_credentials::Error> for RpcFailure {
    fn from(error: hb2bt_credentials::Error) -> Self {
        let message = error.to_string();
        Self::new(FailureKind::Credentials(Box::new(error)), &message)
    }
}

impl fmt::Display for RpcFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code() {
            Some(code) => write!(f, "{} ({code:?})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl StdError for RpcFailure {}

/// Joins the distinct messages of `error` and its sources. The outermost message of a transport
/// error does not name the cause.
pub(super) fn format_error_chain(error: &dyn StdError) -> String {
    let mut text = error.to_string();
    for cause in iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text.extend([": ", &cause]);
        }
    }
    text
}
