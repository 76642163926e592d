//! Selects the fault for each call, from the queued faults or from a seeded random number
//! generator.

use std::collections::VecDeque;
use std::time::Duration;

use fastrand::Rng;

use crate::method::Method;
use crate::{Fault, Faults};

/// The point at which a fault ends its call, relative to the execution of the method.
#[derive(Clone, Copy, PartialEq)]
pub enum InjectionPoint {
    BeforeExecution,
    AfterExecution,
    Never,
}

impl Fault {
    fn applies_to(self, method: Method) -> bool {
        match self {
            Self::FailedEntries | Self::OmittedEntries => method == Method::MutateRows,
            Self::BrokenRead | Self::ResetRow => method == Method::ReadRows,
            Self::RetryInfo | Self::RoutingCookie => {
                !method.is_admin() && method != Method::PingAndWarm
            }
            _ => true,
        }
    }

    fn choose_injection_point(self, rng: &mut Rng) -> InjectionPoint {
        use Fault::*;
        match self {
            UnavailableBefore | DeadlineBefore | ExhaustedBefore | RetryInfo | RoutingCookie => {
                InjectionPoint::BeforeExecution
            }
            UnavailableAfter | DeadlineAfter | ExhaustedAfter | BrokenRead => {
                InjectionPoint::AfterExecution
            }
            Disconnect | ResetStream | Stall if rng.bool() => InjectionPoint::BeforeExecution,
            Disconnect | ResetStream | Stall => InjectionPoint::AfterExecution,
            FailedEntries | OmittedEntries | GoAway | ResetRow => InjectionPoint::Never,
        }
    }
}

/// The fault, if any, that is planned for one call.
pub struct FaultPlan {
    pub fault: Option<Fault>,
    pub injection_point: InjectionPoint,
    /// A generator for this call only, so that concurrent calls do not affect each other's random
    /// values.
    pub rng: Rng,
    pub retry_delay: Duration,
    pub stall_duration: Duration,
}

pub struct FaultInjector {
    pub faults: Faults,
    /// Faults from `Fake::inject_faults`, which take precedence over random faults.
    pub queued_faults: VecDeque<Fault>,
    rng: Rng,
}

impl FaultInjector {
    pub fn new(faults: Faults, seed: u64) -> Self {
        Self {
            faults,
            queued_faults: VecDeque::new(),
            rng: Rng::with_seed(seed),
        }
    }

    pub fn plan_call(&mut self, method: Method) -> FaultPlan {
        let mut rng = self.rng.fork();
        let fault = self.choose_fault(method, &mut rng);
        FaultPlan {
            fault,
            injection_point: fault.map_or(InjectionPoint::Never, |fault| {
                fault.choose_injection_point(&mut rng)
            }),
            rng,
            retry_delay: self.faults.retry_delay,
            stall_duration: self.faults.stall_duration,
        }
    }

    fn choose_fault(&mut self, method: Method, rng: &mut Rng) -> Option<Fault> {
        if self.faults.exclude_admin_calls && method.is_admin() {
            return None;
        }
        if let Some(fault) = self
            .queued_faults
            .pop_front_if(|fault| fault.applies_to(method))
        {
            return Some(fault);
        }
        let kinds = self.faults.kinds.iter().copied();
        let applicable_kinds: Vec<_> = kinds.filter(|fault| fault.applies_to(method)).collect();
        rng.choice(applicable_kinds)
            .filter(|_| rng.f64() < self.faults.probability)
    }
}
