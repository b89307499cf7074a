//! The four policies, grants, and runs that park and resume.

use serde_json::{Value, json};

use crate::support::pty::CTRL_C;
use crate::support::{Scratch, column, id_of};

/// Defines a tool that adds its name to the file `log`.
fn logging(scratch: &Scratch, name: &str, fields: &str) {
    scratch.tool(
        name,
        &format!("{fields}\nscript: echo {name} >> log; echo {name} did \"${{ARG_WHAT:-it}}\""),
    );
}

fn log(scratch: &Scratch) -> Vec<String> {
    std::fs::read_to_string(scratch.path("log"))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

/// `chain` runs `before`, then `wipe` under this policy, then `after`.
fn chain(policy: &str) -> Scratch {
    let scratch = Scratch::new();
    logging(&scratch, "before", "");
    logging(
        &scratch,
        "wipe",
        &format!("approval: {policy}\nscope_keys: [what]"),
    );
    logging(&scratch, "after", "");
    let steps = "[{id: a, tool: before}, {id: b, tool: wipe, with: {what: '{{ steps.a }}'}}, {id: c, tool: after}]";
    scratch.tool("chain", &format!("approval: automatic\nsteps: {steps}"));
    scratch
}

fn park(scratch: &Scratch, arguments: &[&str]) -> String {
    let run = scratch
        .run(&[&["--json", "run"], arguments].concat())
        .exits(4)
        .json();
    assert_eq!(run["status"], "awaiting_approval");
    id_of(&run).to_owned()
}

fn decisions(scratch: &Scratch, id: &str) -> Vec<Value> {
    column(
        scratch.json(&["runs", "show", id])["approvals"]
            .as_array()
            .unwrap(),
        "decision",
    )
}

#[test]
fn the_policy_comes_from_the_tool_else_the_settings_else_the_risk() {
    let scratch = Scratch::new();
    let exits = |fields: &str| {
        logging(&scratch, "act", fields);
        [&["run", "act"][..], &["run", "--yes", "act"]]
            .map(|arguments| scratch.run(arguments).code.unwrap())
    };
    let automatic = [0, 0];
    let confirm = [4, 0];
    let admin = [4, 4];
    let never = [3, 3];
    let by_risk = [
        automatic, automatic, automatic, automatic, automatic, confirm, confirm, admin, admin,
    ];
    for (risk, expected) in by_risk.into_iter().enumerate() {
        assert_eq!(exits(&format!("risk: {risk}")), expected, "risk {risk}");
    }
    scratch.settings("approval_defaults: {write-local: confirm, financial: never}");
    assert_eq!(exits(""), confirm);
    assert_eq!(exits("risk: financial"), never);
    assert_eq!(exits("risk: financial\napproval: automatic"), automatic);
}

#[test]
fn grants_reach_confirm_and_nothing_stricter() {
    for (policy, flags, code) in [
        ("confirm", "--yes", 0),
        ("confirm", "--allow=wipe", 0),
        ("confirm", "--allow=chain", 4),
        ("admin", "--yes", 4),
        ("admin", "--allow=wipe", 4),
        ("never", "--allow=wipe", 3),
    ] {
        let scratch = chain(policy);
        scratch.run(&["run", flags, "chain"]).exits(code);
        assert_eq!(
            log(&scratch).contains(&"wipe".into()),
            code == 0,
            "{policy} {flags}"
        );
    }
}

#[test]
fn a_parked_tree_resumes_days_later_without_repeating_a_step() {
    for by_call in [false, true] {
        let mut scratch = chain("confirm");
        let root = park(&scratch, &["chain"]);
        assert_eq!(
            column(&scratch.runs(), "status"),
            ["awaiting_approval", "completed", "awaiting_approval"]
        );
        let waiting = &scratch.json(&["approvals"])[0];
        assert_eq!(
            (&waiting["tool_name"], &waiting["scope"]),
            (&json!("wipe"), &json!({"what": "before did it"}))
        );
        scratch
            .run(&["approvals"])
            .stdout_has("what: before did it")
            .stdout_has("echo wipe >> log");

        let id = if by_call { id_of(waiting) } else { &root };
        scratch
            .set("TOOLS_NOW", "2026-03-28T08:00:00Z")
            .run(&["approve", &id[..8]])
            .gives("after did it\n");
        scratch
            .run(&["approve", id])
            .fails(2, "is not awaiting approval");
        assert_eq!(log(&scratch), ["before", "wipe", "after"]);
        assert_eq!(column(&scratch.runs(), "status"), ["completed"; 4]);
        let decision = &decisions(&scratch, &root)[0];
        assert_eq!(
            (&decision["verdict"], &decision["via"]),
            (&json!("approved"), &json!("tools approve"))
        );
        assert!(
            decision["at"]
                .as_str()
                .unwrap()
                .starts_with("2026-03-28T08:00")
                && decision["by"] != ""
        );
    }
}

#[test]
fn a_relative_date_keeps_the_day_on_which_the_run_began() {
    let mut scratch = Scratch::new();
    scratch.tool(
        "day",
        "approval: confirm\nscope_keys: [date]\nscript: echo $ARG_DATE",
    );
    let id = park(
        scratch.tool(
            "chain",
            "steps: [{id: a, tool: day, with: {date: yesterday}}]",
        ),
        &["chain"],
    );
    scratch
        .set("TOOLS_NOW", "2026-03-27T08:00:00Z")
        .run(&["approve", &id])
        .gives("2026-03-24\n");
}

#[test]
fn each_call_needs_its_own_approval() {
    let scratch = chain("confirm");
    scratch.tool(
        "each",
        "steps: [{id: a, tool: wipe, for_each: [x, x], with: {what: '{{ item }}'}}]",
    );
    let id = park(&scratch, &["each"]);
    scratch.run(&["approve", &id]).exits(4);
    assert_eq!(log(&scratch), ["wipe"]);
    scratch.run(&["approve", &id]).success();
    scratch.run(&["runs", "retry", &id]).exits(4);
    assert_eq!(log(&scratch), ["wipe", "wipe"]);
}

#[test]
fn a_resumed_step_gets_the_whole_of_a_long_output() {
    let scratch = Scratch::new();
    scratch.tool("long", "command: [seq, '100000']");
    scratch.tool(
        "count",
        "approval: confirm\nscope_keys: [text]\nstdin: '{{ text }}'\ncommand: [wc, -l]",
    );
    scratch.tool(
        "chain",
        "steps: [{id: a, tool: long}, {id: b, tool: count, with: {text: '{{ steps.a }}'}}]",
    );
    scratch
        .run(&["approve", &park(&scratch, &["chain"])])
        .success()
        .stdout_has("99999");
}

#[test]
fn of_many_who_approve_at_once_only_one_runs_it() {
    let scratch = chain("confirm");
    let id = park(&scratch, &["chain"]);
    let approvers: Vec<_> = (0..8).map(|_| scratch.start(&["approve", &id])).collect();
    let mut codes: Vec<_> = approvers
        .into_iter()
        .map(|approver| approver.wait().code.unwrap())
        .collect();
    codes.sort();
    assert_eq!(codes, [0, 2, 2, 2, 2, 2, 2, 2]);
    assert_eq!(log(&scratch), ["before", "wipe", "after"]);
}

#[test]
fn an_approval_does_not_cover_what_changed_after_it_was_shown() {
    type Change = fn(&Scratch);
    let changes: [Change; 3] = [
        |scratch| {
            _ = scratch.tool(
                "outer",
                "approval: confirm\nsteps: [{id: other, tool: inner}]",
            )
        },
        |scratch| {
            _ = scratch.tool(
                "inner",
                "success_codes: [0, 1]\ncommand: [touch, '{{ vars.file }}']",
            )
        },
        |scratch| _ = scratch.settings("vars: {file: ./ran}"),
    ];
    for change in changes {
        let scratch = Scratch::new();
        scratch
            .settings("vars: {file: ran}")
            .tool("inner", "command: [touch, '{{ vars.file }}']");
        let id = park(
            scratch.tool("outer", "approval: confirm\nsteps: [{id: a, tool: inner}]"),
            &["outer"],
        );
        change(&scratch);
        scratch
            .run(&["approve", &id])
            .fails(4, "changed after it was shown");
        assert!(!scratch.exists("ran"));
        scratch.run(&["approve", &id]).success();
        assert!(scratch.exists("ran"));
    }
}

#[test]
fn a_tool_made_stricter_while_parked_is_held_to_that() {
    for (fields, code) in [
        ("approval: admin", 4),
        ("approval: never", 3),
        ("approval: confirm\nenabled: false", 3),
    ] {
        let scratch = chain("confirm");
        let id = park(&scratch, &["chain"]);
        logging(&scratch, "wipe", &format!("{fields}\nscope_keys: [what]"));
        scratch.run(&["approve", &id]).exits(code);
        assert_eq!(log(&scratch), ["before"]);
    }
}

#[test]
fn a_broken_file_leaves_the_run_parked_and_still_deniable() {
    let scratch = chain("confirm");
    let id = park(&scratch, &["chain"]);
    scratch
        .tool("wipe", "scirpt: oops")
        .run(&["approve", &id])
        .fails(2, "broken");
    assert_eq!(scratch.json(&["deny", &id])["status"], "denied");
}

#[test]
fn denial_cancellation_and_expiry_end_the_tree_for_good() {
    for (command, status) in [
        (&["deny"][..], "denied"),
        (&["runs", "cancel"], "cancelled"),
        (&["runs", "show"], "denied"),
    ] {
        let mut scratch = chain("confirm");
        let id = park(scratch.settings("approval_expiry: 1h"), &["chain"]);
        let is_expiry = command.contains(&"show");
        scratch.set(
            "TOOLS_NOW",
            if is_expiry {
                "2026-03-25T13:01:00Z"
            } else {
                "2026-03-25T12:59:00Z"
            },
        );
        scratch.run(&[command, &[&id]].concat()).success();
        assert_eq!(
            column(&scratch.runs(), "status"),
            [status, "completed", status]
        );
        assert_eq!(
            decisions(&scratch, &id)[0]["verdict"],
            if is_expiry { "expired" } else { status }
        );
        assert_eq!(scratch.json(&["approvals"]), json!([]));
        assert_ne!(scratch.run(&["approve", &id]).code, Some(0));
        assert_eq!(log(&scratch), ["before"]);
    }
}

#[test]
fn confirm_asks_at_a_terminal_and_shows_the_input_as_text() {
    for (keys, code) in [
        ("y\n", 0),
        ("n\n", 3),
        ("\n", 3),
        ("\x04", 3),
        (CTRL_C, 130),
    ] {
        let scratch = chain("confirm");
        let mut terminal = scratch.in_terminal(&["run", "wipe", "--what", "all\x1b[8m hidden"]);
        assert!(
            !terminal
                .expect("what:")
                .expect("hidden")
                .expect("Run wipe? [y/N]")
                .screen()
                .contains("\x1b[8m")
        );
        if keys == CTRL_C {
            terminal.send(keys).dies_of_interrupt();
        } else {
            terminal.send(keys).exits(code);
        }
        assert_eq!(log(&scratch).len(), usize::from(code == 0));
    }
}

#[test]
fn admin_takes_the_tools_name_typed_at_a_terminal_and_nothing_else() {
    let scratch = chain("admin");
    scratch
        .in_terminal(&["run", "--yes", "wipe", "--what", "x"])
        .expect("Type the tool's name")
        .send("y\n")
        .exits(3);
    let id = park(&scratch, &["chain"]);
    scratch
        .run_with_stdin(&["approve", &id], "wipe\n")
        .fails(3, "needs an admin's approval");
    scratch
        .in_terminal(&["approve", &id])
        .expect("Type the tool's name")
        .send("chain\n")
        .exits(3);
    assert_eq!(log(&scratch), ["before"]);
    scratch
        .in_terminal(&["approve", &id])
        .expect("Type the tool's name")
        .send("wipe\n")
        .exits(0);
    assert_eq!(log(&scratch), ["before", "wipe", "after"]);
}

#[test]
fn piped_data_goes_to_the_command_and_never_answers_the_question() {
    let scratch = Scratch::new();
    scratch.tool("shout", "approval: confirm\ncommand: [tr, a-z, A-Z]");
    let mut shell = scratch.terminal_shell();
    shell
        .send("echo yes | tools run shout\n")
        .expect("Run shout? [y/N]")
        .send("y\n")
        .expect("YES");
    shell
        .send("tools run shout < /dev/null\n")
        .expect("is awaiting approval");

    scratch
        .run_with_stdin(&["run", "shout"], "yes\n")
        .fails(4, "standard input is not kept");
    scratch
        .run_with_stdin(&["approve", id_of(&scratch.runs()[0])], "again\n")
        .prints("AGAIN\n");
}

#[test]
fn a_scheduled_run_parks_overnight_and_says_so_unless_its_trigger_approves() {
    let mut scratch = chain("confirm");
    scratch.trigger("nightly", "cron: 0 12 * * *\ninvokes: chain");
    scratch.tool(
        "notify",
        "scope_keys: [run_id]\nscript: echo $ARG_RUN_ID > notified",
    );
    scratch.trigger("on-parked", "event: run.awaiting_approval\ninvokes: notify");
    scratch
        .run(&["validate"])
        .success()
        .stdout_has("will park every time");
    scratch.run(&["tick"]);
    let id = scratch.read("notified");
    scratch
        .set("TOOLS_NOW", "2026-03-26T07:00:00Z")
        .run(&["approve", id.trim()])
        .success();
    assert_eq!(log(&scratch), ["before", "wipe", "after"]);

    scratch.trigger(
        "nightly",
        "cron: 0 12 * * *\ninvokes: chain\napprove: [wipe]",
    );
    scratch
        .set("TOOLS_NOW", "2026-03-26T12:00:00Z")
        .run(&["tick"])
        .prints("");
    assert_eq!(
        decisions(&scratch, id_of(&scratch.wait_for_run("chain", "completed")))[0]["via"],
        "trigger nightly"
    );
}
