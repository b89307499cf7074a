//! What a call would do, for `--dry-run` and for whoever is asked to approve it. It runs nothing.

use serde_json::{Value, json};

use super::calls::{Author, fill_scope};
use super::gate::variables_for;
use super::{Mask, modes};
use crate::domain::{
    Action, HttpAction, Object, Program, Sql, Step, Template, TemplateValue, Tool, TrustLevel, Variables,
    input,
};
use crate::error::Result;
use crate::workspace::{Catalog, Workspace};

/// Calls further down are named but not opened: a chain that fans out would have too many.
const DEPTH_SHOWN: usize = 4;

pub fn describe(
    workspace: &Workspace,
    catalog: &Catalog,
    mask: &Mask,
    tool: &Tool,
    input: &Object,
) -> Object {
    mask.object(&Describer { workspace, catalog }.tool(tool, Some(input), 0))
}

struct Describer<'a> {
    workspace: &'a Workspace,
    catalog: &'a Catalog,
}

impl Describer<'_> {
    /// Without an input, or where it needs an earlier result, a template is shown as it was written.
    fn tool(&self, tool: &Tool, input: Option<&Object>, depth: usize) -> Object {
        let mut variables = input.map(|input| variables_for(self.workspace, tool, input)).unwrap_or_default();
        let label = |name: &String| match self.workspace.variable(name) {
            Ok(None) if tool.optional_secrets.contains(name) => (name.clone(), "".into()),
            _ => (name.clone(), format!("[secret:{name}]").into()),
        };
        if !tool.secret_names().is_empty() {
            variables.set("secrets", &tool.secret_names().into_iter().map(label).collect::<Object>());
        }
        let mut scope = input.cloned().unwrap_or_default();
        scope.retain(|name, _| tool.scope_keys.contains(name));
        let steps = |steps: &[Step]| -> Value {
            steps.iter().map(|step| self.step(step, &variables, &scope, depth)).collect()
        };
        let is_sandboxed = tool.trust_level == TrustLevel::Sandboxed;
        let mut description = present(json!({
            "tool_name": tool.name,
            "mode": tool.mode(),
            "enabled": (!tool.enabled).then_some(false),
            "risk": tool.risk,
            "approval": self.workspace.settings.approval_of(tool),
            "sandbox": is_sandboxed.then_some(&tool.sandbox),
            "timeout": tool.timeout,
            "secrets": tool.secret_names(),
        }));
        description.extend(input.map(|input| ("scope".to_owned(), input.clone().into())));
        description.extend(present(json!({"context": steps(&tool.context), "skip_if": tool.skip_if})));
        description.extend(present(
            match (&tool.action, tool.fallback.as_ref().filter(|_| self.workspace.settings.model.is_none())) {
                (_, Some(fallback)) => json!({"fallback": fallback}),
                (Action::Steps(action), _) => json!({"steps": steps(&action.steps)}),
                (action, _) => own_work(action, &variables),
            },
        ));
        description
    }

    fn step(&self, step: &Step, variables: &Variables, scope: &Object, depth: usize) -> Value {
        let mut description =
            present(json!({"id": step.id, "if": step.condition, "for_each": step.for_each}));
        let Some(tool) = self.catalog.get(&step.tool).filter(|_| depth < DEPTH_SHOWN) else {
            description.extend(present(json!({"tool_name": step.tool, "with": step.with})));
            return description.into();
        };
        let arguments = step.with.evaluate_object(variables).ok().map(|mut arguments| {
            input::convert_typed(tool, &mut arguments);
            fill_scope(tool, scope, Author::Definition, &mut arguments);
            arguments
        });
        if arguments.is_none() {
            description.insert("with".into(), step.with.source().clone());
        }
        // Dates stay as written, so that the same call is described the same on any day.
        let with_defaults = arguments.map(|mut arguments| {
            for parameter in tool.parameters() {
                if let Some(default) =
                    parameter.default().filter(|_| arguments.get(&parameter.name).is_none_or(Value::is_null))
                {
                    arguments.insert(parameter.name.clone(), default.clone());
                }
            }
            arguments
        });
        description.extend(self.tool(tool, with_defaults.as_ref(), depth + 1));
        description.into()
    }
}

fn own_work(action: &Action, variables: &Variables) -> Value {
    let text =
        |template: &Template| template.render(variables).unwrap_or_else(|_| template.source().to_owned());
    let optional = |template: &Option<Template>| template.as_ref().map(text);
    let texts = |templates: &std::collections::BTreeMap<String, Template>| -> Object {
        templates.iter().map(|(name, template)| (name.clone(), text(template).into())).collect()
    };
    let value = |value: &Option<TemplateValue>| {
        value.as_ref().map(|it| it.evaluate(variables).unwrap_or_else(|_| it.source().clone()))
    };
    match action {
        Action::Query(query) => {
            let sql = match &query.sql {
                Sql::Written { query } => Some(query.as_str()),
                Sql::Given { .. } => None,
            };
            json!({"database": optional(&query.database), "query": sql})
        }
        Action::Command(command) => {
            let (argv, shell, script) = match &command.program {
                Program::Argv { command } => (Some(argv_or_source(command, variables)), None, None),
                Program::Script { script, shell } => (None, Some(shell), Some(script)),
            };
            let (env, cwd, stdin) = (texts(&command.env), optional(&command.cwd), optional(&command.stdin));
            json!({"command": argv, "shell": shell, "script": script, "env": env, "cwd": cwd, "stdin": stdin})
        }
        Action::Transform(transform) => json!({
            "database": optional(&transform.database), "query": transform.query, "transform_model": transform.transform_model,
            "transform_prompt": text(&transform.transform_prompt), "write_query": transform.write_query,
        }),
        Action::Agent(agent) => json!({
            "model": agent.model, "system_prompt": optional(&agent.system_prompt), "prompt": optional(&agent.prompt),
            "can_call": agent.can_call, "max_turns": agent.max_turns,
        }),
        Action::Mcp(mcp) => json!(mcp),
        Action::Http(http) => json!({
            "method": http.method, "url": shown_address(http, variables), "headers": texts(&http.headers),
            "json": value(&http.json), "form": value(&http.form), "files": value(&http.files),
            "body": optional(&http.body), "save_to": optional(&http.save_to),
        }),
        Action::Steps(_) => Value::Null,
    }
}

/// The address as it would be sent, but for the labels that stand in for secrets.
fn shown_address(http: &HttpAction, variables: &Variables) -> String {
    let Ok(url) = modes::address(http, variables) else {
        let params = http.params.as_ref().map(|params| format!(" with {}", params.source()));
        return http.url.render(variables).unwrap_or_else(|_| http.url.source().into())
            + &params.unwrap_or_default();
    };
    let mut pieces = url.as_str().split("%5Bsecret%3A");
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |shown, piece| format!("{shown}[secret:{}", piece.replacen("%5D", "]", 1)))
}

fn argv_or_source(command: &[Template], variables: &Variables) -> Vec<String> {
    let item = |template: &Template| -> Result<Vec<String>> { modes::arguments(template, variables) };
    command
        .iter()
        .flat_map(|template| item(template).unwrap_or_else(|_| vec![template.source().to_owned()]))
        .collect()
}

/// The fields that hold something.
fn present(fields: Value) -> Object {
    let Value::Object(mut fields) = fields else { return Object::new() };
    fields.retain(|_, value| !value.is_null() && *value != json!([]) && *value != json!({}));
    fields
}
