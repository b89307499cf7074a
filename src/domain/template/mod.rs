//! minijinja, behind types that say what a piece of text is. A result is never rendered a second time.

mod allowance;
mod entries;
mod environment;
mod filters;
mod forecast;
mod guard;
mod program;
mod size;
mod source;
mod time;
mod vars;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use minijinja::value::{Kwargs, Serde, ValueKind};
use minijinja::{AutoEscape, Environment, ErrorKind, State, UndefinedBehavior};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use allowance::Allowance;
pub use entries::EnvEntries;
pub use environment::{EnvView, SharedEnv};
pub use vars::{Compute, VarsView};

use super::Object;
use super::heap::Mark;
use crate::error::{Error, Result};
use crate::limits;

static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);

pub(super) fn environment() -> Environment<'static> {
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
    environment.add_filter("prose", |text: &str| super::markdown::prose(text));
    environment.add_filter("without_markup", |text: &str| {
        super::markdown::without_markup(text)
    });
    environment.add_filter("cut_to_bytes", crate::text::cut_to_bytes);
    environment.add_filter("without_links", |text: &str| {
        super::markdown::without_links(text)
    });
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
    let start = Mark::now();
    rows.iter()
        .map(|row| {
            guard::check_memory(start)
                .and_then(|()| picked(row))
                .map(minijinja::Value::from_pairs)
        })
        .collect()
}

/// `none` prints as nothing, and lists, maps and booleans as JSON rather than as Python would.
pub(super) fn printed(
    state: &mut State,
    value: &minijinja::Value,
) -> Result<String, minijinja::Error> {
    guard::check(state, value)?;
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => String::new(),
        ValueKind::Seq | ValueKind::Map | ValueKind::Iterable | ValueKind::Bool => {
            serde_json::to_string(value).unwrap_or_default()
        }
        _ => value.to_string(),
    })
}

/// The names that the templates of one call can see, and how much those templates may still give.
#[derive(Debug, Default)]
pub struct Variables {
    values: BTreeMap<String, minijinja::Value>,
    pub allowance: Allowance,
}

/// A copy is for another call, such as a step or an item, so it has an allowance of its own.
impl Clone for Variables {
    fn clone(&self) -> Self {
        Self {
            values: self.values.clone(),
            allowance: Allowance::default(),
        }
    }
}

impl Variables {
    pub fn set(&mut self, name: &str, value: &impl Serialize) {
        self.values
            .insert(name.to_owned(), minijinja::Value::from(Serde(value)));
    }

    pub fn set_env(&mut self, view: EnvView) {
        self.values
            .insert("env".to_owned(), minijinja::Value::from_object(view));
    }

    pub fn set_vars(&mut self, view: VarsView) {
        self.values
            .insert("vars".to_owned(), minijinja::Value::from_object(view));
    }

    /// For the same call, with more variables in `env`, unless a parameter has that name.
    fn with_env_variables(&self, more: impl Iterator<Item = (String, Option<String>)>) -> Self {
        let mut variables = self.clone();
        variables.allowance = self.allowance.clone();
        let env = self.values.get("env");
        if let Some(mut view) = env.and_then(|it| it.downcast_object_ref::<EnvView>().cloned()) {
            view.set.extend(more);
            variables.set_env(view);
        }
        variables
    }

    pub fn with(&self, name: &str, value: &impl Serialize) -> Self {
        let mut variables = self.clone();
        variables.set(name, value);
        variables
    }

    fn context(&self) -> minijinja::Value {
        minijinja::Value::from(self.values.clone())
    }
}

/// Text with `{{ … }}` in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(String);

impl Template {
    /// Every template sees these, unless a parameter has the name.
    pub const MACHINE_NAMES: [&str; 2] = ["arch", "os"];

    /// One that gives exactly `text`.
    pub fn literal(text: &str) -> Self {
        Self(text.replace('{', "{{ '{' }}"))
    }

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

    pub fn is_one_expression(&self) -> bool {
        whole_expression(&self.0).is_some()
    }

    /// Compiles it, and gives the dotted names that it reads.
    pub fn names(&self) -> Result<BTreeSet<String>> {
        if self.is_plain() {
            return Ok(BTreeSet::new());
        }
        prepared(&self.0, false, |text| {
            Ok(ENVIRONMENT
                .template_from_str(text)?
                .undeclared_variables(true))
        })
        .map(without_globals)
    }

    /// The filters and tests that do not exist, each with its offset.
    pub fn unknown_filters(&self) -> Vec<(usize, Error)> {
        if self.is_plain() {
            Vec::new()
        } else {
            filters::unknown(&self.0, false)
        }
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
        variables.allowance.check()?;
        let text = prepared(&self.0, false, |text| {
            program::render(environment, text, variables.context())
        })?;
        variables.allowance.spend_on_text(text.len())?;
        Ok(text)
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
        Self(
            whole_expression(source.trim())
                .unwrap_or(source)
                .trim()
                .to_owned(),
        )
    }

    pub fn source(&self) -> &str {
        &self.0
    }

    /// Compiles it, and gives the dotted names that it reads.
    pub fn names(&self) -> Result<BTreeSet<String>> {
        prepared(&self.0, true, |text| {
            Ok(ENVIRONMENT
                .compile_expression(text)?
                .undeclared_variables(true))
        })
        .map(without_globals)
    }

    pub fn unknown_filters(&self) -> Vec<(usize, Error)> {
        filters::unknown(&self.0, true)
    }

    pub fn evaluate(&self, variables: &Variables) -> Result<Value> {
        variables.allowance.check()?;
        let value = self.value(variables)?;
        let size = size::Size::of(&value).map_err(|error| explain(&error, &self.0))?;
        variables.allowance.spend(size)?;
        serde_json::to_value(value).map_err(|error| Error::failed(format!("`{}`: {error}", self.0)))
    }

    pub fn is_true(&self, variables: &Variables) -> Result<bool> {
        Ok(self.value(variables)?.is_true())
    }

    fn value(&self, variables: &Variables) -> Result<minijinja::Value> {
        let value = prepared(&self.0, true, |text| {
            program::evaluate(&ENVIRONMENT, text, variables.context())
        })?;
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
            other => Err(Error::failed(format!(
                "expected a map of parameters, not {other}"
            ))),
        }
    }
}

fn evaluate_strings(source: &Value, variables: &Variables) -> Result<Value> {
    match source {
        Value::String(text) => Template::new(text).evaluate(variables),
        Value::Array(items) => items
            .iter()
            .map(|item| evaluate_strings(item, variables))
            .collect(),
        Value::Object(entries) => entries
            .iter()
            .map(|(key, item)| Ok((key.clone(), evaluate_strings(item, variables)?)))
            .collect(),
        other => Ok(other.clone()),
    }
}

/// The inside of text that is one `{{ … }}` and nothing more. A block scalar's last newline does not count.
fn whole_expression(text: &str) -> Option<&str> {
    let inside = text
        .strip_suffix('\n')
        .unwrap_or(text)
        .strip_prefix("{{")?
        .strip_suffix("}}")?;
    let inside = inside.strip_prefix('-').unwrap_or(inside);
    let inside = inside.strip_suffix('-').unwrap_or(inside);
    // Braces inside may belong to a map literal, or to a second expression.
    (!inside.contains("}}") || Expression(inside.to_owned()).names().is_ok())
        .then_some(inside.trim())
}

/// The only way by which a template's text reaches minijinja.
fn prepared<T>(
    written: &str,
    is_expression: bool,
    work: impl FnOnce(&str) -> Result<T, minijinja::Error>,
) -> Result<T> {
    let text = source::prepare(written, is_expression, ENVIRONMENT.syntax());
    let text = text.map_err(|error| explain(&error, written))?;
    work(&text).map_err(|error| explain(&error, &text))
}

fn without_globals(names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let is_global = |name: &str| {
        ENVIRONMENT
            .globals()
            .any(|(global, _)| Some(global) == name.split('.').next())
    };
    // These may be parameters, of which the caller must hear.
    let may_be_parameter =
        |name: &str| Template::MACHINE_NAMES.contains(&name.split('.').next().unwrap_or(name));
    names
        .into_iter()
        .filter(|name| !is_global(name) || may_be_parameter(name))
        .collect()
}

fn explain(error: &minijinja::Error, text: &str) -> Error {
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_whole_expression_keeps_its_type_and_values_are_not_rendered_again() {
        let variables = Variables::default()
            .with("list", &json!([1, "a"]))
            .with("text", &"{{ 7*7 }}")
            .with("gone", &());
        for (source, expected) in [
            ("{{ list }}", json!([1, "a"])),
            ("{{ text }}", json!("{{ 7*7 }}")),
            ("{{ gone }}", json!(null)),
            ("{{ '-v' if gone }}", json!(null)),
            ("{{ {'a': {'b': 1}} }}", json!({"a": {"b": 1}})),
            (
                "{{ list }} {{ gone }}{{ true }}\n",
                json!("[1,\"a\"] true\n"),
            ),
        ] {
            assert_eq!(
                Template::new(source).evaluate(&variables).unwrap(),
                expected,
                "{source}"
            );
        }
    }

    #[test]
    fn the_checks_change_no_result_and_no_error() {
        let rows =
            json!([{"k": "b", "n": 2}, {"k": "a", "n": 1}, {"k": "a", "n": 3, "in": [{"k": "c"}]}]);
        let variables = Variables::default()
            .with("rows", &rows)
            .with("s", &"a b\nc")
            .with("gone", &());
        for source in [
            "{{ rows + [1] + [] }} {{ ([] + []) is sequence }} {{ (1, s) + (2,) ~ '' }} {{ s + s }} {{ 1 + rows|length }}",
            "{{ [1, s] * 2 }} {{ 2 * [1] ~ '' }} {{ (s,) * 2 ~ '' }} {{ s * 2 }} {{ 7 / 2 * [2][0] ** 2 }} {{ [2 *3] }}",
            "{{ rows[1:] }} {{ rows[::-1] ~ '' }} {{ rows[1:][0] }} {{ s[1:] }} {{ (1, 2)[1:] ~ '' }} {{ rows[:-1][-1] }}",
            "{{ rows|chain([1]) }} {{ (rows|chain([1]))[3] }} {{ rows[0]|chain({'a': 1}) }} {{ rows|zip(s) }}",
            "{{ rows|reverse }} {{ rows[0]|items }} {{ rows[0]|dictsort ~ '' }} {{ rows|groupby('k') }} {{ range(3) }}",
            "{{ rows|map(attribute='k')|map('replace', 'a', 'x')|join(d='-') }} {{ [[s]]|map('map', 'upper') }}",
            "{{ s|replace('a', 'b', count=1) }} {{ s|indent(width=2) }} {{ s|split(' ', 1) }} {{ s|lines }} {{ s|list }}",
            "{{ '%5s 100%% %.2f'|format(s, 1) }} {{ '%(k)3s'|format(rows[0]) }} {{ rows|tojson(indent=2) }} {{ s|pprint }}",
            "{{ s|replace(*['a', 'b']) }} {{ range(1, *[9], *[3]) }} {{ dict(**rows[0]) }} {{ rows|batch(2, 0) }}",
            "{% set n = namespace(l=[], t=0) %}{% for r in rows if r.n > 1 %}{% set n.l = n.l + [r.k ~ loop.index] %}\
             {% set n.t = n.t + r.n %}{% else %}none{% endfor %}{{ n }} {{ n ~ '' }} {{ [dict(n)] }} {{ n|length }}",
            "{% for r in rows recursive %}{{ r.k }}{% if r.in is defined %}{{ loop(r.in) }}{{ '<' ~ loop(r.in) }}\
             {% elif r.n is defined and r.n == 1 %}{% continue %}{% endif %} and then some text{% endfor %}",
            "{% macro m(a, b=[1] + [2]) %}{{ a ~ b }}{{ caller() }}{% endmacro %}{% call m(s) %}{{ s|upper }}{% endcall %}",
            "{% set t | upper %}{{ s }} in a block{% endset %}{% filter title %}{{ t }}{% endfilter %} {{ 1 < 2 < s|length }}",
            "{% autoescape true %}{{ ['<', '>'|safe]|join('&') }} {{ '<' + '>'|safe }}{% endautoescape %}",
            "{{ nope|default(1) }} {{ (gone or [s]) + [1] if s and s ~ s else 0 }} {{ rows|pick(k='', z=0)|first }}",
            "{{ nope + 1 }}",
            "{{ s ~ rows[0].nope }}",
            "{{ nope|join }}",
            "{{ s|nope }}",
            "{{ []|map('nope') }}",
            "{{ s|indent(1, 2, 3, 4, 5) }}",
            "{{ rows[0].k * s }}",
            "{{ rows[0].n * gone }}",
            "{{ rows[0] * }}",
            "{{ 'open }}",
        ] {
            let plain = ENVIRONMENT.render_str(source, variables.context());
            assert_eq!(
                Template::new(source)
                    .render(&variables)
                    .map_err(|error| error.message),
                plain.map_err(|error| explain(&error, source).message),
                "{source}"
            );
        }
    }

    #[test]
    fn an_undefined_name_is_an_error_that_names_it() {
        for source in ["{{ nope }}", "a {{ nope }}"] {
            let error = Template::new(source)
                .evaluate(&Variables::default())
                .unwrap_err();
            assert!(error.message.contains("`nope` is not defined"), "{error}");
        }
    }
}
