//! The garbage collection (GC) rule of a column family.

use std::fmt;
use std::time::Duration;

use googleapis_tonic_google_bigtable_admin_v2::google::bigtable::admin::v2 as admin;

use admin::gc_rule::{Intersection, Rule, Union};

/// Selects the cells of a column family that Bigtable may delete. Garbage collection is
/// asynchronous and can take a week.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GcRule {
    /// No cell is eligible.
    #[default]
    KeepAll,
    /// A cell is eligible if its column has at least this number of newer versions.
    MaxVersions(u32),
    /// A cell is eligible if its age exceeds this duration.
    MaxAge(Duration),
    /// A cell is eligible if it is eligible under any of the nested rules.
    Union(Vec<GcRule>),
    /// A cell is eligible if it is eligible under all of the nested rules, of which there is at
    /// least one.
    Intersection(Vec<GcRule>),
}

impl GcRule {
    /// Whether Bigtable may delete a cell with this `age` and `version_index`. The newest cell of a
    /// column has index 0.
    pub fn is_gc_eligible(&self, version_index: u64, age: Duration) -> bool {
        let is_eligible = |rule: &Self| rule.is_gc_eligible(version_index, age);
        match self {
            Self::KeepAll => false,
            Self::MaxVersions(max_versions) => version_index >= u64::from(*max_versions),
            Self::MaxAge(max_age) => age > *max_age,
            Self::Union(rules) => rules.iter().any(is_eligible),
            Self::Intersection(rules) => !rules.is_empty() && rules.iter().all(is_eligible),
        }
    }

    /// The age above which even the newest cell of a column is eligible, if there is one.
    pub(crate) fn max_age(&self) -> Option<Duration> {
        match self {
            Self::KeepAll | Self::MaxVersions(_) => None,
            Self::MaxAge(max_age) => Some(*max_age),
            Self::Union(rules) => rules.iter().filter_map(Self::max_age).min(),
            Self::Intersection(rules) => {
                let ages: Option<Vec<_>> = rules.iter().map(Self::max_age).collect();
                ages?.into_iter().max()
            }
        }
    }

    pub(crate) fn to_family_proto(&self) -> admin::ColumnFamily {
        admin::ColumnFamily {
            gc_rule: Some(self.to_proto()),
            value_type: None,
        }
    }

    fn to_proto(&self) -> admin::GcRule {
        /// The maximum of `google.protobuf.Duration`: 10,000 years.
        const MAX_PROTO_DURATION: Duration = Duration::from_secs(315_576_000_000);
        let convert_rules = |rules: &[Self]| rules.iter().map(Self::to_proto).collect();
        let rule = match self {
            Self::KeepAll => None,
            Self::MaxVersions(max_versions) => Some(Rule::MaxNumVersions(
                (*max_versions).try_into().unwrap_or(i32::MAX),
            )),
            Self::MaxAge(age) => (*age)
                .min(MAX_PROTO_DURATION)
                .try_into()
                .ok()
                .map(Rule::MaxAge),
            Self::Union(rules) => Some(Rule::Union(Union {
                rules: convert_rules(rules),
            })),
            Self::Intersection(rules) => Some(Rule::Intersection(Intersection {
                rules: convert_rules(rules),
            })),
        };
        admin::GcRule { rule }
    }

    pub(crate) fn from_proto(rule: admin::GcRule) -> Self {
        let convert_rules = |rules: Vec<_>| rules.into_iter().map(Self::from_proto).collect();
        match rule.rule {
            None => Self::KeepAll,
            Some(Rule::MaxNumVersions(max_versions)) => {
                Self::MaxVersions(max_versions.try_into().unwrap_or(0))
            }
            Some(Rule::MaxAge(age)) => Self::MaxAge(age.try_into().unwrap_or_default()),
            Some(Rule::Union(union)) => Self::Union(convert_rules(union.rules)),
            Some(Rule::Intersection(intersection)) => {
                Self::Intersection(convert_rules(intersection.rules))
            }
        }
    }
}

/// Formats the rule in the syntax of `cbt setgcpolicy`, such as `maxversions=3 or maxage=30d`.
impl fmt::Display for GcRule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (rules, separator) = match self {
            Self::Union(rules) if !rules.is_empty() => (rules, " or "),
            Self::Intersection(rules) if !rules.is_empty() => (rules, " and "),
            Self::MaxVersions(max_versions) => return write!(f, "maxversions={max_versions}"),
            Self::MaxAge(age) => {
                let units = [
                    (86_400_000_000, "d"),
                    (3_600_000_000, "h"),
                    (60_000_000, "m"),
                    (1_000_000, "s"),
                    (1_000, "ms"),
                ];
                let micros = age.as_micros();
                let exact_unit = units.into_iter().find(|(unit, _)| micros % unit == 0);
                let (unit, suffix) = exact_unit.unwrap_or((1, "us"));
                return write!(f, "maxage={}{suffix}", micros / unit);
            }
            _ => return f.write_str("never"),
        };
        for (index, rule) in rules.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { separator })?;
            match rule {
                Self::Union(_) | Self::Intersection(_) => write!(f, "({rule})")?,
                _ => write!(f, "{rule}")?,
            }
        }
        Ok(())
    }
}
