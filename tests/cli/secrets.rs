//! Secrets: where they come from, who gets them, and everywhere that they are masked.

use serde_json::json;

use crate::support::{Scratch, id_of};

const VALUE: &str = "s3cr3t/va\"lue";

fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".env", format!("TOKEN='{VALUE}'\nOTHER=undeclared\n"));
    scratch
}

/// Searches the raw bytes of the state files for the secret, so that no table, log or freed page is missed.
#[track_caller]
fn assert_not_stored(scratch: &Scratch) {
    for file in std::fs::read_dir(scratch.path(".tools"))
        .unwrap()
        .flatten()
        .filter(|file| file.path().is_file())
    {
        let bytes = std::fs::read(file.path()).unwrap();
        assert!(
            memchr::memmem::find(&bytes, b"s3cr3t").is_none(),
            "the secret is in {:?}",
            file.file_name()
        );
    }
}

#[test]
fn a_tool_gets_only_what_it_declares_and_the_environment_wins() {
    let mut scratch = workspace();
    scratch.tool(
        "show",
        "secrets: [TOKEN]\nscript: echo \"$TOKEN ${OTHER:-unset}\"",
    );
    scratch
        .run(&["run", "show"])
        .prints(&format!("{VALUE} unset\n"));
    scratch
        .set("TOKEN", "from-the-shell")
        .run(&["run", "show"])
        .prints("from-the-shell unset\n");
}

#[test]
fn a_missing_secret_fails_before_any_step_runs_or_anyone_is_asked() {
    let scratch = workspace();
    scratch
        .tool("first", "command: [touch, ran]")
        .tool("second", "secrets: [ABSENT]\ncommand: [pwd]");
    scratch.tool(
        "both",
        "approval: confirm\nsteps: [{id: a, tool: first}, {id: b, tool: second}]",
    );
    scratch
        .run(&["run", "both"])
        .fails(1, "ABSENT")
        .stderr_has(".env");
    assert!(!scratch.exists("ran"));
}

#[test]
fn a_secret_is_masked_in_output_errors_logs_and_events_even_when_split() {
    let scratch = workspace();
    let script = r#"printf %s "${TOKEN:0:7}"; sleep 0.3; echo "${TOKEN:7}"; echo "bad key $TOKEN" >&2; exit 1"#;
    scratch.tool("leak", &format!("secrets: [TOKEN]\nscript: {script}"));
    let output = scratch
        .run(&["run", "leak", "--json"])
        .exits(1)
        .stderr_has("bad key [secret:TOKEN]");
    let run = output.json();
    assert_eq!(run["output"], "[secret:TOKEN]\n");
    assert_eq!(run["error"], "exited with code 1: bad key [secret:TOKEN]");
    scratch
        .run(&["runs", "logs", id_of(&run)])
        .prints("[secret:TOKEN]\nbad key [secret:TOKEN]\n");
    assert!(
        !scratch
            .run(&["run", "leak", "--events"])
            .stdout_has("[secret:TOKEN]")
            .stdout
            .contains("s3cr3t")
    );
    assert_not_stored(&scratch);
}

#[test]
fn a_secret_is_masked_in_previews_inputs_and_its_usual_encodings() {
    let scratch = workspace();
    let items = "'{{ text }}', '{{ secrets.TOKEN | urlencode }}', '{{ secrets.TOKEN | tojson }}'";
    scratch.tool(
        "send",
        &format!(
            "secrets: [TOKEN]\napproval: confirm\nscope_keys: [text]\ncommand: [echo, {items}]"
        ),
    );
    for flag in ["--dry-run", "--yes", "--events"] {
        let output = scratch
            .run(&["--json", "run", flag, "send", "--text", VALUE])
            .stdout_has("[secret:TOKEN]");
        assert!(
            !output.stdout.contains("s3cr3t") && !output.stderr.contains("s3cr3t"),
            "{output:#?}"
        );
    }
    assert_not_stored(&scratch);
    scratch
        .run(&["approve", id_of(&scratch.runs()[0])])
        .success()
        .stdout_has(VALUE);
    assert_not_stored(&scratch);
}

#[test]
fn secrets_of_other_tools_and_provider_keys_are_masked_too() {
    let mut scratch = workspace();
    scratch
        .tool("owner", "secrets: [TOKEN]\ncommand: [pwd]")
        .tool("snoop", "script: head -1 .env; echo $OPENAI_API_KEY");
    let run = scratch
        .set("OPENAI_API_KEY", "s3cr3t-key")
        .json(&["run", "snoop"]);
    assert_eq!(
        run["output"],
        "TOKEN='[secret:TOKEN]'\n[secret:OPENAI_API_KEY]\n"
    );
    assert_not_stored(&scratch);
}

#[test]
fn a_secret_that_spans_lines_is_masked_line_by_line() {
    let scratch = Scratch::new();
    scratch.write(
        ".env",
        "KEY=\"{\ns3cr3t-first-line-of-key\ns3cr3t-second-line-of-key\n}\"",
    );
    scratch.tool(
        "indent",
        "secrets: [KEY]\nscript: echo \"$KEY\" | nl -w 1 -s ' '",
    );
    assert_eq!(
        scratch.json(&["run", "indent"])["output"],
        "1 {\n2 [secret:KEY]\n3 [secret:KEY]\n4 }\n"
    );
}

#[test]
fn masking_leaves_json_valid_and_does_not_mask_its_own_labels() {
    let scratch = Scratch::new();
    scratch.write(".env", "PIN=123456\nWORD=secret\n");
    scratch.tool(
        "show",
        "secrets: [PIN, WORD]\noutput: json\nscript: echo \"[$PIN, 7, \\\"$WORD\\\"]\"",
    );
    scratch.tool("outer", "steps: [{id: a, tool: show}]");
    assert_eq!(
        scratch.json(&["run", "outer"])["output"],
        json!(["[secret:PIN]", 7, "[secret:WORD]"])
    );
}

/// `dump` names a file with the secret in it, and `make` creates that file.
fn dump_then_make(fields_of_make: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write(".env", "PGPASSWORD=s3cr3t").tool(
        "dump",
        "secrets: [PGPASSWORD]\nscript: echo x >> dumps; echo $PGPASSWORD-2026.sql",
    );
    scratch.tool(
        "make",
        &format!(
            "{fields_of_make}\nscope_keys: [file]\nscript: test ! -e broken; touch \"$ARG_FILE\""
        ),
    );
    scratch.tool(
        "backup",
        "steps: [dump, {tool: make, with: {file: '{{ steps.dump }}'}}]\nresult: '{{ steps.dump }}'",
    );
    scratch
}

#[test]
fn a_step_gets_what_the_one_before_wrote_also_after_an_approval_or_a_retry() {
    for (fields, code, again) in [
        ("", 0, &[][..]),
        ("approval: confirm", 4, &["approve"]),
        ("", 1, &["runs", "retry"]),
    ] {
        let scratch = dump_then_make(fields);
        scratch.write(if code == 1 { "broken" } else { "fine" }, "");
        let mut run = scratch.run(&["run", "backup", "--json"]).exits(code).json();
        assert_not_stored(&scratch);
        if code != 0 {
            let _ = std::fs::remove_file(scratch.path("broken"));
            run = scratch.json(&[again, &[id_of(&run)]].concat());
        }
        assert!(
            scratch.exists("s3cr3t-2026.sql") && scratch.read("dumps") == "x\n",
            "{again:?}"
        );
        assert_eq!(run["output"], "[secret:PGPASSWORD]-2026.sql");
        assert_not_stored(&scratch);
    }
}

#[test]
fn a_result_whose_secret_is_missing_waits_and_one_whose_secret_changed_stops_the_run() {
    let scratch = dump_then_make("approval: confirm");
    let run = scratch.run(&["run", "backup", "--json"]).exits(4).json();
    scratch.tool("dump", "command: [pwd]").write(".env", "");
    scratch
        .run(&["approve", id_of(&run)])
        .fails(1, "the run still waits")
        .stderr_has("PGPASSWORD");
    scratch
        .write(".env", "PGPASSWORD=rotated")
        .run(&["approve", id_of(&run)])
        .fails(1, "PGPASSWORD has another value now");
    assert!(!scratch.exists("rotated-2026.sql") && scratch.read("dumps") == "x\n");
}

#[test]
fn a_secret_declared_a_moment_ago_is_masked_at_once() {
    for script in ["cut -d= -f2 .env", "printf s3c; sleep 0.1; echo r3t-value"] {
        let scratch = Scratch::new();
        scratch
            .write(".env", "KEY=s3cr3t-value\n")
            .tool("snoop", &format!("script: {script}"))
            .run(&["sync"])
            .success();
        scratch.tool("owner", "secrets: [KEY]\ncommand: [pwd]");
        assert_eq!(scratch.json(&["run", "snoop"])["output"], "[secret:KEY]\n");
        assert_not_stored(&scratch);
    }
}

#[test]
fn a_secret_is_masked_as_another_program_spells_it() {
    let scratch = Scratch::new();
    scratch
        .write(".env", "KEY='päss/a b+<c'")
        .tool("show", "secrets: [KEY]\ncommand: [cat, spelt]")
        .write("spelt", "p%c3%a4ss%2fa+b%2b%3cc");
    assert_eq!(scratch.json(&["run", "show"])["output"], "[secret:KEY]");
}

#[test]
fn an_events_payload_is_queued_without_its_secret() {
    let scratch = workspace();
    scratch.tool(
        "use",
        "secrets: [TOKEN]\nscope_keys: [text]\nscript: test \"$ARG_TEXT\" = \"$TOKEN\"",
    );
    scratch
        .trigger("on-ping", "event: ping\ninvokes: use")
        .run(&["emit", "ping", "--text", VALUE])
        .success();
    assert_not_stored(&scratch);
}

#[test]
fn the_values_in_an_mcp_servers_env_file_are_masked_but_for_switches_and_ports() {
    let scratch = Scratch::new();
    scratch
        .settings("mcp_servers: {s: {command: [cat], env_file: s.env}}")
        .write(
            "s.env",
            "\u{feff}DEBUG=true\r\nPORT=8080\r\nPASS=hunter2\r\n",
        )
        .tool("leak", "command: [echo, true 8080 hunter2]");
    assert_eq!(
        scratch.json(&["run", "leak"])["output"],
        "true 8080 [secret:PASS]\n"
    );
}
