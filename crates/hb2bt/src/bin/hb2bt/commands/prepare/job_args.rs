//! Parses the job that follows `hb2bt prepare`, and formats its arguments for the shard processes.

use anyhow::{Result, ensure};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, FromArgMatches, Subcommand};

use crate::commands::job_command::JobCommand;
use crate::flags::ObservationFlags;

pub struct JobArgs {
    pub command: JobCommand,
    definition: clap::Command,
    matches: ArgMatches,
}

impl JobArgs {
    /// Parses `args`, which start with a subcommand. Exits the process after a usage error.
    pub fn parse(args: &[String]) -> Result<Self> {
        let cli =
            JobCommand::augment_subcommands(clap::Command::new("hb2bt")).subcommand_required(true);
        let cli = ObservationFlags::add_to_subcommands(cli);
        let argv = ["hb2bt"].into_iter().chain(args.iter().map(String::as_str));
        let mut cli_matches = cli.clone().get_matches_from(argv);
        let command = JobCommand::from_arg_matches(&cli_matches)?;
        let (name, matches) = cli_matches
            .remove_subcommand()
            .expect("a subcommand is required");
        let mut definition = cli
            .find_subcommand(&name)
            .expect("clap matched this subcommand")
            .clone();
        definition.build();
        let job_args = Self {
            command,
            definition,
            matches,
        };
        ensure!(
            job_args.defines("shard"),
            "{name} cannot be divided into shards"
        );
        Ok(job_args)
    }

    /// The name of the subcommand.
    pub fn name(&self) -> &str {
        self.definition.get_name()
    }

    /// Whether the subcommand defines the argument `id`.
    pub fn defines(&self, id: &str) -> bool {
        self.definition
            .get_arguments()
            .any(|arg| arg.get_id() == id)
    }

    /// Whether the argument `id` is present on the command line.
    pub fn is_set(&self, id: &str) -> bool {
        self.defines(id) && self.matches.value_source(id) == Some(ValueSource::CommandLine)
    }

    pub fn value<T: Clone + Send + Sync + 'static>(&self, id: &str) -> Option<T> {
        self.is_set(id).then(|| self.matches.get_one(id).cloned())?
    }

    /// Extracts the flag group `T`, which the subcommand must define.
    pub fn flag_group<T: FromArgMatches>(&self) -> Result<T> {
        Ok(T::from_arg_matches(&self.matches)?)
    }

    /// Formats the flags on the command line whose ids satisfy `include`, as `--name=value`, in
    /// definition order.
    pub fn format_flags(&self, include: impl Fn(&str) -> bool) -> Vec<String> {
        let mut args = Vec::new();
        for arg in self.definition.get_arguments() {
            let id = arg.get_id().as_str();
            match arg.get_long().filter(|_| self.is_set(id) && include(id)) {
                Some(name) if arg.get_action().takes_values() => args.extend(
                    self.list_raw_values(arg)
                        .map(|text| format!("--{name}={text}")),
                ),
                Some(name) if matches!(arg.get_action(), ArgAction::Count) => {
                    args.extend((0..self.matches.get_count(id)).map(|_| format!("--{name}")));
                }
                Some(name) => args.push(format!("--{name}")),
                None => {}
            }
        }
        args
    }

    /// Lists the positional arguments, starting with SOURCE.
    pub fn list_positionals(&self) -> Vec<String> {
        let positionals = self.definition.get_positionals();
        positionals
            .flat_map(|arg| self.list_raw_values(arg))
            .collect()
    }

    fn list_raw_values(&self, arg: &Arg) -> impl Iterator<Item = String> {
        let values = self.matches.get_raw(arg.get_id().as_str());
        (values.into_iter().flatten()).map(|text| text.to_string_lossy().into_owned())
    }
}
