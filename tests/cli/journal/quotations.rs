//! Words that a run shares with a note never stop it. Only having read the note, or being caused by it, does.

use serde_json::{Value, json};

use super::forgetting::holding;
use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::mcp_session::McpSession;
use crate::support::served::Served;
use crate::support::{Scratch, id_of, wait_for};

const QUOTE: &str = "The quokka ate my passport in the harbour office.";
const FILE: &str = "vault/2026-03-20.md";
const ID: &str = "file:2026-03-20.md";

/// `send` appends its text to `sent`, and `ask` does so once approved. `gate` fails until there is a file `open`.
fn workspace() -> Scratch {
    let scratch = Scratch::with_vault("");
    let send = "scope_keys: [text]\nscript: echo \"$ARG_TEXT\" >> sent";
    scratch
        .tool("send", send)
        .tool("ask", &format!("approval: confirm\n{send}"))
        .tool(
            "gate",
            "scope_keys: [text]\nscript: test -e open && echo \"$ARG_TEXT\" | tee -a sent",
        )
        .write(FILE, format!("{QUOTE}\n\nproduction\nv2release\n"));
    scratch.run(&["note", "list"]).success();
    scratch
}

fn delete_note(scratch: &Scratch) {
    std::fs::remove_file(scratch.path(FILE)).unwrap();
    scratch.run(&["note", "list"]).success();
}

fn start(scratch: &Scratch, tool: &str, text: &str) -> Value {
    scratch.run(&["--json", "run", tool, "--text", text]).json()
}

#[track_caller]
fn assert_kept_back(answer: &Value) {
    assert!(!answer.to_string().contains("quokka"), "{answer}");
}

#[test]
fn one_shared_word_neither_stops_nor_withholds_nor_erases_a_run() {
    let scratch = workspace();
    let parked = start(&scratch, "ask", "production");
    let ended = start(&scratch, "send", "v2release");
    let forgot = scratch.json(&["note", "forget", ID, "--yes"]);
    assert_eq!(forgot["runs"], json!([]));
    scratch.run(&["approve", id_of(&parked)]).success();
    assert_eq!(scratch.read("sent"), "v2release\nproduction\n");
    let served = Served::start(&scratch, &[]);
    for run in [parked, ended] {
        let shown = served.get(&format!("/api/runs/{}", id_of(&run)));
        assert_eq!(shown["scope"], run["scope"]);
    }
}

#[test]
fn a_parked_run_that_quotes_goes_on_and_is_withheld() {
    let scratch = workspace();
    let parked = start(&scratch, "ask", QUOTE);
    delete_note(&scratch);
    let served = Served::start(&scratch, &[]);
    let waiting = served.get("/api/approvals");
    assert_eq!(waiting[0]["run_id"], parked["run_id"]);
    assert_kept_back(&waiting);
    let approve = format!("/api/runs/{}/approve", id_of(&parked));
    let approved = served.post(&approve, json!({})).is(200);
    assert_eq!(approved["status"], "completed");
    assert_kept_back(&approved);
    assert_eq!(scratch.read("sent"), format!("{QUOTE}\n"));
}

#[test]
fn a_run_that_quotes_can_be_retried_and_the_retry_is_withheld() {
    let scratch = workspace();
    let failed = start(&scratch, "gate", QUOTE);
    delete_note(&scratch);
    scratch.write("open", "");
    let served = Served::start(&scratch, &[]);
    let retry = format!("/api/runs/{}/retry", id_of(&failed));
    let retried = served.post(&retry, json!({})).is(200);
    assert_eq!(scratch.read("sent"), format!("{QUOTE}\n"));
    assert_kept_back(&retried);
    for path in ["", "/logs"] {
        assert_kept_back(&served.get(&format!("/api/runs/{}{path}", id_of(&retried))));
    }
}

#[test]
fn a_refusal_does_not_repeat_the_error_of_a_withheld_run() {
    let scratch = workspace();
    scratch.tool("refuse", "scope_keys: [text]\nquery: SELECT fail(:text)");
    let failed = start(&scratch, "refuse", QUOTE);
    delete_note(&scratch);
    let approve = format!("/api/runs/{}/approve", id_of(&failed));
    assert_kept_back(
        &Served::start(&scratch, &[])
            .post(&approve, json!({}))
            .is(409),
    );
}

#[test]
fn an_mcp_client_gets_no_text_of_its_parked_run_that_quotes() {
    let scratch = workspace();
    scratch.tool(
        "say",
        "approval: confirm\nscope_keys: [text]\nscript: echo \"$ARG_TEXT\"",
    );
    let mut client = McpSession::start(&scratch, &[]);
    let parked = client.call("say", json!({"text": QUOTE}))["_meta"].take();
    delete_note(&scratch);
    scratch.run(&["approve", id_of(&parked)]).stdout_has(QUOTE);
    let result = client.call("parked-result", json!({"run_id": parked["run_id"]}));
    assert!(result.to_string().contains("is completed"), "{result}");
    assert_kept_back(&result);
}

#[test]
fn forgetting_waits_for_a_run_that_quotes_and_for_its_finally() {
    let scratch = workspace();
    scratch.tool("pause", "approval: confirm\nscript: exit").tool(
        "share",
        "scope_keys: [text]\nsteps: [{id: a, tool: pause}]\nfinally: [{id: b, tool: send, with: {text: '{{ text }}'}}]",
    );
    let parked = start(&scratch, "share", QUOTE);
    scratch
        .run(&["note", "forget", ID, "--yes"])
        .exits(1)
        .stdout_has("share (awaiting_approval), once it has ended")
        .stderr_has("still going");
    scratch.run(&["runs", "cancel", id_of(&parked)]).success();
    scratch.run(&["tick"]).success();
    assert_eq!(scratch.read("sent"), format!("{QUOTE}\n"));
    scratch.run(&["note", "list"]).success();
    assert_eq!(holding(&scratch, "quokka"), [""; 0]);
    // The run has no input left to be retried with.
    scratch.run(&["runs", "retry", id_of(&parked)]).exits(2);
}

#[test]
fn a_held_event_and_a_due_retry_that_quote_still_run() {
    let mut scratch = workspace();
    let scope = "scope: {text: '{{ event.text }}'}";
    scratch
        .trigger(
            "calm",
            &format!("event: ping\nthrottle: 1h\ninvokes: send\n{scope}"),
        )
        .trigger(
            "keen",
            &format!("event: pong\nretry_for: 12h\ninvokes: gate\n{scope}"),
        );
    scratch.set("TOOLS_NOW", "2026-03-25T12:00:00Z");
    scratch.run(&["emit", "ping", "--text", "first"]).success();
    scratch.run(&["emit", "ping", "--text", QUOTE]).success();
    scratch.run(&["emit", "pong", "--text", QUOTE]).exits(1);
    scratch
        .run(&["note", "forget", ID, "--yes"])
        .stdout_has("1 waiting event with a quotation of it, once handled");
    scratch.write("open", "");
    scratch
        .set("TOOLS_NOW", "2026-03-25T13:30:00Z")
        .run(&["tick"])
        .success();
    assert_eq!(scratch.read("sent"), format!("first\n{QUOTE}\n{QUOTE}\n"));
    assert_kept_back(&Served::start(&scratch, &[]).get("/api/runs"));
    assert_eq!(holding(&scratch, "quokka"), [""; 0]);
}

/// Adds a handler that waits for the file `go`, so the later events of its lane stay in the queue.
fn add_slow_handler(scratch: &Scratch, event: &str, key: &str) {
    scratch.tool(
        "slow",
        "scope_keys: [text]\nscript: touch began; until [ -e go ]; do sleep 0.02; done; echo \"$ARG_TEXT\" >> sent",
    );
    scratch.trigger(
        "slow",
        &format!("event: {event}\ninvokes: slow\nscope: {{text: '{{{{ event.{key} }}}}'}}"),
    );
}

fn wait_until_sent(scratch: &Scratch, last: &str) -> String {
    wait_for("the last handler", || {
        let sent = std::fs::read_to_string(scratch.path("sent")).ok()?;
        sent.contains(last).then_some(sent)
    })
}

#[test]
fn a_queued_event_that_quotes_is_handled_and_its_run_is_withheld() {
    let scratch = workspace();
    add_slow_handler(&scratch, "file.sent", "text");
    let served = Served::start(&scratch, &[]);
    for text in ["first", QUOTE, "production", "last"] {
        served
            .post("/api/events/file.sent", json!({"text": text}))
            .is(202);
    }
    delete_note(&scratch);
    scratch.write("go", "");
    let sent = wait_until_sent(&scratch, "last");
    assert_eq!(sent, format!("first\n{QUOTE}\nproduction\nlast\n"));
    let runs = served.get("/api/runs");
    assert_kept_back(&runs);
    assert!(runs.to_string().contains("production"), "{runs}");
}

#[test]
fn a_forgotten_notes_own_event_is_dropped() {
    let scratch = workspace();
    add_slow_handler(&scratch, "note.created", "date");
    let served = Served::start(&scratch, &[]);
    let add = |date: &str| {
        let note = json!({"content": "Hm.", "date": date});
        served.post("/api/tools/add-note/run", note).is(200)
    };
    add("2026-03-01");
    add("2026-03-02");
    add("2026-03-03");
    let second = scratch.json(&["note", "list", "--date", "2026-03-02"]);
    let id = second[0]["entry_id"].as_str().unwrap();
    scratch.run(&["note", "forget", id, "--yes"]).success();
    scratch.write("go", "");
    assert_eq!(
        wait_until_sent(&scratch, "03-03"),
        "2026-03-01\n2026-03-03\n"
    );
}

#[test]
fn a_parked_handler_of_a_note_that_is_deleted_does_not_go_on() {
    let scratch = workspace();
    scratch.trigger(
        "new",
        "event: note.created\ninvokes: ask\nscope: {text: '{{ event.date }}'}",
    );
    scratch.write("vault/2026-03-21.md", "Zoo.").run(&["tick"]);
    let parked = scratch.wait_for_run("ask", "awaiting_approval");
    std::fs::remove_file(scratch.path("vault/2026-03-21.md")).unwrap();
    scratch
        .run(&["approve", id_of(&parked)])
        .stderr_has("private or gone");
    assert!(!scratch.exists("sent"));
}

#[test]
fn an_agent_does_not_remember_a_quotation_of_a_note_that_has_just_become_private() {
    let model = FakeModel::start(Api::OpenAi, ["Oh.", "Hello."].map(Say::text));
    let scratch = workspace();
    scratch
        .settings(&format!("notes_dir: vault\n{}", model.settings()))
        .tool(
            "coach",
            "memory_mode: persistent\nscope_keys: [text]\nprompt: '{{ text }}'",
        );
    start(&scratch, "coach", QUOTE);
    scratch.write(FILE, format!("---\nprivate: true\n---\n{QUOTE}\n"));
    start(&scratch, "coach", "Hi.");
    assert!(model.requests()[0].mentions("quokka"));
    assert!(!model.requests()[1].mentions("quokka"));
}

const WRITE_CARD: &str = "scope_keys: [text]\nquery: INSERT INTO cards (content) VALUES (:text)";

#[test]
fn what_a_run_that_quotes_makes_later_is_withheld_and_erased_with_it() {
    for forgets in [false, true] {
        let scratch = workspace();
        scratch
            .tool(
                "fall",
                "approval: confirm\nscope_keys: [text]\nscript: echo \"$ARG_TEXT\"; exit 1",
            )
            .tool("write", &format!("approval: confirm\n{WRITE_CARD}"))
            .trigger(
                "alert",
                "event: run.failed\ninvokes: send\nscope: {text: '{{ event.log_tail }}'}",
            );
        let [fall, write] = ["fall", "write"].map(|tool| start(&scratch, tool, QUOTE));
        if forgets {
            scratch.run(&["note", "forget", ID, "--yes"]).exits(1);
        } else {
            delete_note(&scratch);
        }
        scratch.run(&["approve", id_of(&fall)]).exits(1);
        scratch.run(&["approve", id_of(&write)]).success();
        assert_eq!(scratch.read("sent"), format!("{QUOTE}\n"));
        let served = Served::start(&scratch, &[]);
        assert_kept_back(&served.get("/api/runs"));
        assert_eq!(served.get("/api/cards"), json!([]));
        assert_eq!(holding(&scratch, "quokka").is_empty(), forgets);
        let owners = scratch.json(&["card", "list"]).to_string();
        assert_eq!(owners.contains("quokka"), !forgets);
    }
}

#[test]
fn the_reader_of_a_card_that_only_quotes_is_never_stopped() {
    let scratch = workspace();
    scratch
        .tool("write", WRITE_CARD)
        .tool("read", "query: SELECT card_id, content FROM cards")
        .tool(
            "share",
            "steps: [{id: a, tool: read}, {id: b, tool: ask, with: {text: done}}]",
        );
    start(&scratch, "write", QUOTE);
    let parked = scratch.run(&["--json", "run", "share"]).json();
    scratch.write(FILE, format!("---\nprivate: true\n---\n{QUOTE}\n"));
    scratch.run(&["note", "forget", ID, "--yes"]).exits(1);
    scratch.run(&["approve", id_of(&parked)]).success();
    assert_eq!(scratch.read("sent"), "done\n");
}

#[test]
fn the_caller_who_waits_gets_no_text_that_became_private_meanwhile() {
    let scratch = workspace();
    let note = format!("{QUOTE}\n");
    scratch
        .tool("read", "query: SELECT entry_id, content FROM notes")
        .tool("remove", &format!("script: rm {FILE}"))
        .tool(
            "late",
            "steps: [{id: a, tool: read}, {id: b, tool: remove}]\nresult: '{{ steps.a }}'",
        )
        .trigger("late", "event: ping\ninvokes: late");
    let served = Served::start(&scratch, &[]);
    for path in ["/api/tools/late/run", "/api/events/ping?wait=true"] {
        scratch.write(FILE, &note);
        let answer = served.post(path, json!({})).is(200);
        assert!(answer.to_string().contains("withheld"), "{answer}");
        assert!(answer.to_string().contains("completed"), "{answer}");
        assert_kept_back(&answer);
    }
    scratch.write(FILE, &note);
    assert_kept_back(&McpSession::start(&scratch, &[]).call("late", json!({})));
    assert!(!scratch.exists(FILE));
}
