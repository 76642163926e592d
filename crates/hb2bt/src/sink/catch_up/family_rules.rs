//! A family's garbage-collection rule in the base snapshot, the new snapshot and the table.

use std::collections::BTreeMap;
use std::time::Duration;

use bigtable_sink::GcRule;

use crate::bigtable::gc_rule::{GcRules, are_equivalent, is_stricter};

/// Each rule is `None` where the family does not exist.
pub(crate) struct FamilyRules {
    pub base: Option<GcRule>,
    pub current: Option<GcRule>,
    pub table: Option<GcRule>,
}

/// The rules that a catch-up sets. Each is `None` if the table already has it.
pub(crate) struct RuleTransition {
    /// The rule during the catch-up, which keeps every cell that either snapshot keeps.
    pub before: Option<GcRule>,
    /// The rule after the catch-up.
    pub after: Option<GcRule>,
}

impl FamilyRules {
    /// Returns the rules of each family that either snapshot has.
    pub fn combine(base: &GcRules, current: &GcRules, table: &GcRules) -> BTreeMap<String, Self> {
        let to_entry = |name: &String| {
            let [base, current, table] =
                [base, current, table].map(|rules| rules.get(name).cloned());
            (
                name.clone(),
                Self {
                    base,
                    current,
                    table,
                },
            )
        };
        base.keys().chain(current.keys()).map(to_entry).collect()
    }

    /// Returns `None` if the user has changed the table's rule: it is neither a snapshot's rule nor
    /// one that an interrupted catch-up set.
    pub fn plan_transition(&self) -> Option<RuleTransition> {
        let (base, current, table) = (
            self.base.as_ref()?,
            self.current.as_ref()?,
            self.table.as_ref()?,
        );
        let loosest = match (
            is_stricter(base, current, None),
            is_stricter(current, base, None),
        ) {
            (true, true) => GcRule::Intersection(vec![base.clone(), current.clone()]),
            (true, false) => current.clone(),
            (false, _) => base.clone(),
        };
        if are_equivalent(table, current) {
            return Some(RuleTransition {
                before: None,
                after: None,
            });
        }
        (are_equivalent(table, base) || are_equivalent(table, &loosest)).then(|| RuleTransition {
            after: (!are_equivalent(&loosest, current)).then(|| current.clone()),
            before: (!are_equivalent(&loosest, table)).then_some(loosest),
        })
    }

    /// Whether a cell at `version_index` in the base may have been garbage-collected since. The new
    /// rule counts too, because another shard may have set it.
    #[inline]
    pub fn may_be_collected(&self, version_index: u64, age: Duration) -> bool {
        let rules = [&self.base, &self.current, &self.table];
        rules
            .into_iter()
            .flatten()
            .any(|rule| rule.is_gc_eligible(version_index, age))
    }
}
