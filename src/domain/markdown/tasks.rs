//! Tasks, as Markdown, Logseq, Dataview and the Tasks plugin write them.

use chrono::NaiveDate;
use serde::Serialize;

use super::{item, without_blocks};

const MARKERS: [(&str, &[&str]); 3] = [
    (
        "open",
        &[
            "[ ]",
            "[/]",
            "TODO:",
            "TODO",
            "LATER",
            "NOW",
            "DOING",
            "WAITING",
            "IN-PROGRESS",
        ],
    ),
    ("done", &["[x]", "[X]", "DONE"]),
    ("dropped", &["[-]", "CANCELED", "CANCELLED"]),
];

/// What comes before the day on which a task was closed.
const CLOSED: [&str; 8] = [
    "✅",
    "❌",
    "completion::",
    "completed::",
    "cancelled::",
    "@done",
    "@completed",
    "CLOSED:",
];
/// What comes before a task's other days, such as when it is due.
const PLANNED: [&str; 8] = [
    "📅",
    "⏳",
    "🛫",
    "➕",
    "due::",
    "scheduled::",
    "start::",
    "created::",
];

#[derive(Debug, Serialize)]
pub struct MarkdownTask {
    pub task: String,
    pub state: &'static str,
    pub closed_on: Option<NaiveDate>,
    /// A text that is the same for each mention of one task.
    pub key: String,
}

pub fn tasks(text: &str) -> Vec<MarkdownTask> {
    // This may be called for every note of a journal, and most have no task.
    let mut markers = MARKERS.iter().flat_map(|(_, markers)| *markers);
    if !markers.any(|marker| text.contains(marker)) {
        return Vec::new();
    }
    let mut found: Vec<MarkdownTask> = Vec::new();
    // Only properties lie between the last task and this line.
    let mut follows_task = false;
    for item in without_blocks(text).lines().map(item) {
        if let Some((state, written)) = marked(item) {
            let written = match written.rsplit_once(" ^") {
                Some((task, block_id)) if !block_id.contains(' ') => task,
                _ => written,
            };
            let (task, closed_on) = take_dates(written, &CLOSED);
            // The turns of a recurring task differ only in their days.
            let key = if task.contains('🔁') {
                task.clone()
            } else {
                take_dates(&task, &PLANNED).0
            };
            follows_task = !task.is_empty();
            if follows_task {
                found.push(MarkdownTask {
                    task,
                    state,
                    closed_on: if state == "open" { None } else { closed_on },
                    key: key.to_lowercase(),
                });
            }
        } else if follows_task
            && let Some(last) = found.last_mut()
            && last.state != "open"
            && CLOSED.iter().any(|sign| item.starts_with(sign))
        {
            last.closed_on = last.closed_on.or(take_dates(item, &CLOSED).1);
        } else if !item.contains("::") {
            follows_task = false;
        }
    }
    found
}

/// The state and the text, if a list's item is a task.
pub(super) fn marked(item: &str) -> Option<(&'static str, &str)> {
    let text_after = |marker: &&str| {
        item.strip_prefix(marker)
            .filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
    };
    MARKERS
        .iter()
        .find_map(|(state, markers)| Some((*state, markers.iter().find_map(text_after)?.trim())))
}

/// The text without these signs and the days after them, and the first such day.
fn take_dates(text: &str, signs: &[&str]) -> (String, Option<NaiveDate>) {
    if !text.contains(|letter: char| letter.is_ascii_digit()) {
        return (text.trim().to_owned(), None);
    }
    let mut text = text.to_owned();
    let mut first = None;
    for sign in signs {
        let Some((before, after)) = text.split_once(sign) else {
            continue;
        };
        let after = after.trim_start_matches([' ', '[', '(', '\u{fe0f}']);
        let Ok((day, rest)) = NaiveDate::parse_and_remainder(after, "%Y-%m-%d") else {
            continue;
        };
        first = first.or(Some(day));
        text = format!(
            "{} {}",
            before.trim_end_matches([' ', '[', '(']),
            rest.trim_start_matches([']', ')', ' '])
        );
    }
    (text.trim().to_owned(), first)
}
