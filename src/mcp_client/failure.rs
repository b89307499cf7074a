//! rmcp's errors, in words for the person who set the server up.

use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

use super::Login;
use crate::error::Error;
use crate::process::Service;
use crate::{http_client, limits};

pub fn of_handshake(error: &ClientInitializeError, service: Option<&mut Service>) -> Error {
    match error {
        _ if error.is_authorization_required() => unauthorized(),
        ClientInitializeError::JsonRpcError(refusal) => Error::failed(format!(
            "it refused to start a session: {}",
            refusal.message
        )),
        ClientInitializeError::ConnectionClosed(_) => gone(service),
        ClientInitializeError::TransportError { error, .. } => of_transport(error, service),
        other => Error::failed(other.to_string()),
    }
}

pub fn of_request(error: &ServiceError, service: Option<&mut Service>) -> Error {
    match error {
        _ if error.is_authorization_required() => unauthorized(),
        ServiceError::McpError(refusal) => {
            Error::failed(format!("{} (error {})", refusal.message, refusal.code.0))
        }
        ServiceError::TransportClosed => gone(service),
        ServiceError::TransportSend(error) => of_transport(error, service),
        ServiceError::ResponseTooLarge { max_line_length } => Error::failed(format!(
            "its answer is larger than the limit of {}",
            limits::in_words(*max_line_length)
        )),
        other => Error::failed(other.to_string()),
    }
}

/// Adds the end of the server's standard error to the message.
pub fn with_last_words(error: Error, service: &Service) -> Error {
    match service.stderr_tail().as_str() {
        "" => error,
        words => Error {
            message: format!("{}: {words}", error.message),
            ..error
        },
    }
}

fn of_transport(error: &DynamicTransportError, service: Option<&mut Service>) -> Error {
    let hint = "check its `url` and `headers` in tools.yaml; it must speak streamable HTTP, not the older SSE";
    match error
        .error
        .downcast_ref::<StreamableHttpError<reqwest::Error>>()
    {
        Some(StreamableHttpError::Client(cause)) => Error::failed(format!(
            "cannot reach it: {}",
            http_client::root_cause(cause)
        ))
        .hint("check that it is running, and its `url` in tools.yaml"),
        Some(other) => Error::failed(other.to_string()).hint(hint),
        None => gone(service),
    }
}

/// The error for a server that went away before it answered.
fn gone(service: Option<&mut Service>) -> Error {
    let Some(service) = service else {
        return Error::failed("it closed the connection without answering");
    };
    let how = match service.await_exit().map(|exit| exit.code()) {
        Some(Some(code)) => format!("it exited with code {code}"),
        Some(None) => "it was killed".into(),
        None => "it closed its output".into(),
    };
    with_last_words(Error::failed(format!("{how} before answering")), service)
}

const GIVE_A_TOKEN: &str =
    "give it a token in tools.yaml, as `headers: {Authorization: \"Bearer {{ secrets.NAME }}\"}`";

fn unauthorized() -> Error {
    Error::failed("it wants other credentials")
        .hint(format!("sign in with `tools mcp login`, or {GIVE_A_TOKEN}"))
}

pub fn not_signed_in(login: &Login) -> Error {
    unauthorized().hint(format!(
        "sign in with {}, or {GIVE_A_TOKEN}",
        login.command()
    ))
}
