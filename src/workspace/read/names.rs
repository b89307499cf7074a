//! Compiles a definition's templates and SQL parameters against the names that they will be given.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::field::Field;
use crate::domain::{
    Expression, Severity, Template, TemplateValue, Variables, argument, sql_text, suggest,
};
use crate::error::{Error, Result};
use crate::yaml::Node;

/// The names in reach at one place in a definition.
#[derive(Debug, Clone, Default)]
pub struct Names {
    parameters: Vec<String>,
    /// The schema lets other parameters through, so no name can be ruled out.
    is_open: bool,
    /// `today` and `now` are there too, unless a parameter has the name.
    has_clock: bool,
    /// Names that the engine provides, with their members where those are known.
    provided: BTreeMap<&'static str, Option<Members>>,
    /// What only a command or a request may see as `secrets`.
    secrets: Vec<String>,
    /// The steps of the same list that may not have ended here.
    unawaited: Members,
    /// What the tool's `env` sets, for its inline steps too.
    variables: Vec<String>,
    /// What runs the script of an inline step that does not say.
    shell: Option<Vec<String>>,
}

/// The start of a shared list, so that each step of a long chain can see those above it without a copy.
#[derive(Debug, Clone, Default)]
pub struct Members {
    all: Rc<[String]>,
    count: usize,
}

impl Members {
    pub fn first(&self, count: usize) -> Self {
        let all = Rc::clone(&self.all);
        Self { all, count }
    }

    fn iter(&self) -> std::slice::Iter<'_, String> {
        self.all[..self.count].iter()
    }

    /// A step most often names the one just above it.
    fn contains(&self, name: &str) -> bool {
        self.iter().rev().any(|member| member == name)
    }
}

impl From<Vec<String>> for Members {
    fn from(all: Vec<String>) -> Self {
        let count = all.len();
        Self {
            all: all.into(),
            count,
        }
    }
}

impl Names {
    pub fn new(parameters: Vec<String>, is_open: bool) -> Self {
        Self {
            parameters,
            is_open,
            provided: BTreeMap::from([("vars", None)]),
            ..Self::default()
        }
    }

    pub fn with_variables(self, variables: Vec<String>) -> Self {
        Self { variables, ..self }
    }

    pub fn with_shell(self, shell: Option<Vec<String>>) -> Self {
        Self { shell, ..self }
    }

    pub fn shell(&self) -> Option<&[String]> {
        self.shell.as_deref()
    }

    pub fn has_variable(&self, name: &str) -> bool {
        self.variables.iter().any(|variable| variable == name)
    }

    pub fn with_clock(self) -> Self {
        Self {
            has_clock: true,
            ..self
        }
    }

    pub fn with(&self, name: &'static str) -> Self {
        self.providing(name, None)
    }

    pub fn with_members(&self, name: &'static str, members: impl Into<Members>) -> Self {
        self.providing(name, Some(members.into()))
    }

    /// Like `with_members`, unless a parameter has that name, which then wins.
    pub fn unless_parameter(&self, name: &'static str, members: impl Into<Members>) -> Self {
        if self.declares(name) {
            self.clone()
        } else {
            let members = if self.is_open {
                None
            } else {
                Some(members.into())
            };
            self.providing(name, members)
        }
    }

    /// Records the tool's secrets, which stay out of reach until `with_secrets` is called.
    pub fn hiding_secrets(&self, secrets: Vec<String>) -> Self {
        Self {
            secrets,
            ..self.clone()
        }
    }

    pub fn with_secrets(&self) -> Self {
        self.with_members("secrets", self.secrets.clone())
    }

    pub fn not_waiting_for(self, unawaited: Vec<String>) -> Self {
        Self {
            unawaited: unawaited.into(),
            ..self
        }
    }

    fn providing(&self, name: &'static str, members: Option<Members>) -> Self {
        let mut names = self.clone();
        names.provided.insert(name, members);
        names
    }

    pub fn with_parameters(&self, more: impl IntoIterator<Item = String>) -> Self {
        let mut names = self.clone();
        names.parameters.extend(more);
        names
    }

    pub fn template(&self, field: &Field) -> Option<Template> {
        let template = Template::new(field.text()?);
        self.check(field, template.names());
        for (offset, error) in template.unknown_filters() {
            field.note(field.place.inside(offset), Severity::Warning, error);
        }
        Some(template)
    }

    pub fn template_of(&self, parent: &Field, key: &str) -> Option<Template> {
        self.template(&parent.get(key)?)
    }

    /// Reads a web address. A template may give the scheme, so only what is written out can be checked here.
    pub fn url(&self, field: &Field) -> Option<Template> {
        let url = self.template(field)?;
        if url.is_plain() {
            field.report(url.render_url(&Variables::default()));
        } else if !["http", "{"]
            .iter()
            .any(|start| url.source().trim_start().starts_with(start))
        {
            field.fail(
                Error::broken("this is not a web address")
                    .hint("start it with http:// or https://"),
            );
        }
        Some(url)
    }

    pub fn expression_of(&self, parent: &Field, key: &str) -> Option<Expression> {
        self.expression(&parent.get(key)?)
    }

    pub fn expression(&self, field: &Field) -> Option<Expression> {
        let expression = Expression::new(&field.text()?);
        self.check(field, expression.names());
        for (_, error) in expression.unknown_filters() {
            field.warn(error);
        }
        Some(expression)
    }

    pub fn value(&self, field: &Field) -> TemplateValue {
        self.check_strings(field);
        TemplateValue::new(field.node.to_json())
    }

    /// Like `value`, but a number that JSON would spell in another way stays text: 3.10 is not 3.1.
    pub fn value_as_typed(&self, field: &Field) -> TemplateValue {
        self.check_strings(field);
        TemplateValue::new(field.node.to_json_as_typed())
    }

    /// Reads a map of another tool's parameters, whose schema will decide what is a number.
    pub fn arguments_of(&self, parent: &Field, key: &str) -> TemplateValue {
        match parent.get(key) {
            Some(field) if field.is_map() => self.value_as_typed(&field),
            _ => TemplateValue::new(serde_json::json!({})),
        }
    }

    fn check_strings(&self, field: &Field) {
        match field.node {
            Node::Text(_) => {
                self.template(field);
            }
            Node::List(_) => {
                for item in field.items() {
                    self.check_strings(&item);
                }
            }
            Node::Map(_) => {
                for (_, entry) in field.entries() {
                    self.check_strings(&entry);
                }
            }
            Node::Null | Node::Typed(..) => {}
        }
    }

    /// Reports each path in `used` that is not in reach, and notes the members of `vars` and `event` that are read.
    fn check(&self, field: &Field, used: Result<BTreeSet<String>>) {
        let hint =
            "fix the template; to keep braces as text, put {% raw %} and {% endraw %} round them";
        for path in field
            .report(used.map_err(|error| error.hint(hint)))
            .unwrap_or_default()
        {
            field.report(self.check_path(&path));
            let mut parts = path.split('.');
            let (Some(name), Some(member)) = (parts.next(), parts.next()) else {
                continue;
            };
            let offset = || {
                field
                    .node
                    .text()
                    .and_then(|text| text.find(&path))
                    .unwrap_or(0)
            };
            let mention = || (member.to_owned(), field.place.inside(offset()));
            match name {
                _ if self.declares(name) => {}
                "vars" => field.notes().vars.push(mention()),
                "event" => field.notes().event_keys.push(mention()),
                _ => {}
            }
        }
    }

    fn check_path(&self, path: &str) -> Result<()> {
        let mut parts = path.split('.');
        let name = parts.next().unwrap_or(path);
        let member = parts.next();
        match (self.provided.get(name), member) {
            (Some(Some(members)), Some(member)) if !members.contains(member) => {
                if self.unawaited.contains(member) {
                    let error = format!(
                        "`{name}.{member}` is not defined yet: this step does not wait for `{member}`"
                    );
                    return Err(
                        Error::broken(error).hint(format!("add `{member}` to this step's `needs`"))
                    );
                }
                Err(undefined(
                    &format!("{name}.{member}"),
                    member,
                    members.iter().map(String::as_str),
                ))
            }
            (Some(_), None) if name == "env" && !self.has_parameter(name) => {
                Err(Error::broken("`env` is not defined as a whole")
                    .hint("write env.NAME for a variable, or declare a parameter named env"))
            }
            (None, _) if Template::MACHINE_NAMES.contains(&name) => Ok(()),
            (None, _) if self.has_clock && matches!(name, "today" | "now") => Ok(()),
            (None, _) if !self.has_parameter(name) => Err(undefined(
                name,
                name,
                self.parameters
                    .iter()
                    .map(String::as_str)
                    .chain(self.provided.keys().copied()),
            )),
            _ => Ok(()),
        }
    }

    fn has_parameter(&self, name: &str) -> bool {
        self.is_open || self.declares(name)
    }

    pub fn declares(&self, name: &str) -> bool {
        self.parameters.iter().any(|known| known == name)
    }

    /// Whether this is a path such as `vars.stage` into what the engine provides here.
    pub fn provides(&self, path: &str) -> bool {
        let name = match path.split_once('.') {
            Some((name, _)) => name,
            None if path == "item" => path,
            None => return false,
        };
        self.provided.contains_key(name)
            && path
                .chars()
                .all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '.'))
            && self.check_path(path).is_ok()
    }

    /// The `ARG_` variables that a command here may get. `None` when there can be any.
    pub fn argument_variables(&self) -> Option<Vec<String>> {
        if self.is_open {
            return None;
        }
        let mut variables: Vec<String> = self
            .parameters
            .iter()
            .map(|name| argument::variable(name))
            .collect();
        if self.provided.contains_key("item") {
            variables.push(argument::variable("item"));
        }
        Some(variables)
    }

    /// Reads the name of one of the tool's parameters.
    pub fn parameter(&self, field: &Field) -> Option<String> {
        field.parse(|name| {
            if self.declares(name) {
                return Ok(name.to_owned());
            }
            Err(undefined(
                name,
                name,
                self.parameters.iter().map(String::as_str),
            ))
        })
    }

    pub fn sql(&self, field: &Field) -> Option<String> {
        let sql = field.text()?;
        if sql.trim().is_empty() {
            field.fail(
                Error::broken("the SQL is empty").hint("write a statement, such as SELECT 1"),
            );
        }
        if let Some(offset) = sql.find("{{").filter(|start| sql[*start..].contains("}}")) {
            let error = Error::broken("SQL is not a template, so this `{{ … }}` stays as it is");
            field.note(
                field.place.inside(offset),
                Severity::Warning,
                error.hint("write a parameter as :name, without quotes"),
            );
        }
        let mut reported = BTreeSet::new();
        for (name, offset) in sql_text::parameters(&sql) {
            if !self.has_parameter(&name) && reported.insert(name.clone()) {
                let error = undefined(
                    &format!(":{name}"),
                    &name,
                    self.parameters.iter().map(String::as_str),
                );
                field.note(field.place.inside(offset), Severity::Error, error);
            }
        }
        Some(sql)
    }
}

fn undefined<'a>(shown: &str, typed: &str, known: impl Iterator<Item = &'a str> + Clone) -> Error {
    let hint = suggest::did_you_mean(typed, known.clone()).unwrap_or_else(|| {
        match known.collect::<Vec<_>>()[..] {
            [] if shown.contains('.') => "nothing is defined there at this point".into(),
            [] | ["vars"] | ["env", "vars"] => {
                "declare it in `params`, `input_schema` or `scope_keys`".into()
            }
            ref names => format!("the names here are {}", names.join(", ")),
        }
    });
    Error::broken(format!("`{shown}` is not defined")).hint(hint)
}

/// The warning, if any, for reading `vars.NAME` in `document`. A document that allows for the name's absence, as with
/// `| default`, gets one only if the name is one typo away from one that is set.
pub fn unknown_var<'a>(
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
    document: &str,
) -> Option<Error> {
    if known.clone().any(|known| known == name) {
        return None;
    }
    let allows_absence = |after: &str| {
        let after: String = after
            .chars()
            .filter(|letter| !letter.is_whitespace())
            .take(16)
            .collect();
        [
            "|default",
            "|d(",
            "isdefined",
            "isnotdefined",
            "isundefined",
        ]
        .iter()
        .any(|sign| after.starts_with(sign))
    };
    let is_optional = document
        .split(&format!("vars.{name}"))
        .skip(1)
        .any(allows_absence)
        || ["'", "\""]
            .iter()
            .any(|quote| document.contains(&format!("{name}{quote} in vars")));
    let near = known.filter(|known| !is_optional || strsim::osa_distance(name, known) <= 1);
    let hint = match suggest::did_you_mean(name, near) {
        Some(hint) => hint,
        None if is_optional => return None,
        None => format!("set `{name}` under `vars` in tools.yaml, or add `| default(…)`"),
    };
    Some(Error::broken(format!("`vars.{name}` is not set")).hint(hint))
}
