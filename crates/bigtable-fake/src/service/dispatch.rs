//! Dispatches each call to its method's handler and injects the planned fault.

use std::sync::Arc;
use std::time::Instant;

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use tokio::sync::mpsc::UnboundedSender;
use tonic::{Code, Status};

use super::call::Call;
use super::{admin, mutate_rows, read_rows, sample_row_keys};
use crate::fault_injector::InjectionPoint;
use crate::grpc::{self, ConnectionShutdown, ResponseStream, to_duration_proto};
use crate::method::Method;
use crate::retry_tracker::{COOKIE_HEADER, RetryHint};
use crate::state::ServerState;
use crate::{Fault, limits, rpc, v2};

/// Serves one call from its request to its final status.
pub async fn serve_call(
    state: Arc<ServerState>,
    request: http::Request<RecvStream>,
    respond: SendResponse<Bytes>,
    shutdown_sender: UnboundedSender<ConnectionShutdown>,
) {
    let mut response_stream = ResponseStream::new(respond);
    let result = match Call::accept(&state, request, &mut response_stream).await {
        Ok(call) => call.execute_with_faults(&shutdown_sender).await,
        Err(status) => Err(status),
    };
    let status = result.err().unwrap_or_else(|| Status::ok(""));
    state.counters.lock().invalid_call_count += u64::from(status.code() == Code::InvalidArgument);
    response_stream.finish(&status);
}

impl Call<'_> {
    async fn execute_with_faults(
        mut self,
        shutdown_sender: &UnboundedSender<ConnectionShutdown>,
    ) -> Result<(), Status> {
        self.check_retry_hint();
        let Some(fault) = self.fault_plan.fault else {
            return self.execute_method().await;
        };
        self.count_fault(fault);
        if fault == Fault::GoAway {
            let _ = shutdown_sender.send(ConnectionShutdown::Graceful);
        }
        if self.fault_plan.injection_point != InjectionPoint::BeforeExecution {
            self.execute_method().await?;
        }
        match self.fault_plan.injection_point {
            InjectionPoint::Never => Ok(()),
            InjectionPoint::BeforeExecution | InjectionPoint::AfterExecution => {
                Err(self.inject_fault(fault, shutdown_sender).await)
            }
        }
    }

    fn count_fault(&self, fault: Fault) {
        let mut counters = self.state.counters.lock();
        *counters.fault_counts.entry(fault).or_default() += 1;
    }

    async fn execute_method(&mut self) -> Result<(), Status> {
        match self.method {
            Method::MutateRows => mutate_rows::mutate_rows(self).await,
            Method::MutateRow => mutate_rows::mutate_row(self).await,
            Method::ReadRows => read_rows::read_rows(self).await,
            Method::SampleRowKeys => sample_row_keys::sample_row_keys(self).await,
            Method::PingAndWarm => self.ping_and_warm().await,
            Method::Admin(method) => admin::execute_admin_method(method, self).await,
        }
    }

    /// Performs the effect of `fault` on the stream or connection, and returns the call's status.
    async fn inject_fault(
        &mut self,
        fault: Fault,
        shutdown_sender: &UnboundedSender<ConnectionShutdown>,
    ) -> Status {
        let message = format!("injected fault {fault:?}");
        let code = match fault {
            Fault::DeadlineBefore | Fault::DeadlineAfter => Code::DeadlineExceeded,
            Fault::ExhaustedBefore | Fault::ExhaustedAfter => Code::ResourceExhausted,
            Fault::RetryInfo if self.features.retry_info => {
                return self.build_retry_info_error(&message);
            }
            Fault::RoutingCookie if self.features.routing_cookie => {
                return self.build_routing_cookie_error(&message);
            }
            Fault::Stall => {
                self.response_stream
                    .stall(self.fault_plan.stall_duration)
                    .await;
                Code::DeadlineExceeded
            }
            Fault::ResetStream => {
                self.response_stream.reset();
                Code::Unavailable
            }
            Fault::Disconnect => {
                let _ = shutdown_sender.send(ConnectionShutdown::Abrupt);
                shutdown_sender.closed().await;
                Code::Unavailable
            }
            _ => Code::Unavailable,
        };
        Status::new(code, message)
    }

    /// Builds an error with a `RetryInfo` detail. `RetryInfo` makes any code retryable, so the
    /// codes include INTERNAL, which is not retryable without it.
    fn build_retry_info_error(&mut self, message: &str) -> Status {
        let codes = [Code::Unavailable, Code::ResourceExhausted, Code::Internal];
        let code = codes[self.fault_plan.rng.usize(..codes.len())];
        let delay = self.fault_plan.retry_delay;
        self.record_retry_hint(RetryHint::NotBefore(Instant::now() + delay));
        let info = rpc::RetryInfo {
            retry_delay: Some(to_duration_proto(delay)),
        };
        grpc::build_status_with_detail(code, message, "RetryInfo", &info)
    }

    fn build_routing_cookie_error(&mut self, message: &str) -> Status {
        let cookie = self.fault_plan.rng.u64(..);
        self.record_retry_hint(RetryHint::RoutingCookie(cookie));
        let mut status = Status::unavailable(message);
        status.metadata_mut().insert(COOKIE_HEADER, cookie.into());
        status
    }

    fn record_retry_hint(&self, hint: RetryHint) {
        self.state
            .retry_tracker
            .lock()
            .record_hint(self.method, self.request.clone(), hint);
    }

    /// If this call is a retry, counts whether it follows the hint that the failed call returned.
    fn check_retry_hint(&self) {
        let Some(hint) = self
            .state
            .retry_tracker
            .lock()
            .take_hint(self.method, &self.request)
        else {
            return;
        };
        let mut counters = self.state.counters.lock();
        counters.hinted_retry_count += 1;
        match hint {
            RetryHint::RoutingCookie(cookie) => {
                let has_cookie = self.headers.get(COOKIE_HEADER) == Some(&cookie.into());
                counters.missing_cookie_retry_count += u64::from(!has_cookie);
            }
            RetryHint::NotBefore(earliest_time) => {
                counters.early_retry_count += u64::from(Instant::now() < earliest_time)
            }
        }
    }

    async fn ping_and_warm(&mut self) -> Result<(), Status> {
        let request: v2::PingAndWarmRequest = self.decode_request()?;
        limits::validate_instance_name(&request.name)?;
        self.validate_routing_header("name", &request.name)?;
        self.validate_app_profile(&request.app_profile_id)?;
        self.send_unary_response(&v2::PingAndWarmResponse {}).await
    }
}
