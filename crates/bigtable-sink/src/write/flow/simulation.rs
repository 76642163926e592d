//! Tests of `FlowController` against a queueing model of a cluster, in simulated time.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::time::{Duration, Instant};

use super::controller::FlowController;
use super::measurement::AttemptSample;
use super::rate_limit_info::RateLimitInfo;

const MIB: usize = 1 << 20;

/// A single queue that is served at `capacity` bytes per second. All times are in seconds.
#[derive(Clone, Copy, Debug)]
struct Cluster {
    capacity: f64,
    round_trip: f64,
    max_queue_delay: f64,
    rate_limit_period: Option<f64>,
    /// The fraction of calls that fail regardless of the load.
    failure_ratio: f64,
}

const DEFAULT_CLUSTER: Cluster = Cluster {
    capacity: 20e6,
    round_trip: 0.002,
    max_queue_delay: 0.5,
    rate_limit_period: None,
    failure_ratio: 0.0,
};

#[derive(Debug)]
struct Metrics {
    utilization: f64,
    throttled_ratio: f64,
    mean_latency: f64,
}

/// A simulated client that always has data to send.
struct Simulation {
    controller: FlowController,
    origin: Instant,
    now: f64,
    last_start: f64,
    in_flight_bytes: usize,
    /// A min-heap of `(end_nanos, start_nanos, bytes, is_throttled)`.
    pending_calls: BinaryHeap<Reverse<(u64, u64, usize, bool)>>,
    busy_until: f64,
    offered_load: VecDeque<(f64, usize)>,
    random: fastrand::Rng,
}

impl Simulation {
    fn new() -> Self {
        let origin = Instant::now();
        Self {
            controller: FlowController::new(origin, 4 * MIB, 128 * MIB),
            origin,
            now: 0.0,
            last_start: 0.0,
            in_flight_bytes: 0,
            pending_calls: BinaryHeap::new(),
            busy_until: 0.0,
            offered_load: VecDeque::new(),
            random: fastrand::Rng::with_seed(1),
        }
    }

    fn run_for(&mut self, cluster: Cluster, seconds: f64) -> Metrics {
        let end_time = self.now + seconds;
        let (mut acknowledged_bytes, mut call_count, mut throttled_call_count, mut total_latency) =
            (0.0, 0.0, 0.0, 0.0);
        while self.now < end_time {
            let bytes = self.controller.target_request_bytes().clamp(1000, MIB);
            let next_start = self
                .now
                .max(self.last_start + bytes as f64 / self.controller.rate());
            let next_end = self
                .pending_calls
                .peek()
                .map_or(f64::MAX, |call| call.0.0 as f64 / 1e9);
            if self.in_flight_bytes < self.controller.window_bytes() && next_start < next_end {
                (self.now, self.last_start) = (next_start, next_start);
                self.start_call(cluster, bytes);
                continue;
            }
            let Reverse((end, start, bytes, is_throttled)) = self.pending_calls.pop().unwrap();
            self.now = next_end;
            self.in_flight_bytes -= bytes;
            let sample = AttemptSample {
                sent_bytes: bytes,
                acknowledged_bytes: if is_throttled { 0 } else { bytes },
                is_throttled,
                rate_limit_info: self.compute_rate_limit_info(cluster),
            };
            let to_instant = |nanos| self.origin + Duration::from_nanos(nanos);
            self.controller
                .record_sample(to_instant(start), to_instant(end), &sample);
            acknowledged_bytes += sample.acknowledged_bytes as f64;
            call_count += 1.0;
            throttled_call_count += f64::from(is_throttled);
            total_latency += (end - start) as f64 / 1e9;
        }
        Metrics {
            utilization: acknowledged_bytes / seconds / cluster.capacity,
            throttled_ratio: throttled_call_count / call_count,
            mean_latency: total_latency / call_count,
        }
    }

    fn start_call(&mut self, cluster: Cluster, bytes: usize) {
        let is_throttled = self.busy_until - self.now > cluster.max_queue_delay
            || self.random.f64() < cluster.failure_ratio;
        let mut end = self.now;
        if !is_throttled {
            self.busy_until = self.busy_until.max(self.now) + bytes as f64 / cluster.capacity;
            end = self.busy_until;
        }
        end += cluster.round_trip * (1.0 + self.random.f64());
        self.pending_calls.push(Reverse((
            (end * 1e9) as u64,
            (self.now * 1e9) as u64,
            bytes,
            is_throttled,
        )));
        self.offered_load.push_back((self.now, bytes));
        self.in_flight_bytes += bytes;
    }

    /// Returns the factor that scales the offered load to 90% of the capacity.
    fn compute_rate_limit_info(&mut self, cluster: Cluster) -> Option<RateLimitInfo> {
        let period = cluster.rate_limit_period?;
        while self
            .offered_load
            .pop_front_if(|(arrival_time, _)| *arrival_time < self.now - period)
            .is_some()
        {}
        let offered_load: usize = self.offered_load.iter().map(|(_, bytes)| bytes).sum();
        let factor = 0.9 * cluster.capacity * period / offered_load as f64;
        RateLimitInfo::new(factor, Duration::from_secs_f64(period))
    }

    fn measure_steady_state(&mut self, cluster: Cluster) -> Metrics {
        self.run_for(
            cluster,
            12.0 + 5.0 * cluster.rate_limit_period.unwrap_or(0.0),
        );
        self.run_for(cluster, 30.0)
    }
}

#[test]
fn rate_converges_to_capacity_and_tracks_changes() {
    for capacity in [200e3, 5e6, 100e6] {
        for round_trip in [0.001, 0.05] {
            for max_queue_delay in [0.03, 0.1, 0.5, 60.0] {
                for rate_limit_period in [None, Some(1.0)] {
                    let mut simulation = Simulation::new();
                    for scale in [1.0, 0.5, 1.0, 2.0] {
                        let cluster = Cluster {
                            capacity: capacity * scale,
                            round_trip,
                            max_queue_delay,
                            rate_limit_period,
                            failure_ratio: 0.0,
                        };
                        let metrics = simulation.measure_steady_state(cluster);
                        let is_within_bounds = metrics.utilization >= 0.85
                            && metrics.throttled_ratio < 0.02
                            && metrics.mean_latency < 1.5;
                        assert!(is_within_bounds, "{cluster:?}: {metrics:?}");
                    }
                }
            }
        }
    }
}

#[test]
fn server_rate_limit_applies_until_rate_limit_info_stops() {
    let mut simulation = Simulation::new();
    let rate_limit_period = Some(10.0);
    let limited = simulation.measure_steady_state(Cluster {
        rate_limit_period,
        ..DEFAULT_CLUSTER
    });
    assert!((0.87..0.93).contains(&limited.utilization), "{limited:?}");
    let unlimited = simulation.measure_steady_state(DEFAULT_CLUSTER);
    assert!(unlimited.utilization > 0.97, "{unlimited:?}");
}

#[test]
fn load_independent_failures_do_not_collapse_rate() {
    for failure_ratio in [0.002, 0.01, 0.03, 0.1, 0.2] {
        let metrics = Simulation::new().measure_steady_state(Cluster {
            failure_ratio,
            ..DEFAULT_CLUSTER
        });
        assert!(metrics.utilization > 0.6, "{failure_ratio}: {metrics:?}");
    }
}

#[test]
fn rate_recovers_after_outage() {
    let mut simulation = Simulation::new();
    simulation.run_for(DEFAULT_CLUSTER, 5.1);
    simulation.run_for(
        Cluster {
            failure_ratio: 1.0,
            ..DEFAULT_CLUSTER
        },
        5.0,
    );
    let metrics = simulation.measure_steady_state(DEFAULT_CLUSTER);
    assert!(metrics.utilization > 0.95, "{metrics:?}");
}

#[test]
fn permanent_latency_increase_is_not_treated_as_queueing() {
    let mut simulation = Simulation::new();
    simulation.measure_steady_state(DEFAULT_CLUSTER);
    let high_latency = Cluster {
        round_trip: 0.3,
        ..DEFAULT_CLUSTER
    };
    simulation.run_for(high_latency, 20.0);
    let metrics = simulation.measure_steady_state(high_latency);
    assert!(metrics.utilization > 0.85, "{metrics:?}");
}

#[test]
fn low_latency_server_is_saturated_immediately() {
    let fast = Cluster {
        capacity: 1e9,
        round_trip: 0.0002,
        ..DEFAULT_CLUSTER
    };
    let metrics = Simulation::new().run_for(fast, 0.05);
    assert!(metrics.utilization > 0.95, "{metrics:?}");
}
