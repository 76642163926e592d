//! The error type, and the redaction of secrets from its messages.

/// The result of loading credentials or requesting a token.
pub type Result<T, E = Error> = std::result::Result<T, E>;

const LOGIN_HINT: &str = "run `gcloud auth application-default login`, or set \
                    GOOGLE_APPLICATION_CREDENTIALS to the path of a valid credentials file";

/// A failure to obtain a token. Causes are stored as text, with possible secrets redacted.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No credentials file exists, and no metadata server responds.
    #[error("no Google credentials were found, in a file or from a metadata server; {LOGIN_HINT}")]
    NotFound,
    /// The credentials are unreadable or malformed, or the token server rejects them.
    #[error("cannot use the Google credentials from {origin}: {cause}; {LOGIN_HINT}")]
    Invalid {
        /// The path of the credentials file, or "the metadata server".
        origin: String,
        /// The redacted message of the underlying error.
        cause: String,
    },
    /// The token server is unreachable or returns transient errors.
    #[error(
        "cannot get a token for the Google credentials from {origin}: {cause}; \
         check the network and retry"
    )]
    Unavailable {
        /// The path of the credentials file, or "the metadata server".
        origin: String,
        /// The redacted message of the last attempt's error.
        cause: String,
    },
}

impl Error {
    /// Whether a later retry may succeed without a change to the credentials.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unavailable { .. })
    }

    pub(crate) fn invalid(origin: impl ToString, cause: &str) -> Self {
        Self::Invalid {
            origin: origin.to_string(),
            cause: redact_secrets(cause),
        }
    }

    pub(crate) fn unavailable(origin: impl ToString, cause: &str) -> Self {
        Self::Unavailable {
            origin: origin.to_string(),
            cause: redact_secrets(cause),
        }
    }
}

/// Redacts long base64 words from `cause` and truncates it. Parsers and servers echo their input,
/// which may be a key or a token.
fn redact_secrets(cause: &str) -> String {
    const MAX_WORD_BYTES: usize = 32;
    const MAX_CAUSE_CHARS: usize = 600;
    if cause.contains("private key PEM") {
        return "field private_key is not a valid PEM key".to_owned();
    }
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || "-_+".contains(c);
    let mut redacted = String::new();
    for segment in cause.split_inclusive(|c| !is_base64(c)) {
        let word = segment.trim_end_matches(|c| !is_base64(c));
        redacted.push_str(if word.len() > MAX_WORD_BYTES {
            "[hidden]"
        } else {
            word
        });
        redacted.push_str(&segment[word.len()..].replace(char::is_control, " "));
    }
    redacted.chars().take(MAX_CAUSE_CHARS).collect()
}
