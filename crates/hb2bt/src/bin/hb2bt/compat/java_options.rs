//! The state of a translation from Java options, and setters that detect conflicting flags.

use anyhow::{Result, anyhow, ensure};

use crate::formats::json_file::StringMap;

#[derive(Default)]
pub struct JavaOptions {
    /// The `-Dname=value` properties that have not been applied yet.
    pub properties: StringMap,
    /// The names of the options that have no effect in hb2bt.
    ignored: Vec<String>,
}

impl JavaOptions {
    /// Adds the property `assignment`, which has the form `name=value`.
    pub fn add_property(&mut self, assignment: &str) -> Result<()> {
        let (name, value) = (assignment.split_once('='))
            .ok_or_else(|| anyhow!("-D{assignment} has no value; expected -DNAME=VALUE"))?;
        self.properties.insert(name.trim(), value)
    }

    /// Removes the property `name` and returns its value.
    pub fn take_property(&mut self, name: &str) -> Option<String> {
        self.properties.0.remove(name)
    }

    /// Removes the property `name` and parses its value. An error names the property.
    pub fn parse_property<T>(
        &mut self,
        name: &str,
        parse: fn(&str) -> Result<T>,
    ) -> Result<Option<T>> {
        let value = self.take_property(name).map(|value| parse(&value));
        value
            .transpose()
            .map_err(|error| anyhow!("{name}: {error}"))
    }

    /// Adds `option` to the list that [`log_ignored`](Self::log_ignored) prints.
    pub fn ignore(&mut self, option: impl Into<String>) {
        self.ignored.push(option.into());
    }

    pub fn log_ignored(&self) {
        if !self.ignored.is_empty() {
            tracing::info!(
                "Ignored options that do not apply to hb2bt: {}.",
                self.ignored.join(", ")
            );
        }
    }
}

/// Stores `value` in `field`, the native `flag`, on behalf of the Java option `origin`. Fails if
/// the flag is already set. `T` is an `Option` or a `Vec`.
pub fn set_flag<T: IntoIterator>(origin: &str, flag: &str, field: &mut T, value: T) -> Result<()> {
    let previous = std::mem::replace(field, value);
    ensure!(
        previous.into_iter().next().is_none(),
        "{origin} sets {flag}, which is already set; remove one of them"
    );
    Ok(())
}
