//! A `PUT` of what a `GET` gave, perhaps with some fields changed.
//!
//! That JSON has every default filled in. Saving it as it is would freeze them: a query changed to write would
//! keep its derived `read-local`, and a tool made destructive would keep `approval: automatic`.

use serde_json::{Value, json};

use super::tools;
use crate::domain::{Definition, Name, Object};
use crate::error::Error;
use crate::schedule::view::TriggerReport;
use crate::serve::refusal::Refusal;
use crate::serve::view::Redactor;
use crate::workspace::Session;
use crate::workspace::read::DefinitionReading;
use crate::yaml;

/// Whether `body` came from a `GET`. Every `GET` gives the definition's `file`, and no definition has such a field.
pub fn is_echo(body: &Object) -> bool {
    body.contains_key("file")
}

/// The definition's new text: the fields that its file has or that the client changed.
pub fn text(
    session: &Session,
    name: &Name,
    old: &DefinitionReading,
    mut body: Object,
) -> Result<String, Refusal> {
    if let Some(Value::String(source)) = body.get("text") {
        return Ok(source.clone());
    }
    let (fields, shown) = match &old.definition {
        Some(Definition::Tool(tool)) => (
            json!(tool),
            tools::detail(session, &Redactor::new(session)?, name)?,
        ),
        Some(Definition::Trigger(trigger)) => (
            json!(trigger),
            json!(Redactor::new(session)?.trigger(TriggerReport::with_slots(session, name)?)?),
        ),
        None => {
            return Err(Error::broken(format!(
                "{name} has errors, so its JSON is of an earlier version"
            ))
            .hint("mend the text that its /source gives")
            .into());
        }
    };

    // The defaults of an earlier version would look like the client's changes.
    if body
        .get("updated_at")
        .is_some_and(|seen| *seen != shown["updated_at"])
    {
        return Err(Refusal::stale(&old.document.file));
    }

    // What a `GET` adds to the definition, such as its last run, is not saved.
    body.remove(tools::MAY_RUN);
    body.retain(|key, _| fields.get(key).is_some() || shown.get(key).is_none());
    let is_unchanged = |key: &str, value: &Value| shown.get(key) == Some(value);
    let is_whole = fields
        .as_object()
        .is_some_and(|fields| fields.len() == body.len());
    if is_whole && body.iter().all(|(key, value)| is_unchanged(key, value)) {
        return Ok(old.document.text.clone());
    }

    let mut wanted = old.root.to_json().as_object().cloned().unwrap_or_default();
    wanted.retain(|key, _| body.contains_key(key) || shown.get(key).is_none());
    for (key, value) in body {
        if is_unchanged(&key, &value) {
            continue;
        }
        if value.is_null() {
            wanted.shift_remove(&key);
        } else {
            wanted.insert(key, value);
        }
    }
    Ok(yaml::edit::with_all_fields(&old.document.text, &wanted)?)
}
