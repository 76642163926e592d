//! Lists the streams under a cluster's log directories.

use std::collections::{BTreeMap, BTreeSet};

use hb2bt_storage::{Entry, Location, Result};

use super::log_file::{
    ACTIVE_DIRECTORY, ARCHIVE_DIRECTORY, LogDirectory, LogFile, META_SUFFIX, SPLITTING_SUFFIX,
    parse_file_name,
};

/// The files to which one log writer of one server process appended. While a region is open, all
/// its entries are in one stream.
#[derive(Clone, Debug)]
pub struct Stream {
    /// The file names without their creation time. It is unique, and the same in every listing.
    pub name: String,
    /// The files, oldest first.
    pub files: Vec<LogFile>,
    /// Whether all files are archived, which means that the stream will get no further file.
    pub is_complete: bool,
}

impl Stream {
    /// Whether the stream has only the edits of the table `hbase:meta`.
    pub fn is_meta(&self) -> bool {
        self.name.ends_with(META_SUFFIX)
    }
}

/// Files by stream name and creation time.
type Listing = BTreeMap<String, BTreeMap<u64, LogFile>>;

/// The directory that contains `WALs` and `oldWALs`: the value of `hbase.wal.dir` if that is set,
/// and otherwise HBase's root directory.
#[derive(Clone, Debug)]
pub struct WalRoot {
    root: Location,
}

impl WalRoot {
    /// Performs no I/O.
    pub fn new(root: Location) -> Self {
        Self { root }
    }

    /// Lists the streams, sorted by name. The list is empty if the directories do not exist.
    ///
    /// HBase may roll and move files during the call. The result still has every file that existed
    /// when the call began, and never omits a file between two listed files of a stream, unless
    /// HBase deleted it.
    pub fn list_streams(&self) -> Result<Vec<Stream>> {
        // Files move from `WALs` to `oldWALs`, so this order finds each existing file at least once.
        let mut listing = self.list_active_files()?;
        let active_keys = collect_keys(&listing);
        self.add_archived_files(&mut listing)?;
        let mut later_listing = self.list_active_files()?;
        let live_stream_names: BTreeSet<String> = later_listing.keys().cloned().collect();

        if collect_keys(&later_listing) != active_keys {
            // A file created after the first step can be missing although its successor was found
            // in `oldWALs`. It existed before `later_listing` began, so that listing has it.
            self.add_archived_files(&mut later_listing)?;
            for (name, files) in &mut listing {
                let newest_millis = files.keys().next_back().copied();
                let mut later_files = later_listing.remove(name).unwrap_or_default();
                later_files.retain(|&millis, _| Some(millis) <= newest_millis);
                files.append(&mut later_files);
            }
        }
        let was_active: BTreeSet<_> = active_keys.into_iter().map(|(name, _)| name).collect();
        let streams = listing.into_iter().map(|(name, files)| Stream {
            is_complete: !was_active.contains(&name) && !live_stream_names.contains(&name),
            name,
            files: files.into_values().collect(),
        });
        Ok(streams.collect())
    }

    fn list_active_files(&self) -> Result<Listing> {
        let parent = self.root.join(ACTIVE_DIRECTORY);
        let mut listing = Listing::new();
        let mut visited_names = BTreeSet::new();
        // A server's directory can be renamed before it is listed, so repeat until no name is new.
        loop {
            let mut entries = parent.list()?;
            entries.retain(|entry| entry.is_dir && visited_names.insert(entry.name.clone()));
            if entries.is_empty() {
                return Ok(listing);
            }
            for entry in entries {
                let (kind, server) = match entry.name.strip_suffix(SPLITTING_SUFFIX) {
                    Some(server) => (LogDirectory::Splitting, server),
                    None => (LogDirectory::Active, &*entry.name),
                };
                let directory = parent.join(&entry.name);
                self.add_files(&mut listing, &directory, &directory.list()?, kind, server);
            }
        }
    }

    fn add_archived_files(&self, listing: &mut Listing) -> Result<()> {
        let kind = LogDirectory::Archive;
        let parent = self.root.join(ARCHIVE_DIRECTORY);
        let entries = parent.list()?;
        self.add_files(listing, &parent, &entries, kind, "");
        for entry in entries.iter().filter(|entry| entry.is_dir) {
            let directory = parent.join(&entry.name);
            self.add_files(listing, &directory, &directory.list()?, kind, &entry.name);
        }
        Ok(())
    }

    /// Adds the logs among `entries`. Each replaces any earlier record of the same file.
    fn add_files(
        &self,
        listing: &mut Listing,
        directory: &Location,
        entries: &[Entry],
        kind: LogDirectory,
        server: &str,
    ) {
        for entry in entries.iter().filter(|entry| !entry.is_dir) {
            if let Some((stream_name, creation_millis)) = parse_file_name(&entry.name) {
                let file = LogFile {
                    name: entry.name.clone(),
                    creation_millis,
                    size: entry.size,
                    directory: kind,
                    location: directory.join(&entry.name),
                    root: self.root.clone(),
                    server: server.to_owned(),
                };
                let files = listing.entry(stream_name).or_default();
                files.insert(creation_millis, file);
            }
        }
    }
}

fn collect_keys(listing: &Listing) -> Vec<(String, u64)> {
    let keys = listing
        .iter()
        .flat_map(|(name, files)| files.keys().map(|&millis| (name.clone(), millis)));
    keys.collect()
}
