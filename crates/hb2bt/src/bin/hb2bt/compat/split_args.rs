//! Splits a command line into native arguments, Google's flags and JVM options.

use anyhow::Result;

use super::java_options::JavaOptions;

#[derive(Default)]
pub struct SplitArgs {
    pub native_args: Vec<String>,
    pub google_args: Vec<String>,
    pub java_options: JavaOptions,
}

impl SplitArgs {
    /// Assigns each of `args` to one parser. If there is a `google_definition`, it receives the
    /// flags that both definitions have, and every argument that is not a native flag or its value.
    pub fn new(
        args: &[&str],
        native_definition: &clap::Command,
        google_definition: Option<&clap::Command>,
    ) -> Result<Self> {
        let mut split = Self::default();
        let mut args = args.iter().map(|&arg| arg.to_owned());
        while let Some(arg) = args.next() {
            let is_google_flag =
                google_definition.is_some_and(|definition| find_flag(definition, &arg).is_some());
            if let Some(flag) = find_flag(native_definition, &arg).filter(|_| !is_google_flag) {
                let value_follows = flag.get_action().takes_values() && !arg.contains('=');
                split.native_args.push(arg);
                split
                    .native_args
                    .extend(args.by_ref().take(value_follows.into()));
            } else if arg == "-D" {
                split
                    .java_options
                    .add_property(&args.next().unwrap_or_default())?;
            } else if let Some(assignment) = arg.strip_prefix("-D") {
                split.java_options.add_property(assignment)?;
            } else if arg == "-jar" {
                args.next();
                split.java_options.ignore(arg);
            } else if arg.starts_with("-X") {
                split.java_options.ignore(arg);
            } else {
                let remaining_args = match google_definition {
                    Some(_) => &mut split.google_args,
                    None => &mut split.native_args,
                };
                let ends_options = arg == "--";
                remaining_args.push(arg);
                if ends_options {
                    remaining_args.extend(args.by_ref());
                }
            }
        }
        Ok(split)
    }
}

/// Returns the subcommand's name and the other `args`. JVM options may precede the name. Google's
/// schema translator has no subcommand, so `-D` properties without one select `schema`.
pub fn split_subcommand<'a>(
    cli: &clap::Command,
    args: &[&'a str],
) -> Option<(&'a str, Vec<&'a str>)> {
    let mut rest = args;
    loop {
        rest = match rest {
            ["-D" | "-jar", _, rest @ ..] => rest,
            [arg, rest @ ..] if arg.starts_with("-D") || arg.starts_with("-X") => rest,
            _ => break,
        };
    }
    let jvm_args = &args[..args.len() - rest.len()];
    let is_subcommand = |name: &str| {
        ["help", "restoresnapshot"].contains(&name) || cli.find_subcommand(name).is_some()
    };
    match rest {
        [name, rest @ ..] if is_subcommand(name) => Some((name, [jvm_args, rest].concat())),
        _ => (args.iter().any(|arg| arg.starts_with("-D"))).then(|| ("schema", args.to_vec())),
    }
}

/// Whether any of `args` is a long flag of `definition`.
pub fn contains_flag_of(definition: &clap::Command, args: &[&str]) -> bool {
    args.iter().any(|arg| find_flag(definition, arg).is_some())
}

fn find_flag<'a>(definition: &'a clap::Command, arg: &str) -> Option<&'a clap::Arg> {
    let name = arg.strip_prefix("--")?.split('=').next()?;
    definition
        .get_arguments()
        .find(|flag| flag.get_long() == Some(name))
}
