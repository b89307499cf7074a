//! Warns of a filter on a run's or a trigger's event that names a tool or a trigger which does not exist.

use serde_json::Value;

use crate::domain::builtin_events::BUILT_IN;
use crate::domain::{Cause, Definition, Kind, Problem, Severity, suggest, trigger_label};
use crate::error::Error;
use crate::workspace::read::DefinitionReading;
use crate::yaml::YamlPlace;

pub fn check(readings: &[&DefinitionReading]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for reading in readings {
        if let Some(Definition::Trigger(trigger)) = &reading.definition
            && let Cause::Event {
                event: Some(event),
                event_filter,
                ..
            } = &trigger.cause
            && trigger.webhook.is_none()
            && BUILT_IN.iter().any(|built_in| built_in.name == event)
        {
            for (key, kind) in [("tool_name", Kind::Tool), ("trigger_name", Kind::Trigger)] {
                let Some(wanted) = event_filter.get(key) else {
                    continue;
                };
                let place = YamlPlace::default().key("event_filter").key(key);
                for error in unknown_names(readings, kind, wanted) {
                    problems.extend(reading.problem(&place, Severity::Warning, error));
                }
            }
        }
    }
    problems
}

fn unknown_names(readings: &[&DefinitionReading], kind: Kind, wanted: &Value) -> Vec<Error> {
    let mut known: Vec<&str> = readings
        .iter()
        .filter(|reading| reading.kind == kind)
        .filter_map(|reading| Some(reading.name.as_ref()?.as_str()))
        .collect();
    if kind == Kind::Trigger {
        known.push(trigger_label(None));
    } else {
        // The runs of a check-in have its name as their tool's.
        for reading in readings {
            if let Some(Definition::Trigger(trigger)) = &reading.definition
                && trigger.is_check_in()
            {
                known.push(trigger.name.as_str());
            }
        }
    }
    let wanted = match wanted {
        Value::Array(several) => several,
        one => std::slice::from_ref(one),
    };
    let mut errors = Vec::new();
    for name in wanted.iter().filter_map(Value::as_str) {
        if !known.contains(&name) {
            let message = format!("there is no {kind} named {name}, so no event has that name");
            let hint = suggest::did_you_mean(name, known.iter().copied());
            let hint = hint.unwrap_or_else(|| "correct the name, or remove it".into());
            errors.push(Error::broken(message).hint(hint));
        }
    }
    errors
}
