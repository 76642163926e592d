//! The name of a log file, and the directories through which it moves.
//!
//! ```text
//! WALs/SERVER/NAME                     the server is running
//! WALs/SERVER-splitting/NAME           the server is dead, and its regions are being recovered
//! oldWALs/NAME, oldWALs/SERVER/NAME    all edits in the file are flushed
//!
//! NAME = PREFIX.MILLIS[.meta|.syncrep]
//! ```
//!
//! A file only moves down this list, and keeps its name. `MILLIS` is its creation time, which
//! strictly increases within a stream. The rest of the name identifies the stream: `PREFIX` has the
//! server's name and start time and, with the `multiwal` provider, a region group.

use hb2bt_storage::Location;

pub(super) const ACTIVE_DIRECTORY: &str = "WALs";
pub(super) const ARCHIVE_DIRECTORY: &str = "oldWALs";
pub(super) const SPLITTING_SUFFIX: &str = "-splitting";
pub(super) const META_SUFFIX: &str = ".meta";
const SYNCHRONOUS_REPLICATION_SUFFIX: &str = ".syncrep";

/// The kind of directory that contains a log file, in the order in which files move.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LogDirectory {
    /// `WALs/SERVER`.
    Active,
    /// `WALs/SERVER-splitting`.
    Splitting,
    /// `oldWALs` or `oldWALs/SERVER`. No process writes to the file any more.
    Archive,
}

/// A log file, as of a listing.
#[derive(Clone, Debug)]
pub struct LogFile {
    /// The file name, which identifies the file in every directory.
    pub name: String,
    /// The creation time in the name, in epoch milliseconds.
    pub creation_millis: u64,
    /// The listed size. HDFS lists an open file without its last block.
    pub size: u64,
    /// The kind of directory in which the file was listed.
    pub directory: LogDirectory,
    /// The path at which the file was listed.
    pub location: Location,
    pub(super) root: Location,
    /// The name of the server's directory, without `-splitting`. Empty in `oldWALs` itself.
    pub(super) server: String,
}

impl LogFile {
    /// Lists the listed path, followed by the paths to which the file can move from there.
    pub(super) fn list_candidate_paths(&self) -> Vec<(LogDirectory, Location)> {
        let Self { server, name, .. } = self;
        let later_paths = [
            (
                LogDirectory::Splitting,
                format!("{ACTIVE_DIRECTORY}/{server}{SPLITTING_SUFFIX}/{name}"),
            ),
            (LogDirectory::Archive, format!("{ARCHIVE_DIRECTORY}/{name}")),
            (
                LogDirectory::Archive,
                format!("{ARCHIVE_DIRECTORY}/{server}/{name}"),
            ),
        ];
        let later_paths = later_paths
            .into_iter()
            .filter(|(directory, _)| *directory > self.directory)
            .map(|(directory, path)| (directory, self.root.join(&path)));
        let listed_path = (self.directory, self.location.clone());
        std::iter::once(listed_path).chain(later_paths).collect()
    }
}

/// Returns the stream name and the creation time in `file_name`, or `None` if the file is not a
/// region server's log. This excludes hidden files and the master's logs, which have other suffixes.
pub(super) fn parse_file_name(file_name: &str) -> Option<(String, u64)> {
    let (stem, suffix) = [META_SUFFIX, SYNCHRONOUS_REPLICATION_SUFFIX, ""]
        .into_iter()
        .find_map(|suffix| Some((file_name.strip_suffix(suffix)?, suffix)))?;
    let (prefix, millis) = stem.rsplit_once('.')?;
    if file_name.starts_with('.') {
        return None;
    }
    let stream_name = format!("{}{suffix}", prefix.strip_suffix(suffix).unwrap_or(prefix));
    Some((stream_name, millis.parse().ok()?))
}
