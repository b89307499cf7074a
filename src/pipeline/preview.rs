//! What a call would do, for `--dry-run` and for whoever is asked to approve it. It runs nothing.
//!
//! It starts from all the fields of the definition and takes some out, so a new field is shown without being
//! named here. Templates are then replaced by what they give.

use serde_json::{Value, json};

use super::render::{self, variables_for};
use super::request::Origin;
use super::task::{ChosenBy, Task, fill_scope};
use crate::domain::{
    Action, EnvEntries, HttpAction, Name, Object, Program, Step, StepTarget, Template,
    TemplateAllowance, TemplateValue, Tool, TrustLevel, Variables, command_line, input,
};
use crate::mask::Mask;
use crate::workspace::{Catalog, Workspace};

/// Fields that describe a tool or its input, and have no part in what it does.
const DESCRIPTIVE: [&str; 15] = [
    "name",
    "declares_risk",
    "display_name",
    "description",
    "version",
    "tags",
    "aliases",
    "internal",
    "positional",
    "forward_args",
    "template_version",
    "scope_keys",
    "input_schema",
    "globs",
    "inclusion",
];

/// Fields that are left out while they have this value, which is what a reader would take for granted.
const USUAL: [(&str, &str); 7] = [
    ("enabled", "true"),
    ("trust_level", r#""direct""#),
    ("interactive", "false"),
    ("success_codes", "[0]"),
    ("output", r#""text""#),
    ("returns", r#""rows""#),
    ("memory_mode", r#""fresh""#),
];

/// Calls further down are named but not opened: a chain that fans out would have too many.
const DEPTH_SHOWN: usize = 4;

/// Describes `task` and the calls that it would make, with secrets masked.
pub fn describe(
    workspace: &Workspace,
    origin: &Origin,
    catalog: &Catalog,
    mask: &Mask,
    task: &Task,
) -> Object {
    let describer = Describer {
        workspace,
        origin,
        catalog,
        allowance: TemplateAllowance::default(),
    };
    mask.object(&describer.tool(&task.tool, Some(&task.input), task.variables.clone(), 0))
}

struct Describer<'a> {
    workspace: &'a Workspace,
    origin: &'a Origin,
    catalog: &'a Catalog,
    /// A preview holds all its calls at once, so their templates share the limits of one call.
    allowance: TemplateAllowance,
}

impl Describer<'_> {
    /// Describes a call of `tool`. A template is shown as it was written if there is no input, if it needs an earlier
    /// result, or once the allowance is spent.
    fn tool(
        &self,
        tool: &Tool,
        input: Option<&Object>,
        inherited: Option<Variables>,
        depth: usize,
    ) -> Object {
        let is_sandboxed = tool.trust_level == TrustLevel::Sandboxed;
        let variables = self.variables(tool, input, inherited);
        let mut scope = input.cloned().unwrap_or_default();
        scope.retain(|name, _| tool.scope_keys.contains(name));
        let steps = |steps: &[Step]| -> Value {
            steps
                .iter()
                .map(|step| self.step(tool, step, &variables, &scope, depth))
                .collect()
        };
        let falls_back = tool.fallback.is_some() && self.origin.lacks_model(self.workspace);
        let fallback = if falls_back {
            tool.fallback.as_ref()
        } else {
            None
        };

        let mut description = fields(json!({
            "tool_name": tool.name,
            "mode": tool.mode(),
            "enabled": tool.enabled,
            "risk": tool.risk,
            "approval": self.workspace.settings.approval_of(tool),
            "sandbox": is_sandboxed.then_some(&tool.sandbox),
            "folder": Some(tool.folder()).filter(|folder| !folder.is_empty()),
            "timeout": tool.timeout,
            "secrets": tool.secret_names(),
            "optional_secrets": null,
            "scope": null,
            "deps": steps(&tool.flow.deps),
            "context": steps(&tool.context),
            "skip_if": tool.skip_if,
            "fallback": fallback,
        }));
        description.extend(fields(match &tool.action {
            _ if falls_back => fields(json!(tool.action))
                .keys()
                .filter(|name| *name != "mode")
                .map(|name| (name, ()))
                .collect(),
            Action::Steps(action) => json!({"steps": steps(&action.steps)}),
            Action::Agent(action) => {
                let mut work = rendered(&tool.action, &variables);
                work["save_answer"] = steps(action.save_answer.as_slice())[0].clone();
                work
            }
            action => rendered(action, &variables),
        }));

        if let Action::Command(command) = &tool.action
            && let Some(input) = input
        {
            let words = command_line::words(tool, &command.program, input);
            match description.get_mut("command") {
                Some(Value::Array(argv)) => argv.extend(words.into_iter().map(Value::from)),
                _ => {
                    description.insert("arguments".into(), words.into());
                }
            }
        }
        match (&self.origin.options.model, &tool.action) {
            (Some(model), Action::Agent(_)) => {
                description.insert("model".into(), json!(model));
            }
            (Some(model), Action::Transform(_)) => {
                description.insert("transform_model".into(), json!(model));
            }
            _ => {}
        }

        description.insert("finally".into(), steps(&tool.flow.finally));
        for (name, value) in fields(json!(tool)) {
            if !DESCRIPTIVE.contains(&name.as_str()) {
                description.entry(name).or_insert(value);
            }
        }

        // The environment is shown as written, so that the approver's PATH need not be the scheduler's.
        if matches!(tool.action, Action::Command(_)) && !is_sandboxed {
            let settings = &self.workspace.settings;
            let inclusion = tool.inclusion.clone().unwrap_or_default();
            description.insert(
                "shared_env".into(),
                json!(settings.env.then(&inclusion.env)),
            );
            let files = [settings.dotenv.clone(), inclusion.dotenv].concat();
            description.insert("shared_dotenv".into(), json!(files));
        }

        description["scope"] = input.cloned().into();
        description.retain(|name, value| {
            is_worth_showing(name, value) || (name == "scope" && input.is_some())
        });
        description
    }

    /// What the templates of `tool` see in a preview, with a label in place of each secret.
    fn variables(
        &self,
        tool: &Tool,
        input: Option<&Object>,
        inherited: Option<Variables>,
    ) -> Variables {
        let is_sandboxed = tool.trust_level == TrustLevel::Sandboxed;
        let mut variables = match (inherited, input) {
            (Some(inherited), _) => inherited,
            (None, Some(input)) => {
                variables_for(self.workspace, self.origin, tool, input, is_sandboxed)
            }
            (None, None) => Variables::default(),
        };
        variables.allowance = self.allowance.clone();

        let label = |name: &String| match self.workspace.has_secret(Some(tool), name) {
            Ok(false) if tool.optional_secrets.contains(name) => (name.clone(), "".into()),
            _ => (name.clone(), format!("[secret:{name}]").into()),
        };
        if !tool.secret_names().is_empty() {
            let labels: Object = tool.secret_names().into_iter().map(label).collect();
            variables.set("secrets", &labels);
        }
        variables
    }

    fn step(
        &self,
        caller: &Tool,
        step: &Step,
        variables: &Variables,
        scope: &Object,
        depth: usize,
    ) -> Value {
        let mut description = fields(json!(step));
        let target = fields(json!(step.target));
        description.retain(|name, value| {
            !target.contains_key(name)
                && (name != "with" || step.inline().is_some())
                && (is_worth_showing(name, value) || name == "needs")
        });

        let name = match &step.target {
            StepTarget::Tool { tool } => tool,
            StepTarget::Glob { .. } => return json!(step),
            StepTarget::Inline(inline) => {
                let own = step.with.evaluate_object(variables).unwrap_or_default();
                let mut variables = variables.clone();
                for (name, value) in own {
                    variables.set(&name, &value);
                }
                description.extend(self.tool(
                    &caller.inline_tool(&step.id, inline),
                    None,
                    Some(variables),
                    depth,
                ));
                return description.into();
            }
        };

        let Some(tool) = self.tool_to_open(name, scope, depth) else {
            let call = fields(json!({"tool_name": name, "with": step.with}));
            description.extend(
                call.into_iter()
                    .filter(|(name, value)| is_worth_showing(name, value)),
            );
            return description.into();
        };

        let mut arguments = step.with.evaluate_object(variables).ok();
        match &mut arguments {
            Some(arguments) => {
                input::convert_typed(tool, arguments);
                fill_scope(tool, scope, ChosenBy::Definition, arguments);
                add_defaults(tool, arguments);
            }
            None => {
                description.insert("with".into(), step.with.source().clone());
            }
        }
        description.extend(self.tool(tool, arguments.as_ref(), None, depth + 1));
        description.into()
    }

    /// The called tool, unless the call is only to be named. Each call that is opened repeats the tool's definition
    /// and perhaps its caller's scope, so these count against the allowance too.
    fn tool_to_open(&self, name: &Name, scope: &Object, depth: usize) -> Option<&Tool> {
        if depth >= DEPTH_SHOWN || self.allowance.check().is_err() {
            return None;
        }
        let tool = self.catalog.get(name)?;
        self.allowance.spend_on_json(&json!([tool, scope])).ok()?;
        Some(tool)
    }
}

/// Unlike `input::resolve`, this leaves dates as written, so that the same call is described the same on any day.
fn add_defaults(tool: &Tool, arguments: &mut Object) {
    for parameter in tool.parameters() {
        if let Some(default) = parameter.default()
            && arguments.get(&parameter.name).is_none_or(Value::is_null)
        {
            arguments.insert(parameter.name.clone(), default.clone());
        }
    }
}

/// The action's fields that are templates, rendered.
fn rendered(action: &Action, variables: &Variables) -> Value {
    let text = |template: &Template| {
        template
            .render(variables)
            .unwrap_or_else(|_| template.source().to_owned())
    };
    let optional = |template: &Option<Template>| template.as_ref().map(text);
    let texts = |templates: &std::collections::BTreeMap<String, Template>| -> Object {
        templates
            .iter()
            .map(|(name, template)| (name.clone(), text(template).into()))
            .collect()
    };
    let value = |value: &Option<TemplateValue>| {
        value.as_ref().map(|template| {
            template
                .evaluate(variables)
                .unwrap_or_else(|_| template.source().clone())
        })
    };
    match action {
        Action::Query(query) => json!({"database": optional(&query.database)}),
        Action::Command(command) => {
            let (argv, shell, script) = match &command.program {
                Program::Argv { command } => (Some(argv_or_source(command, variables)), None, None),
                Program::Script { script, shell } => (None, Some(shell), Some(script)),
            };
            let env = shown_env(&command.env, variables);
            let cwd = optional(&command.cwd);
            let stdin = optional(&command.stdin);
            let runs_on = command
                .elsewhere()
                .map(|runs_on| match runs_on.render(variables) {
                    Ok(rendered) => json!(rendered),
                    Err(_) => json!(runs_on),
                });
            json!({
                "runs_on": runs_on,
                "command": argv,
                "shell": shell,
                "script": script,
                "env": env,
                "cwd": cwd,
                "stdin": stdin,
            })
        }
        Action::Transform(transform) => json!({
            "database": optional(&transform.database),
            "system_prompt": optional(&transform.system_prompt),
            "transform_prompt": text(&transform.transform_prompt),
        }),
        Action::Agent(agent) => {
            json!({"system_prompt": optional(&agent.system_prompt), "prompt": optional(&agent.prompt)})
        }
        Action::Http(http) => json!({
            "method": http.method,
            "url": shown_address(http, variables),
            "params": null,
            "headers": texts(&http.headers),
            "json": value(&http.json),
            "form": value(&http.form),
            "files": value(&http.files),
            "body": optional(&http.body),
            "save_to": optional(&http.save_to),
        }),
        Action::Mcp(_) | Action::Ops(_) | Action::Steps(_) => json!({}),
    }
}

fn shown_env(env: &EnvEntries, variables: &Variables) -> Object {
    let mut shown = Object::new();
    for ((name, value), template) in env.evaluate(variables).into_iter().zip(env.values()) {
        let text = value.map_or(template.source().to_owned(), Option::unwrap_or_default);
        shown.insert(name, text.into());
    }
    shown
}

/// The address as it would be sent, but for the labels that stand in for secrets.
pub fn shown_address(http: &HttpAction, variables: &Variables) -> String {
    let Ok(url) = render::address(http, variables) else {
        let mut shown = http
            .url
            .render(variables)
            .unwrap_or_else(|_| http.url.source().into());
        if let Some(params) = &http.params {
            shown += &format!(" with {}", params.source());
        }
        return shown;
    };
    let mut pieces = url.as_str().split("%5Bsecret%3A");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        shown += "[secret:";
        shown += &piece.replacen("%5D", "]", 1);
    }
    shown
}

fn argv_or_source(command: &[Template], variables: &Variables) -> Vec<String> {
    command
        .iter()
        .flat_map(|template| {
            render::arguments(template, variables)
                .unwrap_or_else(|_| vec![template.source().to_owned()])
        })
        .collect()
}

fn fields(value: Value) -> Object {
    if let Value::Object(fields) = value {
        fields
    } else {
        Object::new()
    }
}

fn is_worth_showing(name: &str, value: &Value) -> bool {
    let is_empty = value.is_null() || *value == json!([]) || *value == json!({});
    !is_empty
        && !USUAL.iter().any(|(field, usual)| {
            *field == name && usual.parse().is_ok_and(|usual: Value| usual == *value)
        })
}
