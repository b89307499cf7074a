//! A run as a tool result, and the output schema that goes with it.

use std::path::Path;

use rmcp::model::{CallToolResult, ContentBlock, MetaObject, ProtocolVersion};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};
use serde_json::{Value, json};

use crate::domain::{Object, Status, Tool, plain_text};
use crate::error::{Code, Error};
use crate::serve::view::RunView;

const WRAPPER_KEY: &str = "result";
/// The name of the server's own tool, which fetches a parked call's result. A user's tool of this name wins.
pub const RESULT_TOOL: &str = "parked-result";
pub const WAS_CUT: &str =
    "The output was long, and this is only the start and the end that the history keeps.";

/// What a client's protocol version allows as structured content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum McpDialect {
    /// Protocols before 2026-07-28 allow only an object, so any other value is wrapped in one.
    ObjectsOnly,
    AnyValue,
}

impl McpDialect {
    pub fn of(context: &RequestContext<RoleServer>) -> Self {
        let is_new =
            |version: ProtocolVersion| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str();
        if context.protocol_version().is_some_and(is_new) {
            Self::AnyValue
        } else {
            Self::ObjectsOnly
        }
    }

    fn wraps(self, schema: &Value) -> bool {
        self == Self::ObjectsOnly && schema["type"] != "object"
    }

    pub fn output_schema(self, tool: &Tool) -> Option<Object> {
        let mut schema = tool.output_schema.clone()?;
        if self.wraps(&schema) {
            move_references(&mut schema);
            schema = json!({"type": "object", "properties": {WRAPPER_KEY: schema}, "required": [WRAPPER_KEY]});
        }
        if let Value::Object(schema) = schema {
            Some(schema)
        } else {
            None
        }
    }

    pub fn result(
        self,
        output_schema: Option<&Value>,
        run: RunView,
        workspace: &Path,
    ) -> CallToolResult {
        let meta = [
            ("run_id".into(), json!(run.run_id)),
            ("status".into(), json!(run.status)),
        ];
        let output = run.output.clone().unwrap_or_default();
        let mut result = match run.status {
            Status::Completed if let Some(why) = run.withheld => {
                let text = format!("{} has completed, and its result is {why}", run.tool_name);
                let content = vec![ContentBlock::text(text)];
                match output_schema {
                    Some(_) => CallToolResult::error(content),
                    None => CallToolResult::success(content),
                }
            }
            Status::Completed => {
                CallToolResult::success(vec![ContentBlock::text(plain_text(&output))])
            }
            // Clients throw away a success that lacks the output which its schema promises.
            Status::Skipped if output_schema.is_none() => {
                CallToolResult::success(vec![ContentBlock::text(explain(&run, workspace))])
            }
            _ => CallToolResult::error(vec![ContentBlock::text(explain(&run, workspace))]),
        };

        result.structured_content = match output_schema {
            _ if run.status != Status::Completed || run.withheld.is_some() => None,
            Some(schema) if self.wraps(schema) => Some(json!({WRAPPER_KEY: output})),
            Some(_) => Some(output),
            None if output.is_object() => Some(output),
            None => None,
        };
        result.with_meta(Some(MetaObject(meta.into_iter().collect())))
    }
}

/// Keeps a schema's pointers into itself true once it is wrapped.
fn move_references(schema: &mut Value) {
    match schema {
        Value::Object(keywords) if keywords.get("$id").is_some_and(Value::is_string) => {}
        Value::Object(keywords) => {
            for (keyword, value) in keywords {
                let pointer = value.as_str().and_then(|text| text.strip_prefix('#'));
                let is_local = |pointer: &str| pointer.is_empty() || pointer.starts_with('/');
                match pointer {
                    Some(pointer) if keyword == "$ref" && is_local(pointer) => {
                        *value = format!("#/properties/{WRAPPER_KEY}{pointer}").into()
                    }
                    _ => move_references(value),
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(move_references),
        _ => {}
    }
}

/// Tells a model why a run has not completed, and what to do.
fn explain(run: &RunView, workspace: &Path) -> String {
    let name = &run.tool_name;
    let id = run.run_id.short();
    let headline = match run.status {
        Status::Skipped => return format!("{name} was skipped: there was nothing to do"),
        Status::AwaitingApproval => format!(
            "{name} is awaiting approval (run {id}). It goes on by itself once the user approves it, in the \
             workspace {}. Do not call it again: `{RESULT_TOOL}` with the run_id {} then gives the result.",
            workspace.display(),
            run.run_id
        ),
        Status::Queued | Status::Running => {
            return format!("{name} is {} (run {id}): ask again later", run.status);
        }
        status => format!(
            "{name}: {status} (run {id}): {}",
            run.error.as_deref().unwrap_or_default()
        ),
    };

    let mut lines = vec![headline];
    if let Some(hint) = &run.hint {
        lines.push(format!("hint: {hint}"));
    }
    if let Some(output) = &run.output
        && !output.is_null()
        && output != ""
    {
        lines.push(format!("output:\n{}", plain_text(output)));
    }
    lines.join("\n")
}

pub fn in_words(error: &Error) -> String {
    match &error.hint {
        Some(hint) => format!("{error}\nhint: {hint}"),
        None => error.to_string(),
    }
}

/// An error as a JSON-RPC error. This is for requests other than calls, whose results cannot hold one.
pub fn as_fault(error: Error) -> ErrorData {
    match error.code {
        Code::NotFound => ErrorData::resource_not_found(error.message, None),
        Code::Usage => ErrorData::invalid_params(error.message, None),
        _ => ErrorData::internal_error(in_words(&error), None),
    }
}
