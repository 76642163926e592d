//! The checks that precede a catch-up's first write to one table.

use std::collections::BTreeMap;

use hb2bt_core::{Job, JobPlan, Result, RowSet, TablePlan, bail};

use super::base_evidence::BaseCheck;
use super::base_history::find_base_proof;
use super::outstanding_rows::read_staged_rows;
use crate::bigtable::gc_rule::{self, list_source_rules};
use crate::job::gc_rule_check::check_gc_rules;
use crate::job::history::{BaseProof, LoadHistory, LoadSpec};
use crate::job::import::{ImportOptions, build_comparison_options};
use crate::job::name_mapping::TableMapping;
use crate::job::prepare::build_transforms;
use crate::job::sample::sample_spot_check;
use crate::job::target::Target;
use crate::sink::catch_up::FamilyRules;
use crate::transform::CompatibilityPolicy;

/// The base snapshot of one table, and what is known about its load.
pub(super) struct Base {
    pub mapping: TableMapping,
    pub history: LoadHistory,
    /// Whether the table has lost cells that this job's checkpoint records, so that `history` proves nothing.
    pub is_history_stale: bool,
    /// Set by [`check_base`](Self::check_base) if the history proves a complete load.
    pub proof: Option<BaseProof>,
    /// The rows with rejected cells. A resumed run has them from its first run, which checked the base.
    pub outstanding_rows: Option<RowSet>,
}

impl Base {
    /// Returns the rules of each family in both snapshots and in the table.
    pub fn list_family_rules(table: &TablePlan, target: &Target) -> BTreeMap<String, FamilyRules> {
        let base_families = table.base.iter().flat_map(|source| source.families());
        let base_rules =
            base_families.map(|it| (it.name.clone(), gc_rule::from_family(&it.settings)));
        FamilyRules::combine(
            &base_rules.collect(),
            &list_source_rules(table),
            &target.gc_rules,
        )
    }

    /// Fails if a family of the base is missing, if a rule that the user set would discard cells of
    /// the new snapshot, or if the snapshots' settings make an exact result impossible. Returns notes.
    pub fn check_schema(
        &self,
        table: &TablePlan,
        target: &Target,
        options: &ImportOptions,
        job: &Job,
    ) -> Result<Vec<String>> {
        let families = Self::list_family_rules(table, target);
        let is_missing = |it: &FamilyRules| {
            table.rows().is_some()
                && it.base.is_some()
                && it.current.is_some()
                && it.table.is_none()
        };
        if let Some((family, _)) = families.iter().find(|(_, rules)| is_missing(rules)) {
            bail!(
                FailedPrecondition,
                "table {:?} has no family {family:?}, so it does not hold {}; pass the flags of that import, \
                 check the name, or import {} without --since-snapshot",
                target.id(),
                self.mapping.input.label,
                table.metadata().label
            );
        }
        self.check_write_order_with_tags(table, job)?;
        self.history
            .check_timestamp_mapping(options.compatibility.timestamps, target.id())?;
        let mut user_rules = target.gc_rules.clone();
        user_rules.retain(|name, _| {
            families
                .get(name)
                .is_some_and(|it| it.plan_transition().is_none())
        });
        let mut notes = check_gc_rules(
            table,
            &table.partitions,
            target.id(),
            &user_rules,
            options.compatibility,
            job,
        )?;
        for (family, rules) in &families {
            if let Some(rule) = rules
                .plan_transition()
                .and_then(|transition| transition.before)
            {
                notes.extend(target.check_gc_rule_change(family, &rule)?);
            }
        }
        Ok(notes)
    }

    /// Under `NEW_VERSION_BEHAVIOR` with an end time, an expired cell TTL can expose versions that
    /// depend on which files HBase skips, so the base's scan does not tell what its import loaded.
    fn check_write_order_with_tags(&self, table: &TablePlan, job: &Job) -> Result<()> {
        let Some(rows) = table.rows().filter(|_| table.selection.end_time.is_some()) else {
            return Ok(());
        };
        let sources = [
            (self.mapping.input.provider(), table.base.as_ref()),
            (&table.provider, Some(&table.source)),
        ];
        for (provider, source) in sources {
            let families = source
                .iter()
                .flat_map(|source| source.families())
                .map(|family| &family.settings);
            let names = Vec::from_iter(
                families
                    .filter(|it| it.new_version_behavior)
                    .map(|it| &it.name),
            );
            if !names.is_empty()
                && let Some(file) = (provider.list_files(&rows, job)?.files.iter())
                    .find(|file| file.has_tags && names.contains(&&file.family))
            {
                bail!(
                    InvalidArgument,
                    "family {:?} of {} has NEW_VERSION_BEHAVIOR and cell tags, which may be TTLs, so a catch-up \
                     with --end-time cannot be exact; use `hb2bt verify --repair` instead",
                    file.family,
                    provider.metadata().label
                );
            }
        }
        Ok(())
    }

    /// Fails unless the history and the table itself show that the table holds the base. Sets
    /// `proof` and `outstanding_rows`, and returns a note if the whole table had to be compared.
    pub fn check_base(
        &mut self,
        (table, target): (&TablePlan, &Target),
        selection_fingerprint: &str,
        options: &ImportOptions,
        job: &Job,
    ) -> Result<Option<String>> {
        let (input, selection) = (&self.mapping.input, &self.mapping.selection);
        let base_source = table
            .base
            .as_deref()
            .expect("every table of a catch-up has a base");
        let spec = LoadSpec::new(
            input,
            selection,
            base_source,
            options.compatibility,
            job.shard,
        );
        if !options.checkpoint.restart {
            self.proof = find_base_proof(
                &self.history,
                &spec,
                table.metadata(),
                selection_fingerprint,
                target.id(),
            )?;
        }
        let Some(rows) = table.rows().filter(|_| self.outstanding_rows.is_none()) else {
            return Ok(None);
        };
        let staged_files = self.proof.iter().flat_map(|proof| &proof.staged_files);
        let staged_rows = read_staged_rows(
            staged_files.map(|path| self.history.directory.join(path)),
            &rows,
        )?;
        self.proof
            .take_if(|_| staged_rows.is_none() || self.is_history_stale);

        let plan_base = |as_of: i64, policy: CompatibilityPolicy| -> Result<TablePlan> {
            let mut mapping = self.mapping.clone();
            (mapping.selection.rows, mapping.selection.as_of) = (rows.clone(), as_of);
            let unsharded = Job {
                shard: None,
                ..job.clone()
            };
            Ok(JobPlan::new(
                [mapping.to_spec(&build_transforms(policy, None))],
                &unsharded,
            )?
            .tables
            .remove(0))
        };
        // Without a proof, the import may have evaluated TTLs at any time since the base was created.
        let base_plans = match &self.proof {
            Some(proof) => vec![plan_base(proof.as_of, proof.policy)?],
            None => vec![
                plan_base(selection.as_of, options.compatibility)?,
                plan_base(table.selection.as_of, options.compatibility)?,
            ],
        };
        let staged_rows = staged_rows.unwrap_or_default();
        let check = BaseCheck {
            candidates: base_plans.iter().chain([table]).collect(),
            target,
            options: build_comparison_options(&spec, &self.history, options),
            outstanding_rows: &staged_rows,
            job,
        };
        if self.proof.is_some() {
            check.check_rows(sample_spot_check(&base_plans[0], job)?)?;
            self.outstanding_rows = Some(staged_rows);
            return Ok(None);
        }
        let reason = format!(
            "no checkpoint in {} proves that table {:?} holds exactly {} (--state names the directory of its import)",
            options.checkpoint.state,
            target.id(),
            input.label
        );
        tracing::info!("Comparing the whole table first, because {reason}.");
        self.outstanding_rows = Some(check.check_rows(base_plans[0].partitions.clone())?);
        Ok(Some(format!(
            "{reason}, so the table was compared with it first"
        )))
    }
}
