//! `mode: http`.

mod exchange;
mod local_files;
mod request;
mod response;

use reqwest::Response;
use serde_json::{Value, json};

use crate::domain::{HttpAction, Object};
use crate::error::{Error, Result};
use crate::pipeline::gate::{Permit, RetryAdvice};
use crate::{http_client, text};
use local_files::Download;
use request::Request;

pub fn execute(permit: &Permit, action: &HttpAction) -> Result<Value> {
    // Only a fault on the way, or an answer that says so, can come out differently the next time.
    permit.advise(RetryAdvice::Pointless);
    permit.sandbox().map_or(Ok(()), |plan| plan.check_network())?;
    let request = Request::build(permit, action)?;
    let download = Download::begin(permit, action)?;
    let target = request.to_string();
    let answer = exchange::send(permit, request).and_then(|response| {
        let status = response.status();
        let is_listed = action.success_codes.contains(&status.as_u16());
        if !(is_listed || (action.success_codes.is_empty() && status.is_success())) {
            return Err(refusal(permit, response));
        }
        let headers = headers_of(&response);
        let (url, body) = (
            response.url().to_string(),
            match download {
                Some(download) => download.finish(permit, response, action.max_bytes)?,
                None => response::value(permit, response, action)?,
            },
        );
        Ok(json!({"status": status.as_u16(), "url": url, "headers": headers, "body": body}))
    });
    let mut answer = answer.map_err(|error| error.within(target))?;
    match &action.result {
        Some(result) => result
            .evaluate(&permit.variables().with("response", &answer))
            .map_err(|error| error.within("result")),
        None => Ok(answer["body"].take()),
    }
}

/// The error for a status that is no success, with what the server said about it.
fn refusal(permit: &Permit, response: Response) -> Error {
    let (status, wait) = (response.status(), http_client::requested_delay(response.headers()));
    let words = response::excerpt(permit, response);
    let is_passing = matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504 | 507..);
    permit.advise(if is_passing {
        RetryAdvice::After(wait.unwrap_or_default())
    } else {
        RetryAdvice::Pointless
    });
    let status = format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default());
    let said =
        if words.trim().is_empty() { String::new() } else { format!(": {}", text::shorten(&words, 500)) };
    Error::failed(format!("the server answered {}{said}", status.trim_end())).maybe_hint(
        wait.filter(|_| is_passing).map(|wait| format!("it asks for a wait of {}s", wait.as_secs())),
    )
}

/// A repeated header becomes one, joined with commas.
fn headers_of(response: &Response) -> Object {
    let headers = response.headers();
    let joined = |name| {
        let values = headers.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
        values.collect::<Vec<_>>().join(", ")
    };
    headers.keys().map(|name| (name.to_string(), joined(name).into())).collect()
}
