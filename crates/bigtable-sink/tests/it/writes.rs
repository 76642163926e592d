//! Writes store exactly the given mutations. The fake decodes requests with Google's generated
//! types.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;

use bigtable_fake::Cell;
use bigtable_sink::limits::{MAX_QUALIFIER_BYTES, MAX_ROW_KEY_BYTES, MAX_TIMESTAMP_MICROS};
use bigtable_sink::{Batcher, CellError, LimitViolation, Mutation, ReadQuery};
use fastrand::Rng;

use crate::fixture::*;

/// Returns random bytes whose length is near a boundary of the varint, copy or buffer code.
fn generate_bytes(random: &mut Rng, max_length: usize) -> Vec<u8> {
    let boundary = match random.u8(..100) {
        0 => max_length,
        1 => 32 << 10,
        2 => 16 << 10,
        3..20 => 128,
        _ => 40,
    };
    let mut bytes = vec![0; (boundary - random.usize(..=40)).min(max_length)];
    random.fill(&mut bytes);
    bytes
}

fn generate_mutation(random: &mut Rng) -> Mutation {
    let family = FAMILIES[random.usize(..3)].to_owned();
    let qualifier = generate_bytes(random, MAX_QUALIFIER_BYTES);
    let timestamp_micros = match random.u8(..10) {
        0 => MAX_TIMESTAMP_MICROS,
        1..4 => random.i64(1 << 48..1 << 57) / 1000 * 1000,
        _ => (random.i64(0..) >> random.u32(..64)) / 1000 * 1000,
    };
    match random.u8(..20) {
        0 => Mutation::DeleteFamily { family },
        1 => Mutation::DeleteCell {
            family,
            qualifier,
            timestamp_micros,
        },
        _ => Mutation::SetCell {
            family,
            qualifier,
            timestamp_micros,
            value: generate_bytes(random, 100_000),
        },
    }
}

fn apply_to_batcher(batcher: &mut Batcher, mutation: &Mutation) {
    let result = match mutation {
        Mutation::SetCell {
            family,
            qualifier,
            timestamp_micros,
            value,
        } => batcher.set_cell(family, qualifier, *timestamp_micros, value),
        Mutation::DeleteCell {
            family,
            qualifier,
            timestamp_micros,
        } => batcher.delete_cell(family, qualifier, *timestamp_micros),
        Mutation::DeleteFamily { family } => batcher.delete_family(family),
    };
    result.unwrap();
}

type Model = BTreeMap<(Vec<u8>, String, Vec<u8>, Reverse<i64>), Vec<u8>>;

fn apply_to_model(model: &mut Model, row: &[u8], mutation: Mutation) {
    match mutation {
        Mutation::SetCell {
            family,
            qualifier,
            timestamp_micros,
            value,
        } => {
            model.insert(
                (row.to_vec(), family, qualifier, Reverse(timestamp_micros)),
                value,
            );
        }
        Mutation::DeleteCell {
            family,
            qualifier,
            timestamp_micros,
        } => {
            model.remove(&(row.to_vec(), family, qualifier, Reverse(timestamp_micros)));
        }
        Mutation::DeleteFamily { family } => model.retain(|key, _| key.0 != row || key.1 != family),
    }
}

#[test]
fn random_mutations_match_model_and_rollback_discards_rows() {
    // A memory limit of 0 selects the minimum buffer size, and spills every wide row.
    for (seed, max_memory_bytes) in [(1, 0), (2, 0), (3, MIB), (4, 64 * MIB)] {
        let (fixture, mut random, mut model) = (Fixture::new(), Rng::with_seed(seed), Model::new());
        let writer = fixture.create_writer(max_memory_bytes);
        let mut batcher = writer.batcher(&fixture.table);
        let (mut row_count, mut mutation_count) = (0, 0);
        for row in 0..300 {
            let key = [
                format_row_key(row),
                generate_bytes(&mut random, MAX_ROW_KEY_BYTES - 8),
            ]
            .concat();
            let row_width = if row % 30 == 0 {
                200
            } else {
                random.usize(..8)
            };
            let row: Vec<_> = (0..row_width)
                .map(|_| generate_mutation(&mut random))
                .collect();
            batcher.begin_row(&key).unwrap();
            row.iter()
                .for_each(|mutation| apply_to_batcher(&mut batcher, mutation));
            if random.u8(..4) == 0 {
                let rolled_back: Vec<_> = batcher.rollback_row().map(Result::unwrap).collect();
                assert!(rolled_back == row, "seed {seed}");
                continue;
            }
            (row_count, mutation_count) = (
                row_count + u64::from(row_width > 0),
                mutation_count + row_width as u64,
            );
            row.into_iter()
                .for_each(|mutation| apply_to_model(&mut model, &key, mutation));
        }
        assert_eq!(batcher.flush().unwrap().rejected_rows, []);
        let cell = |((row, family, qualifier, Reverse(timestamp_micros)), value): (
            (_, String, _, _),
            _,
        )| { Cell::new(row, &family, qualifier, timestamp_micros, value) };
        assert_cells_equal(
            &fixture.fake_table.cells(),
            &model.into_iter().map(cell).collect::<Vec<_>>(),
        );
        let stats = writer.stats();
        assert_eq!(
            (stats.row_count, stats.mutation_count, stats.retry_count),
            (row_count, mutation_count, 0)
        );
        assert_eq!(fixture.fake.counters().mutation_count, mutation_count);
    }
}

#[test]
fn delete_cell_removes_one_version() {
    let fixture = Fixture::new();
    let timestamps = [
        MAX_TIMESTAMP_MICROS,
        MAX_TIMESTAMP_MICROS - 1000,
        3000,
        2000,
        1000,
        0,
    ];
    let cells = timestamps.map(|timestamp_micros| Cell::new("r", "a", "q", timestamp_micros, "v"));
    fixture.store_cells(&cells);
    let mut batcher = fixture.create_writer(MIB).batcher(&fixture.table);
    batcher.begin_row(b"r").unwrap();
    for timestamp_micros in [MAX_TIMESTAMP_MICROS, 2000, 0] {
        batcher.delete_cell("a", b"q", timestamp_micros).unwrap();
    }
    batcher.flush().unwrap();
    assert_eq!(
        fixture.fake_table.cells(),
        [1, 2, 4].map(|index| cells[index].clone())
    );
}

#[test]
fn limit_violations_are_skipped_and_batcher_stays_usable() {
    let fixture = Fixture::new();
    let mut batcher = fixture.create_writer(MIB).batcher(&fixture.table);
    let expect_violation = |result| match result {
        Err(CellError::LimitViolation(violation)) => violation,
        other => panic!("{other:?}"),
    };
    assert_eq!(
        expect_violation(batcher.set_cell("a", b"q", 0, b"no row yet")),
        LimitViolation::RowKey
    );
    batcher.begin_row(&[b'k'; 4096]).unwrap();
    assert_eq!(
        expect_violation(batcher.set_cell("a", &[0; 16_385], 0, b"")),
        LimitViolation::Qualifier
    );
    assert_eq!(
        expect_violation(batcher.set_cell("a", b"", 0, &vec![0; 100 * MIB + 1])),
        LimitViolation::Value
    );
    for timestamp_micros in [-1, -1000, 1500, i64::MAX, i64::MIN] {
        assert_eq!(
            expect_violation(batcher.set_cell("a", b"", timestamp_micros, b"")),
            LimitViolation::Timestamp
        );
        assert_eq!(
            expect_violation(batcher.delete_cell("a", b"", timestamp_micros)),
            LimitViolation::Timestamp
        );
    }
    batcher.set_cell("a", &[0; 16_384], 0, b"kept").unwrap();
    for key in [&[b'k'; 4097][..], b""] {
        assert_eq!(
            expect_violation(batcher.begin_row(key)),
            LimitViolation::RowKey
        );
        assert_eq!(
            expect_violation(batcher.set_cell("a", b"", 0, b"stray")),
            LimitViolation::RowKey
        );
        assert_eq!(
            expect_violation(batcher.delete_family("a")),
            LimitViolation::RowKey
        );
    }
    batcher.flush().unwrap();
    assert_cells_equal(
        &fixture.fake_table.cells(),
        &[Cell::new([b'k'; 4096], "a", [0; 16_384], 0, "kept")],
    );
}

#[test]
fn callback_runs_after_its_rows_are_stored() {
    let (fixture, cells) = (Fixture::new(), generate_cells(1, 1000));
    let writer = fixture.create_writer(0);
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        for chunk in cells.chunks(cells.len().div_ceil(4)).chain([&[][..]]) {
            let (mut batcher, sender) = (writer.batcher(&fixture.table), sender.clone());
            let (fake_table, expected) = (fixture.fake_table.clone(), chunk.to_vec());
            scope.spawn(move || {
                add_cells(&mut batcher, chunk).unwrap();
                let check_stored_cells = move |_| {
                    let stored_cells = fake_table.cells();
                    let start = stored_cells
                        .iter()
                        .position(|cell| Some(cell) == expected.first());
                    sender
                        .send(stored_cells[start.unwrap_or(0)..].starts_with(&expected))
                        .unwrap();
                };
                batcher.finish(check_stored_cells).unwrap();
            });
        }
    });
    writer.flush().unwrap();
    assert_eq!(receiver.try_iter().collect::<Vec<_>>(), [true; 5]);
}

#[test]
fn client_works_and_drops_inside_tokio_runtime() {
    use tokio::runtime::Builder;
    for mut builder in [Builder::new_current_thread(), Builder::new_multi_thread()] {
        let task = async {
            let (fixture, cells) = (Fixture::new(), generate_cells(2, 300));
            fixture.write_cells(&cells).unwrap();
            // Exceed the cooperative scheduling budget of a tokio task, which is 128 polls.
            for _ in 0..150 {
                assert!(fixture.table.get_families().unwrap().is_some());
            }
            assert_cells_equal(&read_cells(&fixture.table, ReadQuery::default()), &cells);
        };
        let runtime = builder.build().unwrap();
        runtime.block_on(runtime.spawn(task)).unwrap();
    }
}
