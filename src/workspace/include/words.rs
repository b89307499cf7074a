//! Refuses the arguments that a runner would interpret itself instead of passing them on to the task.

use serde_json::Value;

use crate::domain::{Action, Object, Program, Tool, plain_text};
use crate::error::{Error, Result};

/// Yarn 1 looks for these in the whole command line, and the file that they lead to can name a program to run.
const YARN_OPTIONS: [&str; 3] = ["--cwd", "--no-default-rc", "--use-yarnrc"];

/// Checks the forwarded arguments of a task. This is kept out of the tool's schema, which a document with `extends`
/// can replace.
pub fn check_words(tool: &Tool, input: &Object) -> Result<()> {
    let Some(runner) = runner_of(tool) else {
        return Ok(());
    };
    let words = match input.get(Tool::FORWARDED_ARGS) {
        Some(Value::Array(words)) => words.as_slice(),
        Some(word) => std::slice::from_ref(word),
        None => &[],
    };
    for word in words.iter().map(plain_text) {
        let why = match runner {
            // Task expands the words after it has quoted them, so a template can end the quote.
            "task" if word.contains("{{") => "task would run a word with `{{` as a template".into(),
            "yarn" if YARN_OPTIONS.contains(&word.as_str()) => {
                format!("yarn would take `{word}` for an option of its own")
            }
            "pnpm" if is_expanded(&word) => {
                "pnpm before version 9 would let the shell expand its `$` or backtick".into()
            }
            _ => continue,
        };
        let error = Error::invalid_input(format!("invalid input for {}: {why}", tool.name));
        return Err(error.hint("pass the value in a variable or a file"));
    }
    Ok(())
}

/// Whether a shell would change the word between double quotes.
fn is_expanded(word: &str) -> bool {
    let starts_name =
        |letter: char| letter.is_ascii_alphanumeric() || "_({[@*#?-$!".contains(letter);
    word.contains('`')
        || word
            .split('$')
            .skip(1)
            .any(|rest| rest.starts_with(starts_name))
}

fn runner_of(tool: &Tool) -> Option<&str> {
    tool.inclusion.as_ref()?.task_file.as_ref()?;
    let Action::Command(action) = &tool.action else {
        return None;
    };
    match &action.program {
        Program::Argv { command } => Some(command.first()?.source()),
        Program::Script { .. } => None,
    }
}
