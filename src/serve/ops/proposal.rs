//! A definition's new text, as `ops.validate` checks it and `ops.write` saves it.

use std::sync::PoisonError;

use serde_json::{Value, json};
use similar::TextDiff;

use super::DefinitionParams;
use crate::domain::{Definition, Name, Problem};
use crate::error::{Code, Error, Result};
use crate::serve::api::draft::{FileDraft, Review, only_definition};
use crate::serve::api::edit::{EDITING, etag, locate};
use crate::serve::view::Visibility;
use crate::workspace::Session;
use crate::workspace::edit::{self, LocatedDefinition};
use crate::workspace::validate::Files;
use crate::{limits, text};

/// How masking begins its stand-in for a secret.
const LABEL: &str = "[secret:";

pub struct Proposal {
    name: Name,
    text: String,
    /// Absent for a new definition.
    located: Option<LocatedDefinition>,
    draft: FileDraft,
    /// The definition's own problems, and the errors that it would bring to other definitions.
    pub problems: Vec<Problem>,
}

impl Proposal {
    /// Without a `text`, the proposal is the definition as it stands.
    pub fn new(
        session: &Session,
        visibility: &Visibility,
        params: DefinitionParams,
    ) -> Result<Self> {
        let kind = params.kind();
        let name = params.name;
        let workspace = &session.workspace;
        let files = Files::of(session)?;
        let located = match locate(session, &files, kind, &name) {
            Err(error) if error.code == Code::NotFound && params.text.is_some() => None,
            Err(_) if params.text.is_some() && files.is_bare_task(kind, &name) => {
                visibility.check_definition(session, kind, &name)?;
                None
            }
            located => {
                visibility.check_definition(session, kind, &name)?;
                Some(located?)
            }
        };

        let current = located
            .as_ref()
            .map(|located| located.reading.document.text.clone());
        let had_final_newline = current
            .as_ref()
            .is_none_or(|text| text.is_empty() || text.ends_with('\n'));
        let mut text = text::decode(params.text.or(current).unwrap_or_default().as_bytes())?;
        if text.len() > limits::FILE_BYTES {
            let limit = limits::in_words(limits::FILE_BYTES);
            return Err(Error::invalid_input(format!(
                "`text` is larger than the limit of {limit}"
            )));
        }
        if had_final_newline && !text.ends_with('\n') {
            text.push('\n');
        }

        let draft = match &located {
            Some(located) => FileDraft::replacing(&files, located, &name, &text)?,
            None => FileDraft::adding(&workspace.root, &files, kind, &name, text.clone())?,
        };
        let new = only_definition(kind, files.read_as(kind, &draft.file, &text))?;
        let old = located
            .as_ref()
            .and_then(|located| located.reading.definition.as_ref());
        let known = old.map(tools_named_by).unwrap_or_default();
        // The text may name no new tool that the caller cannot see: its problems would tell whether that tool
        // exists, and what it takes.
        let named = new.definition.iter().flat_map(tools_named_by);
        for tool in named.chain(&new.notes.extends) {
            if !visibility.includes_tool(tool) && !known.contains(&tool) {
                return Err(Error::denied(format!("{tool} is outside --only")));
            }
        }

        let Review {
            mut own,
            mut caused,
        } = draft.review(files, &workspace.surroundings)?;
        if !visibility.is_unrestricted() {
            // These problems quote definitions that the caller may not be allowed to see.
            caused.truncate(1);
            for problem in &mut caused {
                *problem = Problem {
                    file: draft.file.clone(),
                    line: 1,
                    column: 1,
                    severity: problem.severity,
                    message: "this would break another definition".into(),
                    hint: None,
                    source_line: None,
                };
            }
        }
        own.extend(caused);
        Ok(Self {
            name,
            text,
            located,
            draft,
            problems: own,
        })
    }

    /// Like `new`, but fails for a proposal that must not be written.
    pub fn checked(
        session: &Session,
        visibility: &Visibility,
        params: DefinitionParams,
    ) -> Result<Self> {
        let seen = params.etag.clone();
        let proposal = Self::new(session, visibility, params)?;
        let name = &proposal.name;
        let file = &proposal.draft.file;
        let current = proposal
            .located
            .as_ref()
            .map(|located| etag(&located.reading.document.text));
        let bare = |etag: &String| etag.trim_matches('"').to_owned();
        if seen.as_ref().map(bare) != current.as_ref().map(bare) {
            let message = match seen {
                Some(_) => format!("{file} has changed since it was read, so nothing was written"),
                None => format!("{name} exists already, so nothing was written"),
            };
            return Err(Error::failed(message).hint(
                "read its source, and propose the change with the `etag` that comes with it",
            ));
        }
        if proposal.text == proposal.old_text() {
            return Err(Error::failed(format!(
                "this is the text that {name} has already"
            )));
        }
        if proposal.text.matches(LABEL).count() > proposal.old_text().matches(LABEL).count() {
            return Err(Error::failed(
                "the text holds a masked secret, which would replace the real value",
            )
            .hint("name the secret under `secrets`, and use it as a variable"));
        }

        let errors: Vec<String> = proposal
            .problems
            .iter()
            .filter(|problem| problem.is_error())
            .map(in_words)
            .collect();
        if !errors.is_empty() {
            return Err(Error::failed(format!(
                "{name} would have errors, so nothing was written:\n{}",
                errors.join("\n")
            )));
        }
        Ok(proposal)
    }

    fn old_text(&self) -> &str {
        self.located
            .as_ref()
            .map_or("", |located| &located.reading.document.text)
    }

    pub fn difference(&self) -> String {
        let file = self.draft.file.as_str();
        let old = if self.located.is_some() {
            file
        } else {
            "/dev/null"
        };
        let diff = TextDiff::from_lines(self.old_text(), &self.text);
        // A line that ends in a space could be shown only in quotes, and all the others with it.
        diff.unified_diff()
            .header(old, file)
            .to_string()
            .replace("\n \n", "\n\n")
    }
}

pub fn write(
    session: &Session,
    visibility: &Visibility,
    params: DefinitionParams,
) -> Result<Value> {
    let _alone = EDITING.lock().unwrap_or_else(PoisonError::into_inner);
    let proposal = Proposal::checked(session, visibility, params)?;
    let Proposal {
        name,
        text,
        located,
        draft,
        problems,
    } = &proposal;
    match located {
        Some(located) => {
            edit::keep_copy(&session.workspace, &located.path)?;
            located.replace(text)?;
        }
        None => text::write_atomically(&session.workspace.root.join(&draft.file), text)?,
    }
    session.sync()?;
    Ok(json!({"kind": draft.kind, "name": name, "file": draft.file, "problems": problems}))
}

fn tools_named_by(definition: &Definition) -> Vec<&Name> {
    match definition {
        Definition::Tool(tool) => std::iter::once(&tool.name).chain(tool.callees()).collect(),
        Definition::Trigger(trigger) => vec![&trigger.invokes],
    }
}

fn in_words(problem: &Problem) -> String {
    match &problem.hint {
        Some(hint) => format!("{problem}\n  hint: {hint}"),
        None => problem.to_string(),
    }
}
