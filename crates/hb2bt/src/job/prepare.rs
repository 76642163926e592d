//! Job preparation: from inputs and options to a plan.
//!
//! Import, verify, repair and catch-up all go through [`Preparation`], so they share one name
//! mapping, one transform chain and one rule for resuming.

use hb2bt_core::{
    Checkpoint, CheckpointOptions, Error, Job, JobPlan, Result, ResumeOutcome, Selection,
    SourceFingerprint, TablePlan, TableSpec, TransformChain, bail, compute_fingerprint,
};

use super::destination::Destination;
use super::name_mapping::TableMapping;
use super::target::{Target, add_state_hint};
use crate::bigtable::gc_rule::list_source_rules;
use crate::sink::verify::{ComparisonOptions, VerifyContext};
use crate::source::Input;
use crate::transform::{CellConverter, CompatibilityPolicy, RowKeys};

/// Plans a plain scan of each input, for a job that has no Bigtable destination.
pub(super) fn plan_scan(inputs: &[Input], selection: &Selection, job: &Job) -> Result<JobPlan> {
    let specs = inputs
        .iter()
        .map(|input| TableSpec::new(input.provider().clone(), selection.clone()));
    JobPlan::new(specs, job)
}

/// Builds the transforms from a source's cells to the cells that Bigtable should hold.
pub(super) fn build_transforms(
    policy: CompatibilityPolicy,
    row_keys: Option<&RowKeys>,
) -> TransformChain {
    let chain = row_keys
        .into_iter()
        .cloned()
        .fold(TransformChain::default(), TransformChain::with_transform);
    chain.with_transform(CellConverter(policy))
}

impl TableMapping {
    /// Creates a spec with an in-memory checkpoint.
    pub fn to_spec(&self, transforms: &TransformChain) -> TableSpec {
        TableSpec {
            transforms: transforms.clone(),
            ..TableSpec::new(self.input.provider().clone(), self.selection.clone())
        }
    }
}

/// The parameters of a job on Bigtable tables.
pub(super) struct Preparation<'a> {
    /// The prefix of the checkpoint files' names.
    pub command: &'static str,
    /// The destination, bound to the job's cancellation.
    pub destination: &'a Destination,
    pub transforms: TransformChain,
    pub checkpoint_options: &'a CheckpointOptions,
    /// False for a dry run, which reads checkpoints and saves none.
    pub saves_checkpoints: bool,
    pub job: &'a Job,
}

/// One table of a job, before its source is opened.
pub(super) struct PreparedTable {
    pub mapping: TableMapping,
    pub target: Target,
    pub checkpoint: Checkpoint,
    /// The mapping of the base snapshot, for a catch-up.
    pub base: Option<TableMapping>,
    /// The job's identity in release 0.1.0, if that differs.
    pub legacy: Option<LegacyJob>,
}

/// A job as identified by the names, sizes and modification times of its source files.
pub(super) struct LegacyJob {
    /// An empty checkpoint with the file name that the table's checkpoint had.
    pub checkpoint: Checkpoint,
    pub fingerprint: String,
}

/// A job that is ready to execute.
pub(super) struct PreparedJob {
    pub plan: JobPlan,
    /// The destination of each table of `plan`.
    targets: Vec<Target>,
}

impl Preparation<'_> {
    /// Locks each table, reads its schema, and creates its empty checkpoint. Each mapping comes with
    /// the description of any further options that decide its cells.
    ///
    /// Also returns the job's fingerprint, which is the same for all shards and for any `as_of`.
    pub fn open_tables(
        &self,
        mappings: impl IntoIterator<Item = (TableMapping, Option<String>)>,
    ) -> Result<(Vec<PreparedTable>, String)> {
        let mappings = Vec::from_iter(mappings);
        for (mapping, _) in &mappings {
            mapping.input.fingerprint.resolve(self.job)?;
        }
        let compute_keys = |get_source: fn(&SourceFingerprint) -> &str, has_settings: bool| {
            let table_keys = mappings.iter().map(|(mapping, settings)| {
                let settings = settings.clone().filter(|_| has_settings);
                self.compute_table_fingerprint(
                    mapping,
                    get_source(&mapping.input.fingerprint),
                    settings,
                )
            });
            let table_keys = table_keys.collect::<Result<Vec<_>>>()?;
            Ok::<_, Error>((compute_fingerprint(&table_keys), table_keys))
        };
        let (job_key, table_keys) = compute_keys(SourceFingerprint::as_str, true)?;
        let (legacy_job_key, legacy_table_keys) =
            compute_keys(|it| it.legacy_value().unwrap_or(it.as_str()), true)?;
        // The lock ignores the command and its settings, because one shard of `import --verify`
        // can verify while another still imports.
        let (lock_key, _) = compute_keys(SourceFingerprint::as_str, false)?;

        let is_in_shard = self.find_shard_tables(mappings.iter().map(|(mapping, _)| mapping))?;
        let mut tables = Vec::new();
        for (index, (mapping, _)) in mappings.into_iter().enumerate() {
            let mut target = self.lock_target(mapping.require_table_id()?, &lock_key)?;
            if is_in_shard[index] {
                target = target.read_schema()?;
            }
            let create = |keys| self.create_checkpoint(&target, keys, mapping.selection.as_of);
            tables.push(PreparedTable {
                checkpoint: create([&table_keys[index], &job_key]),
                legacy: (legacy_job_key != job_key).then(|| LegacyJob {
                    checkpoint: create([&legacy_table_keys[index], &legacy_job_key]),
                    fingerprint: legacy_job_key.clone(),
                }),
                base: None,
                mapping,
                target,
            });
        }
        Ok((tables, job_key))
    }

    /// Returns the target `table_id`, without its schema. A job that saves checkpoints locks them
    /// against every run other than its own shards, which pass the same `lock_key`.
    pub fn lock_target(&self, table_id: &str, lock_key: &str) -> Result<Target> {
        // A repair of a sample saves no checkpoint, but it modifies the table.
        let is_exclusive = self.saves_checkpoints || self.command == "repair";
        if !is_exclusive || self.destination.is_embedded() {
            return Ok(Target::new(self.destination, table_id));
        }
        let (state, holder) = (
            &self.checkpoint_options.state,
            (self.command, Some(lock_key)),
        );
        Target::new_locked(self.destination, table_id, state, holder, self.job)
    }

    /// Returns whether this process has rows in each table. Admin reads have a per-minute quota, which
    /// every shard reading every table's schema would exceed.
    fn find_shard_tables<'m>(
        &self,
        mappings: impl ExactSizeIterator<Item = &'m TableMapping>,
    ) -> Result<Vec<bool>> {
        if self.job.shard.is_none() || mappings.len() == 1 {
            return Ok(vec![true; mappings.len()]);
        }
        let plan = JobPlan::new(
            mappings.map(|mapping| mapping.to_spec(&self.transforms)),
            self.job,
        )?;
        Ok(plan
            .tables
            .iter()
            .map(|table| table.rows().is_some())
            .collect())
    }

    /// Creates an empty checkpoint from the fingerprints of its table and of its whole job.
    pub fn create_checkpoint(
        &self,
        target: &Target,
        [table_key, job_key]: [&str; 2],
        as_of: i64,
    ) -> Checkpoint {
        // A shard's rows depend on every table of the job. Stored file names fix these formulas.
        let key = match self.job.shard {
            Some(_) => compute_fingerprint([table_key, job_key]),
            None if self.command == "import" => table_key.to_owned(),
            None => compute_fingerprint([table_key, ""]),
        };
        let directory = &target.locate_checkpoints(&self.checkpoint_options.state);
        let mut checkpoint = Checkpoint::new(directory, self.command, &key, self.job.shard, as_of);
        // A checkpoint of the embedded Bigtable would outlive the table that it describes.
        if !self.saves_checkpoints || self.destination.is_embedded() {
            checkpoint.disable_saving();
        }
        checkpoint
    }

    /// Hashes everything that decides which cells of `mapping` go where.
    fn compute_table_fingerprint(
        &self,
        mapping: &TableMapping,
        source_fingerprint: &str,
        settings: Option<String>,
    ) -> Result<String> {
        let (input, table_id) = (&mapping.input, mapping.require_table_id()?);
        let qualified_id = self.destination.instance.qualify_table_id(table_id);
        if qualified_id == source_fingerprint {
            bail!(
                InvalidArgument,
                "{} is both the source and the destination; name another table",
                input.label
            );
        }
        // The embedded Bigtable has another port in each process.
        let table = if self.destination.is_embedded() {
            table_id
        } else {
            &qualified_id
        };
        let settings = Vec::from_iter([self.transforms.fingerprint()].into_iter().chain(settings));
        let selection = mapping.selection.fingerprint();
        Ok(compute_fingerprint([
            source_fingerprint,
            &selection,
            table,
            &settings.join(" "),
        ]))
    }

    /// Resumes `checkpoint` from a previous run, as far as the content of `target` confirms it.
    /// A checkpoint that is not saved, as in a dry run, is not resumed either.
    pub fn resume_checkpoint(
        &self,
        checkpoint: &mut Checkpoint,
        target: &Target,
    ) -> Result<ResumeOutcome> {
        if checkpoint.file().is_none() {
            return Ok(ResumeOutcome::NewJob);
        }
        checkpoint.resume(self.checkpoint_options, |previous| {
            target.validate_checkpoint(previous, self.job)
        })
    }

    /// Opens the sources as of their checkpoints, and plans the rows that remain.
    pub fn plan_job(&self, tables: Vec<PreparedTable>) -> Result<PreparedJob> {
        let (mut specs, mut targets) = (Vec::new(), Vec::new());
        for table in tables {
            let base = table
                .base
                .map(|base| ((*base.input).clone(), base.selection));
            specs.push(TableSpec {
                checkpoint: table.checkpoint,
                base,
                ..table.mapping.to_spec(&self.transforms)
            });
            targets.push(table.target);
        }
        Ok(PreparedJob {
            plan: JobPlan::new(specs, self.job)?,
            targets,
        })
    }
}

impl PreparedJob {
    /// Lists the report's notes on the tables that are replicated.
    pub fn list_replication_notes(&self) -> impl Iterator<Item = String> {
        self.targets
            .iter()
            .filter_map(|target| target.replication_note.clone())
    }

    /// Fails if a table's schema cannot store its source's cells. Returns notes for the report.
    pub fn check_writable(&self) -> Result<Vec<String>> {
        let check_table = |(table, target): (&TablePlan, &Target)| {
            target
                .check_writable(list_source_rules(table).keys())
                .transpose()
        };
        self.tables().filter_map(check_table).collect()
    }

    /// Iterates over each table's plan and destination.
    pub fn tables(&self) -> impl Iterator<Item = (&TablePlan, &Target)> {
        self.plan.tables.iter().zip(&self.targets)
    }

    pub fn tables_mut(&mut self) -> impl Iterator<Item = (&mut TablePlan, &Target)> {
        self.plan.tables.iter_mut().zip(&self.targets)
    }

    /// Creates the context of a comparison with each table.
    pub fn create_verify_contexts(
        &self,
        get_options: impl Fn(&TablePlan) -> ComparisonOptions,
        job: &Job,
    ) -> Vec<VerifyContext<'_>> {
        let mut contexts = Vec::new();
        for (table, target) in self.tables() {
            contexts.push(VerifyContext::new(
                table,
                &target.table,
                target.gc_rules.clone(),
                get_options(table),
                job,
            ));
        }
        contexts
    }
}

/// Saves a checkpoint before the job's first write, so that an unusable state directory fails early.
pub(super) fn save_initial_checkpoint(checkpoint: &mut Checkpoint) -> Result<()> {
    checkpoint.save().map_err(|error| add_state_hint(&error))
}
