//! `read_speed LOCATION THREADS BUFFER_MIB` measures read throughput with the access pattern of an
//! import: ranges of 32 MiB, read block by block, with each block's header read first.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;
use std::{env, hint, thread};

use hb2bt_storage::Location;

const RANGE_BYTES: u64 = 32 << 20;
const BLOCK_BYTES: u64 = 65_600;
const HEADER_BYTES: usize = 33;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, file, thread_count, buffer_mib] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: read_speed LOCATION THREADS BUFFER_MIB".into());
    };
    let (file, buffer_bytes) = (Location::parse(file)?, buffer_mib.parse::<usize>()? << 20);
    let file_size = file.stat()?.ok_or("no such file")?.size;
    let next_offset = AtomicU64::new(0);
    let read_ranges = || -> hb2bt_storage::Result<()> {
        loop {
            let start = next_offset.fetch_add(RANGE_BYTES, Ordering::Relaxed);
            if start >= file_size {
                return Ok(());
            }
            let end = file_size.min(start + RANGE_BYTES);
            let mut reader = file.reader(start..end, buffer_bytes);
            for offset in (start..end).step_by(BLOCK_BYTES as usize) {
                let len = BLOCK_BYTES.min(end - offset) as usize;
                hint::black_box(reader.read_at(offset, HEADER_BYTES.min(len))?);
                hint::black_box(reader.read_at(offset, len)?);
            }
        }
    };
    let (thread_count, start_time) = (thread_count.parse::<usize>()?, Instant::now());
    thread::scope(|scope| {
        let readers: Vec<_> = (0..thread_count)
            .map(|_| scope.spawn(read_ranges))
            .collect();
        readers
            .into_iter()
            .try_for_each(|reader| reader.join().expect("a reader thread panicked"))
    })?;
    println!(
        "{:.0} MB/s",
        file_size as f64 / 1e6 / start_time.elapsed().as_secs_f64()
    );
    Ok(())
}
