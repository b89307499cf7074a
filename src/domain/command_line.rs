//! The arguments that are appended to a command: a script's `"$@"`, and what `forward_args` passes on.

use serde_json::Value;

use super::{Object, Program, Tool, argument, plain_text};

/// What a script writes to read its arguments, in the usual languages.
const MENTIONS: [&str; 7] = ["$@", "$*", "$1", "${@", "${1", "argv", "ARGV"];

impl Tool {
    /// The parameters that the bare words of a command line fill.
    pub fn word_parameters(&self) -> Vec<String> {
        if self.forward_args {
            vec![Self::FORWARDED_ARGS.to_owned()]
        } else {
            self.positional.clone()
        }
    }
}

/// What to put after the items of a `command`, or after the text of a script.
pub fn rest(tool: &Tool, program: &Program, input: &Object) -> Vec<String> {
    let words = words(tool, program, input);
    match program {
        Program::Script { shell, .. } if !words.is_empty() => {
            let separator = separator(shell).unwrap_or_default();
            [separator, words].concat()
        }
        _ => words,
    }
}

/// The values that the program gets as arguments of its own.
pub fn words(tool: &Tool, program: &Program, input: &Object) -> Vec<String> {
    let names = tool.word_parameters();
    let values: Vec<&Value> = names
        .iter()
        .map(|name| input.get(name).unwrap_or(&Value::Null))
        .collect();
    let is_wanted = match program {
        _ if tool.forward_args => true,
        Program::Argv { .. } => false,
        Program::Script { script, shell } => {
            // A value that no argument can hold may be meant for `stdin`.
            let fits = |value: &&Value| value.is_null() || argument::text(value).is_some();
            let is_mentioned = || MENTIONS.iter().any(|mention| script.contains(mention));
            separator(shell).is_some() && (values.iter().all(fits) || is_mentioned())
        }
    };
    if !is_wanted {
        return Vec::new();
    }

    let Some(last) = values.iter().rposition(|value| !value.is_null()) else {
        return Vec::new();
    };
    let mut words = Vec::new();
    for value in &values[..=last] {
        match value {
            Value::Array(items) => words.extend(items.iter().map(plain_text)),
            // An empty word keeps the later ones in their places.
            Value::Null => words.push(String::new()),
            value => words.push(plain_text(value)),
        }
    }
    words
}

/// What must stand between a script and its arguments, so that none is taken for `$0` or for an option of the
/// interpreter. `None` for a program that may make something else of further words, as awk would.
fn separator(shell: &[String]) -> Option<Vec<String>> {
    let takes_code = shell.last()?.starts_with('-') && shell.last()?.ends_with('c');
    shell.iter().rev().find_map(|word| {
        let file = word.rsplit('/').next().unwrap_or(word);
        match file.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.') {
            "sh" | "bash" | "dash" | "zsh" | "ksh" | "mksh" | "ash" if takes_code => {
                Some(vec![word.clone()])
            }
            "python" | "pypy" => Some(Vec::new()),
            "fish" | "perl" | "ruby" | "node" | "nodejs" | "php" => Some(vec!["--".to_owned()]),
            _ => None,
        }
    })
}
