//! The journal: notes, the mirror of `notes_dir`, chats, cards, and the built-in tools that work on them.

mod builtins;
mod cards;
mod chat_import;
mod damage;
mod digest;
mod exports;
mod forgetting;
mod mirror;
mod notes;
mod own_sql;
mod privacy;
mod quotations;
mod random_vault;
mod reading;
mod reflection;
mod remains;
mod remote_privacy;
mod search;
mod side_doors;
mod stale_days;
mod vault;

use serde_json::{Value, json};

use crate::support::{Scratch, column};

impl Scratch {
    /// A workspace with the built-ins, and `vault` as its `notes_dir`.
    fn with_vault(more_settings: &str) -> Self {
        let scratch = Self::with_builtins();
        scratch
            .write("vault/.keep", "")
            .write("tools.yaml", format!("notes_dir: vault\n{more_settings}"));
        scratch
    }

    #[track_caller]
    fn search(&self, query: &str, flags: &[&str]) -> Value {
        self.output_of("search-memory", &[&["--query", query], flags].concat())
    }

    /// Adds a note, and gives its id.
    fn add_note(&self, text: &str, flags: &[&str]) -> String {
        self.json(&[&["note", "add", text], flags].concat())["entry_id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    /// The output of a run that must succeed.
    #[track_caller]
    fn output_of(&self, tool: &str, flags: &[&str]) -> Value {
        self.json(&[&["run", tool], flags].concat())["output"].clone()
    }

    /// Imports `(session_id, created_at, content)` as the user's messages.
    fn add_messages(&self, messages: &[(&str, &str, &str)]) {
        let line = |(session_id, created_at, content): &(&str, &str, &str)| {
            format!(
                "{}\n",
                json!({"session_id": session_id, "role": "user", "content": content, "created_at": created_at})
            )
        };
        self.run_with_stdin(
            &["chat", "import", "-"],
            messages.iter().map(line).collect::<String>(),
        )
        .success();
    }

    /// Runs SQL as a tool of the user's own, named `mine`.
    fn own_sql(&self, sql: &str) -> crate::support::Output {
        self.write("tools.d/mine.yaml", json!({"query": sql}).to_string())
            .run(&["run", "mine"])
    }

    /// Adds a trigger that appends `key` of each such event's payload to the file `seen`.
    fn record_events(&self, event: &str, key: &str) {
        self.tool(
            "record",
            "scope_keys: [what]\nscript: echo \"$ARG_WHAT\" >> seen",
        );
        self.trigger(
            "record",
            &format!("event: {event}\ninvokes: record\nscope: {{what: '{{{{ event.{key} }}}}'}}"),
        );
    }
}

/// One key of each object in a JSON list.
#[track_caller]
fn each(rows: &Value, key: &str) -> Vec<Value> {
    column(
        rows.as_array()
            .unwrap_or_else(|| panic!("not a list: {rows}")),
        key,
    )
}
