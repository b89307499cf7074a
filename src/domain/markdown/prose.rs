//! What a note says, without its tasks and its scaffolding.

use super::{between, item, tasks, without_blocks};

/// Logseq's own lines.
const BOOKKEEPING: [&str; 12] = [
    "id::",
    "collapsed::",
    "completed::",
    "heading::",
    "background-color::",
    "logseq.",
    ":LOGBOOK:",
    "CLOCK:",
    ":END:",
    "SCHEDULED:",
    "DEADLINE:",
    "CLOSED:",
];

/// A heading is kept, at the third level, if there is text under it and it is not the note's date.
pub fn prose(text: &str) -> String {
    let (mut kept, mut gap) = (String::new(), String::new());
    for line in without_blocks(text).lines() {
        if let Some(title) = heading(line) {
            let has_year = title
                .split(|letter: char| !letter.is_ascii_digit())
                .any(|number| number.len() == 4);
            gap = if has_year && line.starts_with("# ") {
                "\n".into()
            } else {
                format!("\n### {title}\n\n")
            };
        } else if line.trim().is_empty() && gap.is_empty() {
            gap.push('\n');
        } else if says_something(line) {
            kept.extend([&std::mem::take(&mut gap), line.trim_end(), "\n"]);
        }
    }
    kept.trim_matches('\n').to_owned()
}

/// The first line of prose that is not a line of `template`.
pub fn opening(text: &str, template: &str) -> Option<String> {
    let is_own = |line: &&str| !template.lines().any(|given| item(given) == item(line));
    let is_prose = |line: &&str| heading(item(line)).is_none() && says_something(line);
    let is_sentence =
        |line: &&str| !item(line).starts_with("[!") && item(line).contains(char::is_alphanumeric);
    let text = without_blocks(text);
    let line = text
        .lines()
        .filter(is_prose)
        .filter(is_sentence)
        .find(is_own)?;
    Some(
        line.trim_start_matches(['-', '*', '+', '>', ' ', '\t'])
            .trim_end()
            .to_owned(),
    )
}

fn heading(line: &str) -> Option<&str> {
    let title = line.trim_start_matches('#');
    (title.len() < line.len() && (title.is_empty() || title.starts_with([' ', '\t'])))
        .then(|| title.trim_matches(['#', ' ', '\t']))
}

fn says_something(line: &str) -> bool {
    let item = item(line);
    let is_rule = item.chars().all(|letter| matches!(letter, '_' | '=' | ' '));
    let is_empty_field = item.ends_with("::");
    !(is_rule
        || is_empty_field
        || tasks::marked(item).is_some()
        || BOOKKEEPING.iter().any(|start| item.starts_with(start))
        || is_only_links_and_tags(item))
}

fn is_only_links_and_tags(item: &str) -> bool {
    let (mut rest, mut position) = (String::new(), 0);
    for link in between(item, "[[", "]]") {
        rest.push_str(&item[position..link.start]);
        position = link.end;
    }
    rest.push_str(&item[position..]);
    let is_label = |word: &str| {
        let bare = word
            .trim_matches(|letter: char| !letter.is_alphanumeric())
            .to_lowercase();
        [
            "",
            "tags",
            "previous",
            "prev",
            "next",
            "yesterday",
            "tomorrow",
        ]
        .contains(&bare.as_str())
    };
    (position > 0 || item.contains('#'))
        && rest
            .split_whitespace()
            .all(|word| word.starts_with('#') || is_label(word))
}
