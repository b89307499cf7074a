//! Reads steps, and the other places where a definition names a tool.

use std::collections::BTreeMap;

use super::field::Field;
use super::names::{Members, Names};
use super::order::{self, WrittenStepOrder};
use super::{Reference, ReferenceRole, attempts, command, fields};
use crate::domain::{
    Expression, Inline, Name, NameGlob, Object, OnFailure, Risk, Step, StepList, StepTarget,
    TemplateValue, Word,
};
use crate::error::Error;
use crate::limits;
use crate::yaml::Node;

/// Reads a list of steps, each of which sees those that it waits for as `LIST.ID` and `status.ID`. `ended` are the ids
/// of other steps that have a status. Also returns the names in reach after the last step.
pub fn read_list(
    parent: &Field,
    list: StepList,
    names: &Names,
    ended: &[String],
) -> (Vec<Step>, Names) {
    let Some(fields) = parent.get(list.as_str()).map(|field| field.items()) else {
        return (Vec::new(), names.clone());
    };
    let WrittenStepOrder { ids, graph } = order::read(list, &fields);
    // A glob stands for any number of steps, so it has no output or status of its own.
    let mut of_globs = Vec::new();
    for (field, id) in fields.iter().zip(&ids) {
        if has_glob(field) {
            of_globs.push(id.clone());
            if list == StepList::Context {
                field.fail(glob_out_of_place());
            }
        }
    }
    let seeing = |mut ids: Vec<String>| {
        ids.retain(|id| !of_globs.contains(id));
        names
            .unless_parameter("status", [ended, &ids].concat())
            .with_members(list.as_str(), ids)
    };
    let all = Members::from(ids.clone());
    let statuses = Members::from([ended, &ids].concat());
    let names_at = |index: usize| {
        if graph.is_chain() {
            return names
                .unless_parameter("status", statuses.first(ended.len() + index))
                .with_members(list.as_str(), all.first(index));
        }
        let ids_where = |holds: &dyn Fn(usize) -> bool| {
            (0..ids.len())
                .filter(|other| holds(*other))
                .map(|other| ids[other].clone())
                .collect()
        };
        let awaited = ids_where(&|other| graph.waits_for(index, other));
        let others = ids_where(&|other| graph.are_peers(index, other));
        seeing(awaited).not_waiting_for(others)
    };
    let read = |(index, field): (usize, &Field)| {
        let step = read(field, ids[index].clone(), &names_at(index))?;
        let is_alone = step.for_each.is_none() && !graph.has_peer(index) && index + 1 < ids.len();
        if step.on_failure == Some(OnFailure::Continue)
            && is_alone
            && list != StepList::Finally
            && let Some(on_failure) = field.get("on_failure")
        {
            let error = Error::broken(
                "nothing can go on after this step fails, since all later ones wait for it",
            );
            let hint = "write `ignore` to go on regardless, or give a later step `needs` that leave this one out";
            on_failure.warn(error.hint(hint));
        }
        Some(step)
    };
    let steps = fields.iter().enumerate().filter_map(read).collect();
    let names_after = if list == StepList::Context {
        names.with_members(list.as_str(), ids)
    } else {
        seeing(ids)
    };
    (steps, names_after)
}

/// Reads a step that is not in a list, and must name a tool.
pub fn read_call_step(field: &Field, names: &Names) -> Option<Step> {
    for unfit in ["script", "command", "needs"]
        .into_iter()
        .filter_map(|key| field.get(key))
    {
        unfit.reject(Error::broken("this step only calls a tool").hint("name one with `tool`"));
    }
    if has_glob(field) {
        field.fail(glob_out_of_place());
    }
    read(field, order::id_of(field), names)
}

fn has_glob(step: &Field) -> bool {
    let tool = step.node.get("tool").unwrap_or(step.node);
    tool.text().is_some_and(|text| text.contains('*'))
}

fn glob_out_of_place() -> Error {
    Error::broken("a glob can stand only in `deps`, `steps` and `finally`").hint("name one tool")
}

/// Reads one step, which is a map or just a tool's name.
fn read(field: &Field, id: String, names: &Names) -> Option<Step> {
    let tool = (!order::is_inline(field)).then(|| read_tool_field(field));
    let for_each = field
        .get("for_each")
        .map(|list| read_for_each(&list, names));
    let names = if for_each.is_some() {
        names.with("item")
    } else {
        names.clone()
    };
    let with = names.arguments_of(field, "with");
    let condition = names.expression_of(field, "if");
    let parallel = field.get("parallel").and_then(|count| {
        if for_each.is_none() {
            let error = Error::broken("`parallel` applies only beside `for_each`");
            count.reject(error.hint("steps run side by side when their `needs` let them"));
        }
        count.number(1..=limits::PARALLEL_CALLS)
    });
    let needs = field
        .has("needs")
        .then(|| field.list_of("needs", |id| id.node.text().map(order::normalized)));
    let on_failure = field.parsed_of("on_failure");
    let target = match tool {
        Some(tool) if has_glob(field) => StepTarget::Glob {
            glob: read_glob(&tool?)?,
        },
        Some(tool) => StepTarget::Tool {
            tool: read_call(&tool?, field, "with")?,
        },
        None => StepTarget::Inline(Box::new(read_inline(field, &names)?)),
    };
    let description = field.text_of("description");
    Some(Step {
        id,
        description,
        target,
        with,
        condition,
        for_each,
        needs,
        parallel,
        on_failure,
    })
}

fn read_tool_field<'a>(step: &Field<'a>) -> Option<Field<'a>> {
    for info in fields::STEP.iter().skip(fields::CALL_FIELDS) {
        if let Some(field) = step.get(info.name) {
            let message = format!(
                "`{}` belongs to a step with a `script` or a `command`",
                info.name
            );
            field.reject(Error::broken(message).hint("put it in the tool that is called"));
        }
    }
    step.short_for("tool", fields::STEP, "some-tool")
}

fn read_inline(step: &Field, names: &Names) -> Option<Inline> {
    step.allow_only(&fields::names(fields::STEP));
    if let Some(tool) = step.get("tool") {
        tool.reject(
            Error::broken("a step calls a `tool` or has a command of its own, not both")
                .hint("remove one of the two"),
        );
    }
    let given = match step.get("with") {
        Some(with) if matches!(with.node, Node::Map(_)) => with.entries(),
        _ => Vec::new(),
    };
    let names = names
        .with_secrets()
        .with_parameters(given.iter().map(|(name, _)| (*name).to_owned()));
    Some(Inline {
        risk: step
            .get("risk")
            .and_then(|field| field.parse(Risk::from_name_or_number))
            .unwrap_or(Risk::WriteLocal),
        approval: step.parsed_of("approval"),
        timeout: step
            .get("timeout")
            .and_then(|field| attempts::read_timeout(&field)),
        retry: step
            .get("retry")
            .and_then(|field| attempts::read_retry(&field)),
        kill_grace: step.parsed_of("kill_grace"),
        command: command::read(step, &names)?,
    })
}

fn read_for_each(field: &Field, names: &Names) -> TemplateValue {
    match field.node {
        Node::Text(source) => {
            names.expression(field);
            TemplateValue::new(format!("{{{{ {} }}}}", Expression::new(source).source()).into())
        }
        Node::List(_) => names.value_as_typed(field),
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
    read_reference(
        tool,
        ReferenceRole::Call {
            passes,
            at: parent.place.key(arguments_key),
        },
    )
}

/// The names and the globs in `can_call`.
pub fn read_offers(agent: &Field) -> (Vec<Name>, Vec<NameGlob>) {
    let items = agent
        .get("can_call")
        .map(|list| list.items())
        .unwrap_or_default();
    let (globs, names): (Vec<_>, Vec<_>) = items
        .iter()
        .partition(|item| item.node.text().is_some_and(|text| text.contains('*')));
    (
        names
            .into_iter()
            .filter_map(|name| read_reference(name, ReferenceRole::Offer))
            .collect(),
        globs.into_iter().filter_map(read_glob).collect(),
    )
}

fn read_glob(field: &Field) -> Option<NameGlob> {
    let written = field.parse(NameGlob::parse)?;
    let mut notes = field.notes();
    let glob = notes.context.resolve_glob(written);
    notes.globs.push((glob.clone(), field.place.clone()));
    Some(glob)
}

pub fn read_fixed_arguments(
    agent: &Field,
    names: &[Name],
    globs: &[NameGlob],
) -> BTreeMap<Name, Object> {
    let is_offered =
        |tool: &Name| names.contains(tool) || globs.iter().any(|glob| glob.matches(tool));
    let read = |(written, field): &(&str, Field)| {
        let tool = Name::parse(written).map(|name| field.notes().context.resolve(name));
        let Some(tool) = tool.ok().filter(is_offered) else {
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
        let role = ReferenceRole::Fixed {
            passes: arguments.keys().cloned().collect(),
            at: field.place.clone(),
        };
        field.notes().references.push(Reference {
            tool: tool.clone(),
            place: field.place.clone(),
            role,
        });
        Some((tool, arguments))
    };
    agent
        .entries_of("fixed_arguments")
        .iter()
        .filter_map(read)
        .collect()
}

pub fn read_reference(field: &Field, role: ReferenceRole) -> Option<Name> {
    let written = field.parse(Name::parse)?;
    let tool = match role {
        ReferenceRole::Approval => field.notes().context.resolve_call(written),
        _ => field.notes().context.resolve(written),
    };
    field.notes().references.push(Reference {
        tool: tool.clone(),
        place: field.place.clone(),
        role,
    });
    Some(tool)
}
