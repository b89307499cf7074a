//! Warns of a trigger that misspells a built-in event, or reads a key that the event's payload lacks.

use super::field::Field;
use crate::domain::builtin_events::{BUILT_IN, BuiltIn, FILE_CREATED};
use crate::domain::{Severity, suggest};
use crate::error::Error;

/// Checks a trigger's event. Call it after reading `scope`, which notes the keys that its templates read.
pub fn check(trigger: &Field) {
    // A webhook's sender decides the name and the payload.
    if trigger.has("webhook") {
        return;
    }
    let field = trigger.get("event");
    let name = match field.as_ref().and_then(|field| field.node.text()) {
        Some(written) => written,
        None if trigger.has("watch") => FILE_CREATED,
        None => return,
    };
    if let Some(event) = BUILT_IN.iter().find(|event| event.name == name) {
        check_keys(trigger, event);
    } else if !trigger.has("watch")
        && let Some(field) = field
        && let Some(meant) = near_miss(name)
    {
        let error = Error::broken(format!(
            "`{name}` is not a built-in event, so only `tools emit` would send it"
        ));
        field.warn(error.hint(format!("did you mean `{meant}`?")));
    }
}

/// The built-in event that `name` is probably a misspelling of. This is stricter than for other typos, since
/// `job.failed` and `user.created` are fair names for one's own events.
fn near_miss(name: &str) -> Option<&'static str> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], ".");
    let name = plain(name);
    let tolerance = match name.split('.').next() {
        Some("run" | "trigger") => 3,
        Some("note" | "card" | "file") => 2,
        _ => 1,
    };
    let distances = BUILT_IN
        .iter()
        .map(|event| (strsim::osa_distance(&name, &plain(event.name)), event.name));
    distances
        .min()
        .filter(|(distance, _)| *distance <= tolerance)
        .map(|(_, meant)| meant)
}

fn check_keys(trigger: &Field, event: &BuiltIn) {
    for filter in ["event_filter", "unless"]
        .into_iter()
        .filter_map(|key| trigger.get(key))
    {
        let crate::yaml::Node::Map(entries) = filter.node else {
            continue;
        };
        for (key, _) in entries
            .iter()
            .filter(|(key, _)| !key.starts_with("headers."))
        {
            if let Some(error) = missing_key_error(event, key.split('.').next().unwrap_or(key)) {
                filter.note(filter.place.key(key).at_key(), Severity::Warning, error);
            }
        }
    }
    let read = std::mem::take(&mut trigger.notes().event_keys);
    for (key, place) in read.into_iter().filter(|(key, _)| key != "held_back") {
        if let Some(error) = missing_key_error(event, &key) {
            trigger.note(place, Severity::Warning, error);
        }
    }
}

fn missing_key_error(event: &BuiltIn, key: &str) -> Option<Error> {
    let keys = || event.payload.iter().copied();
    if keys().any(|known| known == key) {
        return None;
    }
    let longer = || keys().find(|known| known.split('_').any(|word| word == key));
    let hint = match suggest::closest(key, keys()).or_else(longer) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("its keys are {}", event.payload.join(", ")),
    };
    Some(Error::broken(format!("the event {} has no `{key}`", event.name)).hint(hint))
}
