//! Keeps the texts of withheld runs from remote clients. Their statuses and times are still shown.

use chrono::NaiveDate;
use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Result;
use crate::store::Store;

const WHY: &str = "withheld: the run read a note or a chat that is now private or gone";

#[derive(Serialize)]
#[serde(untagged)]
pub enum Shown<T> {
    Whole(T),
    Screened(Value),
}

/// As of the last `heed_privacy`.
pub fn shown<T: Serialize>(store: &Store, answer: T) -> Result<Shown<T>> {
    if !store.withholds_any()? {
        return Ok(Shown::Whole(answer));
    }
    let mut answer = json!(answer);
    withhold(store, &mut answer).map(|()| Shown::Screened(answer))
}

/// In every record of a withheld run, wherever it stands in an answer.
fn withhold(store: &Store, answer: &mut Value) -> Result<()> {
    let record = match answer {
        Value::Array(items) => return items.iter_mut().try_for_each(|item| withhold(store, item)),
        Value::Object(record) => record,
        _ => return Ok(()),
    };
    let is_withheld = record
        .get("run_id")
        .and_then(Value::as_str)
        .map_or(Ok(false), |id| store.is_withheld(id))?;
    for (key, value) in record {
        match (key.as_str(), value) {
            ("scope" | "args", Value::Object(scope)) if is_withheld => {
                scope.retain(|_, value| {
                    value
                        .as_str()
                        .is_some_and(|text| text.parse::<NaiveDate>().is_ok())
                });
            }
            ("output" | "said" | "reason", value) if is_withheld => *value = Value::Null,
            ("messages", value) if is_withheld => *value = json!([]),
            ("preview", value) if is_withheld => *value = json!({}),
            ("hint", value) | ("error" | "message", value @ Value::String(_)) if is_withheld => {
                *value = WHY.into()
            }
            // A tool's own data is no record, whatever keys it has.
            ("scope" | "args" | "output" | "messages" | "preview", _) => {}
            (_, value) => withhold(store, value)?,
        }
    }
    Ok(())
}
