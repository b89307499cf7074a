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
    static CLIENTS: [[OnceLock<Result<Client>>; 2]; 2] =
        [const { [const { OnceLock::new() }; 2] }; 2];
    let client = CLIENTS[usize::from(is_loopback(url))][usize::from(url.scheme() == "http")]
        .get_or_init(|| builder(url).build().context(|| "cannot set up HTTP".into()));
    client.as_ref().map_err(Clone::clone)
}

/// It follows no redirect, which would send the user's text to a host that they did not choose.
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

/// Refuses a value that would end its line and start another. The error leaves out the value, often a key.
pub fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue)> {
    let value = HeaderValue::from_bytes(value.trim().as_bytes()).map_err(|_| {
        Error::failed(format!(
            "the header {name} holds a line break or a control character"
        ))
    })?;
    Ok((
        name.parse()
            .map_err(|_| Error::failed(format!("`{name}` is not a header's name")))?,
        value,
    ))
}

/// reqwest's own words are the same for every fault, and hold the whole address.
pub fn root_cause(error: &reqwest::Error) -> String {
    let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    root.map_or_else(|| "the request failed".into(), ToString::to_string)
}

pub fn header_text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// `retry-after-ms`, else `retry-after` in seconds or as a date.
pub fn requested_delay(headers: &HeaderMap) -> Option<Duration> {
    let number = |name: &str| header_text(headers, name)?.trim().parse::<f64>().ok();
    match number("retry-after-ms")
        .map(|milliseconds| milliseconds / 1000.0)
        .or_else(|| number("retry-after"))
    {
        Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        None => (DateTime::parse_from_rfc2822(header_text(headers, "retry-after")?)
            .ok()?
            .to_utc()
            - Clock::SYSTEM.now())
        .to_std()
        .ok(),
    }
}
