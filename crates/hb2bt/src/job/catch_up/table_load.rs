//! The steps that precede and follow a catch-up's mutations of one table.

use bigtable_sink::GcRule;
use hb2bt_core::{CellCounts, Job, Result, TablePlan};

use super::outstanding_rows::save_outstanding_rows;
use super::preconditions::Base;
use crate::bigtable::convert_error;
use crate::job::history::{LoadSpec, Successor, remove_checkpoints};
use crate::job::import::ImportOptions;
use crate::job::prepare::save_initial_checkpoint;
use crate::job::report::Report;
use crate::job::target::Target;
use crate::sink::catch_up::{CatchUpContext, RuleTransition};
use crate::sink::mutation_writer::REJECTED_ROWS;

/// The catch-up of one table.
pub(super) struct TableLoad<'a> {
    pub plan: &'a TablePlan,
    pub target: &'a Target,
    pub context: CatchUpContext<'a>,
    base: Base,
    options: &'a ImportOptions,
}

impl<'a> TableLoad<'a> {
    pub fn new(
        (plan, target): (&'a TablePlan, &'a Target),
        base: Base,
        options: &'a ImportOptions,
    ) -> Self {
        let context = CatchUpContext {
            table: &target.table,
            families: Base::list_family_rules(plan, target),
            selection: &plan.selection,
            base_as_of: base.mapping.selection.as_of,
            maps_timestamps: options.compatibility.timestamps.is_some(),
            outstanding_rows: &plan.forced_rows,
        };
        Self {
            plan,
            target,
            context,
            base,
            options,
        }
    }

    /// Records in the history that the table is leaving the base.
    pub fn begin_load(
        &self,
        selection_fingerprint: &str,
        job_fingerprint: &str,
        job: &Job,
    ) -> Result<()> {
        let (mut checkpoint, history) = (self.plan.checkpoint.lock(), &self.base.history);
        if checkpoint.file().is_none() || checkpoint.state().is_finished {
            return Ok(());
        }
        let mut spec = LoadSpec::from_plan(self.plan, self.options.compatibility, job.shard);
        spec.rejects_job = Some(job_fingerprint.to_owned());
        spec.rejects_mapping = history.find_timestamp_mapping();
        checkpoint.set_metadata(spec.to_metadata());
        save_initial_checkpoint(&mut checkpoint)?;
        save_outstanding_rows(&checkpoint, &self.plan.forced_rows)?;
        remove_checkpoints(&history.directory, &["verify", "repair"])?;
        let successor = Successor {
            label: self.plan.metadata().label.clone(),
            fingerprint: self.plan.metadata().fingerprint.as_str().to_owned(),
            base_proof: self.base.proof.clone(),
        };
        history.mark_superseded(
            self.base.mapping.input.fingerprint.as_str(),
            selection_fingerprint,
            &successor,
        )
    }

    /// Sets the rule that `select` picks from each family's transition. Returns a note for each.
    pub fn set_gc_rules(
        &self,
        select: fn(RuleTransition) -> Option<GcRule>,
    ) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        for (family, rules) in &self.context.families {
            if let Some(rule) = rules.plan_transition().and_then(select) {
                if !self.options.dry_run {
                    self.target
                        .table
                        .set_gc_rule(family, &rule)
                        .map_err(convert_error)?;
                }
                let verb = if self.options.dry_run {
                    "would get"
                } else {
                    "got"
                };
                notes.push(format!(
                    "family {family:?} of table {:?} {verb} the rule `{rule}`",
                    self.target.id()
                ));
            }
        }
        Ok(notes)
    }

    /// Sets the final rules and finishes the checkpoint, unless the server rejected rows.
    pub fn finish_load(&self, counts: &CellCounts, report: &mut Report) -> Result<()> {
        let (label, table_id) = (&self.plan.metadata().label, self.target.id());
        match counts.counts.get(REJECTED_ROWS) {
            0 => {
                report.notes.extend(self.set_gc_rules(|transition| transition.after)?);
                self.plan.checkpoint.lock().finish(self.plan.rows())?;
            }
            row_count => report.problems.push(format!(
                "table {table_id:?} rejected the changes to {row_count} rows, which are unchanged; the same command retries them"
            )),
        }
        for (family, rules) in &self.context.families {
            if rules.current.is_none() && rules.table.is_some() {
                report.notes.push(format!("{label} has no family {family:?}; in table {table_id:?} it is emptied, not dropped"));
            }
        }
        Ok(())
    }
}
