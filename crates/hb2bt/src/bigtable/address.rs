//! Parses the address of a Bigtable instance or table.

use hb2bt_core::{Result, bail};

const SCHEME: &str = "bigtable:";
const EMBEDDED_SCHEME: &str = "memory:";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Address {
    /// The project and the instance; `None` for the embedded Bigtable.
    pub instance: Option<(String, String)>,
    pub table: Option<String>,
}

impl Address {
    /// Whether `text` starts with an address scheme. The rest need not be valid.
    pub fn has_scheme(text: &str) -> bool {
        strip_scheme(text, SCHEME)
            .or(strip_scheme(text, EMBEDDED_SCHEME))
            .is_some()
    }

    pub fn parse(text: &str) -> Result<Self> {
        let split_path = |path| str::trim_matches(path, '/').split('/').collect::<Vec<_>>();
        let (remote, embedded) = (
            strip_scheme(text, SCHEME).map(split_path),
            strip_scheme(text, EMBEDDED_SCHEME).map(split_path),
        );
        let (instance, table) = match (remote.as_deref(), embedded.as_deref()) {
            (Some(&[project, instance]), _) => (Some((project, instance)), ""),
            (Some(&[project, instance, table]), _) => (Some((project, instance)), table),
            (_, Some(&[table])) => (None, table),
            _ => bail!(
                InvalidArgument,
                "{text:?} is not a Bigtable address; write bigtable://PROJECT/INSTANCE, \
                 bigtable://PROJECT/INSTANCE/TABLE, or memory: for the embedded Bigtable"
            ),
        };
        Ok(Self {
            instance: instance.map(|(project, instance)| (project.into(), instance.into())),
            table: (!table.is_empty()).then(|| table.into()),
        })
    }
}

fn strip_scheme<'a>(text: &'a str, scheme: &str) -> Option<&'a str> {
    let (start, rest) = text.trim().split_at_checked(scheme.len())?;
    start.eq_ignore_ascii_case(scheme).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equivalent_spellings_parse_to_same_address() {
        let expected = Address {
            instance: Some(("p".into(), "i".into())),
            table: None,
        };
        for text in ["bigtable://p/i", "bigtable://p/i/", " Bigtable://p/i"] {
            assert_eq!(Address::parse(text).unwrap(), expected);
        }
        for text in [
            "bigtable://p",
            "p/i/t",
            "bigtable://p/i/t/f",
            "memory:a/b",
            "gs://p/i",
        ] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }
}
