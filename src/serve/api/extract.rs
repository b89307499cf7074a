//! The parts of a request, each refused in the API's own form when it is malformed.

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::domain::{Name, Object, json};
use crate::error::{Error, Result};
use crate::serve::refusal::Refusal;
use crate::{limits, text};

/// The one variable part of the path.
pub struct PathSegment(pub String);

/// The variable part of the path, as a tool's or trigger's name.
pub struct PathName(pub Name);

/// The query string, read into `T`.
pub struct QueryOptions<T>(pub T);

pub struct TextBody {
    pub text: String,
    pub is_json: bool,
}

/// A JSON object, whatever type it is sent as. No body is an empty one.
pub struct ObjectBody(pub Object);

impl<S: Send + Sync> FromRequestParts<S> for PathSegment {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let Path(segment) = Path::from_request_parts(parts, state)
            .await
            .map_err(|cause| Error::usage(cause.body_text()))?;
        Ok(Self(segment))
    }
}

impl<S: Send + Sync> FromRequestParts<S> for PathName {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Refusal> {
        let PathSegment(text) = PathSegment::from_request_parts(parts, state).await?;
        Ok(Self(Name::parse(&text)?))
    }
}

impl<S: Send + Sync, T: DeserializeOwned> FromRequestParts<S> for QueryOptions<T> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Refusal> {
        let Query(options) =
            Query::try_from_uri(&parts.uri).map_err(|cause| Error::usage(cause.body_text()))?;
        Ok(Self(options))
    }
}

impl<S: Send + Sync> FromRequest<S> for TextBody {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        let content_type = request
            .headers()
            .get(header::CONTENT_TYPE)
            .and_then(|value| value.to_str().ok());
        let is_json = content_type.is_some_and(|value| value.to_lowercase().contains("json"));
        let bytes = bytes_of(request, limits::INPUT_BYTES).await?;
        let text =
            text::decode(&bytes).map_err(|error| Error::usage(error.message).within("the body"))?;
        Ok(Self { text, is_json })
    }
}

impl<S: Send + Sync> FromRequest<S> for ObjectBody {
    type Rejection = Refusal;

    async fn from_request(request: Request, state: &S) -> Result<Self, Refusal> {
        let body = TextBody::from_request(request, state).await?;
        Ok(Self(body.object()?))
    }
}

impl TextBody {
    pub fn object(&self) -> Result<Object> {
        let parsed = json::ValueBudget::default().parse(self.text.as_bytes());
        match parsed.map_err(|error| Error::invalid_input(error.message))? {
            Ok(Value::Object(object)) => Ok(object),
            Ok(_) => Err(Error::usage("the body must be a JSON object")),
            Err(_) if self.text.trim().is_empty() => Ok(Object::new()),
            Err(cause) => Err(Error::usage(format!("the body is not valid JSON: {cause}"))),
        }
    }
}

pub async fn bytes_of(mut request: Request, most_bytes: usize) -> Result<Bytes, Refusal> {
    DefaultBodyLimit::max(most_bytes).apply(&mut request);
    Bytes::from_request(request, &())
        .await
        .map_err(|cause| match cause.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(most_bytes),
            _ => Error::usage(cause.body_text()).into(),
        })
}

pub fn too_large(limit: usize) -> Refusal {
    let error = Error::invalid_input(format!(
        "the body is larger than the limit of {}",
        limits::in_words(limit)
    ));
    Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, error)
}
