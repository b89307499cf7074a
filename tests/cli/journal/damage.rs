//! A damaged journal stops only the tools that use it.

use serde_json::{Value, json};

use crate::support::fake_model::{Api, FakeModel, Say};
use crate::support::mcp_session::{McpSession, text_of};
use crate::support::served::Served;
use crate::support::{Scratch, id_of, wait_for};

fn workspace(settings: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch
        .settings(settings)
        .tool("hi", "script: echo hi | tee -a said")
        .tool("ask", "approval: confirm\nscript: echo asked")
        .tool(
            "day",
            "scope_keys: [date]\nscript: echo \"$ARG_DATE\" >> days",
        )
        .tool("read", "query: SELECT entry_id, content FROM notes")
        .tool("share", "steps: [{id: a, tool: read}, {id: b, tool: ask}]");
    scratch.add_note("A zebra.", &[]);
    scratch
}

/// Damages the journal's file, and gives the bytes that it had.
fn damage(scratch: &Scratch) -> Vec<u8> {
    let checkpoint = "PRAGMA wal_checkpoint(TRUNCATE)";
    scratch
        .database("journal.db")
        .execute_batch(checkpoint)
        .unwrap();
    let sound = std::fs::read(scratch.path(".tools/journal.db")).unwrap();
    scratch.write(".tools/journal.db", "damaged\n".repeat(1024));
    sound
}

fn start(scratch: &Scratch, tool: &str) -> Value {
    scratch.run(&["--json", "run", tool]).json()
}

#[test]
fn other_runs_are_decided_retried_and_shown() {
    let scratch = workspace("");
    let [ended, approved, denied] = ["hi", "ask", "ask"].map(|tool| start(&scratch, tool));
    damage(&scratch);
    scratch
        .run(&["approve", id_of(&approved)])
        .prints("asked\n");
    scratch.run(&["deny", id_of(&denied)]).success();
    scratch
        .run(&["runs", "retry", id_of(&ended)])
        .prints("hi\n");
    let detached = scratch.json(&["run", "--detach", "hi"]);
    scratch.run(&["runs", "wait", id_of(&detached)]).success();
    for command in ["status", "history", "approvals", "validate", "list"] {
        scratch.run(&[command]).success();
    }
    scratch.run(&["run", "read"]).fails(1, "journal.db");
}

#[test]
fn schedules_events_and_backfills_go_on() {
    let mut scratch = workspace("");
    scratch
        .trigger(
            "noon",
            "cron: 0 12 * * *\ninvokes: day\nscope: {date: today}\nredo_stale: 3",
        )
        .trigger("ping", "event: ping\ninvokes: hi");
    scratch
        .set("TOOLS_NOW", "2026-03-25T11:59:00Z")
        .run(&["tick"])
        .success();
    let backfill = |scratch: &Scratch, to: &str| {
        scratch
            .run(&["backfill", "day", "--from", "2026-03-20", "--to", to])
            .success();
    };
    backfill(&scratch, "2026-03-20");
    damage(&scratch);
    backfill(&scratch, "2026-03-21");
    scratch.set("TOOLS_NOW", "2026-03-25T12:00:10Z");
    assert_eq!(scratch.run(&["tick"]).success().stderr, "");
    assert_eq!(scratch.read("days"), "2026-03-20\n2026-03-21\n2026-03-25\n");
    scratch.run(&["emit", "ping"]).success();
    assert_eq!(scratch.read("said"), "hi\n");
}

#[test]
fn a_scheduler_reports_it_for_a_trigger_that_listens_and_runs_the_rest() {
    let mut scratch = workspace("");
    scratch
        .trigger("new", "event: note.created\ninvokes: read")
        .trigger("noon", "cron: 0 12 * * *\ninvokes: hi")
        .trigger("reading", "cron: 0 12 * * *\ninvokes: read");
    scratch
        .set("TOOLS_NOW", "2026-03-25T11:59:00Z")
        .run(&["tick"])
        .success();
    damage(&scratch);
    let daemon = scratch
        .set("TOOLS_NOW", "2026-03-25T12:00:10Z")
        .start(&["daemon"]);
    scratch.wait_for_run("read", "failed");
    scratch.wait_for_run("hi", "completed");
    daemon.signal(nix::sys::signal::Signal::SIGTERM);
    daemon.wait();
    scratch.run(&["tick"]).fails(1, "journal.db");
}

#[test]
fn a_run_that_read_it_waits_until_it_is_restored() {
    let scratch = workspace("");
    let [ended, parked, denied] = ["read", "share", "share"].map(|tool| start(&scratch, tool));
    let sound = damage(&scratch);
    scratch
        .run(&["approve", id_of(&parked)])
        .fails(1, "uses the journal");
    scratch
        .run(&["runs", "retry", id_of(&ended)])
        .fails(1, "uses the journal");
    scratch.run(&["deny", id_of(&denied)]).success();
    scratch.write(".tools/journal.db", sound);
    scratch.run(&["approve", id_of(&parked)]).success();
}

#[test]
fn the_servers_go_on_and_withhold_the_trees_that_read_it() {
    let scratch = workspace("");
    scratch.trigger("ping", "event: ping\ninvokes: hi");
    let [reader, _, other] = ["read", "share", "ask"].map(|tool| start(&scratch, tool));
    let sound = damage(&scratch);
    let served = Served::start(&scratch, &[]);
    let record = format!("runs/{}", id_of(&reader));
    for path in [
        &record,
        "runs?all=true",
        "approvals",
        "status",
        "triggers",
        "workspace",
        "tools",
        "tools/read",
        "tools/read/runs/latest",
        "tools/day/calendar",
    ] {
        let answer = served.get(&format!("/api/{path}")).to_string();
        assert!(!answer.contains("zebra"), "{path}: {answer}");
    }
    let approve = format!("/api/runs/{}/approve", id_of(&other));
    assert_eq!(
        served.post(&approve, json!({})).is(200)["output"],
        "asked\n"
    );
    assert_eq!(
        served.get("/api/tools/ask/runs/latest")["output"],
        "asked\n"
    );
    served.post("/api/events/ping", json!({})).is(202);
    wait_for("the handler", || scratch.exists("said").then_some(()));
    served
        .send("GET /api/cards", &[], "")
        .refuses(500, "journal.db");
    let mut client = McpSession::start(&scratch, &[]);
    assert_eq!(text_of(&client.call("hi", json!({}))), "hi\n");

    scratch.write(".tools/journal.db", sound);
    let shown = served.get(&format!("/api/{record}"));
    assert_eq!(shown["output"][0]["content"], "A zebra.");
}

#[test]
fn an_agent_keeps_its_memory_unless_that_holds_notes() {
    let replies = ["An okapi.", "Stripes.", "Still stripes.", "Again."];
    let model = FakeModel::start(Api::OpenAi, replies.map(Say::text));
    let scratch = workspace(&model.settings());
    let agent = "memory_mode: persistent\nprompt: Go on.";
    scratch.tool("plain", agent).output_of("plain", &[]);
    let reading =
        "memory_mode: persistent\nprompt: '{{ context }}'\ncontext: [{id: notes, tool: read}]";
    scratch.tool("coach", reading).output_of("coach", &[]);
    // This run reads nothing itself, and remembers one that did.
    scratch.tool("coach", agent).output_of("coach", &[]);
    damage(&scratch);
    scratch.run(&["run", "coach"]).fails(1, "uses the journal");
    scratch.output_of("plain", &[]);
    assert!(model.requests()[3].mentions("okapi"));
}

#[test]
fn the_fs_pack_stops_only_where_there_are_notes_to_keep_back() {
    let scratch = workspace("vars: {fs_root: .}");
    scratch.run(&["add", "fs"]).success();
    scratch.write("vault/a.md", "Text.");
    damage(&scratch);
    let read = || scratch.call("fs.read", json!({"path": "vault/a.md"}));
    read().prints("Text.");
    scratch.settings("vars: {fs_root: .}\nnotes_dir: vault");
    read().fails(1, "journal.db");
}

#[test]
fn a_backup_keeps_the_rest_and_fails() {
    let scratch = workspace("");
    let hi = start(&scratch, "hi");
    damage(&scratch);
    scratch
        .run(&["backup", "copy"])
        .fails(1, "but not the journal");
    assert!(!scratch.exists("copy/journal.db"));
    std::fs::remove_dir_all(scratch.path(".tools")).unwrap();
    std::fs::rename(scratch.path("copy"), scratch.path(".tools")).unwrap();
    scratch.run(&["runs", "logs", id_of(&hi)]).stdout_has("hi");
}

#[test]
fn a_locked_journal_counts_as_unreadable_and_holds_up_no_request() {
    let scratch = workspace("notes_dir: vault");
    scratch.write("vault/2026-03-20.md", "One.");
    start(&scratch, "read");
    let served = Served::start(&scratch, &[]);
    let holder = scratch.database("journal.db");
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    scratch.write("vault/2026-03-21.md", "Two.");
    let asked = std::time::Instant::now();
    let hi = served.post("/api/tools/hi/run", json!({})).is(200);
    assert_eq!(hi["output"], "hi\n");
    assert_eq!(
        served.get("/api/tools/read/runs/latest")["output"],
        Value::Null
    );
    // The usual wait for a lock is a minute.
    assert!(asked.elapsed().as_secs() < 30);
}
