//! `hb2bt completions`: generates a shell completion script.

use anyhow::Result;

use crate::outcome::Outcome;
use crate::output;

/// Print a shell completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(hb2bt completions bash)")]
pub struct CompletionsArgs {
    /// The shell to generate the script for
    shell: clap_complete::Shell,
}

impl CompletionsArgs {
    pub fn run(self, mut cli: clap::Command) -> Result<Outcome> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "hb2bt", &mut script);
        output::print_raw(&String::from_utf8(script)?)?;
        Ok(Outcome::Clean)
    }
}
