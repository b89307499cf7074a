//! `--show-prompt`: runs a model tool as far as its first request, to show that. Only calls that read are made, and no
//! record is kept.

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;

use super::cleanup::WorkResult;
use super::executor::{Calls, Executor, Outcome};
use super::frontend::Frontend;
use super::gate::{self, Permit};
use super::modes::Modes;
use super::record::Ownership;
use super::start::Prepared;
use super::task::Halt;
use crate::domain::{Approval, Flow, Message, Name, Reply, Risk, Tool};
use crate::error::{Code, Error, Result};
use crate::llm::{self, Model, ModelBackend, ModelCaller, ModelFailure, ModelRequest, ToolSpec};
use crate::stop::Stop;

/// The first request that a tool would send to its model, with secrets masked as they would be.
#[derive(Debug, Serialize)]
pub struct FirstRequest {
    pub tool_name: String,
    /// These three are null while no model is chosen.
    pub model: Option<String>,
    pub base_url: Option<String>,
    pub body: Option<Value>,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    /// The tools that the model may call, and so learn more from.
    pub can_call: Vec<CallableTool>,
    /// Calls that were left out, as they do more than read. A notice stands in for each one's output.
    pub not_run: Vec<Name>,
}

#[derive(Debug, Clone, Serialize)]
pub struct CallableTool {
    pub tool_name: Name,
    /// The highest risk of the tool and of all that it can call.
    pub risk: Risk,
}

/// Replaces both the executor and the model, to catch the first request.
struct PromptPreview {
    model: Option<Model>,
    not_run: Mutex<Vec<Name>>,
    /// The first request, or why there is none.
    first: Mutex<Option<Result<FirstRequest>>>,
}

impl Prepared<'_> {
    pub fn first_request(self, stop: &Stop, frontend: Frontend) -> Result<FirstRequest> {
        let session = self.session;
        let root = self.catalog.root.clone();
        let origin = &self.request.origin;
        if !root.uses_model() {
            return Err(Error::usage(format!(
                "{} has no prompt: its mode is {}",
                root.name,
                root.mode()
            ))
            .hint("--dry-run shows what it would run"));
        }

        let workspace = &session.workspace;
        gate::check_needs(
            &session.workspace_to_inspect(&self.catalog, &origin.options.vars),
            &self.catalog,
            &root,
        )?;
        let model = if origin.lacks_model(workspace) {
            None
        } else {
            Some(origin.model_for(workspace, &root)?)
        };

        let callable = |tool: &Tool| CallableTool {
            tool_name: tool.name.clone(),
            risk: self
                .catalog
                .reachable_from(tool)
                .values()
                .map(|reached| reached.highest_own_risk())
                .fold(tool.risk, Risk::max),
        };
        let mut can_call: Vec<CallableTool> = self.catalog.tools().map(callable).collect();

        // A call that will not be made needs no approval, and the notice in its place need not fit its schema.
        let catalog = self.catalog.with_each(|tool| {
            // Otherwise work that is left out would be remembered as up to date.
            tool.flow.sources = Default::default();
            tool.flow.generates = Default::default();
            if !may_run(tool) && workspace.settings.approval_of(tool) != Approval::Never {
                tool.approval = Some(Approval::Automatic);
                tool.retry = None;
                tool.flow = Flow::default();
                if tool.name != root.name {
                    tool.produces = None;
                    tool.output_schema = None;
                }
            }
        });

        let preview = PromptPreview {
            model,
            not_run: Mutex::default(),
            first: Mutex::default(),
        };
        let claim = session.store.new_claim()?;
        let prepared = Prepared { catalog, ..self }.answered_by(&preview);
        let run = prepared.run_with(&preview, Ownership::Attended(claim.owner), stop, frontend)?;
        session.store.discard_tree(run.cid)?;
        stop.check()?;

        let refused =
            || Err(Error::denied(run.error().unwrap_or_default()).maybe_hint(run.hint.clone()));
        let first = preview.first.into_inner().unwrap_or_else(refused)?;
        can_call.retain(|callable| {
            first
                .tools
                .iter()
                .any(|offer| offer.name == callable.tool_name.to_wire())
        });
        Ok(FirstRequest {
            can_call,
            not_run: preview.not_run.into_inner(),
            ..first
        })
    }
}

fn may_run(call: &Tool) -> bool {
    call.risk.only_reads() && !call.uses_model()
}

impl Executor for PromptPreview {
    fn execute(&self, permit: &mut Permit, calls: &mut dyn Calls) -> Result<Outcome, Halt> {
        let tool = permit.tool();
        if permit.is_root() {
            let why_not = match Modes.execute(permit, calls) {
                Err(Halt::Parked(_)) => {
                    Error::denied("a call that the prompt needs must be approved")
                        .hint("add --yes, or run this in a terminal")
                }
                Ok(_) => Error::failed(format!(
                    "{} has nothing to do, so it would send nothing",
                    tool.name
                )),
                Err(Halt::Failed(error)) => permit.mask().error(error).within(&tool.name),
            };
            self.first.lock().get_or_insert(Err(why_not));
            return Err(stop_run().into());
        }
        if may_run(tool) {
            return Modes.execute(permit, calls);
        }
        self.not_run.lock().push(tool.name.clone());
        Ok(Outcome::Output(
            format!("[the output of {}, which was not run]", tool.name).into(),
        ))
    }

    fn clean_up(
        &self,
        permit: &Permit,
        work: &WorkResult,
        calls: &mut dyn Calls,
    ) -> Result<(), Halt> {
        Modes.clean_up(permit, work, calls)
    }
}

impl ModelBackend for PromptPreview {
    fn reply(&self, request: ModelRequest, _: &mut ModelCaller) -> Result<Reply, ModelFailure> {
        let without_native = |message: &Message| match message.clone() {
            Message::Assistant(reply) => Message::Assistant(Reply {
                native: Value::Null,
                ..reply
            }),
            other => other,
        };
        *self.first.lock() = Some(Ok(FirstRequest {
            tool_name: request.asker.to_owned(),
            model: self.model.as_ref().map(Model::to_string),
            base_url: self.model.as_ref().map(Model::address),
            body: self
                .model
                .as_ref()
                .map(|model| llm::first_body(model, request)),
            messages: request.messages.iter().map(without_native).collect(),
            tools: request.tools.to_vec(),
            can_call: Vec::new(),
            not_run: Vec::new(),
        }));
        Err(stop_run().into())
    }
}

/// Ends the run as cancelled, since a cancelled run fires no event.
fn stop_run() -> Error {
    Error::new(Code::Cancelled, "only its prompt was wanted")
}
