//! Asks a person about the calls that a model made together.

use console::style;

use super::{approval, out, prompt};
use crate::domain::plain_text;
use crate::error::Result;
use crate::pipeline::{Answer, Question, Questions};

const HOW_TO_EXPLAIN: &str = "To tell the model why not, type n and then your reason.";

/// `shown` is the reply that was last streamed to the terminal.
pub fn ask(Questions { said, calls }: &Questions, shown: &str) -> Result<Vec<Answer>> {
    if !said.trim().is_empty() && said.trim() != shown.trim() {
        out::stderr_line(format_args!("\n{}", approval::quote(said)));
    }
    if let [first, _, ..] = &calls[..] {
        out::stderr_line(format_args!("\n{} calls need approval:", calls.len()));
        for (number, call) in (1..).zip(calls) {
            let name = style(call.tool).bold().for_stderr();
            let risk = plain_text(&call.preview["risk"]);
            out::stderr_line(format_args!(
                "{number}. {name} ({risk}){}",
                approval::input_of(call.preview)
            ));
        }
        let typed = ask_with_tip(
            &format!("Run all {}, or see and decide each? [y/N/e] ", calls.len()),
            first,
        )?;
        if !matches!(typed.to_lowercase().as_str(), "e" | "each") {
            return Ok(vec![answer(&typed); calls.len()]);
        }
    }
    calls.iter().map(ask_about).collect()
}

fn ask_about(call: &Question) -> Result<Answer> {
    out::stderr_line(format_args!(
        "\n{} needs approval:\n{}",
        call.tool,
        approval::describe(call.preview, true)
    ));
    ask_with_tip(&format!("Run {}? [y/N] ", call.tool), call).map(|typed| answer(&typed))
}

fn ask_with_tip(question: &str, call: &Question) -> Result<String> {
    out::stderr_line(format_args!(
        "\n{}",
        style(HOW_TO_EXPLAIN).dim().for_stderr()
    ));
    prompt::line(question, call.stop)
}

/// Anything but a plain yes is a no, and what is typed beside `n` or in its place is the reason.
fn answer(typed: &str) -> Answer {
    let is_break = |letter: char| letter.is_whitespace() || ",:.".contains(letter);
    let (first, rest) = typed.split_once(is_break).unwrap_or((typed, ""));
    let reason = match first.to_lowercase().as_str() {
        "y" | "yes" if rest.is_empty() => return Answer::Yes,
        "n" | "no" => rest.trim_start_matches(is_break),
        _ => typed,
    };
    Answer::No {
        reason: (!reason.is_empty()).then(|| reason.to_owned()),
    }
}
