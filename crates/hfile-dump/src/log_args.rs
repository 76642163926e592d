//! The command line of `hfile-dump wal`: the flags of `hbase wal`.

use clap::Args;
use hb2bt_storage::Location;
use hbase_wal::Entry;
use hfile_parse::Cell;
use hfile_parse::escape::{UnescapeError, unescape};

#[derive(Args)]
pub struct LogArgs {
    /// Log files: paths, or gs://, s3:// or hdfs:// URLs
    #[arg(value_name = "FILE", required = true)]
    pub paths: Vec<Location>,

    /// Print values
    #[arg(short = 'p', long = "printvals")]
    pub print_values: bool,

    /// Print only each cell's row key
    #[arg(short = 'k', long = "outputOnlyRowKey")]
    #[arg(conflicts_with_all = ["print_values", "json"])]
    pub print_only_rows: bool,

    /// Print JSON Lines (one object per line) instead of text
    #[arg(short, long)]
    pub json: bool,

    /// Start at the entry at this byte offset
    #[arg(short = 'g', long = "goto", value_name = "OFFSET", default_value_t = 0)]
    pub start_offset: u64,

    /// Dictionary file that the ZSTD values were compressed with; may be repeated
    #[arg(long, value_name = "FILE")]
    pub zstd_dictionary: Vec<Location>,

    /// Print help
    #[arg(short, long, action = clap::ArgAction::Help)]
    help: Option<bool>,

    /// Select the entries of these tables, separated by commas
    #[arg(short, long, value_delimiter = ',', help_heading = "Filters")]
    tables: Vec<String>,

    /// Select the entries of the region with this encoded name
    #[arg(short, long, value_name = "NAME", help_heading = "Filters")]
    region: Option<String>,

    /// Select the entries with this sequence id
    #[arg(short, long = "sequence", value_name = "ID", help_heading = "Filters")]
    sequence_id: Option<i64>,

    /// Select the cells of this row key (\xNN is any byte)
    #[arg(short = 'w', long, allow_hyphen_values = true)]
    #[arg(value_parser = parse_bytes, help_heading = "Filters")]
    row: Option<Box<[u8]>>,

    /// Select the cells whose row key has this prefix (\xNN is any byte)
    #[arg(short = 'f', long = "rowPrefix", allow_hyphen_values = true)]
    #[arg(value_parser = parse_bytes, help_heading = "Filters")]
    row_prefix: Option<Box<[u8]>>,
}

impl LogArgs {
    pub fn selects_entry(&self, entry: &Entry<'_>) -> bool {
        (self.tables.is_empty() || self.tables.iter().any(|table| table == entry.table))
            && (self.region.as_ref()).is_none_or(|region| region == entry.encoded_region_name)
            && self.sequence_id.is_none_or(|id| id == entry.sequence_id)
    }

    pub fn selects_cell(&self, cell: &Cell<'_>) -> bool {
        self.row.as_deref().is_none_or(|row| row == cell.row)
            && (self.row_prefix.as_deref()).is_none_or(|prefix| cell.row.starts_with(prefix))
    }
}

fn parse_bytes(text: &str) -> Result<Box<[u8]>, UnescapeError> {
    unescape(text).map(Box::from)
}
