//! The context of one call: its request, headers, fault plan and response stream.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bytes::Bytes;
use h2::RecvStream;
use http::HeaderMap;
use prost::Message;
use tonic::Status;

use crate::fault_injector::{FaultPlan, InjectionPoint};
use crate::grpc::{self, ResponseStream};
use crate::limits::require;
use crate::method::Method;
use crate::state::ServerState;
use crate::{Table, v2};

/// A call that has been received and authorized.
pub struct Call<'a> {
    pub state: &'a ServerState,
    pub features: v2::FeatureFlags,
    pub fault_plan: FaultPlan,
    pub response_stream: &'a mut ResponseStream,
    pub method: Method,
    pub headers: HeaderMap,
    pub request: Bytes,
}

fn parse_feature_flags(headers: &HeaderMap) -> Result<v2::FeatureFlags, Status> {
    let encoded = headers
        .get("bigtable-features")
        .map_or(&[][..], |value| value.as_bytes());
    let decoded = URL_SAFE.decode(encoded).ok();
    decoded
        .and_then(|bytes| v2::FeatureFlags::decode(&bytes[..]).ok())
        .ok_or_else(|| {
            Status::invalid_argument(
                "the bigtable-features header must be a FeatureFlags message in padded URL-safe base64",
            )
        })
}

impl<'a> Call<'a> {
    /// Records and counts the call, reads its request, authorizes it and plans its fault.
    pub async fn accept(
        state: &'a ServerState,
        request: http::Request<RecvStream>,
        response_stream: &'a mut ResponseStream,
    ) -> Result<Self, Status> {
        let (head, body) = request.into_parts();
        state.record_call(&head);
        let path = head.uri.path();
        let method = Method::from_path(path);
        {
            let mut counters = state.counters.lock();
            counters.call_count += 1;
            counters.write_call_count += u64::from(matches!(
                method,
                Some(Method::MutateRows | Method::MutateRow)
            ));
            counters.read_call_count += u64::from(method == Some(Method::ReadRows));
        }
        let request = grpc::read_request_message(body).await?;
        let method = method
            .ok_or_else(|| Status::unimplemented(format!("the fake does not implement {path}")))?;
        state.access_control.lock().authorize_call(&head.headers)?;
        let method_name = path.rsplit('/').next().unwrap_or_default();
        state.access_control.lock().check_method(method_name)?;
        let features = parse_feature_flags(&head.headers)?;
        if (features.mutate_rows_rate_limit || features.mutate_rows_rate_limit2)
            && state.access_control.lock().rejects_rate_limit_flags
        {
            return Err(Status::failed_precondition(
                "the rate limit feature flags require an app profile with single-cluster routing",
            ));
        }
        let fault_plan = state.fault_injector.lock().plan_call(method);
        Ok(Self {
            state,
            features,
            fault_plan,
            response_stream,
            method,
            headers: head.headers,
            request,
        })
    }

    pub fn is_python_client(&self) -> bool {
        let user_agent = self
            .headers
            .get("user-agent")
            .and_then(|user_agent| user_agent.to_str().ok());
        user_agent.is_some_and(|user_agent| user_agent.contains("grpc-python"))
    }

    /// Returns the value of the `grpc-timeout` header, if it is present and valid.
    pub fn parse_timeout(&self) -> Option<Duration> {
        let header = self.headers.get("grpc-timeout")?.to_str().ok()?;
        let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
        let unit = match unit {
            "H" => Duration::from_hours(1),
            "M" => Duration::from_mins(1),
            "S" => Duration::from_secs(1),
            "m" => Duration::from_millis(1),
            "u" => Duration::from_micros(1),
            "n" => Duration::from_nanos(1),
            _ => return None,
        };
        unit.checked_mul(count.parse().ok()?)
    }

    pub fn decode_request<M: Message + Default>(&self) -> Result<M, Status> {
        M::decode(self.request.clone()).map_err(|error| Status::invalid_argument(error.to_string()))
    }

    /// Sends the response message of a unary call, unless the fault plan fails the call.
    pub async fn send_unary_response(&mut self, message: &impl Message) -> Result<(), Status> {
        match self.fault_plan.injection_point {
            InjectionPoint::Never => self.response_stream.send(message).await,
            InjectionPoint::BeforeExecution | InjectionPoint::AfterExecution => Ok(()),
        }
    }

    /// Returns how many of `result_count` streamed results to send: all of them, or a random
    /// smaller number if the fault plan fails the call.
    pub fn choose_result_count(&mut self, result_count: usize) -> usize {
        match self.fault_plan.injection_point {
            InjectionPoint::Never => result_count,
            InjectionPoint::BeforeExecution | InjectionPoint::AfterExecution => {
                self.fault_plan.rng.usize(..result_count.max(1))
            }
        }
    }

    /// Validates the routing header and `app_profile` of a data API call, and returns the table
    /// `name`.
    pub fn resolve_table(&self, name: &str, app_profile: &str) -> Result<Table, Status> {
        self.validate_routing_header("table_name", name)?;
        self.validate_app_profile(app_profile)?;
        self.state.find_table(name)
    }

    pub fn validate_app_profile(&self, id: &str) -> Result<(), Status> {
        self.validate_routing_header("app_profile_id", id)?;
        if matches!(id, "" | "default")
            || self
                .state
                .options
                .app_profiles
                .iter()
                .any(|known_id| known_id == id)
        {
            return Ok(());
        }
        Err(Status::not_found(format!("app profile {id:?} not found")))
    }

    /// Validates that `field` in the routing header equals `expected`, its value in the request.
    /// Google's front end routes a call by that header only.
    pub fn validate_routing_header(&self, field: &str, expected: &str) -> Result<(), Status> {
        let headers = self.headers.get_all("x-goog-request-params").iter();
        let mut parameters = headers.flat_map(|header| form_urlencoded::parse(header.as_bytes()));
        let actual = parameters
            .find(|(name, _)| name == field)
            .unwrap_or_default()
            .1;
        require!(
            actual == expected,
            "x-goog-request-params has {field} {actual:?}, but the request has {expected:?}"
        );
        Ok(())
    }
}
