//! What the model remembers between steps, and the checks of each process that ends.

use hb2bt::{Report, RowRange};

use super::cells::{Cells, TableState};
use super::chains::SnapshotId;
use super::claims::{Claim, is_in_source};
use super::invocation::Invocation;
use super::outputs::SavedFiles;
use super::step::{Action, Command};

#[derive(Default)]
pub struct Model {
    /// Each state of the table with the time at which it began, oldest first.
    states: Vec<(i64, TableState)>,
    /// The chains that commands have written to the table.
    loaded_chains: Vec<usize>,
    /// The latest command that wrote a snapshot, if it finished and its checkpoints are intact.
    pub recorded_load: Option<Command>,
    /// The claim that holds once the latest rejects files are loaded, unless the table changes first.
    pub claim_after_rejects: Option<Claim>,
    /// The cells of the complete export, if there is one.
    export: Option<Cells>,
}

impl Model {
    /// Records the table's current state, and returns the previous one.
    pub fn record_state(&mut self, now_millis: i64, state: TableState) -> TableState {
        let previous = self
            .states
            .last()
            .map(|(_, it)| it.clone())
            .unwrap_or_default();
        if state.max_versions.is_empty() {
            (self.loaded_chains, self.recorded_load) = (Vec::new(), None);
        }
        if state != previous {
            self.claim_after_rejects = None;
        }
        self.states.push((now_millis, state));
        previous
    }

    pub fn get_state(&self) -> &TableState {
        &self.states.last().unwrap().1
    }

    /// Records a process of `command` that was not refused.
    pub fn record_attempt(&mut self, command: &Command) {
        if let Action::Import | Action::Merge | Action::CatchUp { .. } | Action::Repair { .. } =
            command.action
        {
            self.loaded_chains.push(command.snapshot.chain);
            self.recorded_load = None;
        }
    }

    pub fn build_claim(&self, command: &Command, rows: RowRange) -> Claim {
        let is_load = !matches!(command.action, Action::Verify | Action::Repair { .. });
        let schema = command
            .snapshot
            .get_snapshot()
            .input
            .schema
            .as_ref()
            .unwrap();
        let source_families = schema.families.iter().map(|family| family.name.clone());
        Claim {
            snapshot: command.snapshot,
            rows,
            families: match command.flags.family {
                Some(name) => Some(vec![name.to_owned()]),
                None => is_load.then(|| source_families.collect()),
            },
            mapping: command.flags.policy.timestamps,
            has_other_source: is_load
                && self
                    .loaded_chains
                    .iter()
                    .any(|&it| it != command.snapshot.chain),
        }
    }

    /// Asserts the claim of a process that exited with status 0. `files` is its source, unless that
    /// is a snapshot.
    pub fn assert_claim(
        &self,
        invocation: &Invocation,
        files: Option<&SavedFiles>,
        report: &Report,
    ) {
        let (command, Some(rows)) = (&invocation.command, invocation.get_rows()) else {
            return;
        };
        let (claim, state) = (self.build_claim(command, rows), self.get_state());
        match (command.action, files) {
            (_, Some(files)) => Claim {
                families: None,
                ..claim
            }
            .assert_contains(&files.cells, state),
            (Action::Merge, _) => {
                claim.assert_contains(&command.snapshot.get_snapshot().cells, state)
            }
            (Action::Export { .. }, _) => {}
            _ => {
                // A resumed comparison claims that each row was equal at some time in its span.
                let start_millis = report.compared_between.and_then(|span| span.start);
                let count = self
                    .states
                    .iter()
                    .filter(|(millis, _)| start_millis.is_some_and(|start| *millis >= start))
                    .count();
                let states = self.states.iter().rev().take(count + 1);
                claim.assert_equal(&Vec::from_iter(states.map(|(_, state)| state)));
            }
        }
    }

    /// Asserts that a load of the rejects of `origin` has not restored a cell that HBase deleted
    /// before the snapshot that the table holds, according to the command's own state directory.
    pub fn assert_no_deleted_cell_restored(
        &self,
        command: &Command,
        origin: SnapshotId,
        before: &TableState,
    ) {
        let is_visible = |load: &&Command| {
            load.state_index == command.state_index && load.snapshot.chain == origin.chain
        };
        let Some(load) = self.recorded_load.as_ref().filter(is_visible) else {
            return;
        };
        let claim = self.build_claim(load, load.flags.rows());
        for (column, added) in self.get_state().cells.subtract(&before.cells) {
            assert!(
                !claim.covers(column)
                    || is_in_source(&load.snapshot.get_snapshot().cells, column, added),
                "{added:?} was restored to {column:?} after {load:?}"
            );
        }
    }

    /// Asserts that `actual`, the complete export after `commands`, is the previous one or that of a
    /// command. Each command comes with whether all of its shards exited with status 0.
    pub fn assert_export(&mut self, commands: &[(&Command, bool)], actual: Option<Cells>) {
        let mut is_explained = actual == self.export;
        for (command, is_complete) in commands {
            let rows = command.flags.rows();
            let (claim, mut expected) = (
                self.build_claim(command, rows),
                command.snapshot.get_snapshot().cells.clone(),
            );
            expected.0.retain(|column, _| claim.covers(column));
            let is_equal = actual.as_ref() == Some(&expected);
            assert!(
                is_equal || !is_complete,
                "the export of {command:?} has {actual:?}"
            );
            is_explained |= is_equal;
        }
        assert!(is_explained, "the export is now {actual:?}");
        self.export = actual;
    }
}
