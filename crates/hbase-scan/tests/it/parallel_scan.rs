//! The executor reads the same cells from a scan with any thread count and task order.

use std::sync::Arc;

use hb2bt_core::{
    Acknowledger, CellBatch, Job, JobPlan, PartitionWriter, Result, RowCounter, RowRange,
    Selection, Sink, SinkRequirements, Source, TableMetadata, TableProvider, TableSpec, Task,
    TaskOrder, execute_plan,
};
use parking_lot::Mutex;

use crate::fixtures::{FormattedCell, NamedScan, format_cell, open_all_scans, read_cells};

struct ScanProvider(TableMetadata, Arc<dyn Source>);

impl TableProvider for ScanProvider {
    fn metadata(&self) -> &TableMetadata {
        &self.0
    }

    fn create_source(&self, _: &Selection, _: &Job) -> Result<Arc<dyn Source>> {
        Ok(self.1.clone())
    }
}

struct TaskOutput {
    sequence_number: usize,
    start_row: Vec<u8>,
    cells: Vec<FormattedCell>,
}

struct CollectingSink {
    task_order: TaskOrder,
    outputs: Mutex<Vec<TaskOutput>>,
}

impl Sink for CollectingSink {
    fn requirements(&self) -> SinkRequirements {
        SinkRequirements {
            task_order: self.task_order,
            ..SinkRequirements::default()
        }
    }

    fn create_writer<'a>(&'a self, task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        Ok(Box::new(CollectingWriter {
            sink: self,
            counter: RowCounter::default(),
            output: TaskOutput {
                sequence_number: task.sequence_number,
                start_row: task.rows.start.clone(),
                cells: Vec::new(),
            },
        }))
    }
}

struct CollectingWriter<'a> {
    sink: &'a CollectingSink,
    counter: RowCounter,
    output: TaskOutput,
}

impl PartitionWriter for CollectingWriter<'_> {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.counter.count_batch(batch);
        self.output.cells.extend(batch.cells().map(format_cell));
        Ok(())
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        self.sink.outputs.lock().push(self.output);
        acknowledger.acknowledge(self.counter.counts);
        Ok(())
    }
}

fn assert_parallel_scan_equals_full_scan((name, source): &NamedScan) {
    let (expected, _) = read_cells(&**source, &RowRange::default());
    let sequential = TaskOrder::Sequential {
        max_unacknowledged: 5,
    };
    for thread_count in [1, 5] {
        for task_order in [sequential, TaskOrder::Spread] {
            let job = Job {
                threads: Some(thread_count),
                memory: 4 << 20,
                ..Job::default()
            };
            let provider = Arc::new(ScanProvider(TableMetadata::default(), source.clone()));
            let plan = JobPlan::new([TableSpec::new(provider, Selection::everything())], &job);
            let sink = CollectingSink {
                task_order,
                outputs: Mutex::default(),
            };
            execute_plan(&plan.unwrap(), "scanning", &sink, &job).unwrap();

            let mut outputs = sink.outputs.into_inner();
            match task_order {
                TaskOrder::Spread => outputs.sort_by(|a, b| a.start_row.cmp(&b.start_row)),
                TaskOrder::Sequential { .. } => outputs.sort_by_key(|it| it.sequence_number),
            }
            assert!(
                outputs.iter().flat_map(|it| &it.cells).eq(&expected),
                "{name} on {thread_count} threads in order {task_order:?}"
            );
        }
    }
}

#[test]
fn parallel_scan_equals_full_scan() {
    (open_all_scans().iter()).for_each(assert_parallel_scan_equals_full_scan);
}

mod shared {
    use super::*;
    use crate::fixtures::open_corpus_scans;

    #[test]
    #[ignore = "needs the outside corpus"]
    fn parallel_scan_equals_full_scan() {
        (open_corpus_scans().iter()).for_each(assert_parallel_scan_equals_full_scan);
    }
}
