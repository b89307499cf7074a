//! A vault's daily template: finding it, and telling whether a note is still only what it made.

use rusqlite::Connection;

use crate::domain::markdown;
use crate::error::Result;
use crate::journal::{file_date, strings};

/// The text that the vault's daily notes start with, as the mirror last stored it.
pub fn stored_template(connection: &Connection) -> Result<String> {
    Ok(strings(connection, "SELECT template FROM mirror", [])?.concat())
}

/// Whether each line of `text` is one of the template's. Where that has a placeholder, a date or a
/// time may stand.
pub fn is_untouched(text: &str, template: &str) -> bool {
    let filled = with_marks(&with_marks(template, "{{", "}}"), "<%", "%>");
    let mut given: Vec<&str> = lines(&filled).collect();
    if given.is_empty() {
        return false;
    }

    for line in lines(text) {
        let fits = |given: &&str| {
            given.contains('\0') && file_date::other_words(given) == file_date::other_words(line)
        };
        let place = given
            .iter()
            .position(|given| *given == line)
            .or_else(|| given.iter().position(fits));
        if let Some(place) = place {
            given.swap_remove(place);
        } else if !lines(template).any(|given| given == line) {
            return false;
        }
    }
    true
}

/// The children of the Logseq block that has the property `template:: name`.
pub fn logseq_block(page: &str, name: &str) -> Option<String> {
    let depth = |line: &str| line.len() - line.trim_start().len();
    let lines: Vec<&str> = page.lines().collect();
    let names_it = |line: &&str| {
        line.split_once("template:: ")
            .is_some_and(|(_, value)| value.trim().eq_ignore_ascii_case(name))
    };
    let property = lines.iter().position(names_it)?;
    let block = lines[..=property]
        .iter()
        .rposition(|line| line.trim_start().starts_with('-'))?;
    let children = lines[block + 1..]
        .iter()
        .take_while(|line| depth(line) > depth(lines[block]));
    Some(
        lines[block..=block]
            .iter()
            .chain(children)
            .copied()
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

/// The trimmed lines of a text, without blank ones and the empty bullets that Logseq adds.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !matches!(*line, "" | "-"))
}

/// The text with a NUL in place of each placeholder.
fn with_marks(text: &str, open: &str, close: &str) -> String {
    let mut marked = String::new();
    let mut position = 0;
    for placeholder in markdown::between(text, open, close) {
        marked.extend([&text[position..placeholder.start], "\0"]);
        position = placeholder.end;
    }
    marked + &text[position..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn anything_written_touches_a_template() {
        let template =
            "---\nmood:\n---\n# {{date:dddd, MMMM Do}}\n<% tp.file.cursor() %>\n- [ ] Stretch";
        let made = "---\nmood:\n---\n# Tuesday, March 24th\n\n- [ ] Stretch\n";
        assert!(is_untouched(made, template));
        for (old, new) in [
            ("mood:", "mood: 4"),
            ("[ ]", "[x]"),
            ("\n\n", "\nRain.\n"),
            ("24th", "24th in Rome"),
        ] {
            assert!(!is_untouched(&made.replace(old, new), template), "{new}");
        }
    }
}
