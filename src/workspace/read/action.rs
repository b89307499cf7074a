//! Works out a tool's mode and reads that mode's fields.

use super::field::Field;
use super::names::Names;
use super::{QueryToCheck, command, fields, http, step};
use crate::domain::{
    Action, AgentAction, McpAction, Mode, Operation, OpsAction, QueryAction, Risk, Sql, StepList,
    StepsAction, TransformAction, Word, sql_text, suggest,
};
use crate::error::Error;
use crate::yaml::Node;

const DEFAULT_MAX_TURNS: u32 = 12;
const DEFAULT_TOKEN_BUDGET: u64 = 500_000;

/// The fields that imply each mode, in order of precedence: a transform may have a `query` too.
const MODE_FIELDS: &[(Mode, &[&str])] = &[
    (Mode::Transform, &["transform_prompt", "write_query"]),
    (Mode::Agent, &["prompt", "system_prompt", "can_call"]),
    (Mode::Steps, &["steps"]),
    (Mode::Command, &["command", "script"]),
    (Mode::Mcp, &["server_name", "remote_tool"]),
    (Mode::Http, &["url"]),
    (Mode::Query, &["query", "query_from"]),
    (Mode::Ops, &["operation"]),
];

/// The declared mode, or else the one that the tool's fields imply, even if they are misspelt.
pub fn read_mode(tool: &Field) -> Option<Mode> {
    if let Some(field) = tool.get("mode") {
        return field.parse(Mode::parse);
    }
    let Node::Map(entries) = tool.node else {
        return None;
    };
    let is_misspelt = |keys: &[&str]| {
        entries
            .iter()
            .any(|(key, _)| suggest::closest(key, keys.iter().copied()).is_some())
    };
    let implied = MODE_FIELDS
        .iter()
        .find(|(_, keys)| keys.iter().any(|key| tool.has(key)))
        .or_else(|| MODE_FIELDS.iter().find(|(_, keys)| is_misspelt(keys)));
    if let Some((mode, _)) = implied {
        return Some(*mode);
    }
    if tool.has("deps") {
        return Some(Mode::Steps);
    }
    let hint = "add one of `command`, `script`, `query`, `steps`, `prompt`, `transform_prompt`, `url` or `server_name`";
    tool.fail(Error::broken("this tool does not say what it does").hint(hint));
    None
}

/// Refuses unknown fields, and tells a field of another mode apart from a misspelt one.
pub fn check_fields(tool: &Field, mode: Option<Mode>) {
    let mut known = fields::names(fields::TOOL);
    if let Some(mode) = mode {
        known.extend(fields::names(fields::of_mode(mode)));
    }
    for (key, field) in tool.entries() {
        if known.contains(&key) {
            continue;
        }
        let owner = Mode::ALL
            .iter()
            .find(|other| fields::of_mode(**other).iter().any(|info| info.name == key));
        let Some(owner) = owner else {
            continue;
        };
        if let Some(mode) = mode {
            let error = Error::broken(format!(
                "`{key}` belongs to mode {owner}, but this tool's mode is {mode}"
            ));
            field.reject(error.hint("remove the field, or change the mode"));
        }
        known.push(key);
    }
    tool.allow_only(&known);
}

/// Reads the fields of `mode`. `names` are what every template of the tool sees; only commands and requests see
/// `secrets` too.
pub fn read(tool: &Field, mode: Mode, names: &Names, risk: Option<Risk>) -> Option<Action> {
    let with_secrets = || names.with_secrets();
    match mode {
        Mode::Query => read_query(tool, names, risk).map(Action::Query),
        Mode::Command => command::read(tool, &with_secrets()).map(Action::Command),
        Mode::Steps => read_steps(tool, names).map(Action::Steps),
        Mode::Transform => read_transform(tool, names, risk).map(Action::Transform),
        Mode::Agent => read_agent(tool, names).map(Action::Agent),
        Mode::Mcp => read_mcp(tool).map(Action::Mcp),
        Mode::Http => http::read(tool, names, &with_secrets()).map(Action::Http),
        Mode::Ops => read_ops(tool, risk).map(Action::Ops),
    }
}

/// The risk of a tool that declares none. Steps and agents only call: each call has its own risk.
pub fn derived_risk(action: &Action) -> Risk {
    match action {
        // A caller's SQL may write only where the author says so.
        Action::Query(QueryAction {
            sql: Sql::Given { .. },
            ..
        }) => Risk::ReadLocal,
        Action::Query(QueryAction {
            sql: Sql::Written { query },
            ..
        }) if sql_text::only_reads(query) => Risk::ReadLocal,
        Action::Query(_) | Action::Command(_) => Risk::WriteLocal,
        Action::Steps(_) => Risk::Pure,
        Action::Transform(transform) if transform.write_query.is_some() => Risk::WriteLocal,
        Action::Transform(_) | Action::Agent(_) => Risk::ReadRemote,
        Action::Http(http) if matches!(http.method.as_str(), "GET" | "HEAD" | "OPTIONS") => {
            Risk::ReadRemote
        }
        Action::Http(_) | Action::Mcp(_) => Risk::WriteRemote,
        Action::Ops(ops) if ops.operation == Operation::Write => Risk::DestructiveLocal,
        Action::Ops(_) => Risk::ReadLocal,
    }
}

fn read_sql(tool: &Field, field: &Field, names: &Names, may_write: bool) -> Option<String> {
    let sql = names.sql(field)?;
    let database = tool
        .node
        .get("database")
        .and_then(Node::text)
        .map(crate::domain::Template::new);
    tool.notes().queries.push(QueryToCheck {
        sql: sql.clone(),
        place: field.place.clone(),
        database,
        may_write,
    });
    Some(sql)
}

fn may_write(risk: Option<Risk>) -> bool {
    !risk.is_some_and(Risk::only_reads)
}

fn read_query(tool: &Field, names: &Names, risk: Option<Risk>) -> Option<QueryAction> {
    let database = names.template_of(tool, "database");
    let returns = tool.word_of("returns");
    let (unwanted, why) = if tool.has("query_from") {
        ("query", "a tool has `query` or `query_from`, not both")
    } else {
        (
            "values_from",
            "`values_from` applies only with `query_from`",
        )
    };
    if let Some(field) = tool.get(unwanted) {
        field.reject(Error::broken(why).hint("remove it"));
    }
    let sql = match tool.get("query_from") {
        Some(field) => Sql::Given {
            values_from: tool
                .get("values_from")
                .and_then(|field| names.parameter(&field)),
            query_from: names.parameter(&field)?,
        },
        None => Sql::Written {
            query: read_sql(
                tool,
                &tool.require("query", "SELECT 1")?,
                names,
                may_write(risk),
            )?,
        },
    };
    Some(QueryAction {
        sql,
        database,
        returns,
    })
}

fn read_steps(tool: &Field, names: &Names) -> Option<StepsAction> {
    let env = command::read_environment(tool, &names.with_secrets());
    let cwd = names.template_of(tool, "cwd");
    let runs_on = super::runs_on::read(tool, names);
    if tool.has("deps") && !tool.has("steps") && !tool.has("result") {
        return Some(StepsAction {
            steps: Vec::new(),
            result: None,
            env,
            cwd,
            runs_on,
        });
    }
    let list = tool.require("steps", "[{tool: some-tool}]")?;
    if list.items().is_empty() {
        list.fail(Error::broken("there are no steps").hint("add one, such as `- tool: some-tool`"));
    }
    let (steps, names) = step::read_list(tool, StepList::Steps, names, &[]);
    Some(StepsAction {
        steps,
        result: tool.get("result").map(|result| names.value(&result)),
        env,
        cwd,
        runs_on,
    })
}

fn read_max_tokens(tool: &Field) -> Option<u32> {
    tool.get("max_tokens")?.number(1..=10_000_000)
}

fn read_transform(tool: &Field, names: &Names, risk: Option<Risk>) -> Option<TransformAction> {
    let query = tool
        .get("query")
        .and_then(|field| read_sql(tool, &field, names, false));
    // `write_query` may also name a column of the row that was read, to check that it has not changed.
    let columns = query
        .iter()
        .flat_map(|sql| sql.split(|letter: char| !letter.is_alphanumeric() && letter != '_'));
    let write_names = names.with_parameters(columns.map(str::to_owned).chain(["output".into()]));
    let prompt_names = if tool.has("query") {
        names.with("rows").with("row")
    } else {
        names.clone()
    };
    Some(TransformAction {
        database: names.template_of(tool, "database"),
        system_prompt: prompt_names.template_of(tool, "system_prompt"),
        transform_model: read_model(tool, "transform_model"),
        write_query: tool
            .get("write_query")
            .and_then(|field| read_sql(tool, &field, &write_names, may_write(risk))),
        max_tokens: read_max_tokens(tool),
        model_options: super::models::read_options(tool),
        transform_prompt: prompt_names
            .template(&tool.require("transform_prompt", "\"Summarize: {{ rows }}\"")?)?,
        query,
    })
}

fn read_agent(tool: &Field, names: &Names) -> Option<AgentAction> {
    let (can_call, can_call_globs) = step::read_offers(tool);
    let action = AgentAction {
        system_prompt: names.template_of(tool, "system_prompt"),
        prompt: names.template_of(tool, "prompt"),
        model: read_model(tool, "model"),
        fixed_arguments: step::read_fixed_arguments(tool, &can_call, &can_call_globs),
        can_call,
        can_call_globs,
        confirm_from: tool
            .get("confirm_from")
            .and_then(|risk| risk.parse(Risk::from_name_or_number)),
        memory_mode: tool.word_of("memory_mode"),
        max_turns: tool
            .get("max_turns")
            .and_then(|turns| turns.number(1..=1000))
            .unwrap_or(DEFAULT_MAX_TURNS),
        max_tokens: read_max_tokens(tool),
        model_options: super::models::read_options(tool),
        token_budget: tool
            .get("token_budget")
            .and_then(|budget| budget.number(1..=1_000_000_000))
            .unwrap_or(DEFAULT_TOKEN_BUDGET),
        save_answer: tool
            .get("save_answer")
            .and_then(|field| step::read_call_step(&field, &names.with("answer"))),
    };
    if !tool.has("system_prompt") {
        tool.require("prompt", "Tell me about my week.")?;
    }
    Some(action)
}

fn read_model(tool: &Field, key: &str) -> Option<String> {
    let field = tool.get(key)?;
    let name = field.text()?;
    tool.notes().model = Some((name.clone(), field.place));
    Some(name)
}

fn read_mcp(tool: &Field) -> Option<McpAction> {
    let server = tool.require("server_name", "filesystem");
    let remote = tool.require("remote_tool", "read_file");
    let server = server?;
    let remote_tool = remote.and_then(|field| field.text());
    let server_name = server.text()?;
    tool.notes().server = Some((server_name.clone(), server.place));
    Some(McpAction {
        server_name,
        remote_tool: remote_tool?,
    })
}

fn read_ops(tool: &Field, risk: Option<Risk>) -> Option<OpsAction> {
    let field = tool.require("operation", "status")?;
    let operation = field.parse(Operation::parse)?;
    if operation == Operation::Write && !may_write(risk) {
        field.fail(
            Error::broken("this writes, but the tool's `risk` says that it only reads")
                .hint("write `risk: destructive-local`"),
        );
    }
    Some(OpsAction { operation })
}
