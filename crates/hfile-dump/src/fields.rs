//! Ordered name-value pairs that print as text or as a JSON object.

use hfile_parse::escape::escaped;
use serde::Serialize;
use serde_json::Value;

/// Named values, in the order in which the text format prints them.
pub struct Fields(pub Vec<(String, Value)>);

/// Builds [`Fields`] from `"name" => value` pairs.
macro_rules! fields {
    ($($name:literal => $value:expr),* $(,)?) => {
        $crate::fields::Fields(vec![$(($name.to_owned(), serde_json::json!($value))),*])
    };
}
pub(crate) use fields;

impl Fields {
    /// Formats each pair as its name, `delimiter` and its value, and joins the pairs with
    /// `separator`.
    pub fn join(&self, delimiter: &str, separator: &str) -> String {
        let pairs = self.0.iter().map(|(name, value)| match value {
            Value::String(text) => format!("{name}{delimiter}{text}"),
            _ => format!("{name}{delimiter}{value}"),
        });
        pairs.collect::<Vec<_>>().join(separator)
    }
}

impl Serialize for Fields {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
    }
}

/// Returns `bytes` in HBase's escaped form.
pub fn escape_to_string(bytes: &[u8]) -> String {
    escaped(bytes).to_string()
}
