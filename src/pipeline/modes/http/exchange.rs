//! Sends a request and follows its redirects. reqwest's own way keeps every header that it does not know
//! to be a credential, and sends the body again to any host.

use std::time::Duration;

use reqwest::header::{
    ACCEPT, ACCEPT_LANGUAGE, CONTENT_TYPE, HeaderName, LOCATION, RANGE, USER_AGENT,
};
use reqwest::{Method, Response, StatusCode, Url};

use super::request::HttpRequest;
use crate::error::{Error, Result};
use crate::pipeline::gate::{Permit, RetryAdvice};
use crate::{http_client, limits, runtime};

/// The only headers that follow a redirect to another host.
const HARMLESS_HEADERS: [HeaderName; 4] = [ACCEPT, ACCEPT_LANGUAGE, RANGE, USER_AGENT];

/// Sends `request`, and returns the response after any redirects. `may_have_acted` is set once the server may have
/// carried out the request.
pub fn send(
    permit: &Permit,
    mut request: HttpRequest,
    may_have_acted: &mut bool,
) -> Result<Response> {
    for _ in 0..=limits::REDIRECTS {
        let builder = runtime::block_on(permit.stop(), request.builder())??;
        // A timeout drops the future, and leaves `may_have_acted` set.
        let had_acted = std::mem::replace(may_have_acted, true);
        let sending = async {
            let sent = builder.send().await;
            let is_untouched = match &sent {
                Ok(response) => is_rejected(response.status()),
                Err(cause) => cause.is_connect(),
            };
            *may_have_acted = had_acted || !is_untouched;
            sent
        };
        let response = on_the_network(permit, sending)?;

        if !matches!(response.status().as_u16(), 301..=303 | 307 | 308) {
            return Ok(response);
        }
        let Some(location) = response.headers().get(LOCATION) else {
            return Ok(response);
        };
        let next = match request
            .url
            .join(&String::from_utf8_lossy(location.as_bytes()))
        {
            Ok(url) if matches!(url.scheme(), "http" | "https") => url,
            _ => {
                return Err(Error::failed(
                    "it redirects to something that is not a web address",
                ));
            }
        };
        request = redirected(permit, request, response.status(), next)?;
    }
    Err(Error::failed(format!(
        "it redirects more often than the limit of {} times",
        limits::REDIRECTS
    )))
}

/// Whether the status says that the server did not carry out the request.
pub fn is_rejected(status: StatusCode) -> bool {
    matches!(status.as_u16(), 307 | 308 | 400..500 | 503)
}

/// Waits for a step on the network. If a timeout or a broken connection ends it, another attempt is advised.
pub fn on_the_network<T>(
    permit: &Permit,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T> {
    let error = match runtime::block_on(permit.stop(), step) {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(cause)) => Error::failed(http_client::root_cause(&cause)),
        Err(stopped) => stopped,
    };
    permit.advise(RetryAdvice::After(Duration::ZERO));
    Err(error)
}

/// The request to send to `next`. It fails if another host would be given the body or a secret.
fn redirected(
    permit: &Permit,
    mut request: HttpRequest,
    status: StatusCode,
    next: Url,
) -> Result<HttpRequest> {
    let is_upgrade = next.scheme() == "https"
        && next.host() == request.url.host()
        && next.port().is_none()
        && request.url.port().is_none();
    let becomes_get = match status.as_u16() {
        303 => request.method != Method::HEAD,
        302 => request.method == Method::POST && !is_upgrade,
        // Browsers do the same on 301, where a moved webhook would seem to take a body that it never saw.
        _ => false,
    };
    if becomes_get {
        request.method = Method::GET;
        request.body = None;
        request.headers.remove(CONTENT_TYPE);
    }

    if next.origin() != request.url.origin() && !is_upgrade {
        let holds_secret = |text: &str| permit.mask().finds_secret_in(text);
        let elsewhere = next.origin().ascii_serialization();
        let refuse = |what: &str| {
            Error::failed(format!(
                "it redirects to {elsewhere}, which would be given {what}"
            ))
            .hint("if that host is the right one, put it in the `url`")
        };
        if request.body.is_some() {
            return Err(refuse("the request's body"));
        }
        if holds_secret(next.as_str()) {
            return Err(refuse("a secret in the address"));
        }
        let harmless = request.headers.iter().filter(|(name, value)| {
            HARMLESS_HEADERS.contains(name)
                && value.to_str().is_ok_and(|value| !holds_secret(value))
        });
        request.headers = harmless
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
    }
    Ok(HttpRequest {
        url: next,
        ..request
    })
}
