//! Draws the steps of an operator who follows the manual, but makes mistakes.

use fastrand::Rng;
use hb2bt::TimestampMapping::{KeepOrder, Nanos};

use super::chains::{CHAINS, SnapshotId};
use super::step::{Action, Command, Event, Flags, Interruption, Step};

pub struct Generator {
    rng: Rng,
    chain: usize,
    /// The flags and shards of the operator's plan.
    flags: Flags,
    is_sharded: bool,
    /// The snapshot that the operator believes the table to hold.
    loaded_index: Option<usize>,
    /// The value of `loaded_index` before the previous command.
    previous_loaded_index: Option<usize>,
    previous_command: Option<Command>,
    is_unfinished: bool,
    has_backup: bool,
    remaining_command_count: usize,
}

impl Generator {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // The last chain is the largest, so it is drawn less often.
        let chain = rng.usize(..8 * CHAINS.len() - 7) / 8;
        let mut generator = Self {
            is_sharded: rng.u8(..8) == 0,
            remaining_command_count: rng.usize(4..=6),
            rng,
            chain,
            flags: Flags::default(),
            loaded_index: None,
            previous_loaded_index: None,
            previous_command: None,
            is_unfinished: false,
            has_backup: false,
        };
        if generator.is_one_in(3) {
            generator.flags = generator.draw_flags();
        }
        generator
    }

    /// Draws the next step, or returns `None` at the end of the sequence. The arguments say which files exist.
    pub fn draw_step(&mut self, has_rejects: bool, has_undo: bool) -> Option<Step> {
        let remaining_count = self.remaining_command_count.checked_sub(1)?;
        if self.previous_command.is_some() && self.rng.u8(..5) < 2 {
            return Some(Step::Event(self.draw_event()));
        }
        self.remaining_command_count = remaining_count;
        let repeats = self.rng.u8(..10) < if self.is_unfinished { 6 } else { 1 };
        let command = match self.previous_command.clone().filter(|_| repeats) {
            Some(command) if command.has_all_shards() => command,
            Some(command) => Command {
                shards: vec![1 - command.shards[0]],
                ..command
            },
            None => self.draw_command(has_rejects, has_undo),
        };
        self.previous_loaded_index = self.loaded_index;
        if let Action::Import | Action::CatchUp { .. } | Action::Repair { .. } = command.action
            && command.snapshot.chain == self.chain
        {
            self.loaded_index = Some(command.snapshot.index);
        }
        self.previous_command = Some(command.clone());
        self.is_unfinished = !command.has_all_shards() && !repeats;
        // These actions read their source once before they write.
        let has_two_passes = matches!(
            command.action,
            Action::Repair { .. } | Action::LoadRejects { .. }
        );
        let stream_index = self.rng.usize(..if has_two_passes { 8 } else { 3 });
        let interruption = match self.rng.u8(..16) {
            0 | 1 => Interruption::Cancel,
            2 => Interruption::Kill,
            3 | 4 => Interruption::RunConcurrently(self.draw_concurrent_command(&command)),
            _ => return Some(Step::Run(command)),
        };
        self.is_unfinished = true;
        Some(Step::Interrupt(command, stream_index, interruption))
    }

    /// Tells the operator that the previous command was refused, which they usually notice.
    pub fn record_refusal(&mut self) {
        if !self.is_one_in(5) {
            (self.loaded_index, self.is_unfinished) = (self.previous_loaded_index, false);
        }
    }

    fn draw_command(&mut self, has_rejects: bool, has_undo: bool) -> Command {
        let last_index = CHAINS[self.chain].len() - 1;
        let loaded = self.loaded_index.unwrap_or(0);
        let any_index = self.rng.usize(..=last_index);
        let (any_base, age) = (
            self.rng.usize(..last_index),
            self.rng.usize(..5).saturating_sub(2),
        );
        let repair = Action::Repair {
            force: self.is_one_in(4),
            delete_newer: self.is_one_in(2),
        };
        let next_index = last_index.min(loaded + 1);
        // Each choice is a weight, an action and the index of its snapshot.
        let choices = [
            (
                if self.loaded_index.is_none() { 200 } else { 3 },
                Action::Import,
                loaded,
            ),
            (2, Action::Merge, any_index),
            (
                if loaded < last_index { 10 } else { 0 },
                Action::CatchUp { base: loaded },
                next_index,
            ),
            (
                2,
                Action::CatchUp { base: any_base },
                any_index.max(any_base + 1),
            ),
            (
                if has_rejects { 14 } else { 0 },
                Action::LoadRejects { age },
                loaded,
            ),
            (if has_undo { 10 } else { 0 }, Action::LoadUndo, loaded),
            (2, repair, loaded),
            (4, repair, next_index),
            (5, Action::Verify, loaded),
            (
                3,
                Action::Export {
                    overwrite: self.is_one_in(2),
                },
                any_index,
            ),
        ];
        let weighted = Vec::from_iter(
            choices
                .into_iter()
                .flat_map(|(weight, action, index)| std::iter::repeat_n((action, index), weight)),
        );
        let (action, index) = self.rng.choice(weighted).unwrap();
        let mut command = Command::new(
            action,
            SnapshotId {
                chain: self.chain,
                index,
            },
        );
        command.flags = self.flags;
        match action {
            Action::LoadRejects { .. } | Action::LoadUndo => {
                let mapping =
                    [Some(KeepOrder), Some(KeepOrder), Some(Nanos), None][self.rng.usize(..4)];
                command.flags = Flags::default();
                command = command.with_policy(!self.is_one_in(6), mapping);
            }
            _ if self.is_sharded => command.shards = vec![0, 1],
            _ => {}
        }
        if action == Action::Merge && self.is_one_in(2) {
            command.snapshot = self.draw_other_table();
        }
        while self.is_one_in(4) {
            self.add_mistake(&mut command);
        }
        command
    }

    fn add_mistake(&mut self, command: &mut Command) {
        let snapshot_count = CHAINS[command.snapshot.chain].len();
        match (self.rng.u8(..8), &mut command.action) {
            (0, Action::CatchUp { base }) => *base = self.rng.usize(..snapshot_count),
            (0, Action::Import | Action::Repair { .. }) => {
                command.snapshot = self.draw_other_table()
            }
            (0 | 1, _) => command.snapshot.index = self.rng.usize(..snapshot_count),
            (2 | 3, _) => command.state_index = 1,
            (4, _) => command.restart = true,
            (_, Action::LoadRejects { .. } | Action::LoadUndo) => {}
            (5, _) => command.flags = self.draw_flags(),
            _ => command.shards = [&[][..], &[0], &[1], &[1, 0]][self.rng.usize(..4)].to_vec(),
        }
    }

    /// The second command has the same state directory or output directory as `first`.
    fn draw_concurrent_command(&mut self, first: &Command) -> Command {
        let mut second = first.clone();
        match (self.rng.u8(..3), first.action) {
            (0, _) => second.shards = Vec::from_iter(first.shards.first().map(|index| 1 - index)),
            (_, Action::Export { .. }) => {
                second.action = Action::Export {
                    overwrite: self.is_one_in(2),
                };
                second.snapshot.index = self.rng.usize(..CHAINS[first.snapshot.chain].len());
            }
            _ => {
                second = Command {
                    state_index: first.state_index,
                    ..self.draw_command(false, false)
                };
            }
        }
        second
    }

    fn draw_other_table(&mut self) -> SnapshotId {
        SnapshotId {
            chain: usize::from(self.chain == 0),
            index: 0,
        }
    }

    fn draw_flags(&mut self) -> Flags {
        let mut flags = Flags::default();
        flags.policy.drop_cell_ttl = !self.is_one_in(3);
        flags.policy.timestamps = [None, Some(KeepOrder), Some(Nanos)][self.rng.usize(..3)];
        flags.start_row = self.is_one_in(8).then_some("row2");
        flags.stop_row = self.is_one_in(6).then_some("row5");
        flags.family = self.is_one_in(6).then_some("all");
        flags
    }

    fn draw_event(&mut self) -> Event {
        let cell_index = self.rng.usize(..1000);
        match self.rng.u8(..14) {
            0 | 1 => Event::LoseState,
            2..6 if !std::mem::replace(&mut self.has_backup, true) => Event::BackUpState,
            2..6 => Event::RestoreState,
            6 => Event::WriteLive(cell_index),
            7 => Event::WriteBackdated(cell_index),
            8 => Event::OverwriteCell(cell_index),
            9 | 10 => Event::DeleteCell(cell_index),
            11 => Event::DeleteRow(cell_index),
            12 => {
                self.loaded_index.take_if(|_| self.rng.u8(..4) > 0);
                Event::DeleteTable
            }
            _ => Event::CollectGarbage,
        }
    }

    fn is_one_in(&mut self, denominator: u8) -> bool {
        self.rng.u8(..denominator) == 0
    }
}
