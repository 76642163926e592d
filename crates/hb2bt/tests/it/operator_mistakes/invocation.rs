//! Runs one process of a command, as a call of the library.

use std::sync::{Arc, mpsc};

use hb2bt::{
    CheckpointOptions, Clock, DiffWriter, Error, ExportOptions, FamilyProjection, ImportOptions,
    Input, Job, RepairOptions, Report, RowRange, Selection, Shard, VerifyOptions,
};
use hb2bt_core::{JobPlan, TableSpec};

use super::breakpoint::{ResumeHandle, add_breakpoint};
use super::chains::CHAINS;
use super::environment::{Environment, START_MILLIS, TABLE_ID};
use super::step::{Action, Command, SHARD_COUNT};

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// Exit status 0.
    Success,
    /// Exit status 1.
    Findings,
    /// Exit status 2, because of a precondition or an argument.
    Refused,
    Interrupted,
}

impl Exit {
    /// Panics on an error that no mistake of an operator explains.
    pub fn from_result(result: &hb2bt::Result<Report>) -> Self {
        match result {
            Ok(report) if report.is_clean() => Self::Success,
            Ok(_) => Self::Findings,
            Err(Error::Cancelled) => Self::Interrupted,
            Err(Error::FailedPrecondition(_) | Error::InvalidArgument(_) | Error::File { .. }) => {
                Self::Refused
            }
            Err(error) => panic!("unexpected error: {error}"),
        }
    }
}

struct FixedClock(i64);

impl Clock for FixedClock {
    fn now_millis(&self) -> i64 {
        self.0
    }
}

#[derive(Clone)]
pub struct Invocation {
    pub command: Command,
    pub input: Input,
    pub shard: Option<Shard>,
}

impl Invocation {
    /// Returns one invocation for each shard of `command`.
    pub fn list_all(command: &Command, input: &Input) -> Vec<Self> {
        let mut shards = Vec::from_iter(
            command
                .shards
                .iter()
                .map(|&index| Shard::new(index, SHARD_COUNT).ok()),
        );
        shards.resize(shards.len().max(1), None);
        let create = |shard| Self {
            command: command.clone(),
            input: input.clone(),
            shard,
        };
        shards.into_iter().map(create).collect()
    }

    /// The rows that this process is responsible for, if any.
    pub fn get_rows(&self) -> Option<RowRange> {
        let selection = self.build_selection(START_MILLIS);
        if self.shard.is_none() {
            return Some(selection.rows);
        }
        let spec = TableSpec::new(self.input.provider().clone(), selection);
        JobPlan::new([spec], &self.build_job(START_MILLIS))
            .unwrap()
            .tables[0]
            .rows()
    }

    pub fn run(&self, environment: &Environment<'_>) -> hb2bt::Result<Report> {
        let Command { action, flags, .. } = self.command;
        let (inputs, now_millis) = (std::slice::from_ref(&self.input), environment.now_millis);
        let (selection, job) = (
            &self.build_selection(now_millis),
            &self.build_job(now_millis),
        );
        let (destination, lines) = (
            &environment.server.get_destination(TABLE_ID),
            &DiffWriter::default(),
        );
        let checkpoint = CheckpointOptions {
            state: environment
                .get_state_path(self.command.state_index)
                .as_path()
                .into(),
            restart: self.command.restart,
            reuse_as_of: self.shard.is_none(),
        };
        let import_options = &ImportOptions {
            compatibility: flags.policy,
            checkpoint: checkpoint.clone(),
            merge: action == Action::Merge,
            ..ImportOptions::default()
        };
        let mut verify_options = VerifyOptions {
            compatibility: flags.policy,
            checkpoint,
            ..VerifyOptions::default()
        };
        match action {
            Action::Import | Action::Merge | Action::LoadRejects { .. } | Action::LoadUndo => {
                hb2bt::import(inputs, selection, destination, import_options, job)
            }
            Action::CatchUp { base } => {
                let bases = [CHAINS[self.command.snapshot.chain][base].input.clone()];
                hb2bt::catch_up(
                    inputs,
                    &bases,
                    selection,
                    destination,
                    import_options,
                    lines,
                    job,
                )
            }
            Action::Repair {
                force,
                delete_newer,
            } => {
                verify_options.repair = Some(RepairOptions {
                    force,
                    delete_newer,
                    ..RepairOptions::default()
                });
                hb2bt::verify(inputs, selection, destination, &verify_options, lines, job)
            }
            Action::Verify => {
                hb2bt::verify(inputs, selection, destination, &verify_options, lines, job)
            }
            Action::Export { overwrite } => {
                let options = ExportOptions {
                    overwrite,
                    drop_cell_ttl: true,
                    ..ExportOptions::default()
                };
                let directory = environment.get_path("export").as_path().into();
                hb2bt::export(&self.input, selection, &directory, &options, job)
            }
        }
    }

    /// Like [`run`](Self::run), but calls `handle_breakpoint` if the job opens the stream with
    /// `stream_index`.
    pub fn run_with_breakpoint(
        &self,
        environment: &Environment<'_>,
        stream_index: usize,
        handle_breakpoint: impl FnOnce(ResumeHandle),
    ) -> hb2bt::Result<Report> {
        let (sender, receiver) = mpsc::channel();
        let invocation = Self {
            input: add_breakpoint(&self.input, stream_index, sender),
            ..self.clone()
        };
        std::thread::scope(|scope| {
            // The thread drops `sender` when it ends.
            let thread = scope.spawn(move || invocation.run(environment));
            receiver.recv().map(handle_breakpoint).ok();
            thread.join().unwrap()
        })
    }

    fn build_selection(&self, now_millis: i64) -> Selection {
        let flags = self.command.flags;
        let to_projection = |name: &str| FamilyProjection {
            name: name.to_owned(),
            renamed: name.to_owned(),
        };
        Selection {
            rows: flags.rows(),
            families: Vec::from_iter(flags.family.map(to_projection)),
            as_of: self.shard.map_or(now_millis, |_| START_MILLIS),
            ..Selection::everything()
        }
    }

    /// With one thread, a seed decides the order of the tasks.
    fn build_job(&self, now_millis: i64) -> Job {
        Job {
            threads: Some(1),
            shard: self.shard,
            clock: Arc::new(FixedClock(now_millis)),
            ..Job::default()
        }
    }
}
