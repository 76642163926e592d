//! The method and headers of a received call, for assertions in tests.

use std::collections::BTreeMap;

/// The method and request headers of a call that the fake received.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordedCall {
    /// The method name without its service, such as `MutateRows`.
    pub method: String,
    /// The headers, keyed by lower-case name. The values of a repeated header are joined with
    /// commas.
    pub headers: BTreeMap<String, String>,
}

impl RecordedCall {
    pub(crate) fn new(head: &http::request::Parts) -> Self {
        let join_values = |name| {
            let values = head.headers.get_all(name).iter();
            let values: Vec<_> = values.map(|value| value.as_bytes()).collect();
            String::from_utf8_lossy(&values.join(&b',')).into_owned()
        };
        let method = head.uri.path().rsplit('/').next().unwrap_or_default();
        let names = head.headers.keys();
        Self {
            method: method.to_owned(),
            headers: names
                .map(|name| (name.to_string(), join_values(name)))
                .collect(),
        }
    }
}
