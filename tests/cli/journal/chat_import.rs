//! `chat import`, for each format that it reads.

use serde_json::{Value, json};

use super::each;
use crate::support::Scratch;

/// 2026-03-24T10:00:00Z, in seconds since 1970.
const MORNING: f64 = 1_774_346_400.0;

fn transcript(scratch: &Scratch) -> Vec<Value> {
    let sql = "SELECT date || ' ' || role || ': ' || content AS line FROM messages ORDER BY created_at, id";
    each(&scratch.own_sql(sql).success().json(), "line")
}

fn counts(scratch: &Scratch, file: &str) -> [Value; 3] {
    let counts = scratch.json(&["chat", "import", file]);
    ["chats_added", "messages_added", "messages_known"].map(|key| counts[key].clone())
}

fn chatgpt_export(title: &str, current_node: &str) -> String {
    let node = |parent: &str, role: &str, content: Value, recipient: &str, time: Value| {
        let message = json!({"author": {"role": role}, "content": content, "recipient": recipient, "create_time": time});
        json!({"parent": parent, "message": message})
    };
    let text = |text: &str| json!({"content_type": "text", "parts": [text]});
    let picture = json!({"content_type": "multimodal_text", "parts": [{"asset_pointer": "file-1"}, "Which hinges?"]});
    let mut hidden = node(
        "system",
        "user",
        text("Custom instructions"),
        "all",
        json!(null),
    );
    hidden["message"]["metadata"] = json!({"is_visually_hidden_from_conversation": true});
    let mapping = json!({
        "root": {"parent": null, "message": null},
        "system": node("root", "system", text("Be helpful"), "all", json!(null)),
        "hidden": hidden,
        "answer": node("result", "assistant", text("Brass.\u{e200}cite\u{e202}turn0\u{e201}"), "all", json!(null)),
        "ask": node("hidden", "user", picture, "all", json!(MORNING + 0.25)),
        "retried": node("ask", "assistant", text("An answer that was retried"), "all", json!(MORNING + 1.0)),
        "thought": node("ask", "assistant", json!({"content_type": "thoughts", "thoughts": []}), "all", json!(MORNING + 2.0)),
        "search": node("thought", "assistant", text("search(hinges)"), "web", json!(MORNING + 3.0)),
        "result": node("search", "tool", text("Ten results"), "all", json!(MORNING + 4.0)),
        "thanks": node("answer", "user", text("Thanks"), "all", json!(MORNING + 86_400.0)),
    });
    json!([{"id": "c1", "title": title, "create_time": MORNING, "current_node": current_node, "mapping": mapping}]).to_string()
}

#[test]
fn a_chatgpt_export_gives_the_branch_that_was_shown_and_later_only_what_is_new() {
    let scratch = Scratch::new();
    scratch.write(
        "export/conversations.json",
        chatgpt_export("New chat", "answer"),
    );
    assert_eq!(counts(&scratch, "export/conversations.json"), [1, 2, 0]);
    scratch.write(
        "export/conversations.json",
        chatgpt_export("The shed", "thanks"),
    );
    assert_eq!(counts(&scratch, "export"), [0, 1, 2]);
    assert_eq!(
        transcript(&scratch),
        [
            "2026-03-24 user: Which hinges?",
            "2026-03-24 assistant: Brass.",
            "2026-03-25 user: Thanks"
        ]
    );
    let listed = json!([{"session_id": "c1", "title": "The shed", "summary": null, "date": "2026-03-24", "message_count": 2}]);
    assert_eq!(
        scratch.json(&["chat", "list", "--date", "yesterday"]),
        listed
    );
    scratch.run(&["chat", "list"]).stdout_has("The shed");
}

#[test]
fn a_claude_export_gives_the_text_blocks() {
    let scratch = Scratch::new();
    let blocks = json!([{"type": "thinking", "thinking": "Hmm"}, {"type": "text", "text": "Brass."}, {"type": "tool_use", "input": {}}]);
    let messages = json!([
        {"uuid": "m1", "sender": "human", "text": "Which hinges?", "content": [], "created_at": "2026-03-24T10:00:00.123456Z"},
        {"uuid": "m2", "sender": "assistant", "text": "Hmm Brass.", "content": blocks, "created_at": "2026-03-24T10:00:05+00:00"},
    ]);
    let export = json!([{"uuid": "c1", "name": "Shed", "chat_messages": messages}, {"uuid": "c2", "name": "", "chat_messages": []}]);
    scratch.write("conversations.json", format!("\r\n\r\n{export:#}"));
    assert_eq!(counts(&scratch, "conversations.json"), [1, 2, 0]);
    assert_eq!(counts(&scratch, "conversations.json"), [0, 0, 2]);
    assert_eq!(
        transcript(&scratch),
        [
            "2026-03-24 user: Which hinges?",
            "2026-03-24 assistant: Brass."
        ]
    );
}

#[test]
fn a_message_at_half_past_eleven_belongs_to_the_local_day() {
    let scratch = Scratch::new();
    scratch.settings("timezone: America/Los_Angeles");
    let times = ["2026-03-25T06:30:00Z", "2026-03-24 23:30"];
    scratch.add_messages(&times.map(|time| ("s", time, time)));
    let stored = scratch
        .own_sql("SELECT date, created_at, count(*) AS messages FROM messages GROUP BY 1, 2");
    assert_eq!(
        stored.json(),
        json!([{"date": "2026-03-24", "created_at": "2026-03-25T06:30:00.000Z", "messages": 2}])
    );
}

#[test]
fn json_lines_are_the_same_messages_however_they_were_saved() {
    let scratch = Scratch::new();
    let line = r#"{"session_id": 7, "role": "user", "content": "olé \ud83d\ude00 \\ud83d \ud83d", "created_at": "2026-03-24"}"#;
    let windows = format!("\u{feff}{line}\r\n\r\n{line}");
    scratch
        .write("clean", format!("{line}\n{line}\n"))
        .write("windows", &windows);
    scratch.write(
        "wide",
        windows
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    assert_eq!(counts(&scratch, "clean"), [1, 2, 0]);
    assert_eq!(
        [counts(&scratch, "windows"), counts(&scratch, "wide")],
        [[0, 0, 2], [0, 0, 2]]
    );
    assert_eq!(
        transcript(&scratch),
        ["2026-03-24 user: olé 😀 \\ud83d \u{fffd}"; 2]
    );
}

#[test]
fn a_bad_file_names_its_fault_and_stores_nothing() {
    let scratch = Scratch::new();
    let good = json!({"session_id": "s", "role": "user", "content": "x".repeat(3 << 20), "created_at": "2026-03-24"});

    for (content, why) in [
        (
            format!(
                "{good}\n\n{{\"session_id\": \"s\", \"role\": \"user\", \"content\": \"x\"}}\n"
            ),
            "line 3: `created_at` is missing",
        ),
        ("PK\x03\x04".into(), "unzip"),
        (String::new(), "no chats"),
    ] {
        scratch
            .write("bad.json", content)
            .run(&["chat", "import", "bad.json"])
            .fails(2, why)
            .stderr_has("bad.json");
    }
    scratch
        .run(&["chat", "import", "absent.json"])
        .fails(2, "cannot read absent.json");
    assert_eq!(scratch.json(&["chat", "list"]), json!([]));
}
