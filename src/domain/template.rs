//! minijinja, behind types that say what a piece of text is. A result is never rendered a second time.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Object;
use crate::error::{Error, Result};
use crate::limits;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

pub(super) fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(limits::TEMPLATE_FUEL));
    environment.set_debug(true);
    let syntax = minijinja::syntax::SyntaxConfig::builder().keep_trailing_newline(true).build();
    environment.set_syntax(syntax.unwrap_or_default());
    environment.set_formatter(|out, _, value| Ok(out.write_str(&printed(value))?));
    environment.add_filter("pick", pick);
    environment
}

/// `rows | pick(name='', size=0)`: only these keys of each map, with these values where one is missing.
fn pick(rows: Vec<minijinja::Value>, defaults: Kwargs) -> Result<Vec<minijinja::Value>, minijinja::Error> {
    let field = |row: &minijinja::Value, key: &str| {
        let found = row.get_attr(key).ok().filter(|value| !value.is_undefined() && !value.is_none());
        Ok((key.to_owned(), found.map_or_else(|| defaults.peek(key), Ok)?))
    };
    let picked =
        |row| defaults.args().map(|key| field(row, key)).collect::<Result<Vec<_>, minijinja::Error>>();
    rows.iter().map(|row| picked(row).map(minijinja::Value::from_pairs)).collect()
}

/// `none` prints as nothing, and lists, maps and booleans as JSON rather than as Python would.
pub(super) fn printed(value: &minijinja::Value) -> String {
    match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable | ValueKind::Bool => {
            serde_json::to_string(value).unwrap_or_default()
        }
        _ => value.to_string(),
    }
}

/// The names that a template can see.
#[derive(Debug, Clone, Default)]
pub struct Variables(BTreeMap<String, minijinja::Value>);

impl Variables {
    pub fn set(&mut self, name: &str, value: &impl Serialize) {
        self.0.insert(name.to_owned(), minijinja::Value::from(Serde(value)));
    }

    pub fn with(&self, name: &str, value: &impl Serialize) -> Self {
        let mut variables = self.clone();
        variables.set(name, value);
        variables
    }

    fn context(&self) -> minijinja::Value {
        minijinja::Value::from(self.0.clone())
    }
}

/// Text with `{{ … }}` in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(String);

impl Template {
    pub fn new(source: impl Into<String>) -> Self {
        Self(source.into())
    }

    pub fn source(&self) -> &str {
        &self.0
    }

    /// Plain text skips minijinja altogether, so most runs never start it.
    pub fn is_plain(&self) -> bool {
        !self.0.contains("{{") && !self.0.contains("{%")
    }

    /// Compiles it, and gives the dotted names that it reads.
    pub fn names(&self) -> Result<BTreeSet<String>> {
        if self.is_plain() {
            return Ok(BTreeSet::new());
        }
        let template = ENVIRONMENT.template_from_str(&self.0).map_err(|error| explain(&error, &self.0))?;
        Ok(without_globals(template.undeclared_variables(true)))
    }

    pub fn render(&self, variables: &Variables) -> Result<String> {
        self.render_in(&ENVIRONMENT, variables)
    }

    pub(super) fn render_in(
        &self,
        environment: &LazyLock<Environment>,
        variables: &Variables,
    ) -> Result<String> {
        if self.is_plain() {
            return Ok(self.0.clone());
        }
        environment.render_str(&self.0, variables.context()).map_err(|error| explain(&error, &self.0))
    }

    /// Like `render`, but one whole `{{ expr }}` keeps its JSON type.
    pub fn evaluate(&self, variables: &Variables) -> Result<Value> {
        match whole_expression(&self.0) {
            Some(source) => Expression(source.to_owned()).evaluate(variables),
            None => self.render(variables).map(Value::String),
        }
    }
}

/// An expression, written with or without its braces.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Expression(String);

impl Expression {
    pub fn new(source: &str) -> Self {
        Self(whole_expression(source.trim()).unwrap_or(source).trim().to_owned())
    }

    pub fn source(&self) -> &str {
        &self.0
    }

    /// Compiles it, and gives the dotted names that it reads.
    pub fn names(&self) -> Result<BTreeSet<String>> {
        let compiled = ENVIRONMENT.compile_expression(&self.0).map_err(|error| explain(&error, &self.0))?;
        Ok(without_globals(compiled.undeclared_variables(true)))
    }

    pub fn evaluate(&self, variables: &Variables) -> Result<Value> {
        serde_json::to_value(self.value(variables)?)
            .map_err(|error| Error::failed(format!("`{}`: {error}", self.0)))
    }

    pub fn is_true(&self, variables: &Variables) -> Result<bool> {
        Ok(self.value(variables)?.is_true())
    }

    fn value(&self, variables: &Variables) -> Result<minijinja::Value> {
        let compiled = ENVIRONMENT.compile_expression(&self.0);
        let value = compiled
            .and_then(|compiled| compiled.eval(variables.context()))
            .map_err(|error| explain(&error, &self.0))?;
        // `a if b` with no `else` gives an undefined value on purpose; only a missing name is an error.
        if value.is_undefined() {
            Template(format!("{{{{ {} }}}}", self.0)).render(variables)?;
        }
        Ok(value)
    }
}

/// A JSON value in which every string is a template.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TemplateValue(Value);

impl TemplateValue {
    pub fn new(source: Value) -> Self {
        Self(source)
    }

    pub fn source(&self) -> &Value {
        &self.0
    }

    pub fn evaluate(&self, variables: &Variables) -> Result<Value> {
        evaluate_strings(&self.0, variables)
    }

    /// For a value that was checked to be a map.
    pub fn evaluate_object(&self, variables: &Variables) -> Result<Object> {
        match self.evaluate(variables)? {
            Value::Object(object) => Ok(object),
            other => Err(Error::failed(format!("expected a map of parameters, not {other}"))),
        }
    }
}

fn evaluate_strings(source: &Value, variables: &Variables) -> Result<Value> {
    match source {
        Value::String(text) => Template::new(text).evaluate(variables),
        Value::Array(items) => items.iter().map(|item| evaluate_strings(item, variables)).collect(),
        Value::Object(entries) => {
            entries.iter().map(|(key, item)| Ok((key.clone(), evaluate_strings(item, variables)?))).collect()
        }
        other => Ok(other.clone()),
    }
}

/// The inside of text that is one `{{ … }}` and nothing more. A block scalar's last newline does not count.
fn whole_expression(text: &str) -> Option<&str> {
    let inside = text.strip_suffix('\n').unwrap_or(text).strip_prefix("{{")?.strip_suffix("}}")?;
    let inside = inside.strip_prefix('-').unwrap_or(inside);
    let inside = inside.strip_suffix('-').unwrap_or(inside);
    // Braces inside may belong to a map literal, or to a second expression.
    (!inside.contains("}}") || ENVIRONMENT.compile_expression(inside).is_ok()).then_some(inside.trim())
}

fn without_globals(names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let is_global =
        |name: &str| ENVIRONMENT.globals().any(|(global, _)| Some(global) == name.split('.').next());
    names.into_iter().filter(|name| !is_global(name)).collect()
}

fn explain(error: &minijinja::Error, source: &str) -> Error {
    let culprit =
        error.range().and_then(|range| source.get(range)).map(str::trim).filter(|text| !text.is_empty());
    let detail = error
        .detail()
        .map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
    Error::failed(match (error.kind(), culprit) {
        (ErrorKind::UndefinedError, Some(culprit)) => format!("template: `{culprit}` is not defined"),
        (ErrorKind::OutOfFuel, _) => {
            format!("template: stopped at the limit of {} instructions", limits::TEMPLATE_FUEL)
        }
        (_, Some(culprit)) => format!("template: {detail} (at `{culprit}`)"),
        (_, None) => format!("template: {detail}"),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_whole_expression_keeps_its_type_and_values_are_not_rendered_again() {
        let variables =
            Variables::default().with("list", &json!([1, "a"])).with("text", &"{{ 7*7 }}").with("gone", &());
        for (source, expected) in [
            ("{{ list }}", json!([1, "a"])),
            ("{{ text }}", json!("{{ 7*7 }}")),
            ("{{ gone }}", json!(null)),
            ("{{ '-v' if gone }}", json!(null)),
            ("{{ {'a': {'b': 1}} }}", json!({"a": {"b": 1}})),
            ("{{ list }} {{ gone }}{{ true }}\n", json!("[1,\"a\"] true\n")),
        ] {
            assert_eq!(Template::new(source).evaluate(&variables).unwrap(), expected, "{source}");
        }
    }

    #[test]
    fn an_undefined_name_is_an_error_that_names_it() {
        for source in ["{{ nope }}", "a {{ nope }}"] {
            let error = Template::new(source).evaluate(&Variables::default()).unwrap_err();
            assert!(error.message.contains("`nope` is not defined"), "{error}");
        }
    }
}
