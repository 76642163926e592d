//! A source, a transform and a sink that use only the public API.

use std::sync::{Arc, Mutex};

use hb2bt_core::*;

/// A table with one cell in each of the rows 0 to 99, in partitions of ten rows.
pub struct Numbers(pub TableMetadata);
struct NumberStream(CellBlock, bool);

impl TableProvider for Numbers {
    fn metadata(&self) -> &TableMetadata {
        &self.0
    }
    fn create_source(&self, _: &Selection, _: &Job) -> Result<Arc<dyn Source>> {
        Ok(Arc::new(Numbers(self.0.clone())))
    }
}
impl Source for Numbers {
    fn families(&self) -> &[SelectedFamily] {
        &[]
    }
    fn list_partitions(&self) -> Result<Vec<Partition>> {
        let keys = Vec::from_iter((1..10).map(|index| vec![index * 10]));
        let ranges = RowRange::default().split_at_keys(&keys).into_iter();
        Ok(ranges.map(|rows| Partition { rows, bytes: 10 }).collect())
    }
    fn open_stream(&self, rows: &RowRange, _: &MemoryConsumer) -> Result<Box<dyn CellStream>> {
        let mut block = CellBlock::default();
        for key in (0..100).map(|row| [row]).filter(|key| rows.contains(key)) {
            let (row, cell) = (&key[..], Cell::default());
            block.push(&Cell { row, ..cell }).unwrap();
        }
        Ok(Box::new(NumberStream(block, false)))
    }
}
impl CellStream for NumberStream {
    fn next_batch(&mut self) -> Result<Option<CellBatch<'_>>> {
        Ok((!std::mem::replace(&mut self.1, true)).then(|| CellBatch::from_block(&self.0)))
    }
    fn stats(&self) -> ScanStats {
        ScanStats::from_visible_count(self.0.headers().len() as u64)
    }
}

/// Keeps the even rows.
pub struct EvenRows;

impl Transform for EvenRows {
    fn fingerprint(&self) -> String {
        "even".into()
    }
    fn create_operator(&self) -> Box<dyn Operator> {
        Box::new(EvenRows)
    }
}
impl Operator for EvenRows {
    fn process_batch(&mut self, batch: CellBatch, output: &mut dyn OperatorOutput) -> Result<()> {
        for (row, cells) in batch.rows() {
            match row[0] % 2 {
                0 => output.write_batch(cells)?,
                _ => output.skip_cells(cells.len()),
            }
        }
        Ok(())
    }
}

/// Collects row keys, and fails from the given task on.
pub struct KeySink<'a>(pub &'a Mutex<Vec<u8>>, pub usize);
struct KeyWriter<'a>(&'a Mutex<Vec<u8>>, RowCounter);

impl Sink for KeySink<'_> {
    fn create_writer(&self, task: &Task) -> Result<Box<dyn PartitionWriter + '_>> {
        match task.sequence_number < self.1 {
            true => Ok(Box::new(KeyWriter(self.0, RowCounter::default()))),
            false => Err(Error::Cancelled),
        }
    }
}
impl PartitionWriter for KeyWriter<'_> {
    fn write_batch(&mut self, batch: CellBatch) -> Result<()> {
        self.1.count_batch(batch);
        self.0
            .lock()
            .unwrap()
            .extend(batch.cells().map(|cell| cell.row[0]));
        Ok(())
    }
    fn finish(self: Box<Self>, acknowledger: Acknowledger) -> Result<()> {
        acknowledger.acknowledge(self.1.counts);
        Ok(())
    }
}
