//! `mode: http`: sends one request, and turns its response into the tool's output.

mod download;
mod exchange;
mod local_files;
mod request;
mod response;

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::domain::{HttpAction, Object, OutputFormat, Template, plain_text};
use crate::error::{Context, Error, Result};
use crate::pipeline::gate::{Permit, RetryAdvice};
use crate::pipeline::preview;
use crate::{http_client, text};
use download::Download;
use request::{Body, HttpRequest};

pub fn execute(permit: &Permit, action: &HttpAction) -> Result<Value> {
    // Only a fault on the way, or an answer that says so, can come out differently the next time.
    permit.advise(RetryAdvice::Pointless);
    if let Some(plan) = permit.sandbox() {
        plan.check_network()?;
    }
    let request = HttpRequest::build(permit, action)?;
    let download = Download::begin(permit, action)?;
    let target = request.to_string();

    let mut may_have_acted = false;
    let answer = exchange::send(permit, request, &mut may_have_acted).and_then(|response| {
        let status = response.status();
        if !is_success(action, status) {
            let wait = http_client::requested_delay(response.headers());
            return Err(refusal(
                permit,
                status,
                wait,
                &response::excerpt(permit, response),
            ));
        }
        let headers = joined(response.headers());
        let url = response.url().to_string();
        let body = match download {
            Some(download) => download.finish(permit, response, action.max_bytes)?,
            None => response::value(permit, response, action)?,
        };
        Ok(json!({"status": status.as_u16(), "url": url, "headers": headers, "body": body}))
    });
    if may_have_acted {
        note_sending(permit);
    }
    let answer = answer.map_err(|error| error.within(target))?;
    result(permit, action, answer)
}

/// Notes that the server may have carried out this call's request, so that `retry` does not send it twice.
fn note_sending(permit: &Permit) {
    if permit.tool().must_send_once() {
        permit
            .tree()
            .sent_requests
            .lock()
            .insert(permit.run_id(), true);
    }
}

/// The request that `execute` would send. Files are neither read nor looked for.
pub fn describe(permit: &Permit, action: &HttpAction) -> Result<Value> {
    let request = unsent(permit, action)?;
    let url = preview::shown_address(action, &permit.variables_with_secrets());
    let mut description =
        json!({"method": request.method.as_str(), "url": url, "headers": joined(&request.headers)});
    match request.body {
        Some(Body::Json(value)) => description["json"] = value,
        Some(Body::Text(text)) => description["body"] = text.into(),
        Some(Body::Form(fields) | Body::Multipart { fields, .. }) => {
            description["form"] = Value::from_iter(fields)
        }
        None => {}
    }
    Ok(description)
}

/// What `execute` would make of this answer.
pub fn take_response(
    permit: &Permit,
    action: &HttpAction,
    status: u16,
    headers: &Object,
    body: &Value,
) -> Result<Value> {
    permit.advise(RetryAdvice::Pointless);
    let request = unsent(permit, action)?;
    let code = StatusCode::from_u16(status).context(|| "status".into())?;
    if !exchange::is_rejected(code) {
        note_sending(permit);
    }
    if !is_success(action, code) {
        return Err(refusal(permit, code, None, &plain_text(body)).within(request));
    }
    let body = if action.output == Some(OutputFormat::Text) {
        plain_text(body).into()
    } else {
        body.clone()
    };
    result(
        permit,
        action,
        json!({"status": status, "url": request.url.as_str(), "headers": headers, "body": body}),
    )
}

/// Builds a request that will not be sent. The label in place of a secret cannot be an address or its host, so a dummy
/// address is used then.
fn unsent(permit: &Permit, action: &HttpAction) -> Result<HttpRequest> {
    let mut action = HttpAction {
        files: None,
        ..action.clone()
    };
    let variables = permit.variables_with_secrets();
    if action.url.render_url(&variables).is_err()
        && action.url.render(&variables)?.contains("[secret:")
    {
        action.url = Template::new("https://secret.invalid/");
    }
    HttpRequest::build(permit, &action)
}

fn is_success(action: &HttpAction, status: StatusCode) -> bool {
    action.success_codes.contains(&status.as_u16())
        || (action.success_codes.is_empty() && status.is_success())
}

fn result(permit: &Permit, action: &HttpAction, mut answer: Value) -> Result<Value> {
    match &action.result {
        Some(result) => result
            .evaluate(&permit.variables().with("response", &answer))
            .map_err(|error| error.within("result")),
        None => Ok(answer["body"].take()),
    }
}

/// The error for a status that is no success, with what the server said about it.
fn refusal(permit: &Permit, status: StatusCode, wait: Option<Duration>, words: &str) -> Error {
    let is_passing = matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504 | 507..);
    permit.advise(if is_passing {
        RetryAdvice::After(wait.unwrap_or_default())
    } else {
        RetryAdvice::Pointless
    });
    let status = format!(
        "{} {}",
        status.as_u16(),
        status.canonical_reason().unwrap_or_default()
    );
    let said = if words.trim().is_empty() {
        String::new()
    } else {
        format!(": {}", text::shorten(words, 500))
    };
    let error = Error::failed(format!("the server answered {}{said}", status.trim_end()));
    match wait {
        Some(wait) if is_passing => {
            error.hint(format!("it asks for a wait of {}s", wait.as_secs()))
        }
        _ => error,
    }
}

/// The headers as a map. A repeated header becomes one, joined with commas.
fn joined(headers: &HeaderMap) -> Object {
    let joined = |name| {
        let values = headers
            .get_all(name)
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    headers
        .keys()
        .map(|name| (name.to_string(), joined(name).into()))
        .collect()
}
