//! Warns of a trigger that waits for something that a built-in event never is or has.

use super::field::Field;
use crate::domain::builtin_events::{BUILT_IN, BuiltIn, FILE_CREATED};
use crate::domain::{Severity, suggest};
use crate::error::Error;

/// Call it once the `scope` has been read.
pub fn check(trigger: &Field) {
    let field = trigger.get("event");
    let written = field.as_ref().and_then(|field| field.node.text());
    // A webhook's sender decides the name and the payload.
    let name = written
        .or(trigger.has("watch").then_some(FILE_CREATED))
        .filter(|_| !trigger.has("webhook"));
    let Some(name) = name else { return };
    if let Some(event) = BUILT_IN.iter().find(|event| event.name == name) {
        check_keys(trigger, event);
    } else if let Some((field, meant)) =
        field.zip(near_miss(name)).filter(|_| !trigger.has("watch"))
    {
        let error = Error::broken(format!(
            "`{name}` is not a built-in event, so only `tools emit` would send it"
        ));
        field.warn(error.hint(format!("did you mean `{meant}`?")));
    }
}

/// Stricter than for other typos, since `job.failed` and `user.created` are fair names for one's own events.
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
            if let Some(error) = lack(event, key.split('.').next().unwrap_or(key)) {
                filter.note(filter.place.key(key).at_key(), Severity::Warning, error);
            }
        }
    }
    let read = std::mem::take(&mut trigger.notes().event_keys);
    for (key, place) in read.into_iter().filter(|(key, _)| key != "held_back") {
        lack(event, &key)
            .into_iter()
            .for_each(|error| trigger.note(place.clone(), Severity::Warning, error));
    }
}

fn lack(event: &BuiltIn, key: &str) -> Option<Error> {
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
