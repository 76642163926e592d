//! Classifies the errors of `hdfs-native` as transient or permanent, and adds remedies.

use hdfs_native::HdfsError;

use crate::error::ErrorKind;

impl From<HdfsError> for ErrorKind {
    fn from(error: HdfsError) -> Self {
        // The lines after the first are a Java stack trace.
        let message = error
            .to_string()
            .lines()
            .next()
            .unwrap_or_default()
            .to_owned();
        let message_contains =
            |patterns: &[&str]| patterns.iter().any(|pattern| message.contains(pattern));
        match error {
            HdfsError::FileNotFound(_) => Self::NotFound,
            HdfsError::AlreadyExists(_) => Self::AlreadyExists,
            // The NameNode reports these if a parent component of the path is a file.
            _ if message_contains(&["is not a directory)", "ParentNotDirectoryException"]) => {
                Self::NotFound
            }
            HdfsError::PermissionDenied(_) => Self::other(format!(
                "{message}; check HADOOP_USER_NAME, or the Kerberos ticket"
            )),
            HdfsError::UnsupportedFeature(_) if message_contains(&["encryption zone"]) => {
                Self::other(
                    "path is in an encryption zone, which is not supported; copy the snapshot \
                     out of the zone with ExportSnapshot, or use a directory outside it",
                )
            }
            HdfsError::RPCError(..) if message_contains(&["QuotaExceededException"]) => {
                Self::StorageFull(std::io::Error::new(
                    std::io::ErrorKind::QuotaExceeded,
                    message,
                ))
            }
            HdfsError::RPCError(..) | HdfsError::FatalRPCError(..)
                if message_contains(&[
                    "StandbyException",
                    "RetriableException",
                    "SafeModeException",
                ]) =>
            {
                Self::Transient(message)
            }
            HdfsError::IOError(_)
            | HdfsError::DataTransferError(_)
            | HdfsError::BlocksNotFound(_)
            | HdfsError::ErasureCodingError(_) => Self::Transient(message),
            _ => Self::Other(message),
        }
    }
}
