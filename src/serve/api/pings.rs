//! `/ping/SECRET/TRIGGER`: check-ins in the protocol of healthchecks.io. The server's token opens none.

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{StatusCode, Uri};
use axum::response::IntoResponse;
use futures_util::StreamExt;
use percent_encoding::percent_decode_str;

use super::proof::{is_same_secret, secret_of};
use super::{ApiResult, HostState};
use crate::domain::{Kind, Name, Trigger};
use crate::error::{Error, Result};
use crate::limits;
use crate::pipeline::check_in::{self, Ping, PingKind};
use crate::serve::refusal::Refusal;
use crate::workspace::Session;

pub async fn receive(State(host): HostState, request: Request) -> ApiResult {
    let (head, body) = request.into_parts();
    let path = head.uri.path().trim_end_matches('/');
    let mut parts = path
        .split('/')
        .skip(2)
        .map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned());
    let (Some(secret), Some(name), report, None) =
        (parts.next(), parts.next(), parts.next(), parts.next())
    else {
        return Err(unknown());
    };

    let find =
        move |session: &Session| Ok(trigger_for(&session.with_recent_secrets(), &name, &secret));
    let trigger = host.accept_event(find).await??;
    let ping = Ping {
        report: read_report(report.as_deref())?,
        rid: read_rid(&head.uri)?,
        body: end_of(body).await?,
    };
    host.accept_event(move |session| {
        check_in::receive(&session.with_recent_secrets(), &trigger, &ping)
    })
    .await?;
    let limit = [("Ping-Body-Limit", limits::PING_BYTES.to_string())];
    Ok((StatusCode::OK, limit, "OK").into_response())
}

/// A wrong secret gets the same answer as a wrong name.
fn unknown() -> Refusal {
    let hint =
        "the address is /ping/SECRET/TRIGGER, for an enabled trigger with `check_in: SECRET_NAME`";
    Error::not_found("there is no such check-in")
        .hint(hint)
        .into()
}

fn trigger_for(session: &Session, name: &str, offered: &str) -> Result<Trigger, Refusal> {
    session.sync_kinds(&[Kind::Trigger])?;
    let name = Name::parse(name).map_err(|_| unknown())?;
    let trigger = session
        .store
        .trigger(&name)?
        .ok_or_else(unknown)?
        .definition;
    let variable = match trigger.secret() {
        Some(variable) if trigger.enabled && trigger.is_check_in() => variable,
        _ => return Err(unknown()),
    };
    if is_same_secret(offered, &secret_of(session, variable, "check-in")?) {
        Ok(trigger)
    } else {
        Err(unknown())
    }
}

fn read_report(word: Option<&str>) -> Result<PingKind> {
    match word {
        None => Ok(PingKind::Success),
        Some("start") => Ok(PingKind::Start),
        Some("fail") => Ok(PingKind::Failure),
        Some("log") => Ok(PingKind::Log),
        Some(word) => word.parse().map(PingKind::Exit).map_err(|_| {
            Error::usage(format!(
                "`{word}` is not start, fail, log or an exit code from 0 to 255"
            ))
        }),
    }
}

/// Reads the option `rid`, which pairs a start with its end. Other options, such as `create`, are ignored.
fn read_rid(uri: &Uri) -> Result<Option<String>> {
    let mut options = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let Some((_, rid)) = options.find(|(name, rid)| name == "rid" && !rid.is_empty()) else {
        return Ok(None);
    };
    if rid.len() > limits::RID_BYTES {
        let limit = limits::RID_BYTES;
        return Err(Error::usage(format!(
            "`rid` is longer than the limit of {limit} bytes"
        )));
    }
    Ok(Some(rid.to_lowercase()))
}

/// Reads the body and keeps its end. A long log must not make the ping fail, and its end is where the error is.
async fn end_of(body: Body) -> Result<Vec<u8>> {
    let mut pieces = body.into_data_stream();
    let mut kept = Vec::new();
    let mut dropped = 0;
    while let Some(piece) = pieces.next().await {
        let piece = piece.map_err(|cause| Error::usage(format!("the body broke off: {cause}")))?;
        kept.extend_from_slice(&piece);
        let excess = kept.len().saturating_sub(limits::PING_BYTES);
        kept.drain(..excess);
        dropped += excess;
    }
    if dropped > 0 {
        // The cut may fall within a secret, whose rest would not be masked.
        let word_end = kept.iter().position(u8::is_ascii_whitespace);
        let start = memchr::memchr(b'\n', &kept)
            .or(word_end)
            .map_or(kept.len(), |end| end + 1);
        let notice = format!("[the first {} bytes were left out]\n", dropped + start);
        kept.splice(..start, notice.into_bytes());
    }
    Ok(kept)
}
