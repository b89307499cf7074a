//! One `tools/call`, with its progress, its questions and its cancellation.

use std::time::{Duration, Instant};

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ElicitRequest,
    InputRequest, InputRequiredResult, ProgressNotificationParam,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use tokio::sync::mpsc;

use super::client::McpCaller;
use super::confirm::{self, ConfirmationForm};
use super::shape::{self, McpDialect, RESULT_TOOL};
use super::{Server, fit, parked};
use crate::domain::{Kind, Name, Object, Status, WIRE_NAME_LENGTH};
use crate::error::{Code, Error, Result};
use crate::pipeline::{self, Frontend, Origin, OutputMode, Request, Update};
use crate::serve::view::Redactor;
use crate::stop::Stop;
use crate::workspace::{Catalog, Session, WhenBroken};

/// Clients give up on a call that stays silent for long.
const HEARTBEAT: Duration = Duration::from_secs(10);
const QUESTION_KEY: &str = "confirmation";

/// One phase of a call, which lasts until the call next needs its client.
enum CallPhase {
    /// Runs the tool with these arguments.
    Start(Object),
    /// Goes on with a parked run after a question. A question that was dismissed has no `verdict`.
    Answered {
        ticket: String,
        verdict: Option<bool>,
    },
}

struct PhaseOutcome {
    result: CallToolResult,
    question: Option<ConfirmationForm>,
    is_parked: bool,
}

struct McpCall<'a> {
    server: &'a Server,
    context: &'a RequestContext<RoleServer>,
    client: McpCaller,
    name: String,
    stop: Stop,
    /// How many reports of progress have been sent.
    reported: u32,
}

pub async fn call(
    server: &Server,
    request: CallToolRequestParams,
    context: &RequestContext<RoleServer>,
) -> Result<CallToolResponse, ErrorData> {
    // Over HTTP the request brings a stop that fires when its connection closes.
    let connection = context
        .extensions
        .get::<Parts>()
        .and_then(|parts| parts.extensions.get::<Stop>());
    let stop = connection.unwrap_or(&server.host.stop).child();
    let client = McpCaller::of(&server.mcp_options, context)?;
    let mut call = McpCall {
        server,
        context,
        client,
        name: request.name.into_owned(),
        stop,
        reported: 0,
    };

    let phase = match request.request_state {
        None => CallPhase::Start(request.arguments.unwrap_or_default()),
        Some(ticket) => {
            let answer = request
                .input_responses
                .and_then(|mut answers| answers.remove(QUESTION_KEY))
                .and_then(|answer| serde_json::from_value(answer).ok());
            CallPhase::Answered {
                ticket,
                verdict: answer.as_ref().and_then(confirm::verdict),
            }
        }
    };

    match call.complete(phase).await {
        Err(error) if error.code == Code::NotFound => {
            Err(ErrorData::invalid_params(error.message, None))
        }
        Err(error) => {
            // The error is cut, since it may quote a long argument.
            let text = pipeline::cut(
                &shape::in_words(&error.without_flags()),
                call.client.max_result,
            );
            Ok(CallToolResult::error(vec![ContentBlock::text(text)]).into())
        }
        Ok(response) => Ok(response),
    }
}

impl McpCall<'_> {
    async fn complete(&mut self, mut phase: CallPhase) -> Result<CallToolResponse> {
        loop {
            let PhaseOutcome {
                result,
                question,
                is_parked,
            } = self.drive(phase).await?;
            let Some(ConfirmationForm { form, ticket }) = question else {
                if is_parked {
                    // The client's list now has the tool that fetches the result.
                    self.server.host.definitions_version.send_modify(|_| ());
                }
                return Ok(result.into());
            };
            // From 2026-07-28 a server sends no requests: the client calls again with the answer.
            if self.client.dialect == McpDialect::AnyValue {
                let asked = [(
                    QUESTION_KEY.to_owned(),
                    InputRequest::Elicitation(ElicitRequest::new(form)),
                )];
                return Ok(CallToolResponse::InputRequired(InputRequiredResult::new(
                    Some(asked.into()),
                    Some(ticket),
                )));
            }

            let context = self.context;
            let stop = self.stop.clone();
            let asking = async {
                tokio::select! {
                    answer = context.peer.create_elicitation(form) => answer.ok(),
                    () = fired(&stop) => None,
                }
            };
            // No run reports progress while the question is open, but the heartbeat goes on.
            let (_sender, no_messages) = mpsc::unbounded_channel();
            let answer = self.attend(asking, no_messages).await;
            phase = CallPhase::Answered {
                ticket,
                verdict: answer.as_ref().and_then(confirm::verdict),
            };
        }
    }

    async fn drive(&mut self, phase: CallPhase) -> Result<PhaseOutcome> {
        let (sender, messages) = mpsc::unbounded_channel();
        let wants_progress = self.context.meta.get_progress_token().is_some();
        let listener = move |update: Update| {
            if wants_progress && let Update::Changed(run) = update {
                let _ = sender.send(format!("{}: {}", run.tool_name, run.status()));
            }
        };

        let server = self.server;
        let client = self.client.clone();
        let name = self.name.clone();
        let stop = self.stop.clone();
        let job = server.host.drive(move |session, place| {
            let frontend = Frontend {
                reading: OutputMode::Whole,
                listener: &|update| {
                    place.on_update(&update);
                    listener(update);
                },
                ..Frontend::UNATTENDED
            };
            work(session, &client, &name, phase, &stop, frontend)
        });
        self.attend(job, messages).await
    }

    /// Waits for `job`, which must end when the call's stop fires, and reports progress meanwhile.
    async fn attend<T>(
        &mut self,
        job: impl Future<Output = T>,
        mut messages: mpsc::UnboundedReceiver<String>,
    ) -> T {
        let mut job = std::pin::pin!(job);
        let start = Instant::now();
        let token = self.context.meta.get_progress_token();
        loop {
            let message = tokio::select! {
                biased;
                Some(message) = messages.recv() => message,
                outcome = &mut job => return outcome,
                () = self.context.ct.cancelled() => {
                    self.stop.cancel();
                    return job.await;
                }
                () = tokio::time::sleep(HEARTBEAT), if token.is_some() => {
                    format!("still running after {} seconds", start.elapsed().as_secs())
                }
            };
            if let Some(token) = token.clone() {
                self.reported += 1;
                let report = ProgressNotificationParam::new(token, f64::from(self.reported))
                    .with_message(message);
                let _ = self.context.peer.notify_progress(report).await;
            }
        }
    }
}

async fn fired(stop: &Stop) {
    while !stop.has_fired() {
        tokio::time::sleep(4 * crate::stop::POLL_INTERVAL).await;
    }
}

/// Does one phase of a call, on a thread where it may block.
fn work(
    session: &Session,
    client: &McpCaller,
    name: &str,
    phase: CallPhase,
    stop: &Stop,
    frontend: Frontend,
) -> Result<PhaseOutcome> {
    let catalog = match (offered(session, client, name), &phase) {
        (Err(error), CallPhase::Start(arguments))
            if error.code == Code::NotFound && name == RESULT_TOOL =>
        {
            let result = parked::result(session, client, arguments, stop)?;
            return Ok(PhaseOutcome {
                result,
                question: None,
                is_parked: false,
            });
        }
        (catalog, _) => catalog?,
    };

    let tool = catalog.root.clone();
    let is_dismissed = matches!(phase, CallPhase::Answered { verdict: None, .. });
    let run = match phase {
        CallPhase::Start(arguments) => {
            let mut origin = Origin::manual(&session.workspace);
            origin.caller.remote = Some(client.caller.clone());
            origin.caller.servers_only = client.bearer.servers_only();
            let request = Request::new(tool.name.clone(), arguments, origin);
            pipeline::prepare_with(session, catalog, request)?.run(stop, frontend)?
        }
        CallPhase::Answered { ticket, verdict } => {
            confirm::decide(session, client, &ticket, verdict, stop, frontend)?
        }
    };

    let redactor = Redactor::for_tree(session, run.cid)?;
    // A run that has done its work must not look like a failed call, which the client would repeat.
    if run.status() != Status::Completed {
        parked::refuse_withheld(&redactor, &run)?;
    }
    Ok(PhaseOutcome {
        question: if is_dismissed {
            None
        } else {
            confirm::question(session, client, &run)?
        },
        is_parked: run.status() == Status::AwaitingApproval,
        result: fit::result(session, client, &redactor, run, tool.output_schema.as_ref())?,
    })
}

/// Loads the tool that a client names. One that is not offered is refused just as one that does not exist.
fn offered(session: &Session, client: &McpCaller, wire_name: &str) -> Result<Catalog> {
    let offer = &client.offer;
    let unknown = || Error::not_found(format!("this server offers no tool named {wire_name}"));
    // A name of the greatest length may have been shortened, and then only the list of tools can resolve it.
    let known = if wire_name.len() == WIRE_NAME_LENGTH {
        session.store.definition_files(Kind::Tool)?
    } else {
        Vec::new()
    };
    let name = Name::from_wire(wire_name, known.iter().map(|(name, _)| name))
        .filter(|name| offer.allows_name(name))
        .ok_or_else(unknown)?;
    match Catalog::load(session, &name, WhenBroken::Refuse) {
        Ok(catalog) if !catalog.root.internal && offer.allows(&catalog) => Ok(catalog),
        Err(error) if error.code != Code::NotFound => {
            Err(client.bearer.without_source(error, &name))
        }
        _ => Err(unknown()),
    }
}
