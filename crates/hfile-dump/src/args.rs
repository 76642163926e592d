//! The command line: the flags of `hbase hfile`, plus extensions.

use anyhow::ensure;
use clap::{ArgAction, Parser, Subcommand};
use clap_complete::Shell;
use hb2bt_storage::Location;
use hfile_parse::escape::unescape;

use crate::log_args::LogArgs;
use crate::store_path::RegionName;

const AFTER_HELP: &str = "\
Examples:
  hfile-dump FILE                       print the file's metadata
  hfile-dump -p -w 'user\\x0042' FILE    print the cells of one row
  hfile-dump --check DIRECTORY          validate every HFile under a directory
  hfile-dump -p --skip-damaged FILE     print the readable cells of a damaged file
  hfile-dump wal -p FILE                print a write-ahead log

Exit status: 0 if no problem was found, 1 if problems were found, 2 if a file could not be read
to its end or an argument is invalid.";

/// Prints and validates HBase's HFiles. Cells are printed as stored, including delete markers.
#[derive(Parser)]
#[command(version, after_help = AFTER_HELP, disable_help_flag = true)]
#[command(arg_required_else_help = true, disable_help_subcommand = true)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// HFiles or directories of them: paths, or gs://, s3:// or hdfs:// URLs
    #[arg(value_name = "FILE", required_unless_present_any = ["file", "region", "completions"])]
    pub paths: Vec<Location>,

    /// Same as the positional FILE; may be repeated
    #[arg(short, long)]
    pub file: Vec<Location>,

    /// Read the files of the region with this full name, TABLE,START,ID.HASH. (requires --root)
    #[arg(short, long, value_name = "NAME", requires = "root")]
    pub region: Option<RegionName>,

    /// HBase's root directory; needed by -r, and by -i if the file is outside it
    #[arg(long, value_name = "DIRECTORY")]
    pub root: Option<Location>,

    /// Dictionary file that the ZSTD blocks were compressed with; may be repeated
    #[arg(long, value_name = "FILE")]
    pub zstd_dictionary: Vec<Location>,

    /// Print the completion script for SHELL
    #[arg(long, value_name = "SHELL", exclusive = true)]
    pub completions: Option<Shell>,

    /// Print help (-h prints block headers, as in HBase)
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,

    /// Print keys and values
    #[arg(short = 'p', long = "printkv", help_heading = "Cells")]
    pub print_values: bool,

    /// Print keys
    #[arg(short = 'e', long = "printkey", help_heading = "Cells")]
    pub print_keys: bool,

    /// Read only this row key (\xNN is any byte); implies -p unless -e, -s, -d or a check is given
    #[arg(short = 'w', long = "seekToRow", visible_alias = "row")]
    #[arg(allow_hyphen_values = true, value_parser = parse_row_key, help_heading = "Cells")]
    pub row: Option<Box<[u8]>>,

    /// Print statistics of key, value and row sizes
    #[arg(short, long, help_heading = "Cells")]
    pub stats: bool,

    /// Print the statistics of --stats with a histogram of each size
    #[arg(short, long, help_heading = "Cells")]
    pub details: bool,

    /// Print the trailer, file info, mid-key and bloom filter metadata (the default)
    #[arg(short = 'm', long = "printmeta", help_heading = "Structure")]
    pub print_metadata: bool,

    /// Print the root of the block index
    #[arg(short = 'b', long = "printblocks", help_heading = "Structure")]
    pub print_root_index: bool,

    /// Print every level of the block index
    #[arg(long, help_heading = "Structure")]
    pub index: bool,

    /// Print the block headers, from the first data block to the last
    #[arg(short = 'h', long = "printblockheaders", help_heading = "Structure")]
    pub print_headers: bool,

    /// Print the offset, size and type of every block
    #[arg(long, help_heading = "Structure")]
    pub layout: bool,

    /// Validate every block, the cell order and count, the index and the time range
    #[arg(short, long, conflicts_with = "row", help_heading = "Checks")]
    pub check: bool,

    /// Check that the cells are sorted
    #[arg(short = 'k', long = "checkrow", help_heading = "Checks")]
    pub check_order: bool,

    /// Check that the cells' family equals the name of the file's directory
    #[arg(short = 'a', long = "checkfamily", help_heading = "Checks")]
    pub check_family: bool,

    /// Check that every MOB file referenced by a cell exists
    #[arg(short = 'i', long = "checkMobIntegrity", help_heading = "Checks")]
    pub check_mob: bool,

    /// Report the key range lost in each damaged block and continue reading
    #[arg(long, help_heading = "Checks")]
    pub skip_damaged: bool,

    /// Print JSON Lines (one object per line) instead of text
    #[arg(long)]
    pub json: bool,

    /// Print each file's path and the total cell count
    #[arg(short, long)]
    pub verbose: bool,
}

#[derive(Subcommand)]
pub enum Command {
    /// Print write-ahead logs, with the flags of `hbase wal`
    Wal(LogArgs),
}

impl Args {
    /// Enables the flags that the given flags imply.
    pub fn with_implied_flags(mut self) -> Self {
        self.json |= matches!(&self.command, Some(Command::Wal(log_args)) if log_args.json);
        self.stats |= self.details;
        self.skip_damaged |= self.check;
        let prints_structure = self.print_metadata
            || self.print_root_index
            || self.index
            || self.print_headers
            || self.layout;
        if self.row.is_some() && !(self.print_keys || self.stats || self.has_cell_checks()) {
            self.print_values = true;
        }
        self.print_keys |= self.print_values;
        self.print_metadata |= !prints_structure && !self.needs_cell_scan();
        self
    }

    fn has_cell_checks(&self) -> bool {
        self.check || self.check_order || self.check_family || self.check_mob
    }

    /// Whether the flags require a scan of the cells.
    pub fn needs_cell_scan(&self) -> bool {
        self.print_keys || self.stats || self.verbose || self.has_cell_checks()
    }
}

fn parse_row_key(text: &str) -> anyhow::Result<Box<[u8]>> {
    ensure!(!text.is_empty(), "the row key must not be empty");
    Ok(unescape(text)?.into())
}
