//! Errors from opening a snapshot and locating its files.

use hb2bt_storage::Location;

use crate::{ParseError, TableName};

/// The result type of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// An error from opening a snapshot or locating one of its files.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A storage operation failed.
    #[error(transparent)]
    Storage(#[from] hb2bt_storage::Error),

    /// The root directory has no snapshot with the requested name.
    #[error(
        "{root} has no snapshot {name:?}. {}",
        format_suggestions(name, available)
    )]
    UnknownSnapshot {
        /// The root directory.
        root: String,
        /// The requested snapshot name.
        name: String,
        /// Names of the snapshots in the root directory.
        available: Vec<String>,
    },

    /// The snapshot or its export is still in progress, or has failed.
    #[error(
        "{directory} is an unfinished export or snapshot: {reason}. \
         Wait for ExportSnapshot to finish, or run it again with -overwrite"
    )]
    Incomplete {
        /// The snapshot's directory.
        directory: String,
        /// The evidence that the snapshot is incomplete.
        reason: &'static str,
    },

    /// The root directory has the layout of HBase 0.94.
    #[error(
        "{root} has the HBase 0.94 snapshot layout (.snapshot), which is not supported. Upgrade \
         the cluster and take a new snapshot, or use HBase's Export job"
    )]
    LegacyLayout {
        /// The root directory.
        root: String,
    },

    /// A metadata file is corrupt or inconsistent.
    #[error("{file}: {cause}. Export the snapshot again, or take a new one")]
    Corrupt {
        /// Location of the metadata file.
        file: String,
        /// The parse or validation error.
        cause: ParseError,
    },

    /// The manifest of a backup image is corrupt or inconsistent.
    #[error("{file}: {cause}. Copy the backup image again")]
    CorruptBackup {
        /// Location of the manifest.
        file: String,
        /// The parse or validation error.
        cause: ParseError,
    },

    /// A file that the manifest lists does not exist.
    #[error(
        "{path} is missing: not found in {root} or in its archive/, mobdir/ or .tmp/ directory. \
         The export is unfinished or was partially copied. Run ExportSnapshot again with \
         -overwrite, and copy archive/ along with .hbase-snapshot/"
    )]
    MissingFile {
        /// The root directory.
        root: String,
        /// The file's relative path, starting with `data/`.
        path: String,
    },

    /// A file's size differs from the size in the manifest.
    #[error(
        "{file} has {actual} bytes, but the snapshot recorded {expected}. The file was partially \
         copied or modified: run ExportSnapshot again with -overwrite"
    )]
    SizeMismatch {
        /// Location of the file.
        file: String,
        /// The size in the manifest.
        expected: u64,
        /// The size in storage.
        actual: u64,
    },

    /// A MOB file that a cell references does not exist and is not listed in the manifest.
    #[error(
        "the MOB file {path} is missing: not found in mobdir/ or archive/ of {root}, and not \
         listed in the manifest. HBase snapshots omit the MOB files that a cloned or restored \
         table inherited. Export the snapshot of {table} from which the table was cloned or \
         restored into the same directory, or read from the cluster's root directory"
    )]
    MissingMobFile {
        /// The root directory.
        root: String,
        /// The file's relative path, starting with `data/`.
        path: String,
        /// The table that wrote the file.
        table: TableName,
    },

    /// A MOB file that a cell references does not exist, and the cell's family has `IS_MOB` unset.
    #[error(
        "the MOB file {path} is missing: not found in mobdir/ or archive/ of {root}. Family \
         {family:?} has IS_MOB => 'false', so the snapshot omits its MOB files, although cells still \
         reference them. Set IS_MOB => 'true' and take a new snapshot, or read from the cluster's \
         root directory"
    )]
    MobDisabled {
        /// The root directory.
        root: String,
        /// The file's relative path, starting with `data/`.
        path: String,
        /// The family.
        family: String,
    },

    /// A cell's MOB reference is not a valid file name.
    #[error(
        "a cell references the MOB file {name:?}, which is not a valid file name: the cell is \
         corrupt"
    )]
    InvalidMobFileName {
        /// The family and the file name, joined by a slash.
        name: String,
    },
}

impl ParseError {
    /// Converts this error to an [`Error::Corrupt`] for `file`.
    pub(crate) fn in_file(self, file: &Location) -> Error {
        Error::Corrupt {
            file: file.to_string(),
            cause: self,
        }
    }
}

/// Formats the `available` snapshot names, sorted by edit distance from `name`.
fn format_suggestions(name: &str, available: &[String]) -> String {
    const MAX_SUGGESTIONS: usize = 20;
    let name = name.to_lowercase();
    let mut names: Vec<&String> = available.iter().collect();
    names.sort_by_cached_key(|other| strsim::damerau_levenshtein(&name, &other.to_lowercase()));
    match names.as_slice() {
        [] => "No snapshots were found: specify the directory that contains .hbase-snapshot"
            .to_owned(),
        [only] => format!("The only snapshot is {only:?}"),
        [closest, others @ ..] => {
            let suggestions = others
                .iter()
                .take(MAX_SUGGESTIONS)
                .map(|name| format!("{name:?}"));
            let mut list = suggestions.collect::<Vec<_>>().join(", ");
            if others.len() > MAX_SUGGESTIONS {
                list += &format!(" and {} more", others.len() - MAX_SUGGESTIONS);
            }
            format!("The closest match is {closest:?}; other snapshots: {list}")
        }
    }
}
