//! Brace expansion, which comes before matching: `{a,b}`, `{,x}`, `{1..10}` and `{a..f}`.

use crate::error::{Error, Result};
use crate::limits;

pub fn expand(written: &str) -> Result<Vec<String>> {
    let mut done = Vec::new();
    let mut waiting = vec![written.to_owned()];
    while let Some(text) = waiting.pop() {
        let Some((before, choices, after)) = first_group(&text) else {
            done.push(text);
            continue;
        };
        if done.len() + waiting.len() + choices.len() > limits::GLOB_ALTERNATIVES {
            let limit = limits::GLOB_ALTERNATIVES;
            let error = Error::broken(format!("its braces give over {limit} alternatives"));
            return Err(error.hint("use a wildcard"));
        }
        for choice in choices {
            waiting.push(format!("{before}{choice}{after}"));
        }
    }
    // Nested groups can give the same text twice.
    done.sort_unstable();
    done.dedup();
    Ok(done)
}

/// The first group to close that has choices, with the text on each side.
fn first_group(text: &str) -> Option<(&str, Vec<String>, &str)> {
    // For each group that is open, where its brace and its commas are.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut letters = text.char_indices();
    while let Some((index, letter)) = letters.next() {
        match letter {
            '\\' => _ = letters.next(),
            '{' => open.push(vec![index]),
            ',' if let Some(marks) = open.last_mut() => marks.push(index),
            '}' if let Some(mut marks) = open.pop() => {
                marks.push(index);
                let parts = marks.windows(2).map(|pair| &text[pair[0] + 1..pair[1]]);
                let choices = match parts.collect::<Vec<_>>()[..] {
                    [only] => sequence(only),
                    ref several => Some(several.iter().map(|part| (*part).to_owned()).collect()),
                };
                if let Some(choices) = choices {
                    return Some((&text[..marks[0]], choices, &text[index + 1..]));
                }
            }
            _ => {}
        }
    }
    None
}

/// Expands `1..9`, `01..12`, `a..f` or `0..10..2`. A sequence that is too long is cut just beyond the limit, so that
/// the caller refuses it.
fn sequence(text: &str) -> Option<Vec<String>> {
    let (first, rest) = text.split_once("..")?;
    let (last, step) = rest.split_once("..").unwrap_or((rest, "1"));
    let step = usize::try_from(step.parse::<i64>().ok()?.unsigned_abs()).ok()?;
    let between = |from: i64, to: i64| {
        let direction = if to < from { -1 } else { 1 };
        (0..=from.abs_diff(to))
            .step_by(step.max(1))
            .take(limits::GLOB_ALTERNATIVES + 1)
            .map(move |offset| i128::from(from) + i128::from(offset) * direction)
    };
    if let Ok(from) = first.parse()
        && let Ok(to) = last.parse()
    {
        let is_padded = |number: &str| number.len() > 1 && number.starts_with('0');
        let mut width = 0;
        if is_padded(first) || is_padded(last) {
            width = first.len().max(last.len()).min(usize::from(u8::MAX));
        }
        return Some(
            between(from, to)
                .map(|number| format!("{number:0width$}"))
                .collect(),
        );
    }
    match (first.as_bytes(), last.as_bytes()) {
        ([from], [to]) if from.is_ascii_alphabetic() && to.is_ascii_alphabetic() => {
            let codes = between(i64::from(*from), i64::from(*to));
            Some(
                codes
                    .map(|code| char::from(code as u8).to_string())
                    .collect(),
            )
        }
        _ => None,
    }
}
