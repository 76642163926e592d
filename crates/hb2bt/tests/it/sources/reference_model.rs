//! Reference model of HBase's visibility rules, with random input generators and a comparison
//! against any source.

use std::cmp::Reverse;

use fastrand::Rng;
use hb2bt::{FamilyProjection, Input, Job, RowRange, Selection, Shard, TextFormat};
use hbase_scan::{Cell, CellKind, ScanStats, partitioner};

use crate::scan_cases::find_first_difference;

#[derive(Clone, Debug)]
pub struct Mutation {
    pub row: String,
    pub family: &'static str,
    pub qualifier: &'static str,
    pub timestamp: i64,
    pub kind: CellKind,
    pub value: String,
}

impl Mutation {
    pub fn cell(&self) -> Cell<'_> {
        Cell {
            row: self.row.as_bytes(),
            family: self.family.as_bytes(),
            qualifier: self.qualifier.as_bytes(),
            timestamp: self.timestamp,
            kind: self.kind,
            value: self.value.as_bytes(),
            ..Cell::default()
        }
    }

    fn masks(&self, put: &Self) -> bool {
        let same_column = self.qualifier == put.qualifier;
        self.family == put.family
            && match self.kind {
                CellKind::Put => false,
                CellKind::Delete => same_column && put.timestamp == self.timestamp,
                CellKind::DeleteColumn => same_column && put.timestamp <= self.timestamp,
                CellKind::DeleteFamilyVersion => put.timestamp == self.timestamp,
                CellKind::DeleteFamily => put.timestamp <= self.timestamp,
            }
    }
}

/// Generates row keys of varying length. Some share a long prefix, and one key is frequent.
pub fn generate_row_key(rng: &mut Rng) -> String {
    match rng.u8(..20) {
        0 => "5".to_owned(),
        1..8 => format!("3-with-a-long-common-start-{}", rng.u16(..150)),
        _ => rng.u16(..300).to_string(),
    }
}

pub fn generate_value(rng: &mut Rng) -> String {
    let length = rng.usize(1..200);
    (0..length).map(|_| rng.alphanumeric()).collect()
}

pub fn generate_selection(rng: &mut Rng) -> Selection {
    let mut bounds = [(); 2].map(|()| generate_row_key(rng));
    bounds.sort();
    let [start, stop] = bounds.map(|row| if rng.u8(..3) == 0 { row } else { String::new() });
    let families: &[_] = match rng.u8(..4) {
        0 => &[("a", "z"), ("b", "b"), ("c", "a")],
        1 => &[("b", "b")],
        _ => &[],
    };
    let build_projection = |&(name, renamed): &(&str, &str)| FamilyProjection {
        name: name.to_owned(),
        renamed: renamed.to_owned(),
    };
    Selection {
        rows: RowRange::new(start, stop),
        start_time: rng.bool().then_some(2),
        end_time: rng.bool().then_some(5),
        versions: rng.bool().then(|| rng.u32(1..3)),
        families: families.iter().map(build_projection).collect(),
        as_of: 0,
    }
}

/// Returns the scan output of a table after applying `mutations` in order, and the number of cells
/// read.
fn compute_expected_scan(mutations: &[Mutation], selection: &Selection) -> (String, u64) {
    let renamed = |mutation: &Mutation| match &selection.families[..] {
        [] => Some(mutation.family.to_owned()),
        projections => {
            (projections.iter().find(|c| c.name == mutation.family)).map(|c| c.renamed.clone())
        }
    };
    let selected = (mutations.iter().rev())
        .filter(|mutation| selection.rows.contains(mutation.row.as_bytes()));
    let mut read: Vec<_> = selected
        .filter_map(|mutation| Some((renamed(mutation)?, mutation)))
        .collect();
    read.sort_by_cached_key(|(f, mutation)| {
        (
            mutation.row.clone(),
            f.clone(),
            mutation.qualifier,
            Reverse(mutation.timestamp),
        )
    });
    let mut text = String::new();
    for row in read.chunk_by(|a, b| a.1.row == b.1.row) {
        let (puts, markers): (Vec<_>, Vec<_>) = row
            .iter()
            .partition(|mutation| mutation.1.kind == CellKind::Put);
        for column in puts.chunk_by(|a, b| (&a.0, a.1.qualifier) == (&b.0, b.1.qualifier)) {
            let mut versions = column.to_vec();
            versions.retain(|(_, put)| selection.time_range().contains(&put.timestamp));
            versions.retain(|(_, put)| !markers.iter().any(|(_, marker)| marker.masks(put)));
            versions.dedup_by_key(|(_, put)| put.timestamp);
            versions.truncate(selection.versions.unwrap_or(u32::MAX) as usize);
            for (family, mutation) in versions {
                let Mutation {
                    row,
                    qualifier,
                    timestamp,
                    value,
                    ..
                } = mutation;
                text += &format!("{row}\t{family}\t{qualifier}\t{timestamp}\t{value}\n");
            }
        }
    }
    (text, read.len() as u64)
}

/// A small memory limit forces many sorted runs and several merge passes. A larger limit allows
/// more threads.
fn generate_job(rng: &mut Rng) -> Job {
    Job {
        threads: Some(rng.usize(1..5)),
        memory: [200 << 10, 2 << 20, 32 << 20][rng.usize(..3)],
        ..Job::default()
    }
}

/// Asserts that the source returns the model's cells and counts under random partitioning, sharding
/// and job options.
pub fn assert_matches_model(open: impl Fn() -> Input, mutations: &[Mutation], seed: u64) {
    let rng = &mut Rng::with_seed(seed);
    let selection = generate_selection(rng);
    let (expected, read) = compute_expected_scan(mutations, &selection);
    let visible_count = expected.lines().count() as u64;
    let (input, first_job, mut text) = (open(), generate_job(rng), Vec::new());
    hb2bt::scan(&input, &selection, TextFormat::Tsv, &mut text, &first_job).unwrap();
    let difference = find_first_difference(str::from_utf8(&text).unwrap(), &expected);
    assert_eq!(difference, None, "seed {seed}");

    let source = input.select(&selection, &first_job).unwrap();
    let mut bounds: Vec<_> = (0..6)
        .map(|_| generate_row_key(rng))
        .chain([String::new()])
        .collect();
    bounds.sort();
    bounds.dedup();
    let (mut stats, mut cells) = (ScanStats::default(), 0);
    for (index, start) in bounds.iter().enumerate() {
        let rows = RowRange::new(&start[..], &bounds.get(index + 1).unwrap_or(&bounds[0])[..]);
        let Some(rows) = rows.intersect(&selection.rows) else {
            continue;
        };
        let mut stream = source.read_rows(&rows).unwrap();
        while let Some(batch) = stream.next_batch().unwrap() {
            cells += batch.len() as u64;
        }
        stats += stream.stats();
    }
    assert_eq!(
        (stats.read, stats.visible_count(), cells),
        (read, visible_count, visible_count),
        "seed {seed}"
    );
    assert!(partitioner::sum_bytes(&source.list_partitions().unwrap()) > 0);

    // Each shard simulates a separate machine, with its own thread count and memory limit.
    let count = |index| {
        let shard = Some(Shard::new(index, 2).unwrap());
        let job = Job {
            shard,
            ..generate_job(rng)
        };
        hb2bt::count(&[open()], &selection, &job).unwrap().total
    };
    let [first, second] = [0, 1].map(count);
    let sums = (first.read + second.read, first.written + second.written);
    assert_eq!(sums, (read, visible_count), "seed {seed}");
}
