//! Filters `tracing` events, and writes them to standard error as text or JSON Lines.

use std::fmt::Debug;
use std::sync::OnceLock;

use anyhow::{Result, anyhow};
use serde_json::{Map, Value, json};
use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber};
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::prelude::*;

use crate::terminal::{print_json_line, print_message};

/// The prefixes of this project's crates. Events of other crates are always disabled, because they
/// can contain request headers.
const CRATE_PREFIXES: [&str; 6] = [
    "hb2bt",
    "bigtable_sink",
    "hbase_",
    "hfile_",
    "hadoop_io",
    "snapshot_manifest",
];
/// The target of progress lines, by which `RUST_LOG` can disable them.
const PROGRESS_TARGET: &str = "hb2bt::progress";

static LOGGER: OnceLock<Logger> = OnceLock::new();

#[derive(Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

#[derive(Clone, Copy, Default)]
struct Logger {
    format: LogFormat,
    /// Whether each text line starts with the time, the level and the target.
    is_verbose: bool,
}

/// Installs the subscriber. `verbosity` is the number of `-v` flags. An invalid `RUST_LOG` is
/// ignored with a warning, because it may be meant for another program.
pub fn init_logging(format: LogFormat, verbosity: u8) {
    let (targets, warning) = match read_environment_filter() {
        Ok(targets) => (targets, None),
        Err(error) => (Targets::new(), Some(error)),
    };
    let default_level = match verbosity {
        0 => targets.default_level().unwrap_or(LevelFilter::INFO),
        1 => LevelFilter::DEBUG,
        _ => LevelFilter::TRACE,
    };
    let is_own_target = |target: &str| CRATE_PREFIXES.iter().any(|it| target.starts_with(it));
    let is_verbose = default_level > Level::INFO
        || (targets.iter()).any(|(target, level)| is_own_target(target) && level > Level::INFO);
    let logger = *LOGGER.get_or_init(|| Logger { format, is_verbose });
    tracing_subscriber::registry()
        .with(logger)
        .with(targets.with_default(default_level))
        .with(filter_fn(move |it: &Metadata<'_>| {
            is_own_target(it.target())
        }))
        .init();
    if let Some(warning) = warning {
        tracing::warn!("{warning}");
    }
}

fn read_environment_filter() -> Result<Targets> {
    match std::env::var("RUST_LOG") {
        Ok(text) if !text.trim().is_empty() => text.trim().parse().map_err(|error| {
            anyhow!("ignored RUST_LOG={text:?}: {error}; expected LEVEL or TARGET=LEVEL, separated by commas")
        }),
        _ => Ok(Targets::new()),
    }
}

/// Prints an error, regardless of the filter.
pub fn log_error(message: &str) {
    let logger = LOGGER.get().copied().unwrap_or_default();
    let message = match logger.format {
        LogFormat::Text => &format!("error: {message}"),
        LogFormat::Json => message,
    };
    logger.write_record(Level::ERROR, "hb2bt", message, Map::new());
}

/// Whether the filter enables progress lines.
pub fn is_progress_enabled() -> bool {
    tracing::enabled!(target: PROGRESS_TARGET, Level::INFO)
}

/// Prints a progress line with the time. A JSON record also has the keys of the object `fields`.
pub fn log_progress(level: Level, message: &str, fields: Value) {
    let logger = LOGGER.get().copied().unwrap_or_default();
    match (logger.format, fields) {
        (LogFormat::Json, Value::Object(fields)) => {
            logger.write_record(level, PROGRESS_TARGET, message, fields);
        }
        _ if logger.is_verbose => logger.write_record(level, PROGRESS_TARGET, message, Map::new()),
        _ => print_message(&format!("{:.0} {message}", jiff::Timestamp::now())),
    }
}

impl Logger {
    fn write_record(self, level: Level, target: &str, message: &str, fields: Map<String, Value>) {
        let time = format!("{:.3}", jiff::Timestamp::now());
        if self.format == LogFormat::Json {
            let level = level.as_str();
            return print_json_line(&json!({
                "time": time, "level": level, "target": target, "message": message, "fields": fields,
            }));
        }
        let mut line = match self.is_verbose {
            true => format!("{time} {level:>5} {target}: {message}"),
            false => message.to_owned(),
        };
        line.extend((fields.iter()).map(|(name, value)| format!(" {name}={value}")));
        print_message(&line);
    }
}

impl<S: Subscriber> Layer<S> for Logger {
    fn on_event(&self, event: &Event<'_>, _context: Context<'_, S>) {
        let (mut collector, metadata) = (FieldCollector(Map::new()), event.metadata());
        event.record(&mut collector);
        let message = collector.0.remove("message").unwrap_or_default();
        let message = message.as_str().unwrap_or_default();
        self.write_record(*metadata.level(), metadata.target(), message, collector.0);
    }
}

/// Converts an event's fields to JSON values.
struct FieldCollector(Map<String, Value>);

impl Visit for FieldCollector {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().to_owned(), value.into());
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.insert(field.name().to_owned(), value.into());
    }
}
