//! Short sequences that once violated an invariant. The model checks each of their steps too.

use hb2bt::TimestampMapping::{KeepOrder, Nanos};

use super::chains::SnapshotId;
use super::environment::Server;
use super::invocation::Exit::{self, Findings, Interrupted, Refused, Success};
use super::sequence::Sequence;
use super::step::Action::{self, CatchUp, Import, LoadUndo, Merge, Repair, Verify};
use super::step::{Command, Event, Interruption, Step};

const PLAIN_CHAIN: usize = 0;
const CELL_TTL_CHAIN: usize = 2;
const NANOSECONDS_CHAIN: usize = 3;
const MIXED_CHAIN: usize = 4;

const LOAD_REJECTS: Action = Action::LoadRejects { age: 0 };

fn create_command(action: Action, chain: usize, index: usize) -> Command {
    Command::new(action, SnapshotId { chain, index })
}

fn run_steps(server: &Server, steps: &[Step]) -> (Vec<Exit>, String) {
    let mut sequence = Sequence::new(server);
    steps.iter().for_each(|step| sequence.apply_step(step));
    let exits = Vec::from_iter(sequence.exits.iter().map(|&(_, exit)| exit));
    (exits, sequence.log.join("\n"))
}

#[track_caller]
fn assert_exits(steps: &[Step], expected: &[Exit]) {
    let (exits, log) = run_steps(&Server::start(), steps);
    assert_eq!(exits, expected, "{log}");
}

#[test]
fn repeated_import_finds_sentinel_at_maximum_timestamp() {
    let import =
        Step::Run(create_command(Import, NANOSECONDS_CHAIN, 0).with_policy(false, Some(KeepOrder)));
    assert_exits(&[import.clone(), import], &[Success, Success]);
}

#[test]
fn rejects_load_refuses_timestamp_collisions() {
    let run = |action| {
        Step::Run(create_command(action, NANOSECONDS_CHAIN, 0).with_policy(false, Some(Nanos)))
    };
    assert_exits(&[run(Import), run(LOAD_REJECTS)], &[Findings, Refused]);
}

#[test]
fn rejects_load_refuses_cell_with_ttl_above_mapped_version() {
    let create = |action| create_command(action, MIXED_CHAIN, 1);
    let mut import = create(Import).with_policy(false, Some(Nanos));
    // This range has one collision, between a nanosecond timestamp and a cell with a TTL.
    import.flags.start_row = Some("row5");
    let steps = [
        Step::Run(import),
        Step::Run(create(LOAD_REJECTS).with_policy(true, None)),
    ];
    assert_exits(&steps, &[Findings, Refused]);
}

#[test]
fn catch_up_rejects_cell_above_loaded_reject() {
    let create = |action, index| {
        let mut command = create_command(action, MIXED_CHAIN, index);
        // This range has no collision until the second snapshot.
        command.flags.stop_row = (action != LOAD_REJECTS).then_some("row5");
        command
    };
    let steps = [
        create(Import, 0),
        create(LOAD_REJECTS, 0).with_policy(true, Some(Nanos)),
        create(CatchUp { base: 0 }, 1),
        create(LOAD_REJECTS, 1).with_policy(true, Some(Nanos)),
        create(Verify, 1),
    ];
    assert_exits(
        &steps.map(Step::Run),
        &[Findings, Success, Findings, Refused, Findings],
    );
}

#[test]
fn catch_up_refuses_extra_cell_in_row_with_rejects() {
    let steps = [
        Step::Run(create_command(Import, CELL_TTL_CHAIN, 0)),
        Step::Event(Event::WriteBackdated(0)),
        Step::Run(create_command(CatchUp { base: 0 }, CELL_TTL_CHAIN, 1)),
    ];
    assert_exits(&steps, &[Findings, Refused]);
}

#[test]
fn catch_up_refuses_cells_that_undo_file_restored() {
    let repair = Repair {
        force: false,
        delete_newer: false,
    };
    let steps = [
        (Import, 0),
        (repair, 1),
        (LoadUndo, 1),
        (CatchUp { base: 1 }, 2),
    ];
    let steps = steps.map(|(action, index)| Step::Run(create_command(action, PLAIN_CHAIN, index)));
    assert_exits(&steps, &[Success, Success, Success, Refused]);
}

#[test]
fn resumed_merge_reports_cell_lost_since_first_run() {
    let merge = create_command(Merge, PLAIN_CHAIN, 0);
    let steps = [
        Step::Interrupt(merge.clone(), 2, Interruption::Cancel),
        Step::Event(Event::DeleteCell(1)),
        Step::Run(merge.clone()),
        Step::Run(merge),
    ];
    assert_exits(&steps, &[Interrupted, Findings, Success]);
}

/// The load reads the file once before it writes, so only some of the interruptions leave progress.
#[test]
fn resumed_rejects_load_reports_cell_lost_since_first_run() {
    let server = Server::start();
    let load = create_command(LOAD_REJECTS, CELL_TTL_CHAIN, 0).with_policy(true, None);
    let reports_lost_cell = |stream_index| {
        let steps = [
            Step::Run(create_command(Import, CELL_TTL_CHAIN, 0)),
            Step::Interrupt(load.clone(), stream_index, Interruption::Cancel),
            Step::Event(Event::DeleteCell(3)),
            Step::Run(load.clone()),
        ];
        run_steps(&server, &steps).0 == [Findings, Interrupted, Findings]
    };
    assert!((4..16).any(reports_lost_cell));
}
