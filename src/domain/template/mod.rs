//! minijinja, behind types that say what a piece of text is. A result is never rendered a second time.

mod allowance;
mod engine;
mod entries;
mod environment;
mod filters;
mod forecast;
mod guard;
mod program;
mod size;
mod source;
mod time;
mod url;
mod variables;
mod vars;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use minijinja::Environment;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use allowance::TemplateAllowance;
pub use entries::EnvEntries;
pub use environment::{EnvView, SharedEnv};
pub use url::url_encoded;
pub use variables::Variables;
pub use vars::{Compute, VarsView};

use self::engine::{ENVIRONMENT, prepared};
use super::Object;
use crate::error::{Error, Result};

/// Text with `{{ … }}` in it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Template(String);

impl Template {
    /// Every template sees these, unless a parameter has the name.
    pub const MACHINE_NAMES: [&str; 2] = ["arch", "os"];

    /// A template that gives exactly `text`.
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

    fn render_in(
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
        let size = size::ValueSize::of(&value).map_err(|error| engine::explain(&error, &self.0))?;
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

    /// Like `evaluate`, for a value that was checked to be a map.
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
    if inside.contains("}}") && Expression(inside.to_owned()).names().is_err() {
        return None;
    }
    Some(inside.trim())
}

fn without_globals(names: impl IntoIterator<Item = String>) -> BTreeSet<String> {
    let is_global = |name: &str| {
        ENVIRONMENT
            .globals()
            .any(|(global, _)| Some(global) == name.split('.').next())
    };
    // `os` and `arch` are globals, but a parameter may have either name, so the caller must learn that they are read.
    let may_be_parameter =
        |name: &str| Template::MACHINE_NAMES.contains(&name.split('.').next().unwrap_or(name));
    names
        .into_iter()
        .filter(|name| !is_global(name) || may_be_parameter(name))
        .collect()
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
                plain.map_err(|error| engine::explain(&error, source).message),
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
