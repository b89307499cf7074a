//! The fields that tools of every mode have.

use super::field::{Field, check_identifier};
use super::names::Names;
use super::{
    ReferenceRole, action, attempts, command, fields, flow, invocation, params, schema, step,
};
use crate::domain::{
    Action, Inclusion, Mode, Name, Parameter, Risk, SandboxRules, Span, Step, StepList, Tool,
    TrustLevel, declared_parameters, takes_other_parameters,
};
use crate::error::Error;
use crate::yaml::Node;

pub fn read(root: &Field, name: Option<Name>, inclusion: Option<&Inclusion>) -> Option<Tool> {
    if !root.is_map() {
        return None;
    }
    let mode = action::read_mode(root);
    action::check_fields(root, mode);

    let scope_keys = root.list_of("scope_keys", Field::variable_name);
    let mut input_schema = params::read_input_schema(root, mode, &scope_keys);
    let forward_args = root.boolean_of("forward_args").unwrap_or(false);
    if forward_args {
        input_schema = Some(params::with_forwarded_args(root, input_schema));
    }
    let parameters = declared_parameters(input_schema.as_ref(), &scope_keys);
    check_parameter_names(root, mode, &parameters);
    let positional = invocation::read_positional(root, &parameters);

    let variables = match root.node.get("env") {
        Some(Node::Map(entries)) => entries.iter().map(|(name, _)| name.clone()).collect(),
        _ => Vec::new(),
    };
    let names = Names::new(
        parameters
            .into_iter()
            .map(|parameter| parameter.name)
            .collect(),
        takes_other_parameters(input_schema.as_ref()),
    )
    .with("env")
    .with_variables(variables)
    .with_shell(command::read_shared_shell(root, mode));
    let secrets = root.list_of("secrets", Field::variable_name);
    let optional_secrets = root.list_of("optional_secrets", Field::variable_name);
    let all_secrets = [&secrets[..], &optional_secrets].concat();
    let bare = names.with_clock().hiding_secrets(all_secrets);

    let (context, names) = step::read_list(root, StepList::Context, &bare, &[]);
    let risk = root
        .get("risk")
        .and_then(|field| field.parse(Risk::from_name_or_number));
    let action = mode.and_then(|mode| action::read(root, mode, &names, risk));
    let steps = if let Some(Action::Steps(action)) = &action {
        &action.steps[..]
    } else {
        &[]
    };
    let flow = flow::read(root, &bare, &names, steps);
    let trust_level = root.word_of("trust_level");

    // Every field is read before a missing name or action ends it, so that all problems are found.
    let description = root
        .text_of("description")
        .unwrap_or_default()
        .trim()
        .to_owned();
    let mut tool = Tool {
        version: root.text_of("version"),
        tags: root.list_of("tags", Field::text),
        aliases: invocation::read_aliases(root),
        internal: root.boolean_of("internal").unwrap_or(false),
        positional,
        forward_args,
        enabled: root.boolean_of("enabled").unwrap_or(true),
        output_schema: root
            .get("output_schema")
            .and_then(|field| schema::read(&field)),
        approval: root.parsed_of("approval"),
        sandbox: read_sandbox(root, trust_level),
        container_slug: root
            .parsed_of::<Name>("container_slug")
            .map(|slug| slug.to_string()),
        timeout: read_timeout(root, mode),
        retry: root
            .get("retry")
            .and_then(|field| attempts::read_retry(&field)),
        dotenv: root.list_of("dotenv", Field::text),
        inclusion: inclusion.cloned(),
        requires: root.list_of("requires", Field::text),
        requires_vars: root.map_of("requires_vars", |name, about| {
            if let Err(error) = check_identifier(name) {
                about.reject(error);
                return None;
            }
            about.text().map(|text| text.trim().to_owned())
        }),
        skip_if: names.expression_of(root, "skip_if"),
        period: root.parsed_of("period"),
        produces: root.parsed_of("produces"),
        fallback: root
            .get("fallback")
            .and_then(|field| step::read_reference(&field, ReferenceRole::Offer)),
        template_version: root.text_of("template_version"),
        display_name: root
            .text_of("display_name")
            .or_else(|| name.as_ref().map(Name::to_string))?,
        risk: risk.or_else(|| action.as_ref().map(action::derived_risk))?,
        declares_risk: risk.is_some(),
        name: name?,
        action: action?,
        description,
        scope_keys,
        input_schema,
        trust_level,
        secrets,
        optional_secrets,
        context,
        flow,
    };

    let globs = tool.written_steps().filter_map(Step::glob).cloned();
    tool.flow.globs = globs.collect();
    flow::check_cwd_and_env(root, &tool);
    tool.pass_down_to_inline_steps();
    super::runs_on::check(root, &tool);
    Some(tool)
}

/// Refuses two parameters that share a flag, and one that would hide what the tool's own fields provide.
fn check_parameter_names(root: &Field, mode: Option<Mode>, parameters: &[Parameter]) {
    let schema = params::declarations(root, mode);
    let mut flags = std::collections::HashMap::new();
    for parameter in parameters {
        let name = parameter.name.as_str();
        let fault = match flags.insert(parameter.flag().to_lowercase(), name) {
            Some(other) => format!("`{name}` and `{other}` would be the same flag or variable"),
            None if matches!(name, "context" | "steps" | "secrets") && root.has(name) => {
                format!(
                    "the parameter `{name}` would hide this tool's own `{name}` from its templates"
                )
            }
            None => continue,
        };
        let place = schema
            .as_ref()
            .and_then(|properties| properties.get(name))
            .or_else(|| root.get("scope_keys"));
        place
            .as_ref()
            .unwrap_or(root)
            .reject(Error::broken(fault).hint("rename the parameter"));
    }
}

fn read_timeout(root: &Field, mode: Option<Mode>) -> Option<Span> {
    let Some(field) = root.get("timeout") else {
        return match mode? {
            Mode::Command | Mode::Steps => None,
            Mode::Query | Mode::Http | Mode::Ops => Some(Span::seconds(60)),
            Mode::Mcp => Some(Span::seconds(5 * 60)),
            Mode::Transform | Mode::Agent => Some(Span::seconds(30 * 60)),
        };
    };
    attempts::read_timeout(&field)
}

fn read_sandbox(root: &Field, trust_level: TrustLevel) -> SandboxRules {
    let Some(field) = root.get("sandbox") else {
        return SandboxRules::default();
    };
    if trust_level == TrustLevel::Direct {
        let error =
            Error::broken("`sandbox` would not be enforced, because this tool is not sandboxed");
        field.reject(error.hint("add `trust_level: sandboxed`"));
    }
    field.allow_only(&fields::names(fields::SANDBOX));
    SandboxRules {
        read: field.list_of("read", Field::text),
        write: field.list_of("write", Field::text),
        network: field.boolean_of("network").unwrap_or(false),
    }
}
