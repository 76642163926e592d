//! A job's plan: for each table its source, transforms, checkpoint and partitions.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::partitioner::{
    RangePartitioner, clip_partitions, get_span, list_partitions_in, sum_bytes,
};
use crate::{
    ChangeSource, Checkpoint, CheckpointState, Job, Partition, Result, RowRange, RowSet, Selection,
    Source, TableMetadata, TableProvider, TransformChain, bail, map_parallel,
};

/// The input to planning for one table.
pub struct TableSpec {
    /// The table to read.
    pub provider: Arc<dyn TableProvider>,
    /// The cells to read. The plan takes `as_of` from `checkpoint`.
    pub selection: Selection,
    /// The transforms between the source and the sink.
    pub transforms: TransformChain,
    /// The progress so far.
    pub checkpoint: Checkpoint,
    /// An earlier state of the table and its selection. If set, the plan reads only changed rows.
    pub base: Option<(TableMetadata, Selection)>,
}

impl TableSpec {
    /// A plain scan: no transforms, no base and an in-memory checkpoint.
    pub fn new(provider: Arc<dyn TableProvider>, selection: Selection) -> Self {
        Self {
            checkpoint: Checkpoint::in_memory(selection.as_of),
            transforms: TransformChain::default(),
            base: None,
            provider,
            selection,
        }
    }
}

/// The work of this process on one table.
pub struct TablePlan {
    /// The table's index in the plan.
    pub index: usize,
    /// The table to read.
    pub provider: Arc<dyn TableProvider>,
    /// The cells to read, in all shards.
    pub selection: Selection,
    /// The selected cells.
    pub source: Arc<dyn Source>,
    /// The earlier state of the table, if the plan reads only changed rows.
    pub base: Option<Arc<dyn Source>>,
    pub(crate) changes: Option<Arc<dyn ChangeSource>>,
    /// The transforms between the source and the sink.
    pub transforms: TransformChain,
    /// This shard's partitions, sorted and without gaps. Empty if other shards have all rows.
    pub partitions: Vec<Partition>,
    /// The sorted partitions that the executor will read.
    pub pending: Vec<Partition>,
    /// Rows that a table with a base reads even if they are unchanged. Set them with
    /// [`force_rows`](Self::force_rows).
    pub forced_rows: RowSet,
    /// The progress of previous runs.
    pub resumed_state: CheckpointState,
    /// The progress so far, which the executor updates.
    pub checkpoint: Mutex<Checkpoint>,
}

impl TablePlan {
    fn new(index: usize, spec: TableSpec, job: &Job) -> Result<Self> {
        let TableSpec {
            provider,
            mut selection,
            transforms,
            mut checkpoint,
            base,
        } = spec;
        if job.shard.is_some() {
            JobPlan::check_shardable(provider.metadata())?;
        }
        checkpoint.record_start(job.clock.now_millis());
        selection.as_of = checkpoint.state().as_of;
        let changes = base
            .map(|(base, base_selection)| {
                provider.create_change_source(&base, &base_selection, &selection)
            })
            .transpose()?;
        let source = match &changes {
            Some(changes) => changes.current(),
            None => provider.create_source(&selection, job)?,
        };
        Ok(Self {
            index,
            partitions: list_partitions_in(&*source, &selection.rows)?,
            pending: Vec::new(),
            base: changes.as_ref().map(|changes| changes.base()),
            forced_rows: RowSet::default(),
            resumed_state: checkpoint.state().clone(),
            checkpoint: Mutex::new(checkpoint),
            provider,
            selection,
            source,
            changes,
            transforms,
        })
    }

    /// The provider's metadata.
    pub fn metadata(&self) -> &TableMetadata {
        self.provider.metadata()
    }

    /// This shard's row range, if it has one.
    pub fn rows(&self) -> Option<RowRange> {
        get_span(&self.partitions)
    }

    /// The estimated stored bytes of this shard's rows.
    pub fn bytes(&self) -> u64 {
        sum_bytes(&self.partitions)
    }

    /// Sets `pending` to the parts of `candidates` that the checkpoint has not completed. For a
    /// table with a base, it keeps only the spans that can have changed.
    pub fn set_pending(&mut self, candidates: &[Partition], job: &Job) -> Result<()> {
        let (source, mut pending) = (&*self.source, Vec::new());
        let completed_rows = &self.checkpoint.get_mut().state().completed_rows;
        for gap in get_span(candidates)
            .iter()
            .flat_map(|span| completed_rows.find_gaps(span))
        {
            pending.extend(clip_partitions(source, candidates, &gap)?);
        }
        if let Some(changes) = &self.changes {
            let _phase = (job.progress).begin_phase("comparing files", sum_bytes(&pending), 0);
            let clip_to_changes = |partition: &Partition| -> Result<_> {
                let mut changed = Vec::new();
                let mut spans = RowSet::from_iter(changes.list_changed_spans(&partition.rows)?);
                let forced = self.forced_rows.intersect(&partition.rows);
                if let Some((first, last)) = forced.first().zip(forced.last()) {
                    spans.insert(RowRange::new(&*first.start, &*last.stop));
                }
                for span in spans.ranges() {
                    changed.extend(clip_partitions(
                        source,
                        std::slice::from_ref(partition),
                        span,
                    )?);
                }
                job.progress.add_bytes(partition.bytes)?;
                Ok(changed)
            };
            pending = map_parallel(job.thread_count(true), &pending, clip_to_changes)?.concat();
        }
        self.pending = pending;
        Ok(())
    }

    /// Sets [`forced_rows`](Self::forced_rows), and adds them to `pending`.
    pub fn force_rows(&mut self, rows: RowSet, job: &Job) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.forced_rows = rows;
        self.set_pending(&self.partitions.clone(), job)
    }

    /// Creates a plan that reads `partitions` from the same source through the same transforms, with
    /// an in-memory checkpoint. It serves checks that must read cells before a job writes.
    pub fn to_scan_plan(&self, partitions: Vec<Partition>) -> JobPlan {
        let table = Self {
            index: 0,
            provider: self.provider.clone(),
            selection: self.selection.clone(),
            source: self.source.clone(),
            base: None,
            changes: None,
            transforms: self.transforms.clone(),
            partitions: partitions.clone(),
            pending: partitions,
            forced_rows: RowSet::default(),
            resumed_state: CheckpointState::default(),
            checkpoint: Mutex::new(Checkpoint::in_memory(self.selection.as_of)),
        };
        JobPlan {
            tables: vec![table],
        }
    }
}

/// Everything that [`execute_plan`](crate::execute_plan) reads.
pub struct JobPlan {
    /// One plan for each table.
    pub tables: Vec<TablePlan>,
}

impl JobPlan {
    /// Creates each table's source, and plans the rows of `job`'s shard that are not complete.
    pub fn new(specs: impl IntoIterator<Item = TableSpec>, job: &Job) -> Result<Self> {
        let mut plan = Self::create_sources(specs, job)?;
        plan.assign_partitions(job)?;
        Ok(plan)
    }

    /// The first step of [`new`](Self::new). Each table has all selected rows, and none is pending.
    pub fn create_sources(specs: impl IntoIterator<Item = TableSpec>, job: &Job) -> Result<Self> {
        let specs = specs.into_iter().enumerate();
        let tables = specs.map(|(index, spec)| {
            // The reports of one job's shards must identify the source alike on every machine.
            if job.shard.is_some() {
                spec.provider.metadata().fingerprint.resolve(job)?;
            }
            TablePlan::new(index, spec, job)
        });
        Ok(Self {
            tables: tables.collect::<Result<_>>()?,
        })
    }

    /// The second step of [`new`](Self::new): keeps the rows of `job`'s shard, and sets `pending`.
    pub fn assign_partitions(&mut self, job: &Job) -> Result<()> {
        if let Some(shard) = job.shard {
            // Shards divide the concatenation of all tables, so most shards touch few tables.
            let partitions: Vec<_> = (self.tables.iter())
                .flat_map(|table| table.partitions.iter().map(move |it| (table, it)))
                .collect();
            let sources = partitions.iter().map(|(table, it)| (&*table.source, *it));
            let part = RangePartitioner::new(sources, shard.count()).get_part(shard.index())?;
            let mut assigned = vec![Vec::new(); self.tables.len()];
            for (index, rows) in part {
                let (table, partition) = partitions[index];
                let partition = std::slice::from_ref(partition);
                assigned[table.index].extend(clip_partitions(&*table.source, partition, &rows)?);
            }
            for (table, partitions) in self.tables.iter_mut().zip(assigned) {
                table.partitions = partitions;
            }
        }
        (self.tables.iter_mut())
            .try_for_each(|table| table.set_pending(&table.partitions.clone(), job))
    }

    /// Fails if machines could disagree on the partitions of `table`.
    pub fn check_shardable(table: &TableMetadata) -> Result<()> {
        if table.capabilities.is_mutable {
            bail!(
                InvalidArgument,
                "{} can change, so machines would not agree on its shards; \
                 divide it with --start-row and --stop-row instead",
                table.label
            );
        }
        Ok(())
    }

    /// Whether any source waits on a network.
    pub fn is_remote(&self) -> bool {
        (self.tables.iter()).any(|table| table.metadata().capabilities.is_remote)
    }

    /// Lists every pending partition with its table.
    pub fn list_pending(&self) -> Vec<(&TablePlan, &Partition)> {
        (self.tables.iter())
            .flat_map(|table| table.pending.iter().map(move |it| (table, it)))
            .collect()
    }

    /// The estimated stored bytes of all pending partitions.
    pub fn pending_bytes(&self) -> u64 {
        let sizes = self.tables.iter().map(|table| sum_bytes(&table.pending));
        sizes.fold(0, u64::saturating_add)
    }
}
