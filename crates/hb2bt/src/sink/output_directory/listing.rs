//! Classifies the existing files of an output directory, and deletes those of earlier jobs.

use hb2bt_core::{Error, Location, Result, Shard, TableProvider, bail};

/// The owner of a file in an output directory.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FileClass {
    /// A shard of the current job writes the file.
    Planned,
    /// An earlier hb2bt job of the same kind wrote the file.
    Stale,
    /// The file is another tool's data, which readers would mix with the current job's output.
    Conflicting,
    /// The file is not job output, and is never deleted.
    Unrelated,
}

/// The files that a job writes into its output directory.
pub(crate) struct OutputLayout<'a> {
    /// The name of the file that is written last, and marks the output as complete.
    pub commit_file_name: &'a str,
    pub commit_file_content: &'a [u8],
    /// The number of subdirectory levels that can contain the job's files.
    pub max_depth: usize,
    /// Classifies a relative path. A path that ends in `/` is an empty directory.
    pub classify_path: &'a dyn Fn(&str) -> FileClass,
}

/// The classified content of an output directory.
pub(super) struct DirectoryListing<'a> {
    layout: &'a OutputLayout<'a>,
    source: &'a dyn TableProvider,
    is_sharded: bool,
    /// The number of existing files that the job's shards wrote.
    pub planned_file_count: u64,
    stale_files: Vec<Location>,
    /// The directories that contain only stale files.
    stale_directories: Vec<Location>,
    conflicting_file: Option<Location>,
    /// The paths of unrelated files, except the hidden ones that Hadoop ignores.
    unrelated_paths: Vec<String>,
}

impl<'a> DirectoryListing<'a> {
    /// Lists `directory` recursively. Fails if one of its subdirectories is inside `source`.
    pub fn read(
        directory: &Location,
        layout: &'a OutputLayout<'a>,
        source: &'a dyn TableProvider,
        shard: Option<Shard>,
    ) -> Result<Self> {
        let mut listing = Self {
            layout,
            source,
            is_sharded: shard.is_some(),
            planned_file_count: 0,
            stale_files: Vec::new(),
            stale_directories: Vec::new(),
            conflicting_file: None,
            unrelated_paths: Vec::new(),
        };
        listing.visit_directory(directory, "", layout.max_depth)?;
        Ok(listing)
    }

    /// Classifies the entries of `directory`, whose relative path is `prefix`. Returns whether
    /// `directory` contains only stale files.
    fn visit_directory(
        &mut self,
        directory: &Location,
        prefix: &str,
        remaining_depth: usize,
    ) -> Result<bool> {
        let &OutputLayout {
            commit_file_name,
            classify_path,
            ..
        } = self.layout;
        let entries = directory.list()?;
        let mut is_all_stale = !entries.is_empty() || classify_path(prefix) == FileClass::Stale;
        for entry in entries {
            let location = directory.join(&entry.name);
            let path = format!("{prefix}{}", entry.name);
            if entry.is_dir && remaining_depth > 0 && !entry.name.starts_with('.') {
                self.check_outside_source(&location)?;
                match self.visit_directory(&location, &format!("{path}/"), remaining_depth - 1)? {
                    true => self.stale_directories.push(location),
                    false => is_all_stale = false,
                }
                continue;
            }
            // Hadoop would reject a new file because of the checksum file of the file it replaces.
            let checksummed_name =
                (entry.name.strip_prefix('.')).and_then(|name| name.strip_suffix(".crc"));
            let is_stale_checksum = checksummed_name.is_some_and(|name| {
                let class = classify_path(&format!("{prefix}{name}"));
                name == commit_file_name || matches!(class, FileClass::Planned | FileClass::Stale)
            });
            let class = match classify_path(&path) {
                _ if entry.is_dir => FileClass::Unrelated,
                _ if entry.is_temporary() || is_stale_checksum => FileClass::Stale,
                FileClass::Planned if !self.is_sharded => FileClass::Stale,
                class => class,
            };
            is_all_stale &= class == FileClass::Stale;
            match class {
                FileClass::Planned => self.planned_file_count += 1,
                FileClass::Stale => self.stale_files.push(location),
                FileClass::Conflicting => self.conflicting_file = Some(location),
                FileClass::Unrelated
                    if entry.name.starts_with(['.', '_']) || path == commit_file_name => {}
                FileClass::Unrelated => self.unrelated_paths.push(path),
            }
        }
        Ok(is_all_stale)
    }

    /// Fails if `subdirectory` resolves into the source, as a symbolic link can.
    fn check_outside_source(&self, subdirectory: &Location) -> Result<()> {
        if self.source.contains_location(subdirectory)? {
            bail!(
                InvalidArgument,
                "output subdirectory {subdirectory} is inside the source {}, which is never \
                 written to; remove the link, or choose another output directory",
                self.source.metadata().label
            );
        }
        Ok(())
    }

    /// Fails if the directory contains another tool's data files.
    pub fn check_conflicts(&self) -> Result<()> {
        self.conflicting_file.as_ref().map_or(Ok(()), |file| {
            Err(Error::from_file(
                file,
                "the file is another job's data, which readers would mix with the new output; \
                 remove the file, or choose another output directory",
            ))
        })
    }

    /// Returns a report note if there are unrelated files. The note refers to `directory`.
    pub fn describe_unrelated_files(&self, directory: &Location) -> Option<String> {
        let (first_path, count) = (self.unrelated_paths.first()?, self.unrelated_paths.len());
        Some(format!(
            "{directory} also contains unrelated files ({count}, such as {first_path:?}), which \
             were not deleted; move them before HBase's tools read the directory"
        ))
    }

    /// Whether the directory has files of this job or of an earlier one.
    pub fn has_output_files(&self) -> bool {
        self.planned_file_count > 0 || !self.stale_files.is_empty()
    }

    pub fn delete_stale_files(&self) -> Result<()> {
        self.stale_files.iter().try_for_each(Location::remove)?;
        Ok((self.stale_directories.iter()).try_for_each(Location::remove_all)?)
    }
}
