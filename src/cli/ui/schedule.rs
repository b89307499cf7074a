//! The wording that `status`, `next`, `pause` and `triggers show` share.

use console::style;

use super::{format, out, safe};
use crate::clock::{Timestamp, Zone};
use crate::domain::trigger_label;
use crate::schedule::coming::Coming;
use crate::schedule::concern::Concern;
use crate::store::Pause;

/// How long it is until a coming run starts.
pub fn wait_in_words(coming: &Coming, now: Timestamp) -> String {
    // A run for a set time stays listed until a scheduler takes it.
    if coming.run_id.is_some() && coming.starts_at <= now {
        return "due".into();
    }
    format::distance(coming.starts_at, now)
}

/// What will start a coming run: its trigger, or for `run --at` its own id.
pub fn cause_in_words(coming: &Coming) -> String {
    match coming.run_id {
        Some(run_id) => format!("run {}", run_id.short()),
        None => trigger_label(coming.trigger_name.as_ref()).to_owned(),
    }
}

pub fn pause_in_words(pause: &Pause, zone: Zone) -> String {
    let until = pause
        .until
        .map_or("`tools resume`".into(), |until| format::minute(until, zone));
    let reason = pause
        .reason
        .as_ref()
        .map(|reason| format!(": {}", safe(reason)))
        .unwrap_or_default();
    format!(
        "paused from {} until {until}{reason}",
        format::minute(pause.since, zone)
    )
}

pub fn print_concern(concern: &Concern, now: Timestamp) {
    let kind = style(concern.kind.to_string().replace('_', " "))
        .red()
        .bold();
    let name = concern.trigger_name.as_ref().or(concern.tool_name.as_ref());
    let name = name
        .map(|name| format!(": {}", style(name).bold()))
        .unwrap_or_default();
    let since = concern
        .since
        .map(|since| format!(", for {}", format::distance(since, now)))
        .unwrap_or_default();
    let room = out::width().map_or(usize::MAX, |width| width.saturating_sub(2));
    let indented = |text: &str| format::indent(&format::wrap(&safe(text), room));
    out::line(format_args!(
        "{kind}{name}{since}\n{}\n{}",
        indented(&concern.message),
        style(indented(&concern.hint)).dim()
    ));
}
