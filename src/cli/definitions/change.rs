//! `enable`, `disable`, `remove` and `reset`.

use serde_json::json;

use super::target::DefinitionArgs;
use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Kind, Name};
use crate::error::{Code, Result};
use crate::workspace::builtin::Builtin;
use crate::workspace::{edit, scaffold};

pub fn set_enabled(
    context: &CliContext,
    target: &DefinitionArgs,
    enabled: bool,
) -> Result<CliExit> {
    let target = &target.nearest(context)?;
    let located = target.find(&context.root()?)?;
    let kind = located.reading.kind;
    let document = &located.reading.document;
    let text = edit::with_enabled(located.text_to_edit()?, enabled)
        .map_err(|error| error.within(&document.file))?;
    let changed = text != document.text;
    if changed {
        located.replace(&text)?;
    }
    // The graph must see a trigger go off, or it would later catch up on the slots in between.
    context.synced()?;
    let result = json!({"kind": kind, "name": target.name, "file": document.file, "enabled": enabled, "changed": changed});
    let verb = if changed { "is now" } else { "was already" };
    let state = if enabled { "enabled" } else { "disabled" };
    context.present(&result, |_| {
        out::line(format_args!("the {kind} {} {verb} {state}", target.name))
    })
}

pub fn remove(context: &CliContext, target: &DefinitionArgs) -> Result<CliExit> {
    let session = context.synced()?;
    let target = &target.nearest(context)?;
    let name = &target.name;
    let located = target.find(&session.workspace.root)?;
    let kind = located.reading.kind;
    let file = &located.reading.document.file;
    let users = match kind {
        Kind::Tool => [
            session.store.callers_of(name)?,
            session.store.triggers_of(name)?,
        ]
        .concat(),
        Kind::Trigger => Vec::new(),
    };
    let copy = edit::keep_copy(&session.workspace, &located.path)?;
    located.remove()?;
    session.sync()?;
    if !users.is_empty() {
        let users: Vec<&str> = users.iter().map(Name::as_str).collect();
        out::warning(&format!(
            "these still name {name}, and cannot run until they are changed: {}",
            users.join(", ")
        ));
    }
    context.present(
        &json!({"kind": kind, "name": name, "file": file, "copy": copy, "still_named_by": users}),
        |_| {
            out::line(safe(&format!(
                "removed the {kind} {name}; a copy of {file} is at {}",
                copy.display()
            )));
        },
    )
}

pub fn reset(context: &CliContext, target: &DefinitionArgs) -> Result<CliExit> {
    let workspace = context.workspace()?;
    let name = &target.name;
    let template = Builtin::named(target.kinds(), name)?;
    let (file, copy) = match target.of_kind(template.kind()).find(&workspace.root) {
        Ok(located) => {
            let text = template.copy_replacing(&located.reading)?;
            let copy = if text == located.reading.document.text {
                None
            } else {
                Some(edit::keep_copy(&workspace, &located.path)?)
            };
            located.replace(&text)?;
            (located.reading.document.file, copy)
        }
        Err(error) if error.code == Code::NotFound => {
            (template.file(), scaffold::restore(&workspace, template)?)
        }
        Err(error) => return Err(error),
    };
    context.present(
        &json!({"kind": template.kind(), "name": name, "file": file, "copy": copy}),
        |_| {
            let kept = match &copy {
                Some(copy) => format!("; your version is at {}", copy.display()),
                None => String::new(),
            };
            out::line(safe(&format!(
                "{file} is the built-in {name}, version {}{kept}",
                template.version()
            )));
        },
    )
}
