//! `tools daemon`.

use std::fs::File;

use nix::sys::signal::Signal;
use serde_json::Value;

use super::HOLD;
use crate::support::{Running, Scratch, column, wait_for};

const EACH_MINUTE: &str = "cron: '* * * * *'\ninvokes: job";

/// Starts the daemon, with its log going to the file `said`.
fn start(scratch: &Scratch, flags: &str) -> Running {
    File::create(scratch.path("said")).unwrap();
    let daemon = Running::start(
        scratch
            .program("bash")
            .args(["-c", &format!("exec tools daemon {flags} > said")]),
    );
    wait_until_said(scratch, "started");
    daemon
}

#[track_caller]
fn wait_until_said(scratch: &Scratch, text: &str) {
    wait_for(text, || scratch.read("said").contains(text).then_some(()));
}

fn stop(daemon: Running) {
    daemon.signal(Signal::SIGTERM);
    daemon.wait().prints("");
}

#[test]
fn it_wakes_for_a_slot_and_shares_it_with_cron() {
    let mut scratch = Scratch::new();
    scratch
        .tool("job", "script: echo ran >> log")
        .trigger("noon", "schedule_time: noon\ninvokes: job");
    let daemon = start(scratch.set("TOOLS_NOW", "2026-03-25T11:59:59Z"), "--json");
    wait_until_said(&scratch, "completed");
    assert_eq!(
        scratch.fake_crontab().json(&["cron", "status"])["last_tick_source"],
        "daemon"
    );
    scratch.tick_at("25T12:00").prints("");
    stop(daemon);
    let lines: Vec<Value> = scratch
        .read("said")
        .lines()
        .map(|line| line.parse().unwrap())
        .collect();
    assert_eq!(
        column(&lines, "type"),
        ["started", "run", "run", "run", "stopping"]
    );
    assert_eq!(
        column(&lines[1..4], "status"),
        ["queued", "running", "completed"]
    );
    assert!(lines[1]["ts"].as_str().unwrap() >= "2026-03-25T12:00:00.000Z");
    assert_eq!(scratch.log_lines(), ["ran"]);
}

#[test]
fn it_follows_the_files_and_keeps_the_last_good_ones() {
    let mut scratch = Scratch::new();
    scratch.tool("job", "command: ['true']");
    let later = "schedule_time: '12:01'\ninvokes: job";
    for name in ["broken", "disabled", "removed"] {
        scratch.trigger(name, later);
    }
    let daemon = start(&scratch, "");
    scratch
        .trigger("broken", "schedule_time: [")
        .trigger("disabled", &format!("{later}\nenabled: false"));
    std::fs::remove_file(scratch.path("triggers.d/removed.yaml")).unwrap();
    scratch
        .trigger("added", "schedule_time: noon\ninvokes: job")
        .settings("timezone: Nowhere");
    for news in [
        "broken.yaml:",
        "disabled: trigger changed",
        "removed: trigger removed",
        "added: job completed",
        "settings are broken",
    ] {
        wait_until_said(&scratch, news);
    }
    stop(daemon);
    assert_eq!(
        scratch.read("said").matches("settings are broken").count(),
        1
    );

    scratch.settings("timezone: UTC");
    let daemon = start(scratch.at("25T12:01"), "");
    wait_until_said(&scratch, "broken: job completed");
    stop(daemon);
    assert_eq!(column(&scratch.runs(), "trigger_name"), ["broken", "added"]);
}

#[test]
fn on_sigterm_it_claims_no_more_and_lets_runs_finish() {
    let scratch = Scratch::new();
    scratch
        .settings("max_parallel: 1")
        .tool("job", HOLD)
        .trigger("first", EACH_MINUTE)
        .trigger("second", EACH_MINUTE);
    let daemon = start(&scratch, "--grace 5m");
    scratch.wait_for_log(1);
    daemon.signal(Signal::SIGTERM);
    wait_until_said(&scratch, "stopping after 1 run");
    scratch.write("go", "");
    daemon.wait().prints("");
    assert_eq!(
        [scratch.ledger("first"), scratch.ledger("second")],
        [["ran 1"], ["waiting 1"]]
    );
    assert_eq!(column(&scratch.runs(), "status"), ["completed"]);
}

#[test]
fn runs_are_cancelled_after_the_grace_period_or_a_second_signal() {
    for grace in ["100ms", "5m"] {
        let scratch = Scratch::new();
        scratch.tool("job", HOLD).trigger("first", EACH_MINUTE);
        let daemon = start(&scratch, &format!("--grace {grace}"));
        scratch.wait_for_log(1);
        daemon.signal(Signal::SIGTERM);
        wait_for("the run to be cancelled", || {
            if grace == "5m" {
                daemon.signal(Signal::SIGINT);
            }
            scratch.read("said").contains("cancelled").then_some(())
        });
        daemon.wait();
        assert_eq!(column(&scratch.runs(), "status"), ["cancelled"]);
    }
}

#[test]
fn it_watches_files() {
    let scratch = Scratch::new();
    scratch
        .tool("job", "scope_keys: [name]\nscript: echo $ARG_NAME >> log")
        .trigger("inbox", "watch: inbox/*\ninvokes: job");
    let daemon = start(&scratch, "");
    scratch.write("inbox/a.txt", "").wait_for_log(1);
    stop(daemon);
    assert_eq!(scratch.log_lines(), ["a.txt"]);
}

#[test]
fn the_unit_names_this_binary_workspace_and_path() {
    let scratch = Scratch::new();
    let start = format!("\" -C \"{}\" daemon --grace 1m\n", scratch.root.display());
    scratch
        .run(&["daemon", "--print-unit", "--grace", "60s"])
        .success()
        .stdout_has(&start)
        .stdout_has("Environment=\"PATH=");
    assert!(!scratch.exists(".tools"));
}

#[test]
fn the_launchd_agent_keeps_a_path_as_text_and_has_a_label_for_each_workspace() {
    let scratch = Scratch::bare("R&D <new>");
    scratch.run(&["init", "--empty"]).success();
    let agent = scratch.json(&["daemon", "--print-launchd", "--grace", "60s"]);
    let plist = agent["plist"].as_str().unwrap();
    assert!(
        plist.contains("/R&amp;D &lt;new&gt;</string>\n    <string>daemon</string>"),
        "{plist}"
    );
    assert!(
        plist.contains("<key>ExitTimeOut</key><integer>80</integer>")
            && plist.contains("<key>PATH</key>")
    );
    assert_ne!(
        agent["label"],
        Scratch::new().json(&["daemon", "--print-launchd"])["label"]
    );
    assert!(!scratch.exists(".tools"));
}

#[test]
fn it_stops_when_its_state_is_no_longer_the_one_that_others_use() {
    for change in [
        "tools backup copy && mv .tools old && mv copy .tools",
        "rm -r .tools",
        "echo 'state_dir: new' > tools.yaml",
    ] {
        let scratch = Scratch::new();
        let daemon = start(&scratch, "");
        scratch.shell(change).success();
        daemon.wait().fails(1, "start the daemon again");
    }
}
