//! The one place where an error becomes an HTTP status and a JSON body.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::domain::Problem;
use crate::error::{Code, Error};

#[derive(Serialize)]
pub struct Refusal {
    #[serde(skip)]
    status: StatusCode,
    error: Error,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem>,
}

impl Refusal {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self {
            status,
            error: error.without_flags(),
            problems: Vec::new(),
        }
    }

    /// Refuses a well-formed request. An error of usage can then only mean that the state has changed, so it gets
    /// 409.
    pub fn conflict(error: Error) -> Self {
        if error.code == Code::Usage {
            Self::new(StatusCode::CONFLICT, error)
        } else {
            error.into()
        }
    }

    pub fn stale(file: &str) -> Self {
        let error = Error::usage(format!("{file} was changed by someone else meanwhile"));
        Self::new(StatusCode::PRECONDITION_FAILED, error.hint("load it again"))
    }

    pub fn with_problems(self, problems: Vec<Problem>) -> Self {
        Self { problems, ..self }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.code {
            Code::Usage => StatusCode::BAD_REQUEST,
            Code::InvalidInput | Code::BrokenDefinition => StatusCode::UNPROCESSABLE_ENTITY,
            Code::NotFound => StatusCode::NOT_FOUND,
            Code::Denied => StatusCode::FORBIDDEN,
            Code::Failed | Code::Storage => StatusCode::INTERNAL_SERVER_ERROR,
            Code::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            Code::Cancelled => StatusCode::SERVICE_UNAVAILABLE,
        };
        Self::new(status, error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}
