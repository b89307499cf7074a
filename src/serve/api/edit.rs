//! Reading and writing the files of tools and triggers. Whoever may write one can run anything.

use std::sync::{Arc, Mutex, PoisonError};

use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use axum::routing::{get, post, put};
use axum::{Extension, Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::draft::{FileDraft, Review, line_at, only_definition};
use super::extract::{PathName, QueryOptions, TextBody, too_large};
use super::{ApiResult, HostState, echo, respond};
use crate::domain::{Kind, Name, Object, Problem};
use crate::error::{Error, Result};
use crate::serve::WorkspaceHost;
use crate::serve::refusal::Refusal;
use crate::workspace::Session;
use crate::workspace::edit::{self, LocatedDefinition};
use crate::workspace::read::read_definitions;
use crate::workspace::validate::Files;
use crate::{limits, text, yaml};

/// Held from reading the files until the write, so that two requests cannot both pass the checks.
pub static EDITING: Mutex<()> = Mutex::new(());

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EditOptions {
    /// Check, and write nothing.
    #[serde(default)]
    dry_run: bool,
    /// Go ahead although other definitions would break.
    #[serde(default)]
    force: bool,
}

pub fn router(kind: Kind, allows_edits: bool) -> Router<Arc<WorkspaceHost>> {
    let guard = move |request: Request, next: Next| async move {
        let error = Error::denied("this server does not change definitions")
            .hint("start it with --allow-edit");
        if allows_edits {
            Ok(next.run(request).await)
        } else {
            Err(Refusal::from(error))
        }
    };
    let change = put(replace)
        .patch(patch)
        .delete(remove)
        .route_layer(middleware::from_fn(guard));
    Router::new()
        .route(
            &format!("/{kind}s"),
            post(create).route_layer(middleware::from_fn(guard)),
        )
        .route(&format!("/{kind}s/{{name}}"), change.clone())
        .route(&format!("/{kind}s/{{name}}/"), change)
        .route(&format!("/{kind}s/{{name}}/source"), get(source))
        .layer(Extension(kind))
}

async fn source(
    State(host): HostState,
    Extension(kind): Extension<Kind>,
    PathName(name): PathName,
) -> ApiResult {
    respond(&host, move |session| source_of(session, kind, &name)).await
}

pub fn source_of(session: &Session, kind: Kind, name: &Name) -> Result<Value> {
    let located = locate(session, &Files::of(session)?, kind, name)?;
    let document = &located.reading.document;
    Ok(json!({
        "name": name, "file": document.file, "text": document.text, "etag": etag(&document.text),
        "line": line_at(&located.file_with(&document.text), document.range.start),
    }))
}

async fn create(
    State(host): HostState,
    Extension(kind): Extension<Kind>,
    QueryOptions(options): QueryOptions<EditOptions>,
    body: TextBody,
) -> ApiResult {
    let text = as_yaml(body)?;
    // No file has this name, so the definition must bring its own.
    let reading = only_definition(
        kind,
        read_definitions(kind, &format!("{}/(new)", kind.folder()), &text),
    )?;
    let Some(name) = reading.name else {
        let error = Error::broken(format!("a new {kind} needs a valid `name`"));
        return Err(Refusal::from(error).with_problems(reading.problems));
    };
    exclusively(&host, move |session, files| {
        add(session, files, kind, &name, text, &options)
    })
    .await
}

/// Writes a definition to a new file of its own.
fn add(
    session: &Session,
    files: Files,
    kind: Kind,
    name: &Name,
    text: String,
    options: &EditOptions,
) -> ApiResult {
    let root = &session.workspace.root;
    let draft = FileDraft::adding(root, &files, kind, name, text).map_err(Refusal::conflict)?;
    let write = || text::write_atomically(&root.join(&draft.file), &draft.text);
    let review = draft.review(files, &session.workspace.surroundings)?;
    let reply = apply(session, name, &draft, review, options, &write)?;
    Ok(if options.dry_run {
        reply
    } else {
        (StatusCode::CREATED, reply).into_response()
    })
}

async fn replace(
    State(host): HostState,
    Extension(kind): Extension<Kind>,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<EditOptions>,
    headers: HeaderMap,
    body: TextBody,
) -> ApiResult {
    let echoed = body.object().ok().filter(echo::is_echo);
    exclusively(&host, move |session, files| {
        if headers
            .get(header::IF_NONE_MATCH)
            .is_some_and(|tag| tag == "*")
        {
            return add(session, files, kind, &name, as_yaml(body)?, &options);
        }
        let located = locate(session, &files, kind, &name)?;
        let text = match echoed {
            Some(fields) => within_limit(echo::text(session, &name, &located.reading, fields)?)?,
            None if body.is_json => {
                let old = &located.reading.document.text;
                within_limit(yaml::edit::with_all_fields(old, &body.object()?)?)?
            }
            None => as_yaml(body)?,
        };
        check_unchanged(&headers, &located)?;
        rewrite(session, files, &name, &located, &text, &options)
    })
    .await
}

async fn patch(
    State(host): HostState,
    Extension(kind): Extension<Kind>,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<EditOptions>,
    headers: HeaderMap,
    body: TextBody,
) -> ApiResult {
    let changes = as_fields(&body)?;
    exclusively(&host, move |session, files| {
        let located = locate(session, &files, kind, &name)?;
        check_unchanged(&headers, &located)?;
        let patched = yaml::edit::with_patch(located.text_to_edit()?, &changes)?;
        let text = within_limit(patched)?;
        rewrite(session, files, &name, &located, &text, &options)
    })
    .await
}

fn rewrite(
    session: &Session,
    files: Files,
    name: &Name,
    located: &LocatedDefinition,
    text: &str,
    options: &EditOptions,
) -> ApiResult {
    let draft = FileDraft::replacing(&files, located, name, text)?;
    let write = || {
        edit::keep_copy(&session.workspace, &located.path)?;
        located.replace(text)
    };
    let review = draft.review(files, &session.workspace.surroundings)?;
    apply(session, name, &draft, review, options, &write)
}

/// Fails if the request has an `If-Match` that is not the definition's etag.
fn check_unchanged(headers: &HeaderMap, located: &LocatedDefinition) -> Result<(), Refusal> {
    let document = &located.reading.document;
    let current = etag(&document.text);
    let mut tags = headers
        .get_all(header::IF_MATCH)
        .iter()
        .flat_map(|list| list.to_str().unwrap_or_default().split(','));
    if !headers.contains_key(header::IF_MATCH)
        || tags.any(|tag| tag.trim() == "*" || tag.trim() == current)
    {
        return Ok(());
    }
    Err(Refusal::stale(&document.file))
}

async fn remove(
    State(host): HostState,
    Extension(kind): Extension<Kind>,
    PathName(name): PathName,
    QueryOptions(options): QueryOptions<EditOptions>,
    headers: HeaderMap,
) -> ApiResult {
    exclusively(&host, move |session, files| {
        let located = locate(session, &files, kind, &name)?;
        check_unchanged(&headers, &located)?;
        let draft = FileDraft {
            kind,
            file: located.reading.document.file.clone(),
            text: located.file_with(""),
            start: None,
        };
        let write = || {
            edit::keep_copy(&session.workspace, &located.path)?;
            located.remove()
        };
        let review = draft.review(files, &session.workspace.surroundings)?;
        apply(session, &name, &draft, review, &options, &write)
    })
    .await
}

/// Runs `work` on the files as they are now, while no other request edits them.
async fn exclusively(
    host: &Arc<WorkspaceHost>,
    work: impl FnOnce(&Session, Files) -> ApiResult + Send + 'static,
) -> ApiResult {
    host.ask(|session| {
        let _alone = EDITING.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(work(session, Files::of(session)?))
    })
    .await?
}

/// Calls `write`, unless the review forbids it or this is a dry run, and answers with the problems.
fn apply(
    session: &Session,
    name: &Name,
    draft: &FileDraft,
    Review { own, caused }: Review,
    options: &EditOptions,
    write: &dyn Fn() -> Result<()>,
) -> ApiResult {
    let is_broken = own.iter().any(Problem::is_error);
    let breaks_others = !caused.is_empty();
    let problems = [own, caused].concat();
    if is_broken {
        let error = Error::broken(format!(
            "the {} {name} has errors, and was not saved",
            draft.kind
        ));
        return Err(Refusal::from(error).with_problems(problems));
    }
    if breaks_others && !options.force {
        let error = Error::usage("this would break other definitions")
            .hint("change those first, or add ?force=true");
        return Err(Refusal::conflict(error).with_problems(problems));
    }

    if !options.dry_run {
        write()?;
        session.sync()?;
    }
    Ok(
        Json(json!({"kind": draft.kind, "name": name, "file": draft.file, "problems": problems}))
            .into_response(),
    )
}

/// Finds a definition in the files and not in the graph, so that one which was never good can be mended.
pub fn locate(
    session: &Session,
    files: &Files,
    kind: Kind,
    name: &Name,
) -> Result<LocatedDefinition> {
    match files
        .defined()
        .into_iter()
        .find(|defined| defined.kind == kind && defined.name == *name)
    {
        Some(defined) => {
            LocatedDefinition::open(&session.workspace.root, kind, name, &defined.file)
        }
        None => Err(session.unknown(kind, name)?),
    }
}

/// The body as YAML. One that is YAML already is kept as it was written, comments and all.
fn as_yaml(body: TextBody) -> Result<String, Refusal> {
    within_limit(if body.is_json {
        yaml::to_string(&body.object()?)?
    } else {
        body.text
    })
}

/// The body as a patch. Each field costs a reading of the definition, so their number is limited.
fn as_fields(body: &TextBody) -> Result<Object, Refusal> {
    fn count(fields: &Object) -> usize {
        fields
            .values()
            .map(|value| 1 + value.as_object().map_or(0, count))
            .sum()
    }
    let text = within_limit(body.text.clone())?;
    let fields = if body.is_json {
        body.object()?
    } else {
        let root = yaml::Document::whole("the body", &text).parse_strictly();
        let fields = root
            .map_err(|problem| Error::usage(problem.to_string()))?
            .to_json_as_typed();
        fields
            .as_object()
            .cloned()
            .ok_or_else(|| Error::usage("the body must be a map of fields"))?
    };
    if count(&fields) > limits::PATCH_FIELDS {
        let error = Error::usage(format!(
            "a patch has at most {} fields",
            limits::PATCH_FIELDS
        ));
        return Err(error.hint("send the whole definition with PUT").into());
    }
    Ok(fields)
}

fn within_limit(text: String) -> Result<String, Refusal> {
    if text.len() > limits::FILE_BYTES {
        Err(too_large(limits::FILE_BYTES))
    } else {
        Ok(text)
    }
}

pub fn etag(text: &str) -> String {
    format!("\"{}\"", text::digest(text))
}
