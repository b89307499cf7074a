//! Sets up minijinja with our filters and limits, and words its errors.

use std::sync::LazyLock;

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior};

use super::{guard, source, time};
use crate::domain::heap::HeapMark;
use crate::domain::markdown;
use crate::error::{Error, Result};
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
    let field = |row: &minijinja::Value, key: &str| {
        let found = row
            .get_attr(key)
            .ok()
            .filter(|value| !value.is_undefined() && !value.is_none());
        Ok((
            key.to_owned(),
            found.map_or_else(|| defaults.peek(key), Ok)?,
        ))
    };
    let picked = |row| {
        defaults
            .args()
            .map(|key| field(row, key))
            .collect::<Result<Vec<_>, minijinja::Error>>()
    };
    let start = HeapMark::now();
    rows.iter()
        .map(|row| {
            guard::check_memory(start)
                .and_then(|()| picked(row))
                .map(minijinja::Value::from_pairs)
        })
        .collect()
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
    let text = source::prepare(written, is_expression, ENVIRONMENT.syntax());
    let text = text.map_err(|error| explain(&error, written))?;
    work(&text).map_err(|error| explain(&error, &text))
}

pub fn explain(error: &minijinja::Error, text: &str) -> Error {
    let culprit = error
        .range()
        .and_then(|range| text.get(range))
        .map(str::trim);
    let culprit = culprit
        .filter(|text| !text.is_empty())
        .map(source::as_written);
    let detail = error.detail().map_or_else(
        || error.kind().to_string(),
        |detail| format!("{}: {detail}", error.kind()),
    );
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
    let unset = message
        .split('`')
        .nth(1)
        .filter(|name| name.starts_with("env."));
    let hint = unset
        .filter(|_| error.kind() == ErrorKind::UndefinedError)
        .map(|name| format!("for a variable that may be unset, write {name} | default('')"));
    Error::failed(message).maybe_hint(hint)
}
