//! Turns a model's text into the output that a tool's `output_schema` asks for.

use serde_json::Value;

use super::dialogue::Dialogue;
use crate::domain::{Message, json};
use crate::error::{Error, Result};
use crate::pipeline::output::schema_fault;

/// Tells the model the shape of the answer. The APIs have a field for that, but local servers ignore it.
pub fn with_format(prompt: String, schema: Option<&Value>) -> String {
    match schema.filter(|schema| !wants_text(schema)) {
        Some(schema) => {
            format!(
                "{}\n\nAnswer with JSON only, matching this JSON Schema:\n{schema}",
                prompt.trim_end()
            )
        }
        None => prompt,
    }
}

/// The output that the last reply stands for. The first answer that does not fit gives `None`, with a request
/// to repair it added to the dialogue; the second is an error.
pub fn accept(dialogue: &mut Dialogue, schema: Option<&Value>) -> Result<Option<Value>> {
    let fault = match read(dialogue.answer(), schema) {
        Ok(output) => return Ok(Some(output)),
        Err(fault) => fault,
    };
    let prompts = dialogue
        .own()
        .iter()
        .filter(|message| matches!(message, Message::User { .. }));
    let was_asked_to_repair = prompts.count() > 1;
    if was_asked_to_repair {
        return Err(fault.hint(format!(
            "the model was asked once to repair it: see {}",
            dialogue.how_to_read()
        )));
    }
    dialogue.push(Message::User {
        content: format!("That cannot be used: {fault}. Give the corrected answer only."),
    });
    Ok(None)
}

pub fn empty() -> Error {
    Error::failed("the model gave an empty answer").hint("try again, or choose another model")
}

fn wants_text(schema: &Value) -> bool {
    schema["type"] == "string"
}

fn read(text: String, schema: Option<&Value>) -> Result<Value> {
    let Some(schema) = schema else {
        return Ok(text.into());
    };
    let parsed = json::ValueBudget::default().parse(without_fence(&text).as_bytes())?;
    let as_text = Value::from(text);
    let fault = match parsed {
        // `42` and `true` are text too where the schema wants text.
        Ok(value) if value.is_string() || !wants_text(schema) => match schema_fault(schema, &value)
        {
            None => return Ok(value),
            Some(fault) => Some(fault),
        },
        Err(cause) if !wants_text(schema) && schema.get("enum").is_none() => Some(Error::failed(
            format!("the output does not match output_schema: it is not JSON ({cause})"),
        )),
        _ => None,
    };
    match schema_fault(schema, &as_text) {
        Some(text_fault) => Err(fault.unwrap_or(text_fault)),
        None => Ok(as_text),
    }
}

/// The inside of the first Markdown code block, in which models like to put JSON.
fn without_fence(text: &str) -> &str {
    let inside = text
        .split_once("```")
        .and_then(|(_, rest)| rest.rsplit_once("```"));
    match inside {
        Some((block, _)) if !text.starts_with(['{', '[', '"']) => block.trim_start_matches("json"),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_is_json_or_text_as_the_schema_needs() {
        for (text, schema, expected) in [
            (
                "{\"a\": \"```x```\"}",
                json!({"type": "object"}),
                Some(json!({"a": "```x```"})),
            ),
            (
                "Here:\n```json\n[1]\n```\nDone.",
                json!({"type": "array"}),
                Some(json!([1])),
            ),
            ("42", json!({"type": "string"}), Some(json!("42"))),
            ("42", json!({"type": "integer"}), Some(json!(42))),
            ("calm", json!({"enum": ["calm"]}), Some(json!("calm"))),
            ("\"calm\"", json!({"enum": ["calm"]}), Some(json!("calm"))),
            ("Sure!", json!({"type": "object"}), None),
            ("{}", json!({"type": "object", "required": ["a"]}), None),
        ] {
            assert_eq!(read(text.into(), Some(&schema)).ok(), expected, "{text}");
        }
    }
}
