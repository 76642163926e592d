//! The sink that only counts rows and cells.

use hb2bt_core::{Acknowledger, CellBatch, PartitionWriter, Result, RowCounter, Sink, Task};

pub(crate) struct CountSink;

struct CountWriter(RowCounter);

impl Sink for CountSink {
    fn create_writer<'a>(&'a self, _task: &'a Task<'a>) -> Result<Box<dyn PartitionWriter + 'a>> {
        Ok(Box::new(CountWriter(RowCounter::default())))
    }
}

impl PartitionWriter for CountWriter {
    fn write_batch(&mut self, batch: CellBatch<'_>) -> Result<()> {
        self.0.count_batch(batch);
        Ok(())
    }

    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        acknowledger.acknowledge(self.0.counts);
        Ok(())
    }
}
