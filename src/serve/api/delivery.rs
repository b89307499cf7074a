//! A webhook's request as an event, in whatever form its sender posts it.

use axum::body::Bytes;
use axum::extract::{FromRequest, Request};
use axum::http::{HeaderMap, Uri, header};
use serde_json::{Value, json};

use super::extract::bytes_of;
use crate::domain::{Event, Object, input, json};
use crate::error::{Error, Result};
use crate::serve::refusal::Refusal;
use crate::surroundings::Surroundings;
use crate::{events, limits, text};

const FORM_TYPE: &str = "x-www-form-urlencoded";
/// How many fields of a form are read before its sender is authenticated.
const EARLY_FIELDS: usize = 8;
/// Headers that stay the same when a sender delivers something again.
const DELIVERY_IDS: [&str; 3] = ["x-github-delivery", "idempotency-key", "webhook-id"];
/// A header with one of these in its name is shown to no filter or template.
const CREDENTIALS: [&str; 6] = [
    "authorization",
    "cookie",
    "token",
    "secret",
    "signature",
    "api-key",
];

/// A webhook's request. The body is kept as it came, because a signature covers its bytes.
pub struct Delivery {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl<S: Send + Sync> FromRequest<S> for Delivery {
    type Rejection = Refusal;

    async fn from_request(request: Request, _: &S) -> Result<Self, Refusal> {
        Self::read(request, limits::INPUT_BYTES).await
    }
}

impl Delivery {
    pub async fn read(request: Request, most_bytes: usize) -> Result<Self, Refusal> {
        Ok(Self {
            uri: request.uri().clone(),
            headers: request.headers().clone(),
            body: bytes_of(request, most_bytes).await?,
        })
    }

    /// The first few fields if the body is a form, and otherwise none. This is for use before the signature is
    /// checked.
    pub fn form_fields(&self) -> Vec<(String, String)> {
        if !self.content_type().contains(FORM_TYPE) {
            return Vec::new();
        }
        let fields = form_urlencoded::parse(self.body.trim_ascii_end());
        fields.into_owned().take(EARLY_FIELDS).collect()
    }

    fn content_type(&self) -> String {
        let named = self.header(header::CONTENT_TYPE.as_str());
        named.unwrap_or_default().to_lowercase()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .get(name)?
            .to_str()
            .ok()
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    pub fn event(&self, name: &str, surroundings: &Surroundings) -> Result<Event> {
        // The body has had its own limit, which for a webhook is above that of an input.
        let mut event = events::new_event(name, Object::new(), surroundings)?;
        event.payload = self.payload()?;
        input::check_nesting(&event.payload)?;

        let mut id = DELIVERY_IDS.iter().find_map(|name| self.header(name));
        if id.is_none() && is_of_type(&event, "event_callback") {
            // Slack names a delivery in its body.
            id = event.payload.get("event_id").and_then(Value::as_str);
        }
        Ok(Event {
            headers: self.headers_without_credentials(),
            delivery_id: id.map(text::digest),
            ..event
        })
    }

    fn headers_without_credentials(&self) -> Object {
        let mut shown = Object::new();
        for (name, value) in &self.headers {
            if !CREDENTIALS.iter().any(|word| name.as_str().contains(word)) {
                let value = String::from_utf8_lossy(value.as_bytes());
                shown.insert(name.to_string(), value.into());
            }
        }
        shown
    }

    /// JSON is tried first whatever the type says, because `curl -d` calls everything a form.
    fn payload(&self) -> Result<Object> {
        let content_type = self.content_type();
        let is_form = content_type.contains(FORM_TYPE);
        let text =
            text::decode(&self.body).unwrap_or_else(|_| String::from_utf8_lossy(&self.body).into());
        let is_meant_as_json = match content_type.split(';').next().unwrap_or_default().trim() {
            named if named.ends_with("/json") || named.ends_with("+json") => true,
            named => (is_form || named.is_empty()) && text.trim_start().starts_with(['{', '[']),
        };
        let under_body = |value: Value| Object::from_iter([("body".to_owned(), value)]);
        match parse_json(&text)? {
            Ok(Value::Object(object)) => Ok(object),
            Ok(other) if is_meant_as_json => Ok(under_body(other)),
            _ if text.trim().is_empty() => Ok(Object::new()),
            Err(cause) if is_meant_as_json => {
                Err(Error::usage(format!("the body is not valid JSON: {cause}")))
            }
            _ if is_form => form(&text),
            _ => Ok(under_body(text.into())),
        }
    }
}

fn parse_json(text: &str) -> Result<serde_json::Result<Value>> {
    json::ValueBudget::default()
        .parse(json::without_half_pairs(text).as_bytes())
        .map_err(|error| Error::invalid_input(error.message))
}

/// Reads a form, in which a repeated field makes a list. GitHub's forms and Slack's buttons put JSON in one field,
/// `payload`.
fn form(text: &str) -> Result<Object> {
    let mut fields = Object::new();
    for (name, value) in form_urlencoded::parse(text.trim_end().as_bytes()) {
        match fields.get_mut(&*name) {
            None => {
                fields.insert(name.into(), value.into());
            }
            Some(Value::Array(earlier)) => earlier.push(value.into()),
            Some(earlier) => *earlier = json!([earlier, value]),
        }
    }
    if fields.len() == 1
        && let Some(Value::String(payload)) = fields.get("payload")
        && let Ok(Value::Object(inner)) = parse_json(payload)?
    {
        return Ok(inner);
    }
    Ok(fields)
}

fn is_of_type(event: &Event, wanted: &str) -> bool {
    event
        .payload
        .get("type")
        .is_some_and(|found| found == wanted)
}

/// The answer to Slack's check of a new address, which is no event.
pub fn answer_to_challenge(event: &Event) -> Option<Value> {
    if !is_of_type(event, "url_verification") {
        return None;
    }
    let challenge = event.payload.get("challenge")?;
    Some(json!({"challenge": challenge}))
}
