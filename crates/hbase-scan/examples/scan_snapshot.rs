//! Counts the cells and value bytes of a snapshot, on all cores.
//!
//!     cargo run --example scan_snapshot -- testdata/snapshots/demo demo

use std::error::Error;

use hbase_scan::partitioner::{list_partitions_in, split_to_size, sum_bytes};
use hbase_scan::{Location, MemoryPool, Selection, Snapshot, Source, Table, map_parallel};

const MEMORY_BYTES: usize = 64 << 20;
/// Several tasks for each thread make the threads finish at about the same time.
const TASKS_PER_THREAD: u64 = 4;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [export_directory, snapshot_name] = &arguments[..] else {
        return Err("usage: scan_snapshot EXPORT SNAPSHOT".into());
    };
    let snapshot = Snapshot::open(&Location::parse(export_directory)?, snapshot_name)?;
    let selection = Selection::everything();
    let scan = Table::from_snapshot(snapshot, Default::default()).scan(&selection)?;

    let thread_count = std::thread::available_parallelism()?.get();
    let regions = list_partitions_in(&scan, &selection.rows)?;
    let task_bytes = sum_bytes(&regions) / (TASKS_PER_THREAD * thread_count as u64);
    let tasks = map_parallel(thread_count, &regions, |region| {
        split_to_size(&scan, region, task_bytes)
    })?;

    let memory_pool = MemoryPool::new(MEMORY_BYTES, thread_count);
    let counts = map_parallel(thread_count, &tasks.concat(), |task| {
        let mut stream = scan.open_stream(&task.rows, &memory_pool.register_consumer())?;
        let (mut cell_count, mut value_bytes) = (0, 0);
        while let Some(batch) = stream.next_batch()? {
            cell_count += batch.len();
            value_bytes += batch.cells().map(|cell| cell.value.len()).sum::<usize>();
        }
        Ok::<_, hbase_scan::hb2bt_core::Error>((cell_count, value_bytes))
    })?;
    let cell_count: usize = counts.iter().map(|(cell_count, _)| cell_count).sum();
    let value_bytes: usize = counts.iter().map(|(_, value_bytes)| value_bytes).sum();
    println!("cells={cell_count} value_bytes={value_bytes}");
    Ok(())
}
