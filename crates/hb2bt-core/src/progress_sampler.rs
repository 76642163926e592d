//! Derives recent rates, the remaining time and stalls from successive readings of a job's counters.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::progress_sample::{ProgressSample, Stall, Status};
use crate::service_monitor::ServiceStats;

const RATE_WINDOW: Duration = Duration::from_secs(10);
/// Bytes are counted when a task ends, so their rate needs a longer window.
const ESTIMATE_WINDOW: Duration = Duration::from_secs(60);
const MIN_READING_INTERVAL: Duration = Duration::from_millis(500);
const STALL_THRESHOLD: Duration = Duration::from_secs(5);

/// The raw state of a job.
pub(crate) struct JobCounters {
    pub phase: Option<Status>,
    pub tables: Vec<String>,
    pub services: ServiceStats,
}

#[derive(Clone, Copy, PartialEq)]
struct Reading {
    bytes: u64,
    cells: u64,
    written_rows: u64,
    written_bytes: u64,
}

#[derive(Default)]
pub(crate) struct ProgressSampler {
    /// The readings of the current phase within `ESTIMATE_WINDOW`, oldest first.
    history: VecDeque<(Instant, Reading)>,
    /// The latest reading, and the time at which it was first seen.
    last_change: Option<(Instant, Reading)>,
    ended_phase: Option<Status>,
    ended_phase_cells: u64,
}

impl ProgressSampler {
    pub fn end_phase(&mut self, phase: Status) {
        *self = Self {
            ended_phase: Some(phase),
            ended_phase_cells: self.ended_phase_cells + phase.cells,
            ..Self::default()
        };
    }

    pub fn sample(&mut self, counters: JobCounters, now: Instant) -> ProgressSample {
        let (phase, services) = (counters.phase, &counters.services);
        let latest_phase = phase.or(self.ended_phase);
        let reading = Reading {
            bytes: latest_phase.map_or(0, |phase| phase.bytes),
            cells: self.ended_phase_cells + phase.map_or(0, |phase| phase.cells),
            written_rows: services.written_rows,
            written_bytes: services.written_bytes,
        };
        self.record_reading(reading, phase, now);
        let stall = self.detect_stall(&counters, now);
        let compute_rate = |get_counter: fn(&Reading) -> u64| match stall {
            Some(_) => 0,
            None => self
                .compute_rate(get_counter, &reading, RATE_WINDOW, now)
                .round() as u64,
        };
        let remaining_seconds = phase.filter(|_| stall.is_none()).and_then(|phase| {
            let rate = self.compute_rate(|it| it.bytes, &reading, ESTIMATE_WINDOW, now);
            let recent =
                Duration::try_from_secs_f64((phase.total_bytes - phase.bytes) as f64 / rate);
            Some(recent.ok().or(phase.remaining)?.as_secs())
        });
        ProgressSample {
            phase: phase.map(|phase| phase.phase.to_owned()),
            tables: counters.tables,
            bytes: reading.bytes,
            total_bytes: latest_phase.map_or(0, |phase| phase.total_bytes),
            remaining_seconds,
            cells: reading.cells,
            cells_per_second: compute_rate(|it| it.cells),
            written_rows: reading.written_rows,
            written_rows_per_second: compute_rate(|it| it.written_rows),
            written_bytes: reading.written_bytes,
            written_bytes_per_second: compute_rate(|it| it.written_bytes),
            retries: services.retries,
            throttled_calls: services.throttled_calls,
            max_rate: services.max_rate,
            flow_control_limit: services.flow_control_limit,
            stall,
            replication_lag: None,
        }
    }

    fn record_reading(&mut self, reading: Reading, phase: Option<Status>, now: Instant) {
        // A reading from before the phase has the bytes of another phase.
        let phase_start = phase.and_then(|phase| now.checked_sub(phase.elapsed));
        let is_current = |time: Instant| phase_start.is_none_or(|start| time >= start);
        self.history.retain(|(time, _)| is_current(*time));
        // One older reading is kept, for a caller that samples rarely.
        while (self.history.get(1)).is_some_and(|(time, _)| now - *time >= ESTIMATE_WINDOW) {
            self.history.pop_front();
        }
        if (self.history.back()).is_none_or(|(time, _)| now - *time >= MIN_READING_INTERVAL) {
            self.history.push_back((now, reading));
        }
        if (self.last_change).is_none_or(|(time, last)| last != reading || !is_current(time)) {
            self.last_change = Some((now, reading));
        }
    }

    /// Returns the rate since the newest reading that is at least `window` old, or else the oldest.
    fn compute_rate(
        &self,
        get_counter: fn(&Reading) -> u64,
        reading: &Reading,
        window: Duration,
        now: Instant,
    ) -> f64 {
        let start = (self.history.iter()).rfind(|(time, _)| now - *time >= window);
        match start.or(self.history.front()) {
            Some((time, start)) if *time < now => {
                let increase = get_counter(reading).saturating_sub(get_counter(start));
                increase as f64 / (now - *time).as_secs_f64()
            }
            _ => 0.0,
        }
    }

    fn detect_stall(&self, counters: &JobCounters, now: Instant) -> Option<Stall> {
        let services = &counters.services;
        // Only the executor's phases, which have a table, count their work continuously.
        let idle_duration = match self.last_change {
            Some((time, _)) if !counters.tables.is_empty() => now - time,
            _ => Duration::ZERO,
        };
        let (duration, cause) = match &services.wait_cause {
            Some(cause) => (services.wait_duration, cause.as_str()),
            None if services.max_rate.is_some() || services.flow_control_limit.is_some() => (
                idle_duration,
                "waiting for the source or for the rate limit",
            ),
            None => (idle_duration, "waiting for the source or for the output"),
        };
        (duration >= STALL_THRESHOLD).then(|| Stall {
            seconds: duration.as_secs(),
            cause: cause.to_owned(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples a phase of 10,000 bytes once a second, with one byte for each 100 cells.
    fn sample_each_second(
        second_count: u64,
        get_state: impl Fn(u64) -> (u64, ServiceStats),
    ) -> Vec<ProgressSample> {
        let (mut sampler, start_time) = (ProgressSampler::default(), Instant::now());
        let sample = |second| {
            let ((cells, services), elapsed) = (get_state(second), Duration::from_secs(second));
            let phase = Status {
                phase: "importing",
                bytes: cells / 100,
                total_bytes: 10_000,
                cells,
                elapsed,
                remaining: None,
            };
            let counters = JobCounters {
                phase: Some(phase),
                tables: vec!["t".to_owned()],
                services,
            };
            sampler.sample(counters, start_time + elapsed)
        };
        (0..=second_count).map(sample).collect()
    }

    #[test]
    fn rate_and_estimate_exclude_earlier_throughput() {
        // The rate falls from 5,000 to 100 cells per second after 100 seconds.
        let samples = sample_each_second(160, |second| {
            let cells = 5000 * second.min(100) + 100 * second.saturating_sub(100);
            (cells, ServiceStats::default())
        });
        assert_eq!(samples[100].cells_per_second, 5000);
        assert_eq!(samples[110].cells_per_second, 100);
        assert_eq!(samples[100].remaining_seconds, Some(100));
        assert_eq!(samples[160].remaining_seconds, Some(4940));
        assert!(samples.iter().all(|sample| sample.stall.is_none()));
    }

    #[test]
    fn service_stall_shows_after_five_seconds_while_buffers_fill() {
        let samples = sample_each_second(25, |second| {
            let services = ServiceStats {
                wait_duration: Duration::from_secs(second.saturating_sub(20)),
                wait_cause: Some("no response".to_owned()),
                ..ServiceStats::default()
            };
            (1000 * second, services)
        });
        assert_eq!(samples[24].stall, None);
        let stall = samples[25].stall.as_ref().unwrap();
        assert_eq!((stall.seconds, stall.cause.as_str()), (5, "no response"));
        assert_eq!(samples[25].cells_per_second, 0);
        assert_eq!(samples[25].remaining_seconds, None);
    }

    #[test]
    fn source_stall_shows_after_five_seconds_and_ends_on_progress() {
        let samples = sample_each_second(9, |second| {
            (second.min(3) + second / 9, ServiceStats::default())
        });
        assert_eq!(samples[7].stall, None);
        assert!(samples[8].stall.as_ref().unwrap().cause.contains("source"));
        assert_eq!(samples[9].stall, None);
    }
}
