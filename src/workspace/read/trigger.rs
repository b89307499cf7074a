//! Reads a trigger: its type, what fires it, and what it starts.

use serde_json::Value;

use super::field::Field;
use super::names::Names;
use super::timing::{self, read_length};
use super::{ReferenceRole, event, fields, step};
use crate::domain::{Cause, CheckIn, Name, Object, Trigger, Webhook, Word, input, suggest, words};
use crate::error::{Error, Result};
use crate::limits;
use crate::yaml::Node;

words! {
    enum TriggerType {
        Schedule = "schedule",
        Event = "event",
        CheckIn = "check_in",
    }
}

/// The fields that say how to start a run, which a check-in never does.
const RUN_FIELDS: [&str; 7] = [
    "invokes",
    "scope",
    "approve",
    "catch_up",
    "overlap",
    "jitter",
    "redo_stale",
];

pub fn read(root: &Field, name: Option<Name>) -> Option<Trigger> {
    if !root.is_map() {
        return None;
    }
    let kind = read_type(root);
    check_fields(root, kind);
    let names = Names::new(Vec::new(), false);
    let (cause, names) = match kind {
        Some(TriggerType::Schedule) => (timing::read(root).map(Cause::Schedule), names),
        Some(TriggerType::Event) => (read_event(root), names.with("event").with("headers")),
        Some(TriggerType::CheckIn) => (Some(Cause::CheckIn), names),
        None => (None, names.with("event").with("headers")),
    };
    let scope = names.arguments_of(root, "scope");
    event::check(root);
    let inclusion = root.notes().context.inclusion().cloned();
    let mut trigger = Trigger {
        inclusion,
        display_name: root.text_of("display_name"),
        description: root
            .text_of("description")
            .map(|text| text.trim().to_owned()),
        enabled: root.boolean_of("enabled").unwrap_or(true),
        scope,
        approve: root.list_of("approve", |tool| {
            step::read_reference(tool, ReferenceRole::Approval)
        }),
        redo_stale: root
            .get("redo_stale")
            .and_then(|count| count.number(0..=limits::REDONE_DAYS as usize)),
        template_version: root.text_of("template_version"),
        expect_success_every: read_length(root, "expect_success_every"),
        expect_success_within: read_length(root, "expect_success_within"),
        unless: root
            .get("unless")
            .map(|filter| read_filter(&filter))
            .unwrap_or_default(),
        throttle: read_length(root, "throttle"),
        retry_for: read_length(root, "retry_for"),
        webhook: root
            .get("webhook")
            .and_then(|webhook| read_webhook(&webhook)),
        check_in: read_check_in(root, kind),
        invokes: if root.has("check_in") || kind == Some(TriggerType::CheckIn) {
            name.clone()?
        } else {
            step::read_call(&root.require("invokes", "some-tool")?, root, "scope")?
        },
        cause: cause?,
        name: name?,
    };
    timing::check_expectations(root, &trigger);
    // Nothing else would notice a slot that passes in silence.
    if trigger.is_check_in() && trigger.timing().is_some() && trigger.expect_success_every.is_none()
    {
        trigger
            .expect_success_within
            .get_or_insert(limits::CHECK_IN_GRACE);
    }
    Some(trigger)
}

fn read_check_in(root: &Field, kind: Option<TriggerType>) -> Option<CheckIn> {
    let field = match kind {
        Some(TriggerType::CheckIn) => root.require("check_in", "PING_KEY")?,
        _ => root.get("check_in")?,
    };
    if kind == Some(TriggerType::Event) {
        let error = Error::broken("a check-in waits for no event, file or webhook");
        field.reject(error.hint("make two triggers"));
    }
    for key in RUN_FIELDS {
        if let Some(unfit) = root.get(key) {
            let error = format!("`{key}` does not apply beside `check_in`, which starts no run");
            unfit.reject(Error::broken(error).hint("remove one of the two"));
        }
    }
    match input::boolean(&field.text()?) {
        Some(true) => Some(CheckIn::Local(true)),
        Some(false) => {
            let error = Error::broken("`check_in` is the name of a secret, or true");
            field.fail(error.hint("to switch the trigger off, write `enabled: false`"));
            None
        }
        None => field.variable_name().map(CheckIn::Secret),
    }
}

fn read_webhook(field: &Field) -> Option<Webhook> {
    if field.node.text().is_some() {
        return Some(Webhook {
            secret: field.variable_name()?,
            verify: Default::default(),
        });
    }
    field.allow_only(&fields::names(fields::WEBHOOK));
    Some(Webhook {
        verify: field.word_of("verify"),
        secret: field.require("secret", "HOOK_SECRET")?.variable_name()?,
    })
}

fn read_type(root: &Field) -> Option<TriggerType> {
    match root.get("type") {
        Some(field) => field.parse(TriggerType::parse),
        None if timing::FIELDS.iter().any(|key| root.has(key)) => Some(TriggerType::Schedule),
        None if root.has("event") || root.has("watch") || root.has("webhook") => {
            Some(TriggerType::Event)
        }
        None if root.has("check_in") => Some(TriggerType::CheckIn),
        None => {
            let signs = [
                "cron",
                "schedule_time",
                "every",
                "event",
                "watch",
                "webhook",
                "check_in",
            ];
            if !root
                .entries()
                .iter()
                .any(|(key, _)| suggest::closest(key, signs).is_some_and(|sign| sign != *key))
            {
                let hint = "add `schedule_time`, `cron`, `every`, `event` or `watch`";
                root.fail(Error::broken("this trigger does not say when it fires").hint(hint));
            }
            None
        }
    }
}

fn check_fields(root: &Field, kind: Option<TriggerType>) {
    root.allow_only(
        &[fields::TRIGGER, fields::SCHEDULE, fields::EVENT]
            .map(fields::names)
            .concat(),
    );
    let (kind, foreign) = match kind {
        Some(kind @ TriggerType::Schedule) => (kind, fields::EVENT.to_vec()),
        Some(kind @ TriggerType::Event) => (kind, fields::SCHEDULE.to_vec()),
        Some(kind @ TriggerType::CheckIn) => (kind, [fields::SCHEDULE, fields::EVENT].concat()),
        None => return,
    };
    for (info, field) in foreign
        .iter()
        .filter_map(|info| Some((info, root.get(info.name)?)))
    {
        let error = Error::broken(format!(
            "`{}` does not apply to a trigger of type {kind}",
            info.name
        ));
        field.reject(error.hint("remove it, or make two triggers"));
    }
}

fn read_event(root: &Field) -> Option<Cause> {
    let event_filter = root
        .get("event_filter")
        .map(|filter| read_filter(&filter))
        .unwrap_or_default();
    if root.has("watch")
        && let Some(webhook) = root.get("webhook")
    {
        webhook.reject(
            Error::broken("a trigger has `watch` or `webhook`, not both").hint("make two triggers"),
        );
    }
    let watch = root.get("watch").and_then(|field| {
        field.parse(|glob| match crate::domain::glob::check(glob) {
            Ok(()) => Ok(from_root(root, glob)),
            Err(error) => Err(error.hint("write a glob such as \"inbox/*.wav\"")),
        })
    });
    let field = if root.has("watch") || root.has("webhook") {
        root.get("event")
    } else {
        Some(root.require("event", "note.created")?)
    };
    let event = field.and_then(|field| field.parse(|name| event_name(name, root.has("watch"))));
    Some(Cause::Event {
        event,
        event_filter,
        watch,
    })
}

fn event_name(event: &str, has_watch: bool) -> Result<String> {
    if has_watch && !matches!(event, "file.created" | "file.changed") {
        return Err(Error::broken(format!("`watch` never fires `{event}`"))
            .hint("use file.created or file.changed"));
    }
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    if event.is_empty() || !event.chars().all(is_allowed) {
        return Err(Error::broken(format!("`{event}` is not an event's name"))
            .hint("use letters, digits, `.`, `_` and `-`"));
    }
    Ok(event.to_owned())
}

/// Makes a glob relative to the workspace's root. In an included folder, it is written relative to that folder.
fn from_root(trigger: &Field, glob: &str) -> String {
    match trigger.notes().context.inclusion() {
        Some(inclusion) if !glob.starts_with(['/', '~']) => {
            format!("{}/{glob}", globset::escape(&inclusion.folder))
        }
        _ => glob.to_owned(),
    }
}

/// In an included folder, a filter on `tool_name` means that folder's tool first.
fn resolve_names(filter: &Field, value: &mut Value) {
    if let Value::Array(items) = value {
        for item in items {
            resolve_names(filter, item);
        }
    } else if let Some(Ok(written)) = value.as_str().map(Name::parse) {
        let resolved = filter.notes().context.resolve(written.clone());
        if resolved != written {
            *value = resolved.as_str().into();
        }
    }
}

fn read_filter(filter: &Field) -> Object {
    let is_scalar = |node: &Node| node.text().is_some();
    let entry = |(key, field): (&str, Field)| {
        if !is_scalar(field.node)
            && !matches!(field.node, Node::List(items) if !items.is_empty() && items.iter().all(is_scalar))
        {
            let error = Error::broken("a filter's value is one value or a list of values");
            field.fail(error.hint(
                "write `key: value` or `key: [a, b]`; reach into a map with `outer.inner: value`",
            ));
        }
        let mut value = field.node.to_json_as_typed();
        if key == "tool_name" {
            resolve_names(filter, &mut value);
        }
        (key.to_owned(), value)
    };
    filter.entries().into_iter().map(entry).collect()
}
