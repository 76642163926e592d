//! The index and count that identify one machine's part of a job.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Location, Result, bail};

const MAX_SHARD_COUNT: usize = 1_000_000;

/// One of several parts of a job. The parts have about equal bytes and hold every row exactly once.
///
/// The text form is `I/N`, where the index `I` starts at 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// Creates shard `index` of `count`.
    pub fn new(index: usize, count: usize) -> Result<Self> {
        if !(1..=MAX_SHARD_COUNT).contains(&count) {
            bail!(
                InvalidArgument,
                "a job has 1 to {MAX_SHARD_COUNT} shards, not {count}"
            );
        }
        if index >= count {
            bail!(
                InvalidArgument,
                "shard indexes start at 0, so the last of {count} is {}/{count}",
                count - 1
            );
        }
        Ok(Self { index, count })
    }

    /// The zero-based index.
    pub fn index(self) -> usize {
        self.index
    }

    /// The number of shards in the job.
    pub fn count(self) -> usize {
        self.count
    }

    /// The suffix of this shard's file names: `-I-of-N`.
    pub fn file_suffix(self) -> String {
        format!("-{}-of-{}", self.index, self.count)
    }

    /// Inserts the [suffix](Self::file_suffix) of `shard`, if there is one, before the extension of `file`.
    pub fn add_file_suffix(shard: Option<Self>, file: &Location) -> Location {
        let Some((directory, shard)) = file.parent().zip(shard) else {
            return file.clone();
        };
        let name = file.name();
        let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
        directory.join(&format!("{stem}{}{extension}", shard.file_suffix()))
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let numbers = text.split_once('/');
        match numbers.map(|(index, count)| (index.trim().parse(), count.trim().parse())) {
            Some((Ok(index), Ok(count))) => Self::new(index, count),
            _ => bail!(
                InvalidArgument,
                "write a shard as I/N, such as 0/8 for the first of eight"
            ),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
