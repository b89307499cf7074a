//! Reads a tool's parameters from the words after its name.
//!
//! clap cannot do this part: a flag's value may start with `-`, a date flag may stand bare before another
//! flag, and a parameter takes a name away from the command's own flags.

use std::collections::VecDeque;

use serde_json::Value;

use super::tool_help::usage_of;
use super::trailing::{OwnFlags, TrailingParser};
use crate::domain::{Object, Parameter, Tool, ValueKind, input, suggest};
use crate::error::{Error, Result};

#[derive(Default)]
pub struct ParsedParameters {
    pub values: Object,
    /// Date flags that were given without a value.
    pub bare_dates: Vec<Parameter>,
}

/// Takes all the parser's words. A parameter shadows one of the command's own flags that has its name.
pub fn parse(tool: &Tool, parser: &mut TrailingParser) -> Result<ParsedParameters> {
    let mut parsed = ParsedParameters::default();
    if tool.forward_args {
        let mut words = Vec::new();
        while let Some(word) = parser.next_word() {
            words.push(word.text);
        }
        if !words.is_empty() {
            let name = Tool::FORWARDED_ARGS.to_owned();
            parsed.values.insert(name, words.into());
        }
        return Ok(parsed);
    }

    let parameters = tool.parameters();
    let find = |flag: &str| {
        let flag = flag.replace('_', "-");
        parameters.iter().find(|parameter| parameter.flag() == flag)
    };
    let has_positionals = !tool.positional.is_empty();
    let mut positionals = OpenPositionals {
        tool,
        open: tool.positional_parameters().into(),
    };
    while let Some(word) = parser.next_word() {
        if has_positionals && word.text == "--" {
            positionals.skip_to_list();
            while let Some(word) = parser.next_word() {
                positionals.fill(&mut parsed, word.text)?;
            }
        } else if has_positionals && is_operand(word.text) {
            positionals.fill(&mut parsed, word.text)?;
        } else if let Some(parameter) = find(word.flag) {
            let text = parser.take_value(word, &|next| is_value(tool, parameter, next));
            parsed
                .add(parameter, text)
                .map_err(|error| error.within(parameter.flag()))?;
        } else if let Some(name) = word.flag.strip_prefix("--no-")
            && let Some(parameter) = find(&format!("--{name}"))
            && parameter.kind() == ValueKind::Boolean
            && word.attached.is_none()
        {
            parsed
                .add(parameter, Some("false"))
                .map_err(|error| error.within(parameter.flag()))?;
        } else if word.text != "--" && !parser.take_own_flag(word) {
            return Err(unknown_word(
                tool,
                &parameters,
                &parser.own_flags,
                word.flag,
            ));
        }
    }
    Ok(parsed)
}

/// Whether a word is a value and not a flag. `-`, `-5` and `-3d` are values.
fn is_operand(word: &str) -> bool {
    word.strip_prefix('-').is_none_or(|rest| {
        rest.chars()
            .next()
            .is_none_or(|first| first.is_ascii_digit() || first == '.')
    })
}

/// Whether the word after a parameter's flag is that flag's value.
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
    /// After `--`, every word goes to the last positional parameter if that is a list.
    fn skip_to_list(&mut self) {
        if self
            .open
            .back()
            .is_some_and(|last| last.kind() == ValueKind::List)
        {
            self.open.drain(..self.open.len() - 1);
        }
    }

    fn fill(&mut self, parsed: &mut ParsedParameters, word: &str) -> Result<()> {
        let Some(parameter) = self.open.pop_front() else {
            let error = Error::usage(format!(
                "`{word}` is one argument too many for {}",
                self.tool.name
            ));
            return Err(error.hint(format!("the usage is `{}`", usage_of(self.tool))));
        };
        let within = |error: Error| error.within(format!("<{}>", parameter.name));
        if parameter.kind() != ValueKind::List {
            return parsed.add(&parameter, Some(word)).map_err(within);
        }
        // A word is one item, and stays as it is unless the schema gives items a type.
        let item = match ValueKind::of(&parameter.schema["items"]) {
            ValueKind::Any => word.into(),
            _ => input::from_text(&parameter.schema["items"], word).map_err(within)?,
        };
        parsed.put(&parameter, Value::Array(vec![item]))?;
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
                self.bare_dates.push(parameter.clone());
                default.clone()
            }
            (None, ..) => return Err(Error::usage("it needs a value")),
        };
        self.put(parameter, value)
    }

    fn put(&mut self, parameter: &Parameter, value: Value) -> Result<()> {
        match (self.values.get_mut(&parameter.name), value) {
            (None, value) => {
                self.values.insert(parameter.name.clone(), value);
            }
            (Some(Value::Array(earlier)), Value::Array(more)) => earlier.extend(more),
            (Some(_), _) => return Err(Error::usage("it is given more than once")),
        }
        Ok(())
    }
}

fn unknown_word(tool: &Tool, parameters: &[Parameter], own_flags: &OwnFlags, word: &str) -> Error {
    let flags: Vec<String> = parameters.iter().map(Parameter::flag).collect();
    let all: Vec<String> = flags.iter().cloned().chain(own_flags.spellings()).collect();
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
    let message = if word.starts_with('-') {
        format!("{} has no parameter {word}", tool.name)
    } else {
        format!("`{word}` follows no flag: parameters are given as --name VALUE")
    };
    Error::usage(message).hint(hint)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::error::Code;

    fn parse_line(positional: &[&str], line: &str) -> Result<Value> {
        let properties = json!({
            "target": {"type": "string"}, "count": {"type": "integer"},
            "rest": {"type": "array"}, "loud": {"type": "boolean"},
        });
        let mut tool = Tool::taking(properties);
        tool.positional = positional.iter().map(|name| name.to_string()).collect();
        let words: Vec<String> = line.split(' ').map(String::from).collect();
        let mut parser = TrailingParser::new(&words, OwnFlags::new(|| clap::Command::new("run")));
        Ok(parse(&tool, &mut parser)?.values.into())
    }

    #[test]
    fn words_fill_the_positional_parameters_and_a_last_list_takes_the_rest() {
        for (line, expected) in [
            ("prod", json!({"target": "prod"})),
            ("--target prod", json!({"target": "prod"})),
            (
                "prod --loud 1 a=b",
                json!({"target": "prod", "count": 1, "rest": ["a=b"], "loud": true}),
            ),
            (
                "prod -2 [1] 7 -",
                json!({"target": "prod", "count": -2, "rest": ["[1]", "7", "-"]}),
            ),
            (
                "prod -- 5 --loud --",
                json!({"target": "prod", "rest": ["5", "--loud", "--"]}),
            ),
        ] {
            let values = parse_line(&["target", "count", "rest"], line).unwrap();
            assert_eq!(values, expected, "{line}");
        }
    }

    #[test]
    fn a_bad_word_is_named() {
        for (positional, line, words) in [
            (&[][..], "--cuont 1", "did you mean `--count`?"),
            (&[], "--count x", "--count: `x` is not a whole number"),
            (&[], "--count 1 --count 2", "more than once"),
            (&[], "--count", "--count: it needs a value"),
            (&[], "stray", "`stray` follows no flag"),
            (&["target"], "a b", "`b` is one argument too many"),
            (&["target"], "a --target b", "more than once"),
            (&["count"], "many", "<count>: `many` is not a whole number"),
            (&["target"], "prod -v", "goes after `--`"),
        ] {
            let error = parse_line(positional, line).unwrap_err();
            assert!(
                matches!(error.code, Code::Usage | Code::InvalidInput),
                "{line}: {error:?}"
            );
            let said = format!("{} {}", error.message, error.hint.unwrap_or_default());
            assert!(said.contains(words), "{line}: {said}");
        }
    }
}
