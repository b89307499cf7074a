//! What the tools of `mode: ops` do. Each calls the code of the API's route, as the caller of its tree.

mod log;
mod proposal;
mod shorten;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::proposal::Proposal;
use self::shorten::shortened;
use super::api::{edit, history};
use super::view::{Redactor, Visibility};
use super::{Bearer, OfferedTools};
use crate::domain::{Kind, Name, Object, Operation, TokenScope, suggest};
use crate::error::{Error, Result};
use crate::journal;
use crate::schedule::status::Overview;
use crate::workspace::editor_schema::{self, SchemaSubject};
use crate::workspace::validate::Files;
use crate::workspace::{CallersLimits, OperationResult, Operations, Session, Workspace};

/// Opens a session that can run every kind of tool.
pub fn open_session(workspace: Workspace) -> Result<Session> {
    Ok(journal::open_session(workspace)?.with_operations(&ApiOperations))
}

struct ApiOperations;

#[derive(Deserialize)]
struct RunParams {
    /// A run's id, or a tool's name for its latest run.
    run_id: String,
    other: Option<String>,
}

#[derive(Deserialize)]
struct DefinitionParams {
    kind: Option<Kind>,
    name: Name,
    text: Option<String>,
    etag: Option<String>,
}

#[derive(Deserialize)]
struct SchemaParams {
    subject: Option<SchemaSubject>,
    field: Option<String>,
}

impl Operations for ApiOperations {
    fn perform(
        &self,
        session: &Session,
        operation: Operation,
        input: &Object,
        caller: CallersLimits,
    ) -> Result<OperationResult> {
        let bearer = bearer_of(session, caller)?;
        let redactor = Redactor::new(session)?.within(bearer.visibility()?);
        check_may_read(session, &bearer, operation, input)?;
        let store = &session.store;
        let visibility = &redactor.visibility;
        let find = |id: &str| visibility.check_run(store, id, store.find_run_or_latest(id));

        let output = match operation {
            Operation::Status => shortened(json!(redactor.overview(Overview::of(session)?)?)),
            Operation::History => shortened(json!(history::listed(
                session,
                &redactor,
                arguments(input)?
            )?)),
            Operation::Run => {
                let RunParams { run_id, .. } = arguments(input)?;
                shortened(json!(history::detail(session, &redactor, find(&run_id)?)?))
            }
            Operation::Log => {
                let RunParams { run_id, .. } = arguments(input)?;
                log::read(session, &redactor, find(&run_id)?, arguments(input)?)?
            }
            Operation::Diff => {
                let RunParams { run_id, other } = arguments(input)?;
                let diff = history::compared(session, &redactor, &run_id, other.as_deref())?;
                shortened(json!(diff))
            }
            Operation::Source => {
                let params: DefinitionParams = arguments(input)?;
                visibility.check_definition(session, params.kind(), &params.name)?;
                edit::source_of(session, params.kind(), &params.name)?
            }
            Operation::Schema => schema(arguments(input)?)?,
            Operation::Validate => validate(session, visibility, input)?,
            Operation::Write => proposal::write(session, visibility, arguments(input)?)?,
        };
        Ok(OperationResult {
            output,
            trees: redactor.into_shown(),
        })
    }

    fn review(&self, session: &Session, input: &Object, caller: CallersLimits) -> Result<String> {
        let bearer = bearer_of(session, caller)?;
        check_may_read(session, &bearer, Operation::Write, input)?;
        Ok(Proposal::checked(session, &bearer.visibility()?, arguments(input)?)?.difference())
    }
}

impl DefinitionParams {
    fn kind(&self) -> Kind {
        self.kind.unwrap_or(Kind::Tool)
    }
}

/// The caller who started the tree, with the limits that they have now.
fn bearer_of(session: &Session, caller: CallersLimits) -> Result<Bearer> {
    let servers_offer = OfferedTools::new(caller.servers_only, None)?;
    let Some(id) = caller.token_id else {
        return Ok(Bearer::new(None, &servers_offer, false));
    };
    let tokens = session.store.tokens()?;
    let Some(token) = tokens.into_iter().find(|token| token.id == id) else {
        return Err(Error::denied("the token that started this run was revoked"));
    };
    Ok(Bearer::new(Some(token), &servers_offer, false))
}

fn check_may_read(
    session: &Session,
    bearer: &Bearer,
    operation: Operation,
    input: &Object,
) -> Result<()> {
    if bearer.may(TokenScope::Read) || operation == Operation::Schema {
        return Ok(());
    }
    if matches!(operation, Operation::Run | Operation::Log)
        && let Some(Value::String(id)) = input.get("run_id")
        && bearer.own_run(&session.store, id)?.is_some()
    {
        return Ok(());
    }
    Err(bearer.refusal("read the history or the definitions: it lacks the scope `read`"))
}

fn arguments<T: DeserializeOwned>(input: &Object) -> Result<T> {
    let mut given = input.clone();
    given.retain(|_, value| !value.is_null());
    serde_json::from_value(given.into()).map_err(|cause| Error::invalid_input(cause.to_string()))
}

fn schema(SchemaParams { subject, field }: SchemaParams) -> Result<Value> {
    let subject = subject.unwrap_or(SchemaSubject::Tool);
    let mut schema = editor_schema::of(subject);
    let Some(field) = field else {
        // With the fields of every step in full, a tool's schema is more than a model is shown.
        for property in schema["properties"]
            .as_object_mut()
            .into_iter()
            .flat_map(Object::values_mut)
        {
            if property.to_string().contains("\"properties\"") {
                *property = json!({"description": property["description"], "$comment": "give this name as `field` for its parts"});
            }
        }
        return Ok(schema);
    };

    let known = schema["properties"]
        .as_object()
        .into_iter()
        .flat_map(Object::keys);
    let hint = suggest::did_you_mean(&field, known.map(String::as_str));
    let missing =
        || Error::invalid_input(format!("a {subject} has no field `{field}`")).maybe_hint(hint);
    schema["properties"]
        .get(&field)
        .cloned()
        .ok_or_else(missing)
}

fn validate(session: &Session, visibility: &Visibility, input: &Object) -> Result<Value> {
    let is_given = |name| input.get(name).is_some_and(|value| !value.is_null());
    let problems = if is_given("name") || is_given("text") {
        Proposal::new(session, visibility, arguments(input)?)?.problems
    } else if visibility.is_unrestricted() {
        let files = Files::of(session)?;
        files
            .check(
                &session.workspace.surroundings,
                journal::Journal::schema,
                |_| true,
            )?
            .problems
    } else {
        return Err(
            Error::denied("--only leaves only some of the tools in sight")
                .hint("give the `name` of one"),
        );
    };
    Ok(json!({"valid": !problems.iter().any(|problem| problem.is_error()), "problems": problems}))
}
