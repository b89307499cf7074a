//! One `tools/call`, with its progress and its cancellation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::request::Parts;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ProgressNotificationParam};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use tokio::sync::mpsc;

use super::shape::{self, Dialect};
use super::{Offer, Server};
use crate::domain::{Kind, Name, WIRE_NAME_LENGTH};
use crate::error::{Code, Error, Result};
use crate::pipeline::{self, Door, Origin, Reading, Request, Update};
use crate::stop::Stop;
use crate::workspace::{Catalog, Session, WhenBroken};

/// Clients give up on a call that stays silent for long.
const HEARTBEAT: Duration = Duration::from_secs(10);

pub async fn call(
    server: &Server,
    request: CallToolRequestParams,
    context: RequestContext<RoleServer>,
) -> Result<CallToolResult, ErrorData> {
    // Over HTTP the request brings a stop that fires when its connection closes.
    let connection = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Stop>());
    let stop = connection.unwrap_or(&server.host.stop).child();
    let (token, (sender, mut messages)) = (context.meta.get_progress_token(), mpsc::unbounded_channel());
    let progress = token.is_some().then_some(sender);
    let listener = move |update: Update| {
        if let (Some(messages), Update::Changed(run)) = (&progress, update) {
            drop(messages.send(format!("{}: {}", run.tool_name, run.status)));
        }
    };
    let (offer, dialect, job_stop) = (Arc::clone(&server.offer), Dialect::of(&context), stop.clone());
    let mut job = std::pin::pin!(server.host.drive(move |session| {
        let catalog = offered(session, &offer, &request.name)?;
        let (tool, origin) = (Arc::clone(&catalog.root), Origin::manual(&session.workspace));
        let request = Request::new(tool.name.clone(), request.arguments.unwrap_or_default(), origin);
        let door = Door { reading: Reading::Whole, listener: &listener, ..Door::UNATTENDED };
        let run = pipeline::prepare_with(session, catalog, request)?.run(&job_stop, door)?;
        Ok(dialect.result(&tool, run, &session.workspace.root))
    }));

    let (start, mut reported) = (Instant::now(), 0);
    let outcome = loop {
        let message = tokio::select! {
            biased;
            Some(message) = messages.recv() => message,
            outcome = &mut job => break outcome,
            () = context.ct.cancelled() => {
                stop.cancel();
                break job.await;
            }
            () = tokio::time::sleep(HEARTBEAT), if token.is_some() => {
                format!("still running after {} seconds", start.elapsed().as_secs())
            }
        };
        if let Some(token) = token.clone() {
            reported += 1;
            let report = ProgressNotificationParam::new(token, f64::from(reported)).with_message(message);
            drop(context.peer.notify_progress(report).await);
        }
    };
    match outcome {
        Err(error) if error.code == Code::NotFound => Err(ErrorData::invalid_params(error.message, None)),
        Err(error) => {
            Ok(CallToolResult::error(vec![ContentBlock::text(shape::in_words(&error.without_flags()))]))
        }
        Ok(result) => Ok(result),
    }
}

/// A tool that is kept from the client is refused just as one that does not exist.
fn offered(session: &Session, offer: &Offer, wire_name: &str) -> Result<Catalog> {
    let unknown = || Error::not_found(format!("this server offers no tool named {wire_name}"));
    let known =
        if wire_name.len() == WIRE_NAME_LENGTH { session.store.homes(Kind::Tool)? } else { Vec::new() };
    let name = Name::from_wire(wire_name, known.iter().map(|(name, _)| name));
    let name = name.filter(|name| offer.takes_name(name)).ok_or_else(unknown)?;
    match Catalog::load(session, &name, WhenBroken::Refuse) {
        Ok(catalog) if !catalog.root.internal && offer.takes_risk(catalog.highest_risk()) => Ok(catalog),
        Err(error) if error.code != Code::NotFound => Err(error),
        _ => Err(unknown()),
    }
}
