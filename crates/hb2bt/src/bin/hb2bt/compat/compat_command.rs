//! The interface and the parser that all of Google's subcommands share.

use anyhow::Result;
use clap::{ArgAction, ArgMatches, Args};

use super::dataflow::RUNNER_FLAGS;
use super::java_options::JavaOptions;
use super::split_args::SplitArgs;
use crate::commands::job_command::JobCommand;

/// One of Google's subcommands. The fields of an implementation are Google's flags.
pub trait CompatCommand: clap::Parser {
    /// The arguments of the equivalent native subcommand, whose flags are accepted too.
    type NativeArgs: Args;
    /// The name of the equivalent native subcommand.
    const NATIVE_NAME: &str;
    /// The flags that are accepted and ignored, in addition to [`RUNNER_FLAGS`].
    const IGNORED_FLAGS: &[&[&str]];

    /// Builds the native command from Google's flags and from `native_flags`, the matches of
    /// [`NativeArgs`](Self::NativeArgs). Returns `None` if there is no job to run.
    fn translate(
        self,
        native_flags: &ArgMatches,
        java_options: &mut JavaOptions,
    ) -> Result<Option<JobCommand>>;
}

/// A type-erased [`CompatCommand`].
pub struct CompatParser {
    pub google_definition: clap::Command,
    /// The native subcommand, with no required arguments.
    native_definition: clap::Command,
    ignored_flags: Vec<&'static str>,
    translate: fn(&ArgMatches, &ArgMatches, &mut JavaOptions) -> Result<Option<JobCommand>>,
}

impl CompatParser {
    pub fn new<T: CompatCommand>() -> Self {
        let ignored_flags = [RUNNER_FLAGS, &T::IGNORED_FLAGS.concat()].concat();
        let hidden_args = ignored_flags.iter().map(|&name| {
            let arg = clap::Arg::new(name).long(name).num_args(0..=1);
            arg.action(ArgAction::Append).hide(true)
        });
        Self {
            google_definition: T::command().args(hidden_args),
            native_definition: T::NativeArgs::augment_args_for_update(clap::Command::new(
                T::NATIVE_NAME,
            )),
            ignored_flags,
            translate: |google_flags, native_flags, java_options| {
                T::from_arg_matches(google_flags)?.translate(native_flags, java_options)
            },
        }
    }

    /// Whether the name alone is ambiguous. `import` and `export` are native subcommands unless one
    /// of Google's flags is present.
    pub fn has_native_name(&self) -> bool {
        self.google_definition.get_name() == self.native_definition.get_name()
    }

    /// Parses `args`, which exclude the subcommand's name. Also returns the Java options that
    /// remain to be applied.
    pub fn parse(self, args: &[&str]) -> Result<(Option<JobCommand>, JavaOptions)> {
        let SplitArgs {
            native_args,
            google_args,
            mut java_options,
        } = SplitArgs::new(args, &self.native_definition, Some(&self.google_definition))?;
        let google_flags = match_args(self.google_definition, google_args);
        let native_flags = match_args(self.native_definition, native_args);
        for flag in self.ignored_flags {
            if google_flags.contains_id(flag) {
                java_options.ignore(format!("--{flag}"));
            }
        }
        let job = (self.translate)(&google_flags, &native_flags, &mut java_options)?;
        Ok((job, java_options))
    }
}

/// Parses the `args` of the subcommand `definition`. Exits the process after a usage error.
pub fn match_args(definition: clap::Command, args: Vec<String>) -> ArgMatches {
    let program = format!("hb2bt {}", definition.get_name());
    definition.get_matches_from([program].into_iter().chain(args))
}
