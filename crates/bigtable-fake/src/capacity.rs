//! Models a cluster of fixed size as one write queue with a constant service rate.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::grpc::to_duration_proto;
use crate::v2::RateLimitInfo;

/// The fraction of the capacity that `RateLimitInfo` directs clients to use.
const TARGET_UTILIZATION: f64 = 0.95;
/// Upper bound on one write's service time, which prevents `Instant` overflow when the rate is
/// zero.
const MAX_SERVICE_TIME: Duration = Duration::from_secs(3_600);

/// The unit in which a [`Capacity`] measures writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum CapacityUnit {
    /// Entries in write requests
    Rows,
    /// Mutations in write requests
    Cells,
    /// Bytes of row keys, qualifiers and values
    Bytes,
}

/// The rate at which the fake serves writes. The latency of a write is its queue delay plus its own
/// service time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Capacity {
    /// The service rate, in `unit`s per second.
    pub units_per_second: f64,
    /// The unit of `units_per_second`.
    pub unit: CapacityUnit,
    /// Maximum queue delay. A write that would wait longer fails with RESOURCE_EXHAUSTED.
    pub max_queue_delay: Duration,
    /// The period of the `RateLimitInfo` sent to clients that set the feature flag, or `None` to
    /// send no `RateLimitInfo`. The factor is between 0.7 and 1.3, and scales the load offered in
    /// the last period towards 95% of the capacity.
    pub rate_limit_period: Option<Duration>,
}

impl Capacity {
    /// Creates a capacity with a `max_queue_delay` of 500 ms and no `rate_limit_period`.
    pub fn new(units_per_second: f64, unit: CapacityUnit) -> Self {
        Self {
            units_per_second,
            unit,
            max_queue_delay: Duration::from_millis(500),
            rate_limit_period: None,
        }
    }
}

/// The size of a write request in each [`CapacityUnit`].
#[derive(Clone, Copy, Default)]
pub struct WriteSize {
    pub entry_count: u64,
    pub mutation_count: u64,
    pub bytes: u64,
}

pub struct WriteQueue {
    capacity: Option<Capacity>,
    busy_until: Instant,
    /// The arrival time and size in units of each write in the last period, including throttled
    /// writes.
    recent_writes: VecDeque<(Instant, u64)>,
    recent_unit_count: u64,
}

impl WriteQueue {
    pub fn new(capacity: Option<Capacity>) -> Self {
        Self {
            capacity,
            busy_until: Instant::now(),
            recent_writes: VecDeque::new(),
            recent_unit_count: 0,
        }
    }

    /// Sets the capacity. Queued writes keep their completion times; `None` also resets the queue.
    pub fn set_capacity(&mut self, capacity: Option<Capacity>) {
        match capacity {
            Some(_) => self.capacity = capacity,
            None => *self = Self::new(None),
        }
    }

    /// Enqueues a write of `size` and returns its latency, or `None` if the write is throttled.
    pub fn enqueue(&mut self, size: WriteSize) -> Option<Duration> {
        let Some(capacity) = self.capacity else {
            return Some(Duration::ZERO);
        };
        let units = match capacity.unit {
            CapacityUnit::Rows => size.entry_count,
            CapacityUnit::Cells => size.mutation_count,
            CapacityUnit::Bytes => size.bytes,
        };
        let now = Instant::now();
        self.remove_writes_older_than(capacity.rate_limit_period.unwrap_or_default());
        self.recent_writes.push_back((now, units));
        self.recent_unit_count += units;
        let queue_delay = self.busy_until.saturating_duration_since(now);
        if queue_delay > capacity.max_queue_delay {
            return None;
        }
        let service_time = Duration::try_from_secs_f64(units as f64 / capacity.units_per_second);
        let latency = queue_delay
            + service_time
                .unwrap_or(MAX_SERVICE_TIME)
                .min(MAX_SERVICE_TIME);
        self.busy_until = now + latency;
        Some(latency)
    }

    pub fn compute_rate_limit(&mut self) -> Option<RateLimitInfo> {
        let capacity = self.capacity?;
        let period = capacity.rate_limit_period?;
        self.remove_writes_older_than(period);
        let target_unit_count =
            TARGET_UTILIZATION * capacity.units_per_second * period.as_secs_f64();
        let factor = (target_unit_count / self.recent_unit_count.max(1) as f64).clamp(0.7, 1.3);
        Some(RateLimitInfo {
            period: Some(to_duration_proto(period)),
            factor,
        })
    }

    fn remove_writes_older_than(&mut self, period: Duration) {
        while let Some((_, units)) = self
            .recent_writes
            .pop_front_if(|(arrival_time, _)| arrival_time.elapsed() > period)
        {
            self.recent_unit_count -= units;
        }
    }
}
