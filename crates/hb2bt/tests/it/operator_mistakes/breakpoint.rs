//! Wraps an input, to suspend a job at a deterministic moment: when it opens a stream of cells.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};

use hb2bt::Input;
use hb2bt_core::{
    CellStream, ChangeSource, Error, FileInventory, Job, Location, MemoryConsumer, Partition,
    Result, RowRange, SelectedFamily, Selection, Source, TableMetadata, TableProvider,
};

/// Resumes a suspended job. If it is dropped instead, the job fails with [`Error::Cancelled`].
pub struct ResumeHandle(Sender<()>);

impl ResumeHandle {
    pub fn resume(self) {
        self.0.send(()).unwrap();
    }
}

struct Breakpoint {
    stream_index: usize,
    stream_count: AtomicUsize,
    sender: Sender<ResumeHandle>,
}

/// Returns `input` with a breakpoint before its stream with `stream_index`. A job that reaches it
/// sends a handle to `sender`, and waits.
pub fn add_breakpoint(input: &Input, stream_index: usize, sender: Sender<ResumeHandle>) -> Input {
    let breakpoint = Breakpoint {
        stream_index,
        stream_count: AtomicUsize::new(0),
        sender,
    };
    Input::from_provider(Arc::new(Wrapper(
        input.provider().clone(),
        Arc::new(breakpoint),
    )))
}

struct Wrapper<T: ?Sized>(Arc<T>, Arc<Breakpoint>);

impl TableProvider for Wrapper<dyn TableProvider> {
    fn metadata(&self) -> &TableMetadata {
        self.0.metadata()
    }

    fn list_families(&self, job: &Job) -> Result<Vec<String>> {
        self.0.list_families(job)
    }

    fn create_source(&self, selection: &Selection, job: &Job) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Wrapper(
            self.0.create_source(selection, job)?,
            self.1.clone(),
        )))
    }

    fn create_change_source(
        &self,
        base: &TableMetadata,
        base_selection: &Selection,
        selection: &Selection,
    ) -> Result<Arc<dyn ChangeSource>> {
        let changes = self
            .0
            .create_change_source(base, base_selection, selection)?;
        Ok(Arc::new(Wrapper(changes, self.1.clone())))
    }

    fn list_files(&self, rows: &RowRange, job: &Job) -> Result<FileInventory> {
        self.0.list_files(rows, job)
    }

    fn contains_location(&self, output: &Location) -> Result<bool> {
        self.0.contains_location(output)
    }
}

impl ChangeSource for Wrapper<dyn ChangeSource> {
    fn base(&self) -> Arc<dyn Source> {
        self.0.base()
    }

    fn current(&self) -> Arc<dyn Source> {
        Arc::new(Wrapper(self.0.current(), self.1.clone()))
    }

    fn list_changed_spans(&self, rows: &RowRange) -> Result<Vec<RowRange>> {
        self.0.list_changed_spans(rows)
    }

    fn find_changed_rows(&self, rows: &RowRange, memory: &MemoryConsumer) -> Result<Vec<RowRange>> {
        self.0.find_changed_rows(rows, memory)
    }
}

impl Source for Wrapper<dyn Source> {
    fn families(&self) -> &[SelectedFamily] {
        self.0.families()
    }

    fn list_partitions(&self) -> Result<Vec<Partition>> {
        self.0.list_partitions()
    }

    fn split_partition(&self, rows: &RowRange, target_bytes: u64) -> Result<Vec<Partition>> {
        self.0.split_partition(rows, target_bytes)
    }

    fn estimate_split_overhead(&self, rows: &RowRange) -> u64 {
        self.0.estimate_split_overhead(rows)
    }

    fn check_files(&self, rows: &RowRange) -> Result<()> {
        self.0.check_files(rows)
    }

    fn open_stream(
        &self,
        rows: &RowRange,
        memory: &MemoryConsumer,
    ) -> Result<Box<dyn CellStream + '_>> {
        if self.1.stream_count.fetch_add(1, Relaxed) == self.1.stream_index {
            let (sender, receiver) = mpsc::channel();
            self.1.sender.send(ResumeHandle(sender)).unwrap();
            receiver.recv().map_err(|_| Error::Cancelled)?;
        }
        self.0.open_stream(rows, memory)
    }
}
