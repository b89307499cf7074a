//! What models, MCP servers and `mode: http` share: the one way to make an HTTP client, and reading headers.

use std::error::Error as _;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::time::Duration;

use chrono::DateTime;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, ClientBuilder, Url, redirect};

use crate::clock::Clock;
use crate::error::{Context, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A client for addresses like `url`, kept for the life of the process with its connections.
pub fn shared(url: &Url) -> Result<&'static Client> {
    static LOOPBACK_HTTP: OnceLock<Result<Client>> = OnceLock::new();
    static LOOPBACK_TLS: OnceLock<Result<Client>> = OnceLock::new();
    static REMOTE_HTTP: OnceLock<Result<Client>> = OnceLock::new();
    static REMOTE_TLS: OnceLock<Result<Client>> = OnceLock::new();

    let cell = match url.scheme() {
        "http" if is_loopback(url) => &LOOPBACK_HTTP,
        "http" => &REMOTE_HTTP,
        _ if is_loopback(url) => &LOOPBACK_TLS,
        _ => &REMOTE_TLS,
    };
    let client = cell.get_or_init(|| builder(url).build().context(|| "cannot set up HTTP".into()));
    client.as_ref().map_err(Clone::clone)
}

/// The settings of every client. None follows a redirect, which could send the user's text to a host that they did not
/// choose.
pub fn builder(url: &Url) -> ClientBuilder {
    let mut builder = Client::builder()
        .user_agent(concat!("tools/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    if url.scheme() == "http" {
        // Saves loading the system's certificates, which costs more than a local call.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder.no_proxy()
    } else {
        builder
    }
}

pub fn is_loopback(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host == "localhost"
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.is_loopback())
}

/// Checks a header. A line break in the value would start another header. The error leaves out the value, which is
/// often an API key.
pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| {
        Error::failed(format!(
            "the header {name} holds a line break or a control character"
        ))
    })?;
    let name = name
        .parse()
        .map_err(|_| Error::failed(format!("`{name}` is not a header's name")))?;
    Ok((name, value))
}

/// The innermost cause of an error. reqwest's own message is the same for every fault, and holds the whole address.
pub fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| "the request failed".into(), ToString::to_string)
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long the server asks us to wait: `retry-after-ms`, else `retry-after` in seconds or as a date.
pub fn requested_delay(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| header_text(headers, name)?.trim().parse::<f64>().ok();
    if let Some(milliseconds) = number("retry-after-ms") {
        return Duration::try_from_secs_f64(milliseconds / 1000.0).ok();
    }
    if let Some(seconds) = number("retry-after") {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = DateTime::parse_from_rfc2822(header_text(headers, "retry-after")?).ok()?;
    (date.to_utc() - Clock::SYSTEM.now()).to_std().ok()
}
