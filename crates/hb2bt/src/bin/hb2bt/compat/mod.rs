//! Translates the command lines of Google's and HBase's Java tools to native typed arguments.
//!
//! An option that affects which cells are written, or where, is either applied or rejected. An
//! option that only configures Dataflow or MapReduce is logged as ignored. Any other is an error.

mod compat_command;
mod dataflow;
mod import_config;
mod import_snapshot;
mod java_options;
mod properties;
mod schema_translator;
mod sequence_files;
mod split_args;
mod sync_table;

use std::ffi::OsString;

use anyhow::Result;
use clap::FromArgMatches;

use self::compat_command::CompatParser;
use self::split_args::{SplitArgs, contains_flag_of, split_subcommand};
use crate::commands::Command;
use crate::commands::job_command::JobCommand;

fn list_parsers() -> [CompatParser; 5] {
    [
        CompatParser::new::<import_snapshot::ImportSnapshot>(),
        CompatParser::new::<sequence_files::CreateTable>(),
        CompatParser::new::<sequence_files::Import>(),
        CompatParser::new::<sequence_files::Export>(),
        CompatParser::new::<sync_table::SyncTable>(),
    ]
}

/// Lists Google's subcommands that have no native namesake, for help and shell completion.
pub fn list_subcommands() -> impl Iterator<Item = clap::Command> {
    let parsers = list_parsers().into_iter();
    parsers
        .filter(|parser| !parser.has_native_name())
        .map(|parser| parser.google_definition)
}

/// Parses the program's `argv`, in native or Java syntax. `cli` defines all subcommands.
///
/// Returns `None` if `argv` only requests Google's restore step, which hb2bt does not need. Exits
/// the process after a usage error or `--help`, as clap does.
pub fn parse_args(cli: &clap::Command, argv: Vec<OsString>) -> Result<Option<Command>> {
    let parse_native =
        |argv: Vec<OsString>| Command::from_arg_matches(&cli.clone().get_matches_from(argv));
    // Java command lines are Unicode, so any other command line is native.
    let args: Option<Vec<_>> = argv.iter().skip(1).map(|arg| arg.to_str()).collect();
    let (name, args) = match args.and_then(|args| split_subcommand(cli, &args)) {
        Some(("restoresnapshot", _)) => return Ok(None),
        Some(("help", _)) | None => return Ok(Some(parse_native(argv)?)),
        Some(subcommand) => subcommand,
    };
    let parser = list_parsers().into_iter().find(|parser| {
        let definition = &parser.google_definition;
        definition.get_name() == name
            && (!parser.has_native_name() || contains_flag_of(definition, &args))
    });
    let (mut command, mut java_options) = if let Some(parser) = parser {
        match parser.parse(&args)? {
            (Some(job), java_options) => (Command::Job(Box::new(job)), java_options),
            (None, _) => return Ok(None),
        }
    } else {
        let definition = cli
            .find_subcommand(name)
            .expect("split_subcommand returns a defined name");
        let SplitArgs {
            native_args,
            mut java_options,
            ..
        } = SplitArgs::new(&args, definition, None)?;
        let command = if name == "schema" && !java_options.properties.0.is_empty() {
            let args = schema_translator::parse_schema_args(native_args, &mut java_options)?;
            Command::Job(Box::new(JobCommand::Schema(args)))
        } else {
            let prefix = [argv[0].clone(), name.into()].into_iter();
            parse_native(
                prefix
                    .chain(native_args.into_iter().map(OsString::from))
                    .collect(),
            )?
        };
        (command, java_options)
    };
    let job = match &mut command {
        Command::Job(job) => Some(&mut **job),
        _ => None,
    };
    properties::apply_properties(job, &mut java_options)?;
    java_options.log_ignored();
    Ok(Some(command))
}
