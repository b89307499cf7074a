//! Keeps the texts of withheld runs from remote clients. Their statuses and times are still shown.

use chrono::NaiveDate;
use serde_json::{Value, json};

use crate::error::Result;
use crate::store::Store;

const WHY: &str = "withheld: the run read a note or a chat that is now private or gone";

/// In every record of a withheld run, wherever it stands in an answer.
pub fn withhold(store: &Store, answer: &mut Value) -> Result<()> {
    let record = match answer {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| withhold(store, item)),
        Value::Object(record) => record,
        _ => return Ok(()),
    };
    let is_withheld =
        record.get("run_id").and_then(Value::as_str).map_or(Ok(false), |id| store.is_withheld(id))?;
    for (key, value) in record {
        match (key.as_str(), value) {
            ("scope", Value::Object(scope)) if is_withheld => {
                scope.retain(|_, value| value.as_str().is_some_and(|text| text.parse::<NaiveDate>().is_ok()));
            }
            ("output" | "said" | "reason", value) if is_withheld => *value = Value::Null,
            ("messages", value) if is_withheld => *value = json!([]),
            ("preview", value) if is_withheld => *value = json!({}),
            ("hint", value) | ("error", value @ Value::String(_)) if is_withheld => *value = WHY.into(),
            // A tool's own data is no record, whatever keys it has.
            ("scope" | "output" | "messages" | "preview", _) => {}
            (_, value) => withhold(store, value)?,
        }
    }
    Ok(())
}
