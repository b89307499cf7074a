use std::collections::BTreeMap;

use super::field::{Field, check_identifier};
use super::names::Names;
use super::{Reference, Role, fields};
use crate::domain::{Expression, Name, NameGlob, Object, Step, TemplateValue};
use crate::error::Error;
use crate::yaml::Node;

/// Reads the steps under `key`, each of which sees the earlier ones as `KEY.ID`. Gives the names after the last.
pub fn read_list(parent: &Field, key: &'static str, names: &Names) -> (Vec<Step>, Names) {
    let mut ids: Vec<String> = Vec::new();
    let steps = parent.list_of(key, |field| {
        let step = read(field, &names.with_members(key, ids.clone()))?;
        if ids.contains(&step.id) {
            let error = Error::broken(format!("two steps have the id `{}`", step.id));
            field.get("id").as_ref().unwrap_or(field).fail(error.hint("give each step its own `id`"));
        }
        ids.push(step.id.clone());
        Some(step)
    });
    (steps, if parent.has(key) { names.with_members(key, ids) } else { names.clone() })
}

/// A step is a map, or just a tool's name.
pub fn read(field: &Field, names: &Names) -> Option<Step> {
    let tool_field = if field.node.text().is_some() {
        field.clone()
    } else {
        field.allow_only(&fields::names(fields::STEP));
        field.require("tool", "some-tool")?
    };
    let for_each = field.get("for_each").map(|list| read_for_each(&list, names));
    let names = if for_each.is_some() { names.with("item") } else { names.clone() };
    let with = names.arguments_of(field, "with");
    let condition = names.expression_of(field, "if");
    let tool = read_call(&tool_field, field, "with")?;
    // `steps.my-id` would be a subtraction, so templates always use the underscore spelling.
    let id = field.text_of("id").unwrap_or_else(|| tool.to_string()).replace(['-', '.'], "_");
    if let Some(written) = field.get("id") {
        written.report(check_identifier(&id));
    }
    Some(Step { id, tool, with, condition, for_each })
}

fn read_for_each(field: &Field, names: &Names) -> TemplateValue {
    match field.node {
        Node::Text(source) => {
            names.expression(field);
            TemplateValue::new(format!("{{{{ {} }}}}", Expression::new(source).source()).into())
        }
        Node::List(_) => names.value(field),
        other => {
            field.fail(
                Error::broken(format!("expected a list, found {}", other.kind()))
                    .hint("write [a, b] or \"{{ steps.ID }}\""),
            );
            names.value(field)
        }
    }
}

/// Reads the name of a tool that is called with the parameters under `arguments_key` of `parent`.
pub fn read_call(tool: &Field, parent: &Field, arguments_key: &str) -> Option<Name> {
    let passes = match parent.node.get(arguments_key) {
        Some(Node::Map(entries)) => entries.iter().map(|(key, _)| key.clone()).collect(),
        _ => Vec::new(),
    };
    read_reference(tool, Role::Call { passes, at: parent.place.key(arguments_key) })
}

/// The names and the globs in `can_call`.
pub fn read_offers(agent: &Field) -> (Vec<Name>, Vec<NameGlob>) {
    let items = agent.get("can_call").map(|list| list.items()).unwrap_or_default();
    let (globs, names): (Vec<_>, Vec<_>) =
        items.iter().partition(|item| item.node.text().is_some_and(|text| text.contains('*')));
    let read_glob = |field: &Field| {
        field
            .parse(NameGlob::parse)
            .inspect(|glob| field.notes().globs.push((glob.clone(), field.place.clone())))
    };
    (
        names.into_iter().filter_map(|name| read_reference(name, Role::Offer)).collect(),
        globs.into_iter().filter_map(read_glob).collect(),
    )
}

pub fn read_fixed_arguments(agent: &Field, names: &[Name], globs: &[NameGlob]) -> BTreeMap<Name, Object> {
    let is_offered = |tool: &Name| names.contains(tool) || globs.iter().any(|glob| glob.matches(tool));
    let read = |(written, field): &(&str, Field)| {
        let Some(tool) = Name::parse(written).ok().filter(is_offered) else {
            field.reject(Error::broken(format!("`{written}` is not in `can_call`")));
            return None;
        };
        let mut arguments = Object::new();
        for (name, value) in field.entries() {
            if value.node.text().is_some_and(|text| text.contains("{{")) {
                value.fail(
                    Error::broken("a fixed argument is not a template")
                        .hint("a scope key passes on a parameter"),
                );
            }
            arguments.insert(name.to_owned(), value.node.to_json_as_typed());
        }
        let role = Role::Fixed { passes: arguments.keys().cloned().collect(), at: field.place.clone() };
        field.notes().references.push(Reference { tool: tool.clone(), place: field.place.clone(), role });
        Some((tool, arguments))
    };
    let entries = agent.get("fixed_arguments").map(|field| field.entries()).unwrap_or_default();
    entries.iter().filter_map(read).collect()
}

pub fn read_reference(field: &Field, role: Role) -> Option<Name> {
    let tool = field.parse(Name::parse)?;
    field.notes().references.push(Reference { tool: tool.clone(), place: field.place.clone(), role });
    Some(tool)
}
