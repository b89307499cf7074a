//! The SQL aggregate `latest_tasks`, which follows each task through the notes that mention it.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use chrono::NaiveDate;
use parking_lot::Mutex;
use rusqlite::functions::{Aggregate, Context};
use serde::Serialize;
use serde_json::{Value, json};

use super::lookup::text_argument;
use crate::domain::markdown::{self, MarkdownTask};

/// How much text may wait for the parse that the cache can save. Beyond it, notes are parsed as they come, so that a
/// runaway query neither fills the memory nor saves up work that cannot be interrupted.
const MOST_UNPARSED_BYTES: usize = 16 << 20;

#[derive(Default)]
pub struct LatestTasks {
    /// The last result, with the hash of the arguments that gave it. Parsing years of notes takes
    /// far longer than reading them, and a tool and its fallback often ask the same.
    last: Mutex<Option<(u64, Value)>>,
}

/// The arguments of one use of the aggregate.
pub struct TaskArguments {
    period: TaskPeriod,
    hasher: DefaultHasher,
    unparsed: Vec<TaskNote>,
    unparsed_bytes: usize,
    /// The notes that have tasks, without their content.
    parsed: Vec<(TaskNote, Vec<MarkdownTask>)>,
}

impl TaskArguments {
    fn add(&mut self, note: TaskNote) {
        note.hash(&mut self.hasher);
        self.unparsed_bytes += size_of::<TaskNote>() + note.entry_id.len() + note.content.len();
        self.unparsed_bytes += note.created_at.as_ref().map_or(0, String::len);
        self.unparsed.push(note);
        if self.unparsed_bytes > MOST_UNPARSED_BYTES {
            self.parse();
        }
    }

    fn parse(&mut self) {
        for mut note in self.unparsed.drain(..) {
            let tasks = markdown::tasks(&std::mem::take(&mut note.content));
            if !tasks.is_empty() {
                self.parsed.push((note, tasks));
            }
        }
        self.unparsed_bytes = 0;
    }
}

#[derive(Hash)]
struct TaskPeriod {
    /// A note from before this day counts only for the tasks that were done in the period.
    first_day: Option<NaiveDate>,
    done_since: NaiveDate,
    last_day: NaiveDate,
}

#[derive(Hash)]
struct TaskNote {
    entry_id: String,
    date: NaiveDate,
    created_at: Option<String>,
    content: String,
}

impl TaskNote {
    fn from_arguments(call: &Context) -> rusqlite::Result<Self> {
        Ok(Self {
            entry_id: call.get(0)?,
            date: call.get(1)?,
            created_at: call.get(2)?,
            content: text_argument(call, 3),
        })
    }
}

/// A task as one note has it.
#[derive(Serialize)]
struct TaskMention<'a> {
    task: &'a str,
    state: &'a str,
    /// The day on which the task was first written, or written again after it was closed.
    since: NaiveDate,
    /// The day on which the task was closed, or else that of the note.
    changed_on: NaiveDate,
    date: NaiveDate,
    entry_id: &'a str,
    /// This mention's place among all mentions, in the order in which they were written.
    #[serde(skip)]
    position: usize,
}

impl Aggregate<TaskArguments, Value> for LatestTasks {
    fn init(&self, call: &mut Context) -> rusqlite::Result<TaskArguments> {
        let period = TaskPeriod {
            first_day: call.get(4)?,
            done_since: call.get(5)?,
            last_day: call.get(6)?,
        };
        let mut hasher = DefaultHasher::new();
        period.hash(&mut hasher);
        Ok(TaskArguments {
            period,
            hasher,
            unparsed: Vec::new(),
            unparsed_bytes: 0,
            parsed: Vec::new(),
        })
    }

    fn step(&self, call: &mut Context, gathered: &mut TaskArguments) -> rusqlite::Result<()> {
        match TaskNote::from_arguments(call) {
            Ok(note) => gathered.add(note),
            // A note without tasks needs no id and no day.
            Err(_) if markdown::tasks(&text_argument(call, 3)).is_empty() => {}
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn finalize(
        &self,
        _: &mut Context,
        gathered: Option<TaskArguments>,
    ) -> rusqlite::Result<Value> {
        let Some(mut gathered) = gathered else {
            return Ok(json!([]));
        };
        let hash = gathered.hasher.finish();
        if let Some((last_hash, result)) = &*self.last.lock()
            && *last_hash == hash
        {
            return Ok(result.clone());
        }

        gathered.parse();
        let mut notes = gathered.parsed;
        notes.sort_by(|(a, _), (b, _)| (a.date, &a.created_at).cmp(&(b.date, &b.created_at)));
        let result = json!(latest_mentions(&notes, &gathered.period));
        *self.last.lock() = Some((hash, result.clone()));
        Ok(result)
    }
}

/// The latest mention of each task that is open at the end of the period, or was done in it.
fn latest_mentions<'a>(
    notes: &'a [(TaskNote, Vec<MarkdownTask>)],
    period: &TaskPeriod,
) -> Vec<TaskMention<'a>> {
    let mut open_since: HashMap<&str, NaiveDate> = HashMap::new();
    let mut latest: HashMap<&str, TaskMention> = HashMap::new();
    let mut position = 0;
    for (note, tasks) in notes {
        for task in tasks {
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
            let mut mention = TaskMention {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::clock::Clock;
    use crate::journal::Journal;

    #[test]
    fn the_last_result_is_reused_only_for_the_same_arguments() {
        let journal = Journal::schema(Clock::SYSTEM).unwrap();
        let sql = "SELECT latest_tasks('a', '2026-03-20', NULL, ?1, NULL, ?2, ?2) ->> '$[0].state'";
        for (content, day, wanted) in [
            ("- [ ] Rest", "2026-03-20", Some("open")),
            ("- [ ] Rest", "2026-03-20", Some("open")),
            ("- [x] Rest", "2026-03-20", Some("done")),
            ("- [x] Rest", "2026-03-21", None),
        ] {
            let state: Option<String> = journal
                .query_row(sql, [content, day], |row| row.get(0))
                .unwrap();
            assert_eq!(state.as_deref(), wanted, "{content} on {day}");
        }
    }

    #[test]
    fn text_beyond_the_limit_is_not_held_and_its_tasks_are() {
        let day = NaiveDate::from_ymd_opt(2026, 3, 20).unwrap();
        let mut gathered = TaskArguments {
            period: TaskPeriod {
                first_day: None,
                done_since: day,
                last_day: day,
            },
            hasher: DefaultHasher::new(),
            unparsed: Vec::new(),
            unparsed_bytes: MOST_UNPARSED_BYTES - 200,
            parsed: Vec::new(),
        };
        for content in [
            "- [ ] Prune the plum tree".to_owned(),
            "No task. ".repeat(30),
        ] {
            gathered.add(TaskNote {
                entry_id: "a".into(),
                date: day,
                created_at: None,
                content,
            });
        }
        assert!(gathered.unparsed.is_empty());
        assert_eq!(gathered.parsed.len(), 1);
        assert_eq!(gathered.parsed[0].1[0].task, "Prune the plum tree");
    }
}
