//! Reads the text of `tools.yaml` into `Settings`.

use std::cell::RefCell;

use super::field::{Field, check_identifier};
use super::names::{Names, unknown_var};
use super::{ReadingNotes, command, fields, models};
use crate::domain::exclusion;
use crate::domain::{
    Approval, Include, McpServer, Problem, Provider, Risk, SecretSource, Settings, Severity, Word,
};
use crate::error::{Error, Result};
use crate::yaml::{Document, Node};
use crate::{clock, llm};

/// The settings that could be read, and the problems with the rest.
pub fn read_settings(file: &str, text: &str) -> (Settings, Vec<Problem>) {
    let mut settings = Settings::default();
    let mut problems = Vec::new();
    for (index, document) in Document::split(file, text).into_iter().enumerate() {
        let (root, findings) = match document.parse() {
            Ok(parsed) => parsed,
            Err(problem) => return (settings, vec![*problem]),
        };
        let notes = RefCell::new(ReadingNotes {
            findings,
            ..ReadingNotes::default()
        });
        let field = Field::root(&root, &notes);
        match index {
            0 => {
                settings = read(&field);
                check_model(&field, &settings);
                check_vars(&field, &settings, text);
            }
            _ => field.fail(
                Error::broken("the settings are one document").hint("remove the `---` above"),
            ),
        }
        problems.extend(document.problems(&root, notes.into_inner().findings));
    }
    (settings, problems)
}

fn read(root: &Field) -> Settings {
    root.allow_only(&fields::names(fields::SETTINGS));
    let keeps_all = |field: &Field| {
        field
            .node
            .text()
            .is_some_and(|text| matches!(text, "forever" | "none"))
    };
    let approval_default = |(risk, field): (&str, Field)| {
        let risk = Risk::from_name_or_number(risk)
            .map_err(|error| field.reject(error))
            .ok();
        risk.zip(field.parse(Approval::parse))
    };

    Settings {
        timezone: root
            .get("timezone")
            .and_then(|zone| zone.parse(clock::parse_zone)),
        notes_dir: root.text_of("notes_dir"),
        notes_exclude: read_exclusions(root),
        notes_append: root.boolean_of("notes_append").unwrap_or(false),
        cards_dir: root.text_of("cards_dir"),
        embedding_model: root.text_of("embedding_model"),
        state_dir: root.text_of("state_dir"),
        model: root.text_of("model"),
        models: root.map_of("models", |_, model| model.text()),
        providers: root.map_of("providers", |_, provider| Some(read_provider(provider))),
        prices: root.map_of("prices", |_, price| models::read_price(price)),
        budget: models::read_budget(root),
        mcp_servers: root.map_of("mcp_servers", |_, server| Some(read_server(server))),
        approval_defaults: root
            .entries_of("approval_defaults")
            .into_iter()
            .filter_map(approval_default)
            .collect(),
        approval_expiry: root.parsed_of("approval_expiry"),
        retention: root
            .get("retention")
            .filter(|field| !keeps_all(field))
            .and_then(|field| field.parse(retention)),
        max_log_size: root
            .get("max_log_size")
            .and_then(|field| field.parse(log_size)),
        max_total_log_size: root
            .get("max_total_log_size")
            .and_then(|field| field.parse(log_size)),
        container_engine: root.parsed_of("container_engine"),
        max_parallel: root
            .get("max_parallel")
            .and_then(|count| count.number(1..=1024)),
        vars: root
            .entries_of("vars")
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value.node.to_json_as_typed()))
            .collect(),
        env: command::read_environment(root, &Names::new(Vec::new(), false).with("env")),
        dotenv: root.list_of("dotenv", Field::text),
        computed: root.map_of("computed", |name, script| read_computed(root, name, script)),
        secrets: root.map_of("secrets", read_secret_source),
        include: root.list_of("include", read_include),
    }
}

fn read_include(field: &Field) -> Option<Include> {
    let path = field.short_for("path", fields::INCLUDE, "justfile")?;
    Some(Include {
        namespace: field.parsed_of("as"),
        path: path.text()?,
    })
}

fn read_computed(root: &Field, name: &str, script: &Field) -> Option<String> {
    script.report(check_identifier(name));
    if root.get("vars").is_some_and(|vars| vars.has(name)) {
        let error = Error::broken(format!("`{name}` is in `vars` too"));
        script.reject(error.hint("remove one of the two"));
    }
    script.text()
}

fn read_secret_source(name: &str, field: &Field) -> Option<SecretSource> {
    field.report(check_identifier(name));
    if !matches!(field.node, Node::Map(_)) || field.has("command") == field.has("file") {
        let hint =
            "write {command: [program, argument]} or {file: PATH}; a value itself goes in .env";
        field.fail(Error::broken("a secret has either `command` or `file`").hint(hint));
        return None;
    }
    field.allow_only(&fields::names(fields::SECRET_SOURCE));
    let Some(command) = field.get("command") else {
        return field.text_of("file").map(SecretSource::File);
    };
    let argv = field.list_of("command", Field::text);
    if argv.is_empty() || command.node.text().is_some_and(|text| text.contains(' ')) {
        let error = Error::broken("expected the program and its arguments as a list");
        command.fail(error.hint("write a list such as [pass, show, db]"));
    }
    Some(SecretSource::Command(argv))
}

/// Reads `notes_exclude`, and refuses an empty entry. In YAML an unquoted `#tag` is a comment, which would silently
/// leave the notes public.
fn read_exclusions(root: &Field) -> Vec<String> {
    let lost_tag = || {
        Error::broken("this is empty: without quotes, a #tag is a comment")
            .hint("write it as \"#tag\"")
    };
    let Some((_, list)) = root
        .entries()
        .into_iter()
        .find(|(key, _)| *key == "notes_exclude")
    else {
        return Vec::new();
    };
    if matches!(list.node, Node::Null)
        || matches!(list.node, Node::List(items) if items.iter().any(|item| matches!(item, Node::Null)))
    {
        list.fail(lost_tag());
        return Vec::new();
    }
    let check = |entry: &str| {
        if !entry.starts_with('#') {
            exclusion::glob(entry)?;
        }
        Ok(entry.to_owned())
    };
    root.list_of("notes_exclude", |entry| entry.parse(check))
}

/// Warns of a model that cannot be resolved. An error in the settings would stop the tools that use no model too.
fn check_model(root: &Field, settings: &Settings) {
    if let Some(field) = root.get("embedding_model")
        && let Some(name) = &settings.embedding_model
        && let Err(error) = llm::Encoder::new(settings, name, |_| Ok(None))
    {
        field.warn(error);
    }
    if let Some(field) = root.get("model")
        && let Some(name) = &settings.model
    {
        match llm::resolve(settings, name) {
            Ok(model) if model.price.is_none() && !settings.budget.is_empty() => {
                field.warn(model.lacks_price())
            }
            Ok(_) => {}
            Err(error) => field.warn(error),
        }
    }
    for name in settings.prices.keys() {
        if let Some(prices) = root.get("prices")
            && let Some(field) = prices.get(name)
            && let Err(error) = llm::resolve(settings, name)
        {
            field.warn(error);
        }
    }
}

fn check_vars(root: &Field, settings: &Settings, text: &str) {
    let read = std::mem::take(&mut root.notes().vars);
    for (name, place) in read {
        if let Some(error) = unknown_var(&name, settings.var_names(), text) {
            root.note(place, Severity::Warning, error);
        }
    }
}

/// Parses `retention`, which needs a unit: `retention: 30` must not quietly mean thirty seconds.
fn retention(text: &str) -> Result<crate::domain::Span> {
    if text.trim().parse::<f64>().is_ok() {
        return Err(
            Error::broken(format!("`{text}` has no unit")).hint(format!("write {text}d for days"))
        );
    }
    text.parse()
}

/// Parses the size of a log, which is at least 1KB: `max_log_size: 100` must not quietly mean a hundred bytes.
fn log_size(text: &str) -> Result<crate::domain::Size> {
    let size: crate::domain::Size = text.parse()?;
    if size.bytes() < 1000 {
        return Err(Error::broken(format!("`{text}` is less than 1KB"))
            .hint("give it a unit, such as 100MB"));
    }
    Ok(size)
}

fn http_url(text: &str) -> Result<String> {
    if text.starts_with("http://") || text.starts_with("https://") {
        return Ok(text.to_owned());
    }
    Err(Error::broken(format!("`{text}` is not a web address"))
        .hint("start it with http:// or https://"))
}

fn read_provider(field: &Field) -> Provider {
    field.allow_only(&fields::names(fields::PROVIDER));
    Provider {
        api: field.parsed_of("api"),
        base_url: field.get("base_url").and_then(|url| url.parse(http_url)),
        api_key_env: field
            .get("api_key_env")
            .and_then(|name| name.variable_name()),
        model_options: models::read_options(field),
    }
}

fn read_server(field: &Field) -> McpServer {
    field.allow_only(&fields::names(fields::MCP_SERVER));
    let secrets = field.list_of("secrets", Field::variable_name);
    let optional_secrets = field.list_of("optional_secrets", Field::variable_name);
    let all_secrets = [&secrets[..], &optional_secrets].concat();
    let names = Names::new(Vec::new(), false)
        .with("env")
        .with_members("secrets", all_secrets);
    let command = field.list_of("command", |item| names.template(item));
    if command.is_empty() != field.has("url") {
        field.fail(
            Error::broken("a server has either `command` or `url`")
                .hint("write `command: [program, argument]` or `url: https://…`"),
        );
    }
    for (key, needs) in [
        ("env", "command"),
        ("env_file", "command"),
        ("cwd", "command"),
        ("headers", "url"),
    ] {
        if !field.has(needs)
            && let Some(unused) = field.get(key)
        {
            unused.reject(
                Error::broken(format!("`{key}` applies only to a server with `{needs}`"))
                    .hint("remove it"),
            );
        }
    }
    McpServer {
        command,
        env: command::read_environment(field, &names),
        cwd: field.text_of("cwd"),
        url: field.get("url").and_then(|url| names.url(&url)),
        headers: field.map_of("headers", |_, value| names.template(value)),
        env_file: field.text_of("env_file"),
        secrets,
        optional_secrets,
    }
}
