//! Applies steps to one table, and checks the invariants after each process.

use std::path::PathBuf;

use hb2bt::Report;

use super::cells::Cells;
use super::environment::{Environment, Server, TABLE_ID, replace_directory};
use super::invocation::{Exit, Invocation};
use super::model::Model;
use super::outputs::{SavedFiles, list_undo_files, read_export};
use super::removals::assert_removals_justified;
use super::step::{Action, Command, Event, Interruption, Step};

/// A process that has ended.
struct Process {
    invocation: Invocation,
    exit: Exit,
    report: Option<Report>,
}

pub struct Sequence<'a> {
    environment: Environment<'a>,
    model: Model,
    pub rejects_files: Vec<SavedFiles>,
    pub undo_files: Vec<SavedFiles>,
    /// The steps so far and their results, for the message of a failure.
    pub log: Vec<String>,
    /// The action and the exit of each process.
    pub exits: Vec<(Action, Exit)>,
}

impl<'a> Sequence<'a> {
    pub fn new(server: &'a Server) -> Self {
        Self {
            environment: Environment::new(server),
            model: Model::default(),
            rejects_files: Vec::new(),
            undo_files: Vec::new(),
            log: Vec::new(),
            exits: Vec::new(),
        }
    }

    /// Panics if the step violates an invariant.
    pub fn apply_step(&mut self, step: &Step) {
        self.log.push(format!("{step:?}"));
        match step {
            Step::Run(command) => self.run_command(command, None),
            Step::Interrupt(command, index, interruption) => {
                self.run_command(command, Some((*index, interruption)))
            }
            Step::Event(event) => {
                self.environment.now_millis += 1000;
                self.environment.apply_event(*event);
                if let Event::LoseState | Event::RestoreState = event {
                    self.model.recorded_load = None;
                }
                let state = self.environment.server.read_table(TABLE_ID);
                self.model.record_state(self.environment.now_millis, state);
            }
        }
    }

    /// `interruption` applies to the command's first process.
    fn run_command(&mut self, command: &Command, mut interruption: Option<(usize, &Interruption)>) {
        let (files, mut reports) = (self.find_source_files(command), Vec::new());
        let claim_after_rejects = self.model.claim_after_rejects.clone();
        let is_concurrent = matches!(interruption, Some((_, Interruption::RunConcurrently(_))));
        let invocations = self.list_invocations(command);
        for invocation in &invocations {
            reports.extend(self.run_process(invocation, interruption.take()));
        }
        let is_finished = reports.len() == invocations.len()
            && command.has_all_shards()
            && !is_concurrent
            && reports.iter().all(|report| report.problems.is_empty());
        let is_success = is_finished && reports.iter().all(Report::is_clean);
        match command.action {
            Action::Export { .. } if is_success => self.assert_export(&[(command, true)]),
            Action::LoadRejects { age: 0 } if is_success => {
                claim_after_rejects.inspect(|claim| claim.assert_equal(&[self.model.get_state()]));
            }
            Action::Import | Action::CatchUp { .. } | Action::Repair { .. } if is_finished => {
                self.model.recorded_load = Some(command.clone());
            }
            _ => {}
        }
        let paths = Vec::from_iter(reports.iter().flat_map(|it| &it.rejects).map(PathBuf::from));
        if !paths.is_empty() {
            let origin = files.map_or(command.snapshot, |files| files.snapshot);
            let directory = self
                .environment
                .get_path(&format!("rejects-{}", self.rejects_files.len()));
            self.rejects_files
                .push(SavedFiles::new(directory, &paths, origin));
            let is_exact =
                is_finished && matches!(command.action, Action::Import | Action::CatchUp { .. });
            let rows = command.flags.rows();
            self.model.claim_after_rejects =
                is_exact.then(|| self.model.build_claim(command, rows));
        }
    }

    fn find_source_files(&self, command: &Command) -> Option<SavedFiles> {
        match command.action {
            Action::LoadRejects { age } => Some(
                self.rejects_files
                    .iter()
                    .rev()
                    .cycle()
                    .nth(age)
                    .unwrap()
                    .clone(),
            ),
            Action::LoadUndo => Some(self.undo_files.last().unwrap().clone()),
            _ => None,
        }
    }

    fn list_invocations(&self, command: &Command) -> Vec<Invocation> {
        match self.find_source_files(command) {
            Some(files) => Invocation::list_all(command, &files.open_input()),
            None => Invocation::list_all(command, &command.snapshot.get_snapshot().input),
        }
    }

    fn run_process(
        &mut self,
        invocation: &Invocation,
        interruption: Option<(usize, &Interruption)>,
    ) -> Option<Report> {
        self.environment.now_millis += 1000;
        let state_directory = self
            .environment
            .get_state_path(invocation.command.state_index);
        let old_undo_files = list_undo_files(&state_directory);
        let mutation_count = self.environment.server.fake.counters().mutation_count;
        let mut processes = self.execute_process(invocation, interruption);
        let has_mutations = self.environment.server.fake.counters().mutation_count > mutation_count;

        let mut undo_cells = Cells::default();
        for file in list_undo_files(&state_directory)
            .into_iter()
            .filter(|file| !old_undo_files.contains(file))
        {
            let directory = self
                .environment
                .get_path(&format!("saved-undo-{}", self.undo_files.len()));
            let saved = self.undo_files.push_mut(SavedFiles::new(
                directory,
                &[file],
                invocation.command.snapshot,
            ));
            saved.assert_loads(&self.environment);
            undo_cells.0.extend(saved.cells.0.clone());
        }
        self.assert_invariants(&processes, &undo_cells, has_mutations);
        processes.pop().unwrap().report
    }

    /// Returns the processes of a concurrent command, if any, and then that of `invocation`.
    fn execute_process(
        &mut self,
        invocation: &Invocation,
        interruption: Option<(usize, &Interruption)>,
    ) -> Vec<Process> {
        let environment = &self.environment;
        let state_directory = environment.get_state_path(invocation.command.state_index);
        let (mut results, mut state_copy) = (Vec::new(), None);
        let result = match interruption {
            None => invocation.run(environment),
            Some((stream_index, interruption)) => {
                invocation.run_with_breakpoint(environment, stream_index, |handle| {
                    match interruption {
                        Interruption::Cancel => {}
                        Interruption::Kill => replace_directory(
                            &state_directory,
                            state_copy.insert(environment.get_path("killed")),
                        ),
                        Interruption::RunConcurrently(command) => {
                            for other in self.list_invocations(command) {
                                results.push((other.run(environment), other));
                            }
                            handle.resume();
                        }
                    }
                })
            }
        };
        state_copy.inspect(|copy| replace_directory(copy, &state_directory));
        results.push((result, invocation.clone()));
        let to_process = |(result, invocation): (hb2bt::Result<Report>, Invocation)| {
            self.log.push(match &result {
                Ok(report) => format!(
                    "    resumed={} problems={:?} rejected={}",
                    report.written_by_previous_runs,
                    report.problems,
                    report.total.set_aside.total()
                ),
                Err(error) => format!("    error: {error:.150}", error = error.to_string()),
            });
            let exit = Exit::from_result(&result);
            self.exits.push((invocation.command.action, exit));
            Process {
                invocation,
                exit,
                report: result.ok(),
            }
        };
        results.into_iter().map(to_process).collect()
    }

    fn assert_invariants(
        &mut self,
        processes: &[Process],
        undo_cells: &Cells,
        has_mutations: bool,
    ) {
        let after = self.environment.server.read_table(TABLE_ID);
        let before = self
            .model
            .record_state(self.environment.now_millis, after.clone());
        let accepted = Vec::from_iter(processes.iter().filter(|it| it.exit != Exit::Refused));
        let commands = Vec::from_iter(accepted.iter().map(|it| &it.invocation.command));
        if commands
            .iter()
            .all(|it| matches!(it.action, Action::Verify | Action::Export { .. }))
        {
            assert!(
                !has_mutations && before == after,
                "a refused or read-only command changed the table"
            );
        }
        assert_removals_justified(&commands, [&before, &after], undo_cells);
        commands
            .iter()
            .for_each(|command| self.model.record_attempt(command));

        let mut exports = Vec::new();
        for Process {
            invocation,
            exit,
            report,
        } in accepted
        {
            let (command, is_success) = (&invocation.command, *exit == Exit::Success);
            let files = self.find_source_files(command);
            match (command.action, &files) {
                (Action::Export { .. }, _) => {
                    exports.push((command, is_success && invocation.shard.is_none()))
                }
                (Action::LoadRejects { .. }, Some(files)) => {
                    self.model
                        .assert_no_deleted_cell_restored(command, files.snapshot, &before);
                }
                _ => {}
            }
            if let Some(report) = report.as_ref().filter(|_| is_success) {
                self.model.assert_claim(invocation, files.as_ref(), report);
            }
        }
        if processes
            .iter()
            .any(|it| matches!(it.invocation.command.action, Action::Export { .. }))
        {
            self.assert_export(&exports);
        }
    }

    fn assert_export(&mut self, commands: &[(&Command, bool)]) {
        let actual = read_export(&self.environment.get_path("export"));
        self.model.assert_export(commands, actual);
    }
}
