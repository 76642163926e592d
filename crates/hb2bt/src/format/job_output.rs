//! The marker files and part file names in the output directory of a batch job.

/// The name prefix of the marker file that an unfinished hb2bt job leaves in its output directory.
pub(crate) const INCOMPLETE_MARKER_PREFIX: &str = "_INCOMPLETE";
/// The marker file that a job writes when it commits its output.
pub(crate) const SUCCESS_MARKER: &str = "_SUCCESS";

/// Hadoop and Beam pad part numbers to this many digits.
const PART_NUMBER_WIDTH: usize = 5;

/// Whether `name` is the name of a Hadoop or Beam part file.
pub(crate) fn is_part_file(name: &str) -> bool {
    PartFileName::parse(name).is_some()
}

/// A name such as Hadoop's `part-m-00003` or Beam's `PREFIX-00003-of-00010`.
pub(crate) struct PartFileName<'a> {
    pub prefix: &'a str,
    pub number: u64,
    /// The total number of parts, which only Beam's names include.
    pub part_count: Option<u64>,
}

impl<'a> PartFileName<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let split_number = |name: &'a str| {
            let (stem, digits) = name.rsplit_once('-')?;
            let number = (digits.parse().ok()).filter(|_| digits.len() >= PART_NUMBER_WIDTH)?;
            Some((stem, number))
        };
        let (stem, suffix) = split_number(name)?;
        let ((prefix, number), part_count) = match stem.strip_suffix("-of") {
            Some(stem) => (split_number(stem)?, Some(suffix)),
            None if ["part", "part-m", "part-r"].contains(&stem) => ((stem, suffix), None),
            None => return None,
        };
        Some(Self {
            prefix,
            number,
            part_count,
        })
    }
}

impl std::fmt::Display for PartFileName<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}-{:0PART_NUMBER_WIDTH$}", self.prefix, self.number)?;
        (self.part_count).map_or(Ok(()), |count| write!(f, "-of-{count:0PART_NUMBER_WIDTH$}"))
    }
}
