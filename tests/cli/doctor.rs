//! `tools doctor`: each fault is found, comes with a fix, and is gone once fixed.

use serde_json::Value;

use crate::support::fake_model::{Api, FakeModel};
use crate::support::system::User;
use crate::support::{Scratch, column};

fn findings(scratch: &Scratch) -> Vec<Value> {
    let output = scratch.run(&["doctor", "--json"]);
    let mut findings = output.json()["checks"].as_array().unwrap().clone();
    findings.retain(|finding| finding["status"] != "ok");
    output.exits(
        findings
            .iter()
            .any(|finding| finding["status"] == "error")
            .into(),
    );
    findings
}

/// Expects exactly one finding of the doctor's, and gives its fix.
#[track_caller]
fn finds(scratch: &Scratch, check: &str, status: &str, message: &str) -> String {
    let found = findings(scratch);
    let [finding] = &found[..] else {
        panic!("{found:#?}")
    };
    assert!(
        finding["check"] == check && finding["status"] == status,
        "{finding:#}"
    );
    assert!(
        finding["message"].as_str().unwrap().contains(message),
        "{finding:#}"
    );
    finding["fix"].as_str().unwrap().to_owned()
}

#[track_caller]
fn is_well(scratch: &Scratch) {
    assert_eq!(findings(scratch), [] as [Value; 0]);
}

#[test]
fn a_sound_workspace_passes_every_check_and_is_not_written_to() {
    let scratch = Scratch::new();
    let report = scratch
        .tool("greet", "command: [echo, hi]")
        .json(&["doctor", "--strict"]);
    let topics = [
        "definitions",
        "databases",
        "file modes",
        "programs",
        "vars",
        "secrets",
        "sandbox",
        "model",
        "scheduler",
    ];
    assert_eq!(
        column(report["checks"].as_array().unwrap(), "check"),
        topics
    );
    assert!(!scratch.exists(".tools"));
}

#[test]
fn broken_definitions_and_settings_are_located() {
    finds(
        Scratch::new().tool("typo", "command: [pwd]\ntimout: 1s"),
        "definitions",
        "error",
        "tools.d/typo.yaml:2",
    );
    finds(
        Scratch::new().settings("timezone: Mars/Base"),
        "definitions",
        "error",
        "tools.yaml:1",
    );
}

#[test]
fn damage_deep_in_either_database_is_found() {
    for name in ["graph.db", "journal.db"] {
        let scratch = crate::storage::used_workspace();
        is_well(&scratch);
        let last_root = "SELECT max(rootpage), page_size FROM sqlite_schema, pragma_page_size";
        let (page, size): (u32, u32) = scratch
            .database(name)
            .query_row(last_root, [], |row| row.try_into())
            .unwrap();
        let mut bytes = std::fs::read(scratch.path(".tools").join(name)).unwrap();
        bytes[((page - 1) * size) as usize..(page * size) as usize].fill(0xAA);
        assert!(
            finds(
                scratch.write(&format!(".tools/{name}"), bytes),
                "databases",
                "error",
                name
            )
            .contains("backup")
        );
    }
}

#[test]
fn read_only_state_is_found() {
    let scratch = crate::storage::used_workspace();
    scratch.set_mode(".tools/graph.db", 0o400);
    scratch
        .run_as(User::Ordinary, &["doctor"])
        .exits(1)
        .stdout_has("graph.db is not writable");
}

#[test]
fn loose_modes_are_mended_by_the_command_given() {
    for (name, mode) in [
        (".env", 0o644),
        (".tools", 0o755),
        ("tools.d/mark.yaml", 0o666),
    ] {
        let scratch = crate::storage::used_workspace();
        scratch.write(".env", "A=value").set_mode(".env", 0o600);
        scratch.set_mode(name, mode);
        scratch.run(&["doctor", "--strict"]).exits(1);
        scratch
            .shell(&finds(&scratch, "file modes", "warning", name))
            .success();
        is_well(&scratch);
    }
}

#[test]
fn missing_programs_are_named_with_the_tools_that_need_them() {
    let scratch = Scratch::new();
    scratch
        .tool("a", "command: [no-such-program]")
        .tool("b", "requires: [no-such-program]\nscript: pwd");
    scratch.tool("off", "enabled: false\ncommand: [another-missing-one]");
    finds(
        &scratch,
        "programs",
        "error",
        "`no-such-program` was not found; it is needed by a and b",
    );
}

#[test]
fn missing_and_unmaskable_secrets_are_found_and_no_value_is_shown() {
    let mut scratch = Scratch::new();
    assert!(
        finds(
            scratch.tool("a", "secrets: [TOKEN]\ncommand: [pwd]"),
            "secrets",
            "error",
            "TOKEN"
        )
        .contains(".env")
    );
    finds(
        scratch.set("TOKEN", "abc"),
        "secrets",
        "warning",
        "too short",
    );
    assert!(
        !scratch
            .set("TOKEN", "hunter2")
            .run(&["doctor"])
            .success()
            .stdout
            .contains("hunter2")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_sandbox_that_can_rewrite_its_definition_is_pointed_out() {
    let scratch = Scratch::new();
    scratch.tool(
        "a",
        "trust_level: sandboxed\nsandbox: {write: [.]}\ncommand: [pwd]",
    );
    scratch
        .run(&["doctor"])
        .success()
        .stdout_has("lift its own sandbox");
}

#[test]
fn the_model_needs_its_key_and_its_server_and_is_sent_nothing() {
    let scratch = Scratch::new();
    let model = FakeModel::start(Api::OpenAi, []);
    is_well(scratch.settings(&model.settings()));
    finds(
        scratch.settings(
            &model
                .settings()
                .replace("{api:", "{api_key_env: FAKE_KEY, api:"),
        ),
        "model",
        "error",
        "FAKE_KEY",
    );
    assert!(model.requests().is_empty());

    // The local end of a connection holds a port on which nobody listens.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let holder = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    let closed = Api::OpenAi.base_url(holder.local_addr().unwrap().port());
    finds(
        scratch.settings(&model.settings().replace(&model.base_url(), &closed)),
        "model",
        "error",
        "nothing answers",
    );
}

#[test]
fn schedules_need_a_scheduler_that_ticks() {
    let mut scratch = Scratch::new();
    scratch
        .tool("a", "command: [pwd]")
        .trigger("nightly", "cron: 0 4 * * *\ninvokes: a");
    assert!(
        finds(&scratch, "scheduler", "warning", "1 schedule will not fire")
            .contains("tools cron install")
    );
    scratch.run(&["tick"]).success();
    is_well(&scratch);
    finds(
        scratch.set("TOOLS_NOW", "2026-03-25T13:00:00Z"),
        "scheduler",
        "warning",
        "since 2026-03-25 12:00",
    );
}
