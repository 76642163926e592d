//! Simulates a whole write job against the queue and the random faults of `bigtable-fake`, with and
//! without flow control. The test prints the table in `docs/bigtable.md`.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use super::controller::FlowController;
use super::measurement::AttemptSample;

const MIB: usize = 1 << 20;
const ROW_COUNT: usize = 400_000;
const ROWS_PER_SECOND: f64 = 8000.0;
const MAX_QUEUE_DELAY: Duration = Duration::from_millis(500);
/// The default memory limit admits this many request buffers.
const MAX_BATCH_COUNT: usize = 64;

#[derive(Clone, Copy, Debug)]
struct Scenario {
    fault_ratio: f64,
    row_bytes: usize,
    /// The rows of one key range, at most 4,000, at whose end the batcher sends a partial batch.
    max_batch_rows: usize,
    round_trip: Duration,
    seed: u64,
}

/// The task that sends one batch. `row_count` is the number of unacknowledged rows.
struct BatchTask {
    batch_bytes: usize,
    row_count: usize,
    retry_count: u32,
}

enum Event {
    Response {
        start_time: Duration,
        sample: AttemptSample,
    },
    BackoffEnd,
}

struct JobSimulation {
    scenario: Scenario,
    controller: Option<FlowController>,
    origin: Instant,
    now: Duration,
    unbatched_row_count: usize,
    /// The number and the total size of the incomplete batches.
    batch_count: usize,
    batch_bytes: usize,
    /// The tasks that wait for the rate limiter.
    waiting_tasks: VecDeque<BatchTask>,
    /// Keyed by time and sequence number.
    events: BTreeMap<(Duration, u64), (BatchTask, Event)>,
    event_count: u64,
    in_flight_bytes: usize,
    last_start_time: Duration,
    busy_until: Duration,
    random: fastrand::Rng,
}

impl JobSimulation {
    /// Returns the seconds until every row is acknowledged.
    fn measure_duration(scenario: Scenario, has_flow_control: bool) -> f64 {
        let origin = Instant::now();
        let mut job = Self {
            scenario,
            controller: has_flow_control.then(|| FlowController::new(origin, 4 * MIB, 128 * MIB)),
            origin,
            now: Duration::ZERO,
            unbatched_row_count: ROW_COUNT,
            batch_count: 0,
            batch_bytes: 0,
            waiting_tasks: VecDeque::new(),
            events: BTreeMap::new(),
            event_count: 0,
            in_flight_bytes: 0,
            last_start_time: Duration::ZERO,
            busy_until: Duration::ZERO,
            random: fastrand::Rng::with_seed(scenario.seed),
        };
        while job.unbatched_row_count + job.batch_count > 0 {
            job.admit_batches();
            let event_time = job.events.keys().next().map_or(Duration::MAX, |key| key.0);
            match job.compute_next_start_time() {
                Some(start_time) if start_time <= event_time => job.start_call(start_time),
                _ => job.handle_next_event(),
            }
        }
        job.now.as_secs_f64()
    }

    fn window_bytes(&self) -> usize {
        self.controller
            .as_ref()
            .map_or(usize::MAX, FlowController::window_bytes)
    }

    fn compute_target_rows(&self) -> usize {
        let target_bytes = self
            .controller
            .as_ref()
            .map_or(MIB, FlowController::target_request_bytes);
        target_bytes.min(MIB).div_ceil(self.scenario.row_bytes)
    }

    fn admit_batches(&mut self) {
        while self.unbatched_row_count > 0
            && self.batch_count < MAX_BATCH_COUNT
            && self.batch_bytes / 2 < self.window_bytes()
        {
            let row_count = self
                .compute_target_rows()
                .min(self.scenario.max_batch_rows)
                .min(self.unbatched_row_count);
            let batch_bytes = row_count * self.scenario.row_bytes;
            self.unbatched_row_count -= row_count;
            self.batch_count += 1;
            self.batch_bytes += batch_bytes;
            self.waiting_tasks.push_back(BatchTask {
                batch_bytes,
                row_count,
                retry_count: 0,
            });
        }
    }

    fn compute_next_start_time(&self) -> Option<Duration> {
        let task = self
            .waiting_tasks
            .front()
            .filter(|_| self.in_flight_bytes < self.window_bytes())?;
        let rate = self
            .controller
            .as_ref()
            .map_or(f64::INFINITY, FlowController::rate);
        let interval = (task.row_count * self.scenario.row_bytes) as f64 / rate;
        Some(
            self.now
                .max(self.last_start_time + Duration::from_secs_f64(interval)),
        )
    }

    /// A fault fails the whole call before it is queued, or else a quarter of its entries.
    fn start_call(&mut self, start_time: Duration) {
        (self.now, self.last_start_time) = (start_time, start_time);
        let task = self.waiting_tasks.pop_front().unwrap();
        let row_count = task.row_count;
        let has_fault = self.random.f64() < self.scenario.fault_ratio;
        let (mut end_time, mut failed_row_count) = (start_time, row_count);
        if !(has_fault && self.random.u8(..3) > 0)
            && self.busy_until <= start_time + MAX_QUEUE_DELAY
        {
            self.busy_until = self.busy_until.max(start_time)
                + Duration::from_secs_f64(row_count as f64 / ROWS_PER_SECOND);
            end_time = self.busy_until;
            failed_row_count = if has_fault { row_count.div_ceil(4) } else { 0 };
        }
        let sample = AttemptSample {
            sent_bytes: row_count * self.scenario.row_bytes,
            acknowledged_bytes: (row_count - failed_row_count) * self.scenario.row_bytes,
            is_throttled: failed_row_count > 0,
            rate_limit_info: None,
        };
        self.in_flight_bytes += sample.sent_bytes;
        end_time += self.scenario.round_trip.mul_f64(1.0 + self.random.f64());
        self.schedule_event(end_time, task, Event::Response { start_time, sample });
    }

    fn schedule_event(&mut self, time: Duration, task: BatchTask, event: Event) {
        self.event_count += 1;
        self.events.insert((time, self.event_count), (task, event));
    }

    fn handle_next_event(&mut self) {
        let ((time, _), (mut task, event)) = self.events.pop_first().unwrap();
        self.now = time;
        let Event::Response { start_time, sample } = event else {
            return self.waiting_tasks.push_back(task);
        };
        self.in_flight_bytes -= sample.sent_bytes;
        if let Some(controller) = &mut self.controller {
            controller.record_sample(self.origin + start_time, self.origin + time, &sample);
        }
        if sample.acknowledged_bytes > 0 {
            task.row_count -= sample.acknowledged_bytes / self.scenario.row_bytes;
            task.retry_count = 0;
        }
        if task.row_count > 0 {
            let max_delay = (0.01 * 2_f64.powf(task.retry_count.into())).min(15.0);
            let delay = Duration::from_secs_f64(max_delay * (1.0 + self.random.f64()) / 2.0);
            task.retry_count += 1;
            self.schedule_event(time + delay, task, Event::BackoffEnd);
        } else {
            self.batch_count -= 1;
            self.batch_bytes -= task.batch_bytes;
        }
    }
}

#[test]
fn random_faults_cost_at_most_15_percent_more_than_without_flow_control() {
    let seed_count = std::env::var("SIMULATION_SEEDS").map_or(3, |count| count.parse().unwrap());
    let mut violations = Vec::new();
    println!("| Fault rate | Runs | Without flow control | With flow control | Worst ratio |");
    for fault_ratio in [0.0, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3] {
        let (mut totals, mut max_ratio, mut run_count) = ([0.0; 2], 0_f64, 0.0);
        for (row_bytes, round_trip_millis) in [(40, 1), (40, 30), (1000, 1), (1000, 30)] {
            for max_batch_rows in [100, 500, 4000] {
                for seed in 0..seed_count {
                    let round_trip = Duration::from_millis(round_trip_millis);
                    let scenario = Scenario {
                        fault_ratio,
                        row_bytes,
                        max_batch_rows,
                        round_trip,
                        seed,
                    };
                    let [baseline, duration] = [false, true]
                        .map(|is_enabled| JobSimulation::measure_duration(scenario, is_enabled));
                    totals = [totals[0] + baseline, totals[1] + duration];
                    (max_ratio, run_count) = (max_ratio.max(duration / baseline), run_count + 1.0);
                    if duration > 1.15 * baseline {
                        violations.push(format!(
                            "{scenario:?}: {duration:.1} s against {baseline:.1} s"
                        ));
                    }
                }
            }
        }
        let [baseline, duration] = totals.map(|total| total / run_count);
        println!(
            "| {fault_ratio} | {run_count} | {baseline:.1} s | {duration:.1} s | {max_ratio:.2} |"
        );
    }
    assert!(violations.is_empty(), "{violations:#?}");
}
