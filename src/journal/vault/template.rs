//! Whether a daily note is still only what its template made of it.

use crate::domain::markdown;
use crate::journal::file_date;

/// Each line must be one of the template's. Where that has a placeholder, a date or a time may stand.
pub fn is_untouched(text: &str, template: &str) -> bool {
    let filled = with_marks(&with_marks(template, "{{", "}}"), "<%", "%>");
    let mut given: Vec<&str> = lines(&filled).collect();
    !given.is_empty()
        && lines(text).all(|line| {
            let fits = |given: &&str| {
                given.contains('\0')
                    && file_date::other_words(given) == file_date::other_words(line)
            };
            let place = given
                .iter()
                .position(|given| *given == line)
                .or_else(|| given.iter().position(fits));
            place.map(|place| given.swap_remove(place)).is_some()
                || lines(template).any(|given| given == line)
        })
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

/// Without the empty bullets that Logseq adds.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(str::trim)
        .filter(|line| !matches!(*line, "" | "-"))
}

/// With a NUL in place of each placeholder.
fn with_marks(text: &str, open: &str, close: &str) -> String {
    let (mut marked, mut position) = (String::new(), 0);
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
