//! A repair: it compares, checks that the changes are plausible, saves an undo file, and then writes.

use hb2bt_core::{
    CellCounts, Checkpoint, Job, Partition, Result, Shard, TablePlan, bail, check_files,
    execute_plan,
};

use super::options::{RepairOptions, VerifyOptions};
use super::repair_guard::{check_history, find_refusal, has_live_writes};
use crate::job::destination::Destination;
use crate::job::gc_rule_check::check_gc_rules;
use crate::job::history::{LoadHistory, LoadSpec, remove_checkpoints};
use crate::job::prepare::{PreparedJob, save_initial_checkpoint};
use crate::job::report::Report;
use crate::sink::diff_writer::DiffWriter;
use crate::sink::mutation_writer::REJECTED_ROWS;
use crate::sink::verify::counters::{
    IN_OTHER_FAMILIES, MISSING, NEWER, REPAIRED, count_unrepaired,
};
use crate::sink::verify::{ComparisonOptions, UndoLog, VerifyPass, VerifySink};

/// The parameters of one repair.
pub(super) struct Repair<'a> {
    pub destination: &'a Destination,
    pub options: &'a VerifyOptions,
    pub repair: RepairOptions,
    pub comparison: ComparisonOptions,
    pub job: &'a Job,
}

impl Repair<'_> {
    /// Runs the repair, or its dry run, and returns the counts of each table.
    pub fn run(
        &self,
        prepared: &mut PreparedJob,
        diff_writer: &DiffWriter<'_>,
        report: &mut Report,
    ) -> Result<Vec<CellCounts>> {
        let Self {
            options,
            repair,
            job,
            ..
        } = *self;
        let mut histories = Vec::new();
        for (table, target) in prepared.tables() {
            let history = LoadHistory::read(&target.locate_checkpoints(&options.checkpoint.state))?;
            check_history(table, target, histories.push_mut(history), options)?;
            check_gc_rules(
                table,
                &table.pending,
                target.id(),
                &target.gc_rules,
                options.compatibility,
                job,
            )?;
        }
        check_files(&prepared.plan, job)?;

        let undo_log = UndoLog::new()?;
        let pass = if repair.dry_run {
            VerifyPass::Compare
        } else {
            VerifyPass::PlanRepair(&undo_log)
        };
        let contexts = prepared.create_verify_contexts(|_| self.comparison, job);
        let sink = VerifySink::new(&contexts, diff_writer, pass);
        let mut counts = execute_plan(&prepared.plan, "verifying", &sink, job)?;
        let planned = sink.into_differences();

        let mut skips_missing = Vec::new();
        for ((table, target), counts) in prepared.tables().zip(&mut counts) {
            match find_refusal(table, target, counts, repair, job)? {
                Some(reason) if repair.dry_run => report
                    .notes
                    .push(format!("a repair would be refused: {reason}")),
                Some(reason) => {
                    // The next run must compare everything, to count the same deletes against all cells.
                    prepared
                        .plan
                        .tables
                        .iter()
                        .try_for_each(|table| table.checkpoint.lock().remove())?;
                    bail!(FailedPrecondition, "{reason}");
                }
                None => {}
            }
            let missing_count = counts.counts.get(MISSING);
            if *skips_missing.push_mut(has_live_writes(counts, repair)) && missing_count > 0 {
                let repaired_count = counts.counts.remove(REPAIRED);
                counts.counts.add(REPAIRED, repaired_count - missing_count);
                report.notes.push(format!(
                    "{missing_count} cells that table {:?} lacks are not written: the table has live writes, so an \
                     application may have deleted them. --force writes them",
                    target.id()
                ));
            }
        }
        if repair.dry_run {
            return Ok(counts);
        }

        let name = format!("undo-{:.12}-{}.jsonl", report.job, job.clock.now_millis());
        let undo_file = Shard::add_file_suffix(job.shard, &options.checkpoint.state.join(&name));
        if !self.destination.is_embedded() && undo_log.save(&undo_file, &report.job)? {
            tracing::info!("Saved the cells that the repair deletes or overwrites in {undo_file}.");
            report.undo.push(undo_file.to_string());
        }
        let mut loads = Vec::new();
        for (((table, target), history), tasks) in
            prepared.tables_mut().zip(&histories).zip(&planned)
        {
            loads.push(self.begin_load(table, history)?);
            report
                .notes
                .extend(self.destination.add_families(table, target.id())?);
            table.checkpoint.get_mut().discard_repeated_tasks();
            let to_partition = |rows| Partition { rows, bytes: 0 };
            table.pending = tasks
                .iter()
                .map(|task| to_partition(task.rows.clone()))
                .collect();
        }
        let get_options = |table: &TablePlan| {
            self.comparison
                .with_writes_missing(!skips_missing[table.index])
        };
        let contexts = prepared.create_verify_contexts(get_options, job);
        let pass = VerifyPass::ApplyRepair {
            writer: repair
                .rate_limit
                .create_writer(&self.destination.instance, job),
            undo_log: &undo_log,
            planned: &planned,
        };
        let no_lines = DiffWriter::default();
        let counts = execute_plan(
            &prepared.plan,
            "repairing",
            &VerifySink::new(&contexts, &no_lines, pass),
            job,
        )?;
        for ((table, load), counts) in prepared.plan.tables.iter().zip(loads).zip(&counts) {
            load.map_or(Ok(()), |load| {
                self.finish_load(load, table, counts, &report.job)
            })?;
        }
        Ok(counts)
    }

    /// Records that the table is being converted to its source, and returns the checkpoint that
    /// stands for that load. A rejects file only adds to another source, so it has none.
    fn begin_load(
        &self,
        table: &TablePlan,
        history: &LoadHistory,
    ) -> Result<Option<(Checkpoint, LoadSpec)>> {
        if self.destination.is_embedded() {
            return Ok(None);
        }
        remove_checkpoints(&history.directory, &["verify"])?;
        if table.metadata().capabilities.is_supplement {
            return Ok(None);
        }
        let mut spec = LoadSpec::from_plan(table, self.options.compatibility, self.job.shard);
        // A repair with a mapping moves every loaded cell to that mapping.
        spec.rejects_mapping = history
            .find_timestamp_mapping()
            .filter(|_| spec.policy.timestamps.is_none());
        history.invalidate_overlapping(&spec)?;
        let fingerprint = table.checkpoint.lock().state().job_fingerprint.clone();
        let mut checkpoint = Checkpoint::new(
            &history.directory,
            "repaired",
            &fingerprint,
            self.job.shard,
            table.selection.as_of,
        );
        checkpoint.set_metadata(spec.to_metadata());
        save_initial_checkpoint(&mut checkpoint)?;
        Ok(Some((checkpoint, spec)))
    }

    /// Marks the load as finished if the table now has every cell of the source. It proves a base
    /// only if the table has no other cells and no rejects are outstanding, which a repair does not stage.
    fn finish_load(
        &self,
        (mut checkpoint, mut spec): (Checkpoint, LoadSpec),
        table: &TablePlan,
        counts: &CellCounts,
        job_fingerprint: &str,
    ) -> Result<()> {
        let counters = &counts.counts;
        let unrepaired_count = count_unrepaired(counters) - counters.get(IN_OTHER_FAMILIES);
        let kept_newer_count = if self.repair.delete_newer {
            0
        } else {
            counters.get(NEWER)
        };
        let has_skipped_cells = self
            .options
            .cutoff
            .is_some_and(|cutoff| table.metadata().created >= Some(cutoff));
        if self.options.sample.is_some()
            || has_skipped_cells
            || unrepaired_count > kept_newer_count
            || counters.get(REJECTED_ROWS) > 0
        {
            return Ok(());
        }
        if unrepaired_count + counts.set_aside.total() == 0 {
            spec.rejects_job = Some(job_fingerprint.to_owned());
            checkpoint.set_metadata(spec.to_metadata());
        }
        checkpoint.finish(table.rows())
    }
}
