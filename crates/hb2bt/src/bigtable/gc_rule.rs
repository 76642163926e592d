//! Derives Bigtable garbage-collection rules from a source, and compares rules.

use std::collections::BTreeMap;
use std::time::Duration;

use bigtable_sink::GcRule;
use hb2bt_core::{Family, RetentionPolicy, TablePlan};

/// The GC rule of each family, by family name.
pub(crate) type GcRules = BTreeMap<String, GcRule>;

/// Java's `Integer.MAX_VALUE`, which means unlimited versions to HBase.
const UNLIMITED_VERSIONS: u32 = i32::MAX as u32;

/// Returns the rule that keeps exactly the cells that the HBase family keeps.
pub(crate) fn from_family(family: &Family) -> GcRule {
    let version_rule =
        (family.versions < UNLIMITED_VERSIONS).then_some(GcRule::MaxVersions(family.versions));
    let ttl_seconds = (family.ttl_seconds).filter(|_| family.min_versions < family.versions);
    let age_rule = ttl_seconds.map(|seconds| {
        let max_age = Duration::from_secs(seconds.into()).max(Duration::from_millis(1));
        match family.min_versions {
            0 => GcRule::MaxAge(max_age),
            count => {
                GcRule::Intersection(vec![GcRule::MaxAge(max_age), GcRule::MaxVersions(count)])
            }
        }
    });
    match (age_rule, version_rule) {
        (Some(age_rule), Some(version_rule)) => GcRule::Union(vec![age_rule, version_rule]),
        (age_rule, version_rule) => age_rule.or(version_rule).unwrap_or_default(),
    }
}

/// Returns the rules that keep what the table's source keeps, by output family name.
pub(crate) fn list_source_rules(table: &TablePlan) -> GcRules {
    let rules = table.source.families().iter().map(|family| {
        let policy = table.provider.get_retention_policy(&family.settings.name);
        let rule = policy.map_or_else(|| from_family(&family.settings), |it| from_policy(&it));
        (family.name.clone(), rule)
    });
    rules.collect()
}

fn from_policy(policy: &RetentionPolicy) -> GcRule {
    match policy {
        RetentionPolicy::KeepAll => GcRule::KeepAll,
        RetentionPolicy::MaxVersions(count) => GcRule::MaxVersions(*count),
        RetentionPolicy::MaxAge(age) => GcRule::MaxAge(*age),
        RetentionPolicy::Union(all) => GcRule::Union(all.iter().map(from_policy).collect()),
        RetentionPolicy::Intersection(all) => {
            GcRule::Intersection(all.iter().map(from_policy).collect())
        }
    }
}

/// Converts a rule to the service-neutral form that a provider reports.
pub(crate) fn to_policy(rule: &GcRule) -> RetentionPolicy {
    match rule {
        GcRule::KeepAll => RetentionPolicy::KeepAll,
        GcRule::MaxVersions(count) => RetentionPolicy::MaxVersions(*count),
        GcRule::MaxAge(age) => RetentionPolicy::MaxAge(*age),
        GcRule::Union(all) => RetentionPolicy::Union(all.iter().map(to_policy).collect()),
        GcRule::Intersection(all) => {
            RetentionPolicy::Intersection(all.iter().map(to_policy).collect())
        }
    }
}

/// Whether `rule` would delete a cell that `other` keeps, among a column's newest `max_versions`.
pub(crate) fn is_stricter(rule: &GcRule, other: &GcRule, max_versions: Option<u32>) -> bool {
    // Eligibility changes only at the thresholds of `rule`, and is monotonic in both arguments.
    let (mut version_indexes, mut ages) = (vec![0], vec![Duration::ZERO]);
    collect_thresholds(rule, &mut version_indexes, &mut ages);
    version_indexes.retain(|&index| index < max_versions.unwrap_or(u32::MAX));
    version_indexes.into_iter().map(u64::from).any(|index| {
        (ages.iter())
            .any(|&age| rule.is_gc_eligible(index, age) && !other.is_gc_eligible(index, age))
    })
}

/// Whether both rules delete the same cells.
pub(crate) fn are_equivalent(rule: &GcRule, other: &GcRule) -> bool {
    !is_stricter(rule, other, None) && !is_stricter(other, rule, None)
}

pub(crate) fn has_age_limit(rule: &GcRule) -> bool {
    let mut ages = Vec::new();
    collect_thresholds(rule, &mut Vec::new(), &mut ages);
    !ages.is_empty()
}

/// Returns the age at `now_millis` of a cell whose timestamp is `micros`.
pub(crate) fn compute_age(micros: i64, now_millis: i64) -> Duration {
    Duration::from_millis(
        now_millis
            .saturating_sub(micros / 1000)
            .try_into()
            .unwrap_or(0),
    )
}

/// Appends the first version index and the first age that each leaf of `rule` deletes.
fn collect_thresholds(rule: &GcRule, version_indexes: &mut Vec<u32>, ages: &mut Vec<Duration>) {
    match rule {
        GcRule::KeepAll => {}
        GcRule::MaxVersions(count) => version_indexes.push(*count),
        GcRule::MaxAge(max_age) => ages.push(max_age.saturating_add(Duration::from_nanos(1))),
        GcRule::Union(rules) | GcRule::Intersection(rules) => {
            (rules.iter()).for_each(|rule| collect_thresholds(rule, version_indexes, ages));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn build_rule(versions: u32, min_versions: u32, ttl_seconds: Option<u32>) -> GcRule {
        let mut family = Family::unlimited("f");
        (family.versions, family.min_versions, family.ttl_seconds) =
            (versions, min_versions, ttl_seconds);
        from_family(&family)
    }

    /// Google's schema translator has no rule for the last case.
    #[test]
    fn rules_match_googles_schema_translator() {
        for (rule, expected) in [
            (build_rule(UNLIMITED_VERSIONS, 0, None), "never"),
            (build_rule(3, 1, None), "maxversions=3"),
            (build_rule(UNLIMITED_VERSIONS, 0, Some(60)), "maxage=1m"),
            (build_rule(3, 0, Some(60)), "maxage=1m or maxversions=3"),
            (
                build_rule(UNLIMITED_VERSIONS, 2, Some(60)),
                "maxage=1m and maxversions=2",
            ),
            (
                build_rule(3, 2, Some(60)),
                "(maxage=1m and maxversions=2) or maxversions=3",
            ),
            (build_rule(2, 2, Some(60)), "maxversions=2"),
        ] {
            assert_eq!(rule.to_string(), expected);
        }
    }

    #[test]
    fn is_stricter_agrees_with_exhaustive_search() {
        let settings = (1..4).flat_map(|versions| (0..3).map(move |min| (versions, min)));
        let rules: Vec<_> = settings
            .flat_map(|(versions, min)| {
                [None, Some(1), Some(2)].map(|ttl| build_rule(versions, min, ttl))
            })
            .collect();
        for (rule, other) in
            (rules.iter()).flat_map(|rule| rules.iter().map(move |other| (rule, other)))
        {
            let mut cells = (0..5).flat_map(|version| {
                (0..7).map(move |step| (version, Duration::from_millis(500 * step)))
            });
            let expected = cells.any(|(version, age)| {
                rule.is_gc_eligible(version, age) && !other.is_gc_eligible(version, age)
            });
            assert_eq!(
                is_stricter(rule, other, None),
                expected,
                "{rule} against {other}"
            );
        }
    }
}
