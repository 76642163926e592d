//! The steps of a sequence: the commands that an operator runs, and the events between them.

use std::fmt;

use hb2bt::{CompatibilityPolicy, RowRange, TimestampMapping};

use super::chains::SnapshotId;

#[derive(Clone, Debug)]
pub enum Step {
    Run(Command),
    /// Interrupts the command when it opens its source for the time with this index.
    Interrupt(Command, usize, Interruption),
    Event(Event),
}

#[derive(Clone, Debug)]
pub enum Interruption {
    /// The job stops and saves its checkpoint.
    Cancel,
    /// The job stops, and its state directory stays as it was at that moment.
    Kill,
    /// The job is suspended while this command runs.
    RunConcurrently(Command),
}

/// A change that no command makes. A cell is given by its index, modulo the number of cells.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    LoseState,
    BackUpState,
    RestoreState,
    /// Writes a version at the current time to the column of a cell.
    WriteLive(usize),
    /// Writes a version one millisecond before a cell.
    WriteBackdated(usize),
    OverwriteCell(usize),
    DeleteCell(usize),
    DeleteRow(usize),
    DeleteTable,
    CollectGarbage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Import,
    Merge,
    /// `base` is the index of the base snapshot in the chain.
    CatchUp {
        base: usize,
    },
    /// `age` is 0 for the rejects files of the latest command that wrote any.
    LoadRejects {
        age: usize,
    },
    /// Imports the latest undo file.
    LoadUndo,
    Repair {
        force: bool,
        delete_newer: bool,
    },
    Verify,
    Export {
        overwrite: bool,
    },
}

impl Action {
    pub const NAMES: [&str; 8] = [
        "import",
        "merge",
        "catch-up",
        "rejects load",
        "undo load",
        "repair",
        "verify",
        "export",
    ];

    pub fn name(self) -> &'static str {
        Self::NAMES[match self {
            Self::Import => 0,
            Self::Merge => 1,
            Self::CatchUp { .. } => 2,
            Self::LoadRejects { .. } => 3,
            Self::LoadUndo => 4,
            Self::Repair { .. } => 5,
            Self::Verify => 6,
            Self::Export { .. } => 7,
        }]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Flags {
    pub policy: CompatibilityPolicy,
    pub start_row: Option<&'static str>,
    pub stop_row: Option<&'static str>,
    pub family: Option<&'static str>,
}

impl Flags {
    pub fn rows(self) -> RowRange {
        RowRange::new(
            self.start_row.unwrap_or_default(),
            self.stop_row.unwrap_or_default(),
        )
    }
}

#[derive(Clone)]
pub struct Command {
    pub action: Action,
    /// The source, unless the action loads a file.
    pub snapshot: SnapshotId,
    pub flags: Flags,
    /// The index of the state directory. Events affect only directory 0.
    pub state_index: usize,
    pub restart: bool,
    /// The indexes of the shards that run, in order. It is empty for an unsharded job.
    pub shards: Vec<usize>,
}

pub const SHARD_COUNT: usize = 2;

impl Command {
    pub fn new(action: Action, snapshot: SnapshotId) -> Self {
        Self {
            action,
            snapshot,
            flags: Flags::default(),
            state_index: 0,
            restart: false,
            shards: Vec::new(),
        }
    }

    pub fn with_policy(
        mut self,
        drop_cell_ttl: bool,
        timestamps: Option<TimestampMapping>,
    ) -> Self {
        (
            self.flags.policy.drop_cell_ttl,
            self.flags.policy.timestamps,
        ) = (drop_cell_ttl, timestamps);
        self
    }

    /// Whether the command covers all rows of its selection.
    pub fn has_all_shards(&self) -> bool {
        self.shards.len().is_multiple_of(SHARD_COUNT)
    }
}

/// Omits the fields that have their defaults.
impl fmt::Debug for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (SnapshotId { chain, index }, flags) = (self.snapshot, self.flags);
        write!(f, "{:?} of CHAINS[{chain}][{index}]", self.action)?;
        let options = [
            flags
                .policy
                .drop_cell_ttl
                .then(|| "drop-cell-ttl".to_owned()),
            flags
                .policy
                .timestamps
                .map(|it| format!("timestamps={it:?}")),
            flags.start_row.map(|row| format!("start-row={row}")),
            flags.stop_row.map(|row| format!("stop-row={row}")),
            flags.family.map(|name| format!("families={name}")),
            (self.state_index > 0).then(|| format!("state={}", self.state_index)),
            self.restart.then(|| "restart".to_owned()),
            (!self.shards.is_empty()).then(|| format!("shards={:?}", self.shards)),
        ];
        options
            .iter()
            .flatten()
            .try_for_each(|option| write!(f, " --{option}"))
    }
}
