//! Runs the sequences of a range of seeds, and checks that they reach every outcome.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::panic::{AssertUnwindSafe, catch_unwind};

use hb2bt_core::map_parallel_with_state;

use super::environment::Server;
use super::generator::Generator;
use super::invocation::Exit;
use super::sequence::Sequence;
use super::step::{Action, Step};

const DEFAULT_SEQUENCE_COUNT: u64 = 60;
const WORKER_COUNT: usize = 4;

/// Each action must end in each way once in this many sequences, on average.
const SEQUENCES_PER_OUTCOME: u64 = 60;

fn read_variable(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a number"))
    })
}

/// Returns the action and the exit of each process, or `None` if an invariant was violated.
fn run_sequence(server: &Server, seed: u64) -> Option<Vec<(Action, Exit)>> {
    let (mut generator, mut sequence) = (Generator::new(seed), Sequence::new(server));
    let result = catch_unwind(AssertUnwindSafe(|| {
        while let Some(step) = generator.draw_step(
            !sequence.rejects_files.is_empty(),
            !sequence.undo_files.is_empty(),
        ) {
            sequence.apply_step(&step);
            if !matches!(step, Step::Event(_))
                && matches!(sequence.exits.last(), Some((_, Exit::Refused)))
            {
                generator.record_refusal();
            }
        }
    }));
    if result.is_err() {
        let steps = sequence.log.join("\n");
        eprintln!("HB2BT_FIRST_SEED={seed} HB2BT_SEQUENCES=1 repeats these steps:\n{steps}\n");
    }
    result.ok().map(|()| sequence.exits)
}

#[test]
fn random_sequences_hold_invariants() {
    let first_seed = read_variable("HB2BT_FIRST_SEED", 1);
    let sequence_count = read_variable("HB2BT_SEQUENCES", DEFAULT_SEQUENCE_COUNT);
    let seeds = Vec::from_iter(first_seed..first_seed + sequence_count);
    let results = map_parallel_with_state(
        WORKER_COUNT,
        &seeds,
        |server: &mut Option<Server>, _, &seed| {
            Ok::<_, Infallible>(run_sequence(server.get_or_insert_with(Server::start), seed))
        },
        |_| Ok(()),
    );
    let (mut exit_counts, mut failures) = (BTreeMap::<_, u64>::new(), Vec::<u64>::new());
    for (seed, exits) in seeds.iter().zip(results.unwrap()) {
        failures.extend(exits.is_none().then_some(seed));
        for (action, exit) in exits.into_iter().flatten() {
            *exit_counts.entry((action.name(), exit)).or_default() += 1;
        }
    }
    println!("{sequence_count} sequences: {exit_counts:?}");
    assert!(failures.is_empty(), "the seeds {failures:?} failed");

    for name in Action::NAMES {
        let count_exits = |exit| exit_counts.get(&(name, exit)).copied().unwrap_or(0);
        // A verification refuses to confirm a table with exit status 1.
        let refusal = if name == "verify" {
            Exit::Findings
        } else {
            Exit::Refused
        };
        for exit in [Exit::Success, refusal] {
            // A merge and an undo load are the operator's explicit decisions, so they are rarely refused.
            let is_optional = exit == Exit::Refused && ["merge", "undo load"].contains(&name);
            assert!(
                is_optional || count_exits(exit) >= sequence_count / SEQUENCES_PER_OUTCOME,
                "{name} ended with {exit:?} only {} times",
                count_exits(exit)
            );
        }
    }
}
