//! Checks, by reading it, that a table holds the base snapshot of a catch-up.

use std::collections::BTreeSet;

use hb2bt_core::partitioner::clip_partitions;
use hb2bt_core::{Job, Partition, Result, RowRange, RowSet, TablePlan, bail};
use hfile_parse::escape::escaped;

use crate::job::comparison::compare_partitions;
use crate::job::target::Target;
use crate::sink::verify::{ComparisonOptions, TaskDifferences};

/// The states that a row of the table may be in before a catch-up writes.
pub(super) struct BaseCheck<'a> {
    /// The base snapshot, and then the alternatives, of which the new snapshot is the last.
    pub candidates: Vec<&'a TablePlan>,
    pub target: &'a Target,
    pub options: ComparisonOptions,
    /// The rows that are known to lack cells, because those were rejected.
    pub outstanding_rows: &'a RowSet,
    pub job: &'a Job,
}

impl BaseCheck<'_> {
    /// Fails unless each row of `partitions`, which belong to the base, equals one of the candidates.
    /// Returns the rows that lack rejected cells of the base.
    pub fn check_rows(&self, partitions: Vec<Partition>) -> Result<RowSet> {
        let options = ComparisonOptions {
            collects_outstanding_rows: true,
            ..self.options
        };
        let (_, tasks) = compare_partitions(
            self.candidates[0],
            partitions,
            self.target,
            options,
            self.job,
        )?;
        let keys = tasks.iter().flat_map(|task| &task.outstanding_rows);
        let outstanding_rows = keys.map(|key| RowRange::inclusive(key, key)).collect();
        // Whole ranges are eliminated first, so that row keys are held for one range at a time.
        let mut ranges = list_differing_ranges(tasks);
        for candidate in &self.candidates[1..] {
            ranges =
                list_differing_ranges(self.compare_ranges(candidate, &ranges, self.options)?);
        }
        ranges
            .iter()
            .try_for_each(|rows| self.check_each_row(rows))?;
        Ok(outstanding_rows)
    }

    fn check_each_row(&self, rows: &RowRange) -> Result<()> {
        let options = ComparisonOptions {
            collects_differing_rows: true,
            ..self.options
        };
        let mut unexplained: Option<BTreeSet<Vec<u8>>> = None;
        for candidate in &self.candidates {
            let tasks = self.compare_ranges(candidate, std::slice::from_ref(rows), options)?;
            // A catch-up looks up each cell of an outstanding row, and writes those that are missing.
            let keys = tasks
                .into_iter()
                .flat_map(|task| task.differing_rows)
                .filter(|row| {
                    !(row.has_only_missing_cells && self.outstanding_rows.contains(&row.key))
                })
                .map(|row| row.key);
            let is_unexplained =
                |key: &Vec<u8>| unexplained.as_ref().is_none_or(|keys| keys.contains(key));
            unexplained = Some(keys.filter(is_unexplained).collect());
        }
        if let Some(key) = unexplained.into_iter().flatten().next() {
            let [base, current] =
                [0, self.candidates.len() - 1].map(|it| &self.candidates[it].metadata().label);
            let evidence = match self.target.is_empty(&RowRange::default())? {
                true => "it is empty".to_owned(),
                false => format!(
                    "its row \"{}\" equals neither {base} nor {current}",
                    escaped(&key)
                ),
            };
            bail!(
                FailedPrecondition,
                "table {:?} does not hold {base}: {evidence}. Nothing was written. Pass the snapshot that the \
                 table holds to --since-snapshot, with the flags and the --state of its import; or make the table \
                 equal to {current} with `hb2bt verify --repair`",
                self.target.id()
            );
        }
        Ok(())
    }

    fn compare_ranges(
        &self,
        candidate: &TablePlan,
        ranges: &[RowRange],
        options: ComparisonOptions,
    ) -> Result<Vec<TaskDifferences>> {
        let mut partitions = Vec::new();
        for rows in ranges {
            partitions.extend(clip_partitions(
                &*candidate.source,
                &candidate.partitions,
                rows,
            )?);
        }
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        Ok(compare_partitions(candidate, partitions, self.target, options, self.job)?.1)
    }
}

fn list_differing_ranges(tasks: Vec<TaskDifferences>) -> Vec<RowRange> {
    tasks
        .into_iter()
        .filter(|task| task.has_differences)
        .map(|task| task.rows)
        .collect()
}
