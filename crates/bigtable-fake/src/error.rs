//! The errors of the library API. RPC errors are gRPC statuses instead.

use std::io;

/// An error from starting the fake or from changing a table directly.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Binding the port or starting the runtime failed.
    #[error("cannot listen on 127.0.0.1:{port}: {cause}; use port 0 to select an unused port")]
    Listen {
        /// The value of [`Options::port`](crate::Options::port).
        port: u16,
        /// The operating system's error.
        cause: io::Error,
    },
    /// The TLS certificate or private key is invalid.
    #[error("invalid TLS identity (certificate_pem and key_pem must be PEM): {0}")]
    Tls(String),
    /// Bigtable would reject the table, family or cell.
    #[error("{0}")]
    Rejected(String),
}

impl Error {
    pub(crate) fn from_status(status: tonic::Status) -> Self {
        Self::Rejected(status.message().to_owned())
    }
}
