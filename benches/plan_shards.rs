//! Measures the time to partition a snapshot of 200 TB, 20,000 regions and 200,000 files into 1,000
//! shards.
//!
//!     cargo run --release -p hb2bt --example plan_shards
//!
//! A child process opens the snapshot and computes the row ranges of all shards. A real shard does
//! less work, because it computes only its own two boundaries.

use std::error::Error;
use std::process::Command;
use std::time::Instant;

use hb2bt::{Input, Job, Selection};
use hb2bt_core::partitioner::{self, RangePartitioner};

const REGION_COUNT: usize = 20_000;
const REGION_BYTES: u64 = 10_000_000_000;
const SHARD_COUNT: usize = 1000;

fn main() -> Result<(), Box<dyn Error>> {
    if let Some(root) = std::env::args().nth(1) {
        return measure_planning(&root);
    }
    let root = tempfile::tempdir()?;
    test_support::write_metadata_only_snapshot(
        root.path(),
        REGION_COUNT,
        REGION_BYTES,
        SHARD_COUNT as u64,
    );
    let mut child = Command::new(std::env::current_exe()?);
    print!("{}", test_support::capture_stdout(child.arg(root.path())));
    Ok(())
}

fn measure_planning(root: &str) -> Result<(), Box<dyn Error>> {
    let started = Instant::now();
    let input = Input::open_one(root, &Default::default())?;
    let source = input.select(&Selection::everything(), &Job::default())?;
    let regions = source.list_partitions()?;
    let open_duration = started.elapsed();

    let mut partitioner =
        RangePartitioner::new(regions.iter().map(|region| (&*source, region)), SHARD_COUNT);
    let (mut sizes, mut split_region_count) = (Vec::new(), 0);
    for shard in 0..SHARD_COUNT {
        let part = partitioner.get_part(shard)?;
        split_region_count += usize::from(part[0].1.start != regions[part[0].0].rows.start);
        let mut bytes = 0;
        for (_, rows) in &part {
            bytes +=
                partitioner::sum_bytes(&partitioner::clip_partitions(&*source, &regions, rows)?);
        }
        sizes.push(bytes as f64 / 1e9);
    }
    let total_duration = started.elapsed();

    let terabytes = partitioner::sum_bytes(&regions) as f64 / 1e12;
    sizes.sort_by(f64::total_cmp);
    println!("{terabytes:.1} TB in {} regions", regions.len());
    println!(
        "{SHARD_COUNT} shards of {:.1} to {:.1} GB; {split_region_count} begin inside a region",
        sizes[0],
        sizes[SHARD_COUNT - 1]
    );
    println!("{total_duration:.2?} in all, of which {open_duration:.2?} to read the manifest");
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    println!("peak memory {}", peak.ok_or("no VmHWM")?.trim());
    Ok(())
}
