//! Sets up minijinja with our filters and limits, and words its errors.

use std::sync::LazyLock;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior};

use super::{guard, source, time};
use crate::domain::markdown;
use crate::error::{Error, Result};
use crate::heap::HeapMark;
use crate::limits;

pub static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

pub fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(limits::TEMPLATE_FUEL));
    environment.set_debug(true);
    let syntax = minijinja::syntax::SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_formatter(|out, state, value| Ok(out.write_str(&printed(state, value)?)?));
    environment.add_global("os", std::env::consts::OS);
    environment.add_global("arch", std::env::consts::ARCH);
    environment.add_filter("pick", pick);
    environment.add_filter("prose", |text: &str| markdown::prose(text));
    environment.add_filter("without_markup", |text: &str| {
        markdown::without_markup(text)
    });
    environment.add_filter("cut_to_bytes", crate::text::cut_to_bytes);
    environment.add_filter("without_links", |text: &str| markdown::without_links(text));
    environment.add_filter("strftime", time::strftime);
    guard::install(&mut environment);
    environment
}

/// `rows | pick(name='', size=0)`: only these keys of each map, with these values where one is missing.
fn pick(
    rows: Vec<minijinja::Value>,
    defaults: Kwargs,
) -> Result<Vec<minijinja::Value>, minijinja::Error> {
    let start = HeapMark::now();
    let mut picked = Vec::new();
    for row in &rows {
        guard::check_memory(start)?;
        let mut fields = Vec::new();
        for key in defaults.args() {
            let value = match row.get_attr(key) {
                Ok(value) if !value.is_undefined() && !value.is_none() => value,
                _ => defaults.peek(key)?,
            };
            fields.push((key.to_owned(), value));
        }
        picked.push(minijinja::Value::from_pairs(fields));
    }
    Ok(picked)
}

/// `none` prints as nothing, and lists, maps and booleans as JSON rather than as Python would.
pub fn printed(state: &mut State, value: &minijinja::Value) -> Result<String, minijinja::Error> {
    guard::check(state, value)?;
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable | ValueKind::Bool => {
            serde_json::to_string(value).unwrap_or_default()
        }
        _ => value.to_string(),
    })
}

/// The only way by which a template's text reaches minijinja.
pub fn prepared<T>(
    written: &str,
    is_expression: bool,
    work: impl FnOnce(&str) -> Result<T, minijinja::Error>,
) -> Result<T> {
    let text = source::prepare(written, is_expression, ENVIRONMENT.syntax())
        .map_err(|error| explain(&error, written))?;
    work(&text).map_err(|error| explain(&error, &text))
}

/// Words an error of minijinja's, quoting the part of `text` that it is about.
pub fn explain(error: &minijinja::Error, text: &str) -> Error {
    let culprit = error
        .range()
        .and_then(|range| text.get(range))
        .map(str::trim)
        .filter(|text| !text.is_empty())
        .map(source::as_written);
    let detail = match error.detail() {
        Some(detail) => format!("{}: {detail}", error.kind()),
        None => error.kind().to_string(),
    };
    let message = match (error.kind(), culprit) {
        (ErrorKind::UndefinedError, Some(culprit)) => {
            format!("template: `{culprit}` is not defined")
        }
        (ErrorKind::OutOfFuel, _) => {
            format!(
                "template: stopped at the limit of {} instructions",
                limits::TEMPLATE_FUEL
            )
        }
        (_, Some(culprit)) => format!("template: {detail} (at `{culprit}`)"),
        (_, None) => format!("template: {detail}"),
    };
    let mut hint = None;
    if error.kind() == ErrorKind::UndefinedError
        && let Some(name) = message.split('`').nth(1)
        && name.starts_with("env.")
    {
        hint = Some(format!(
            "for a variable that may be unset, write {name} | default('')"
        ));
    }
    Error::failed(message).maybe_hint(hint)
}
