//! Reads a tool's parameters from the words after its name.
//!
//! clap cannot do this part: a flag's value may start with `-`, a date flag may stand bare before another
//! flag, and a parameter takes a name away from the command's own flags.

use std::collections::VecDeque;

use serde_json::Value;

use crate::domain::{Object, Parameter, Tool, ValueKind, input, suggest};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct ParsedParameters {
    pub values: Object,
    /// Date flags that were given without a value.
    pub bare: Vec<Parameter>,
    /// The command's own flags, for clap.
    pub others: Vec<String>,
}

/// `own_flags` is built only if a word is not a parameter.
pub fn read(
    tool: &Tool,
    words: &[String],
    own_flags: fn() -> clap::Command,
) -> Result<ParsedParameters> {
    let (parameters, mut typed) = (tool.parameters(), ParsedParameters::default());
    if tool.forward_args {
        if !words.is_empty() {
            let name = Tool::FORWARDED_ARGS.to_owned();
            typed.values.insert(name, words.into());
        }
        return Ok(typed);
    }
    let own_flags = std::cell::LazyCell::new(own_flags);
    let find = |flag: &str| {
        parameters
            .iter()
            .find(|parameter| parameter.flag() == flag.replace('_', "-"))
    };
    let mut words = words.iter().map(String::as_str).peekable();
    let mut places = OpenPositionals {
        tool,
        open: tool.positional_parameters().into(),
    };
    while let Some(word) = words.next() {
        if word == "--" && !tool.positional.is_empty() {
            places.skip_to_list();
            words.try_for_each(|word| places.fill(&mut typed, word))?;
            break;
        }
        if is_operand(word) && !tool.positional.is_empty() {
            places.fill(&mut typed, word)?;
            continue;
        }
        let (flag, attached) = word
            .split_once('=')
            .map_or((word, None), |(flag, value)| (flag, Some(value)));
        let negated = flag
            .strip_prefix("--no-")
            .and_then(|name| find(&format!("--{name}")));
        if let Some(parameter) = find(flag) {
            let text = attached.or_else(|| words.next_if(|next| is_value(tool, parameter, next)));
            typed
                .add(parameter, text)
                .map_err(|error| error.within(parameter.flag()))?;
        } else if let Some(parameter) =
            negated.filter(|parameter| parameter.kind() == ValueKind::Boolean && attached.is_none())
        {
            typed
                .add(parameter, Some("false"))
                .map_err(|error| error.within(parameter.flag()))?;
        } else if let Some(own) = own_flags
            .get_arguments()
            .find(|own| spellings(own).any(|spelling| spelling == flag))
        {
            let value = words.next_if(|_| attached.is_none() && own.get_action().takes_values());
            typed
                .others
                .extend(std::iter::once(word).chain(value).map(str::to_owned));
        } else if word != "--" {
            return Err(unknown(tool, &parameters, &own_flags, flag));
        }
    }
    Ok(typed)
}

pub fn spellings(flag: &clap::Arg) -> impl Iterator<Item = String> {
    flag.get_long()
        .map(|long| format!("--{long}"))
        .into_iter()
        .chain(flag.get_short().map(|short| format!("-{short}")))
}

/// Not a flag: `-`, `-5` and `-3d` are values.
fn is_operand(word: &str) -> bool {
    word.strip_prefix('-').is_none_or(|rest| {
        rest.chars()
            .next()
            .is_none_or(|first| first.is_ascii_digit() || first == '.')
    })
}

fn is_value(tool: &Tool, parameter: &Parameter, word: &str) -> bool {
    match parameter.kind() {
        ValueKind::Boolean if tool.positional.is_empty() => input::boolean(word).is_some(),
        // In `scale --force 1`, the 1 is an argument.
        ValueKind::Boolean => matches!(word, "true" | "false"),
        ValueKind::Date | ValueKind::Integer | ValueKind::Number => is_operand(word),
        _ => true,
    }
}

/// The positional parameters that can still take a word.
struct OpenPositionals<'a> {
    tool: &'a Tool,
    open: VecDeque<Parameter>,
}

impl OpenPositionals<'_> {
    fn skip_to_list(&mut self) {
        if self
            .open
            .back()
            .is_some_and(|last| last.kind() == ValueKind::List)
        {
            self.open.drain(..self.open.len() - 1);
        }
    }

    fn fill(&mut self, typed: &mut ParsedParameters, word: &str) -> Result<()> {
        let Some(parameter) = self.open.pop_front() else {
            let error = Error::usage(format!(
                "`{word}` is one argument too many for {}",
                self.tool.name
            ));
            return Err(error.hint(format!("the usage is `{}`", super::usage_of(self.tool))));
        };
        let within = |error: Error| error.within(format!("<{}>", parameter.name));
        if parameter.kind() != ValueKind::List {
            return typed.add(&parameter, Some(word)).map_err(within);
        }
        // A word is one item, and stays as it is unless the schema gives items a type.
        let item = match ValueKind::of(&parameter.schema["items"]) {
            ValueKind::Any => word.into(),
            _ => input::from_text(&parameter.schema["items"], word).map_err(within)?,
        };
        typed.put(&parameter, Value::Array(vec![item]))?;
        self.open.push_front(parameter);
        Ok(())
    }
}

impl ParsedParameters {
    fn add(&mut self, parameter: &Parameter, text: Option<&str>) -> Result<()> {
        let value = match (text, parameter.kind(), parameter.default()) {
            (Some(text), ..) => input::from_text(&parameter.schema, text)?,
            (None, ValueKind::Boolean, _) => Value::Bool(true),
            (None, ValueKind::Date, Some(default)) => {
                self.bare.push(parameter.clone());
                default.clone()
            }
            (None, ..) => return Err(Error::usage("it needs a value")),
        };
        self.put(parameter, value)
    }

    fn put(&mut self, parameter: &Parameter, value: Value) -> Result<()> {
        match (self.values.get_mut(&parameter.name), value) {
            (None, value) => drop(self.values.insert(parameter.name.clone(), value)),
            (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
            (Some(_), _) => return Err(Error::usage("it is given more than once")),
        }
        Ok(())
    }
}

fn unknown(tool: &Tool, parameters: &[Parameter], own_flags: &clap::Command, word: &str) -> Error {
    let flags: Vec<String> = parameters.iter().map(Parameter::flag).collect();
    let all: Vec<String> = flags
        .iter()
        .cloned()
        .chain(own_flags.get_arguments().flat_map(spellings))
        .collect();
    // The dashes that all flags share must not make two of them look alike.
    let names = all.iter().filter_map(|flag| flag.strip_prefix("--"));
    let meant = suggest::closest(word.trim_start_matches('-'), names);
    let suggestion = meant.map(|name| format!("did you mean `--{name}`?"));
    let hint = suggestion.unwrap_or_else(|| match flags[..] {
        _ if !tool.positional.is_empty() => {
            format!(
                "{} takes {}; an argument that starts with `-` goes after `--`",
                tool.name,
                flags.join(", ")
            )
        }
        [] => format!(
            "{} takes no parameters; with `forward_args: true`, its command would get these words",
            tool.name
        ),
        _ => format!("{} takes {}", tool.name, flags.join(", ")),
    });
    match word.starts_with('-') {
        true => Error::usage(format!("{} has no parameter {word}", tool.name)).hint(hint),
        false => Error::usage(format!(
            "`{word}` follows no flag: parameters are given as --name VALUE"
        ))
        .hint(hint),
    }
}
