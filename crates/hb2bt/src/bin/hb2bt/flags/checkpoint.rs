//! Flags that control checkpoints and resuming.

use hb2bt::{CheckpointOptions, Location};

use super::SelectionFlags;

#[derive(clap::Args, Clone, Default)]
pub struct StateFlags {
    /// The local or remote directory for checkpoints and status files [default: ./.hb2bt]
    #[arg(long, value_name = "DIR")]
    state: Option<Location>,
}

impl StateFlags {
    pub fn directory(&self) -> Location {
        (self.state.clone()).unwrap_or(CheckpointOptions::default().state)
    }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Checkpoints")]
pub struct CheckpointFlags {
    #[command(flatten)]
    pub state: StateFlags,
    /// Ignore existing checkpoints and run the whole job again
    #[arg(long)]
    pub restart: bool,
}

impl CheckpointFlags {
    pub fn options(&self, selection: &SelectionFlags) -> CheckpointOptions {
        CheckpointOptions {
            state: self.state.directory(),
            restart: self.restart,
            reuse_as_of: selection.as_of.is_none(),
        }
    }
}
