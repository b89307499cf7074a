//! The SQL aggregate `latest_tasks`, which follows each task through the notes that mention it.

use std::collections::HashMap;

use chrono::NaiveDate;
use rusqlite::functions::{Aggregate, Context};
use serde::Serialize;
use serde_json::{Value, json};

use super::lookup::text_argument;
use crate::domain::markdown::{self, MarkdownTask};

pub struct LatestTasks;

/// What the aggregate collects: the notes that have tasks.
pub struct Gathered {
    period: Period,
    notes: Vec<Note>,
}

struct Period {
    /// A note from before this day counts only for the tasks that were done in the period.
    first_day: Option<NaiveDate>,
    done_since: NaiveDate,
    last_day: NaiveDate,
}

struct Note {
    entry_id: String,
    date: NaiveDate,
    created_at: Option<String>,
    tasks: Vec<MarkdownTask>,
}

/// A task as one note has it.
#[derive(Serialize)]
struct Mention<'a> {
    task: &'a str,
    state: &'a str,
    /// The day on which the task was first written, or written again after it was closed.
    since: NaiveDate,
    /// The day on which the task was closed, or else that of the note.
    changed_on: NaiveDate,
    date: NaiveDate,
    entry_id: &'a str,
    /// Its place among all mentions, in the order in which they were written.
    #[serde(skip)]
    position: usize,
}

impl Aggregate<Gathered, Value> for LatestTasks {
    fn init(&self, call: &mut Context) -> rusqlite::Result<Gathered> {
        let period = Period {
            first_day: call.get(4)?,
            done_since: call.get(5)?,
            last_day: call.get(6)?,
        };
        Ok(Gathered {
            period,
            notes: Vec::new(),
        })
    }

    fn step(&self, call: &mut Context, gathered: &mut Gathered) -> rusqlite::Result<()> {
        let tasks = markdown::tasks(&text_argument(call, 3));
        if !tasks.is_empty() {
            gathered.notes.push(Note {
                entry_id: call.get(0)?,
                date: call.get(1)?,
                created_at: call.get(2)?,
                tasks,
            });
        }
        Ok(())
    }

    fn finalize(&self, _: &mut Context, gathered: Option<Gathered>) -> rusqlite::Result<Value> {
        let Some(Gathered { period, mut notes }) = gathered else {
            return Ok(json!([]));
        };
        notes.sort_by(|a, b| (a.date, &a.created_at).cmp(&(b.date, &b.created_at)));
        Ok(json!(latest_mentions(&notes, &period)))
    }
}

/// The latest mention of each task that is open at the end of the period, or was done in it.
fn latest_mentions<'a>(notes: &'a [Note], period: &Period) -> Vec<Mention<'a>> {
    let mut open_since: HashMap<&str, NaiveDate> = HashMap::new();
    let mut latest: HashMap<&str, Mention> = HashMap::new();
    let mut position = 0;
    for note in notes {
        for task in &note.tasks {
            position += 1;
            let closed_on = task.closed_on.unwrap_or(note.date).max(note.date);
            let is_done_in_period =
                task.state == "done" && (period.done_since..=period.last_day).contains(&closed_on);
            if period.first_day.is_some_and(|first| note.date < first) && !is_done_in_period {
                continue;
            }
            let since = *open_since.entry(&task.key).or_insert(note.date);
            if task.state != "open" {
                open_since.remove(task.key.as_str());
            }
            let mut mention = Mention {
                task: &task.task,
                state: task.state,
                since,
                changed_on: closed_on,
                date: note.date,
                entry_id: &note.entry_id,
                position,
            };
            if closed_on > period.last_day {
                mention.state = "open";
                mention.changed_on = note.date;
            }
            let earlier = latest.get(task.key.as_str());
            if earlier.is_none_or(|earlier| earlier.changed_on <= mention.changed_on) {
                latest.insert(&task.key, mention);
            }
        }
    }

    let mut mentions = Vec::new();
    for mention in latest.into_values() {
        if mention.state == "open"
            || (mention.state == "done" && mention.changed_on >= period.done_since)
        {
            mentions.push(mention);
        }
    }
    mentions.sort_by_key(|mention| mention.position);
    mentions
}
