//! The garbage collection (GC) rules of column families.

use std::collections::BTreeMap;
use std::time::Duration;

use prost::Message;
use tonic::Status;

use crate::admin_v2::{self, gc_rule, gc_rule::Rule};
use crate::grpc::to_duration_proto;
use crate::limits::{self, require};

/// The GC rule of each column family, keyed by family name.
pub type FamilyRules = BTreeMap<String, GcRule>;

/// A rule that selects the cells of a family that are eligible for garbage collection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum GcRule {
    /// No cell is eligible.
    #[default]
    Never,
    /// All versions of a column except this number of newest versions are eligible.
    MaxVersions(i32),
    /// Cells whose timestamps are older than this duration are eligible.
    MaxAge(Duration),
    /// A cell is eligible if any of these rules selects it.
    Union(Vec<GcRule>),
    /// A cell is eligible if all of these rules select it.
    Intersection(Vec<GcRule>),
}

impl GcRule {
    /// Returns whether a cell of `age` with `newer_version_count` newer versions is eligible for
    /// garbage collection.
    pub(crate) fn is_gc_eligible(&self, newer_version_count: usize, age: Duration) -> bool {
        let is_gc_eligible = |rule: &Self| rule.is_gc_eligible(newer_version_count, age);
        match self {
            Self::Never => false,
            Self::MaxVersions(versions) => newer_version_count >= *versions as usize,
            Self::MaxAge(max_age) => age > *max_age,
            Self::Union(rules) => rules.iter().any(is_gc_eligible),
            Self::Intersection(rules) => !rules.is_empty() && rules.iter().all(is_gc_eligible),
        }
    }

    pub(crate) fn validate(&self) -> Result<(), Status> {
        let size = self.to_proto().encoded_len();
        limits::check_limit(
            "bytes in a garbage-collection rule",
            size,
            limits::MAX_GC_RULE_BYTES,
        )?;
        match self {
            Self::Never => {}
            Self::MaxVersions(versions) => {
                require!(
                    *versions > 0,
                    "max_num_versions must be positive, but is {versions}"
                );
            }
            Self::MaxAge(age) => {
                require!(
                    age.as_millis() > 0,
                    "max_age must be at least one millisecond, but is {age:?}"
                );
            }
            Self::Union(rules) | Self::Intersection(rules) => {
                rules.iter().try_for_each(Self::validate)?
            }
        }
        Ok(())
    }

    /// Validates replacing this rule with `new_rule` in a replicated table, where the service
    /// restricts relaxing a rule that consists of `max_age` only.
    pub(crate) fn validate_replicated_change(
        &self,
        new_rule: &Self,
        ignore_warnings: bool,
    ) -> Result<(), Status> {
        let Self::MaxAge(max_age) = self else {
            return Ok(());
        };
        let age_limit = if ignore_warnings {
            limits::MAX_RELAXED_AGE.max(*max_age)
        } else {
            *max_age
        };
        if new_rule.is_gc_eligible(0, age_limit + Duration::from_micros(1)) {
            return Ok(());
        }
        Err(Status::failed_precondition(
            "relaxing max_age in a replicated table requires ignore_warnings, and an age of at most 90 days",
        ))
    }

    pub(crate) fn from_proto(proto: admin_v2::GcRule) -> Self {
        let convert_rules = |rules: Vec<_>| rules.into_iter().map(Self::from_proto).collect();
        match proto.rule {
            None => Self::Never,
            Some(Rule::MaxNumVersions(versions)) => Self::MaxVersions(versions),
            // A negative age is converted to zero, which `validate` rejects.
            Some(Rule::MaxAge(age)) => Self::MaxAge(age.try_into().unwrap_or_default()),
            Some(Rule::Union(union)) => Self::Union(convert_rules(union.rules)),
            Some(Rule::Intersection(intersection)) => {
                Self::Intersection(convert_rules(intersection.rules))
            }
        }
    }

    pub(crate) fn to_proto(&self) -> admin_v2::GcRule {
        let convert_rules = |rules: &[Self]| rules.iter().map(Self::to_proto).collect();
        let rule = match self {
            Self::Never => None,
            Self::MaxVersions(versions) => Some(Rule::MaxNumVersions(*versions)),
            Self::MaxAge(age) => Some(Rule::MaxAge(to_duration_proto(*age))),
            Self::Union(rules) => Some(Rule::Union(gc_rule::Union {
                rules: convert_rules(rules),
            })),
            Self::Intersection(rules) => Some(Rule::Intersection(gc_rule::Intersection {
                rules: convert_rules(rules),
            })),
        };
        admin_v2::GcRule { rule }
    }
}

pub fn validate_family(name: &str, rule: &GcRule) -> Result<(), Status> {
    limits::validate_family_name(name)?;
    rule.validate()
}
