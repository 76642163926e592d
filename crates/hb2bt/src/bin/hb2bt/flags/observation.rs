//! The logging and metrics flags, which every subcommand accepts.

use std::ffi::OsString;

use clap::{ArgAction, Parser};

use crate::logging::LogFormat;

#[derive(clap::Parser)]
#[command(
    name = "hb2bt",
    next_help_heading = "Observation",
    args_override_self = true
)]
pub struct ObservationFlags {
    /// Log debug messages, such as each retry. With -vv, also log each task
    #[arg(short, long, action = ArgAction::Count)]
    pub verbose: u8,
    /// The format of the messages on standard error
    #[arg(long, value_name = "FORMAT", value_enum, default_value_t)]
    pub log_format: LogFormat,
    /// Serve Prometheus metrics at http://HOST:PORT/metrics
    #[arg(long, value_name = "HOST:PORT")]
    pub metrics_address: Option<String>,
}

impl ObservationFlags {
    /// Adds these flags to each subcommand of `cli`.
    pub fn add_to_subcommands(cli: clap::Command) -> clap::Command {
        let definition = <Self as clap::CommandFactory>::command();
        cli.mut_subcommands(|subcommand| subcommand.args(definition.get_arguments()))
    }

    /// Removes these flags from the program's `argv` and parses them. Logging must start before the
    /// other arguments are parsed, because translating a Java command line logs messages.
    ///
    /// The arguments after `--`, and those of the job that follows `prepare`, are left in `argv`.
    pub fn extract(cli: &clap::Command, argv: &mut Vec<OsString>) -> Self {
        let takes_hyphen_value = |text: &str| {
            let mut flags = cli.get_subcommands().flat_map(clap::Command::get_arguments);
            let name = text.strip_prefix("--");
            flags.any(|flag| flag.is_allow_hyphen_values_set() && flag.get_long() == name)
        };
        let mut args = std::mem::take(argv).into_iter();
        argv.extend(args.next());
        let mut extracted = argv.clone();
        while let Some(arg) = args.next() {
            let text = arg.to_string_lossy().into_owned();
            let is_prepare = argv.get(1).is_some_and(|name| name == "prepare");
            let name = text.split('=').next().unwrap_or_default();
            if matches!(name, "--log-format" | "--metrics-address") {
                extracted.push(arg);
                extracted.extend((name == text).then(|| args.next()).flatten());
            } else if text == "--verbose" || is_short_verbose_flag(&text) {
                extracted.push(arg);
            } else if text == "--" || is_prepare && cli.find_subcommand(&text).is_some() {
                argv.push(arg);
                argv.extend(args.by_ref());
            } else {
                argv.push(arg);
                argv.extend(takes_hyphen_value(&text).then(|| args.next()).flatten());
            }
        }
        Self::parse_from(extracted)
    }
}

/// Whether `text` is `-v`, `-vv` and so on.
fn is_short_verbose_flag(text: &str) -> bool {
    text.starts_with("-v") && text.bytes().skip(1).all(|byte| byte == b'v')
}
