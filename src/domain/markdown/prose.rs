//! What a note says, without its tasks and its scaffolding.

use super::{between, item, links, tasks, without_blocks};

/// The starts of the lines that Logseq writes for itself.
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

/// The lines of a note that say something. A heading is kept, at the third level, if there is text under it and it is
/// not the note's date.
pub fn prose(text: &str) -> String {
    let mut kept = String::new();
    // The blank line or heading to write before the next line that is kept.
    let mut gap = String::new();
    for line in links::without_references(&without_blocks(text)).lines() {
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

/// The first line of prose that is not a line of `template`. One like `Weather: rain` serves only if there is no other.
pub fn opening(text: &str, template: &str) -> Option<String> {
    let mut labelled = None;
    for line in without_blocks(text).lines() {
        let is_scaffolding = heading(item(line)).is_some()
            || item(line).starts_with("[!")
            || item(line).starts_with('|')
            || template.lines().any(|given| item(given) == item(line));
        let line = without_fields(line);
        let own = links::own_words(&line);
        if is_scaffolding || !says_something(&own) || !item(&own).contains(char::is_alphanumeric) {
            continue;
        }
        let words: Vec<String> = links::without_links(without_bullets(&line))
            .split_whitespace()
            .map(str::to_owned)
            .collect();
        let has_label = words
            .iter()
            .take(2)
            .any(|word| word.trim_end_matches('*').ends_with(':'));
        if !has_label || words.len() > 4 {
            return Some(words.join(" "));
        }
        labelled.get_or_insert(words.join(" "));
    }
    labelled
}

/// A line without its quote marks and bullets. Unlike `item`, this leaves bold text its stars.
fn without_bullets(line: &str) -> &str {
    let mut rest = line.trim_start_matches(['>', ' ', '\t']);
    while let Some(after) = ["- ", "* ", "+ "]
        .iter()
        .find_map(|bullet| rest.strip_prefix(bullet))
    {
        rest = after.trim_start_matches(['>', ' ', '\t']);
    }
    rest
}

/// A line without Dataview's `[key:: value]` and `(key:: value)`. Nothing is left of a line that is one `key:: value`.
fn without_fields(line: &str) -> String {
    let mut kept = String::new();
    let mut rest = line;
    while let Some((before, after)) = rest.split_once("::") {
        let open = before
            .rfind(['[', '('])
            .filter(|at| !before[*at..].contains([']', ')']));
        let Some(open) = open else {
            let is_field = after.starts_with(' ') || item(before).split_whitespace().count() == 1;
            return if is_field && kept.is_empty() {
                String::new()
            } else {
                kept + rest
            };
        };
        kept += &before[..open];
        let mut depth = 1;
        let close = after.find(|letter| {
            match letter {
                '[' | '(' => depth += 1,
                ']' | ')' => depth -= 1,
                _ => {}
            }
            depth == 0
        });
        rest = close.map_or("", |at| &after[at + 1..]);
    }
    kept + rest
}

/// The titles of a note's headings that are not lines of `template`.
pub fn headings(text: &str, template: &str) -> Vec<String> {
    let given: Vec<&str> = template
        .lines()
        .filter_map(|line| heading(item(line)))
        .collect();
    let text = without_blocks(text);
    let mut titles = Vec::new();
    for line in text.lines() {
        if let Some(title) = heading(item(line))
            && !given.contains(&title)
        {
            let plain = links::without_links(title).replace(['[', ']', '*'], "");
            titles.push(plain.trim().to_owned());
        }
    }
    titles
}

fn heading(line: &str) -> Option<&str> {
    let title = line.trim_start_matches('#');
    let has_hashes = title.len() < line.len();
    if has_hashes && (title.is_empty() || title.starts_with([' ', '\t'])) {
        Some(title.trim_matches(['#', ' ', '\t']))
    } else {
        None
    }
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
    let mut rest = String::new();
    let mut position = 0;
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
