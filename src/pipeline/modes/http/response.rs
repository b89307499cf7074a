//! Reads a response's body within its limit, as JSON or as text.

use std::io::Read;

use encoding_rs::Encoding;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::Value;

use super::exchange::on_the_network;
use crate::domain::{HttpAction, OutputFormat, json};
use crate::error::{Error, Result};
use crate::pipeline::gate::Permit;
use crate::{http_client, limits, text};

/// Passes the body to `take` piece by piece.
pub fn read(
    permit: &Permit,
    mut response: Response,
    limit: u64,
    mut take: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let mut size = 0;
    let announced = response.content_length().unwrap_or(0);
    while size.max(announced) <= limit {
        let Some(piece) = on_the_network(permit, response.chunk())? else {
            return Ok(());
        };
        size += piece.len() as u64;
        take(&piece)?;
    }
    Err(too_large(limit))
}

fn too_large(limit: u64) -> Error {
    let limit = if limit.is_multiple_of(1024) {
        limits::in_words(limit as usize)
    } else {
        format!("{limit} bytes")
    };
    Error::failed(format!("the response is larger than the limit of {limit}"))
        .hint("`save_to` writes a large one to a file, and `max_bytes` sets its limit")
}

pub fn value(permit: &Permit, response: Response, action: &HttpAction) -> Result<Value> {
    let content_type = content_type(&response).to_lowercase();
    let limit = action
        .max_bytes
        .unwrap_or(u64::MAX)
        .min(limits::VALUE_BYTES as u64);
    let (bytes, outcome) = collect(permit, response, limit);
    outcome?;
    let text = decode(&bytes, &content_type).ok_or_else(|| {
        Error::failed(format!("the response is not text ({content_type})"))
            .hint("`save_to` writes it to a file")
    })?;
    let media_type = content_type.split(';').next().unwrap_or_default().trim();
    let says_json = media_type.ends_with("/json") || media_type.ends_with("+json");
    let announced = if says_json {
        OutputFormat::Json
    } else {
        OutputFormat::Text
    };
    match action.output.unwrap_or(announced) {
        OutputFormat::Text => Ok(text.into()),
        OutputFormat::Json if text.trim().is_empty() => Ok(Value::Null),
        OutputFormat::Json => json::parse(&text, |cause| {
            Error::failed(format!("the response is not JSON: {cause}"))
                .hint("`output: text` takes it as it is")
        }),
    }
}

/// As much of an error's body as comes, with secrets masked before anything can cut one in two.
pub fn excerpt(permit: &Permit, response: Response) -> String {
    let content_type = content_type(&response).to_lowercase();
    let (bytes, _) = collect(permit, response, limits::STORED_OUTPUT_BYTES as u64);
    permit
        .mask()
        .text(&decode(&bytes, &content_type).unwrap_or_default())
}

/// Reads the body and decompresses it, since some servers compress whatever was asked for. The limit holds before and
/// after that. On an error, what was read so far is returned too.
fn collect(permit: &Permit, response: Response, limit: u64) -> (Vec<u8>, Result<()>) {
    let coding = http_client::header_text(response.headers(), "content-encoding")
        .unwrap_or_default()
        .to_lowercase();
    let mut sent = Vec::new();
    let outcome = read(permit, response, limit, |piece| {
        sent.extend_from_slice(piece);
        Ok(())
    });

    let decoder: Box<dyn Read> = match coding.trim() {
        "gzip" | "x-gzip" if sent.starts_with(&[0x1f, 0x8b]) => {
            Box::new(MultiGzDecoder::new(&sent[..]))
        }
        "deflate" if !sent.is_empty() => Box::new(ZlibDecoder::new(&sent[..])),
        _ => return (sent, outcome),
    };
    let mut bytes = Vec::new();
    let unpacked = match decoder.take(limit + 1).read_to_end(&mut bytes) {
        Ok(size) if size as u64 > limit => Err(too_large(limit)),
        Ok(_) => Ok(()),
        Err(cause) => Err(Error::failed(format!(
            "the response is not valid {coding}: {cause}"
        ))),
    };
    (bytes, if outcome.is_err() { outcome } else { unpacked })
}

pub fn content_type(response: &Response) -> String {
    let written = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok());
    written.unwrap_or("application/octet-stream").to_owned()
}

/// The body as text, or `None` if it is not text. A `text/` type with no charset is read as a browser would read it.
fn decode(bytes: &[u8], content_type: &str) -> Option<String> {
    let charset = content_type
        .split(';')
        .find_map(|parameter| parameter.trim().strip_prefix("charset="));
    let declared =
        charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes()));
    let encoding = declared.or_else(|| {
        content_type
            .starts_with("text/")
            .then(|| text::likely_encoding(bytes))
    });
    text::decode_from(bytes, encoding)
        .ok()
        .filter(|text| !text.contains('\0'))
}
