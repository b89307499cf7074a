//! `runs_on` against the real programs. Every kind gets the same cases.

mod sites;

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use crate::support::pty::Pty;
use crate::support::{Running, Scratch, id_of, wait_for};
use sites::Site;

const VALUE: &str =
    "it's \"$(touch hacked)\" `touch hacked` !! \\n\\\n\t* ~ %s Á\u{1}\u{1e}\u{7f} \n\n";
const SECRET: &str = "open-sesame-4711";

macro_rules! for_each_kind {
    ($($kind:ident),+) => {$(
        #[test]
        #[ignore = "needs root and .ci/setup/runs-on.sh"]
        fn $kind() {
            let mut site = Site::$kind();
            values_stay_data(&mut site);
            input_and_output_arrive_whole(&site);
            a_commands_code_is_its_own(&site);
            not_starting_is_no_failure_of_the_command(&site);
            the_work_ends_with_the_run(&site);
        }
    )+};
}
for_each_kind!(ssh, container, slurm, wrap);

/// What these files of any process on this machine hold.
fn of_all_processes(file: &str) -> String {
    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let bytes = processes.filter_map(|it| std::fs::read(it.path().join(file)).ok());
    String::from_utf8_lossy(&bytes.collect::<Vec<_>>().concat()).replace('\0', " ")
}

fn await_file(scratch: &Scratch, name: &str) {
    wait_for(name, || scratch.exists(name).then_some(()));
    std::fs::remove_file(scratch.path(name)).unwrap();
}

fn values_stay_data(site: &mut Site) {
    site.scratch.set("KEY", SECRET).write("a 'b'/keep", "");
    let more = json!({
        "params": {"text": "", "words": {"type": "array", "items": {"type": "string"}}}, "positional": ["words"],
        "env": {"COPY": "{{ text }}"}, "stdin": "{{ text }}", "secrets": ["KEY"], "cwd": site.scratch.path("a 'b'"),
    });
    let script = r#"printf '%s|' "$ARG_TEXT" "$COPY" "$@" ${#KEY}; cat; echo "$KEY" >&2
        touch made ../waits; while [ ! -e ../go ]; do sleep 0.05; done"#;
    let scratch = site.tool("values", script, more);
    let running = scratch.start(&[
        "run", "values", "--json", "--text", VALUE, "--", VALUE, "", "-x",
    ]);
    await_file(scratch, "waits");
    assert!(!of_all_processes("cmdline").contains(SECRET));
    scratch
        .shell(&format!("grep -rlsD skip {SECRET} ..; true"))
        .prints("");
    scratch.write("go", "");
    let run = running.wait().success().json();
    assert_eq!(
        run["output"],
        format!("{VALUE}|{VALUE}|{VALUE}||-x|16|{VALUE}")
    );
    let kind = site.runs_on.as_object().unwrap().keys().next().unwrap();
    assert!(run["ran_on"].as_str().unwrap().starts_with(kind));
    scratch
        .run(&["runs", "logs", "values"])
        .stdout_has("[secret:KEY]");
    scratch
        .shell("find .. -name hacked; find . -name made ! -user $(id -u)")
        .prints("");
    assert!(scratch.exists("a 'b'/made"));
}

fn input_and_output_arrive_whole(site: &Site) {
    let scratch = site.tool("copy", "cat", json!({}));
    let mut random = fastrand::Rng::with_seed(1);
    scratch.write("bytes", Vec::from_iter((0..300_000).map(|_| random.u8(..))));
    scratch
        .shell("cat bytes | tools run copy 2>/dev/null | cmp - bytes")
        .success();
}

fn a_commands_code_is_its_own(site: &Site) {
    for code in [125, 127, 255] {
        let scratch = site.tool("fail", &format!("echo broken >&2; exit {code}"), json!({}));
        let error = format!("exited with code {code}");
        scratch
            .run(&["run", "--exit-code", "fail"])
            .fails(code, &error);
    }
}

fn not_starting_is_no_failure_of_the_command(site: &Site) {
    for more in [
        json!({"runs_on": site.nowhere, "success_codes": [0, 1, 125, 255]}),
        json!({"cwd": "/no/such/folder"}),
        json!({"shell": ["no-such-shell", "-c"]}),
        json!({"shell": ["./bytes", "-c"]}),
    ] {
        let scratch = site.tool("lost", "true", more);
        let run = scratch.run(&["run", "--json", "lost"]).exits(1).json();
        assert!(
            run["error"]
                .as_str()
                .unwrap()
                .starts_with("could not start on "),
            "{run}"
        );
        assert_eq!(run["exit_code"], Value::Null);
    }
}

/// The sleeper has no environment, so nothing but the engine can know it for this run's.
fn start_sleeper(site: &Site, more: Value) -> (Running, String) {
    let sleep = format!("/bin/sleep 600.{}", fastrand::u32(..));
    // The quotes keep the script's own text from being taken for the sleeper.
    let quoted = sleep.replace('.', "'.'");
    // Slurm signals one process after another, so the script must not end because the sleeper has.
    let stay = "while true; do sleep 1 & wait || true; done";
    let script = format!("trap 'echo tidied; exit 1' TERM; env -i {quoted} & touch began; {stay}");
    let running = site.tool("hang", &script, more).start(&["run", "hang"]);
    await_file(&site.scratch, "began");
    (running, sleep)
}

fn the_work_ends_with_the_run(site: &Site) {
    let scratch = &site.scratch;
    for status in ["timed_out", "cancelled", "interrupted"] {
        let timeout = if status == "timed_out" { "8s" } else { "10m" };
        let (running, sleeper) = start_sleeper(site, json!({"timeout": timeout}));
        wait_for("the sleeper", || {
            of_all_processes("cmdline").contains(&sleeper).then_some(())
        });
        match status {
            "cancelled" => {
                _ = scratch.run(&[
                    "runs",
                    "cancel",
                    id_of(&scratch.wait_for_run("hang", "running")),
                ])
            }
            "interrupted" => running.signal(Signal::SIGKILL),
            _ => {}
        }
        running.wait();
        let run = &scratch.json(&["history", "hang"])[0];
        assert_eq!(run["status"], status);
        assert!(
            !run["error"].as_str().unwrap().contains("may still"),
            "{run}"
        );
        assert!(!of_all_processes("cmdline").contains(&sleeper), "{status}");
        if status != "interrupted" {
            scratch.run(&["runs", "logs", "hang"]).stdout_has("tidied");
        }
    }
}

#[test]
#[ignore = "needs root and .ci/setup/runs-on.sh"]
fn a_trees_calls_to_a_host_share_one_connection_which_closes_with_it() {
    let site = Site::ssh();
    let steps = json!([{"for_each": [1, 2, 3, 4], "parallel": 4, "script": "echo $ARG_ITEM"}, {"script": "pwd"}]);
    let scratch = site.scratch.tool(
        "all",
        &json!({"runs_on": site.runs_on, "steps": steps}).to_string(),
    );
    scratch.run(&["run", "all"]).gives("/root\n");
    assert_eq!(
        scratch
            .read("../sshd.log")
            .matches("Accepted publickey")
            .count(),
        1
    );
    wait_for("it to close", || {
        scratch
            .read("../sshd.log")
            .contains("Disconnected from user")
            .then_some(())
    });
}

#[test]
#[ignore = "needs root and .ci/setup/runs-on.sh"]
fn ssh_asks_about_a_host_only_at_a_terminal() {
    let site = Site::ssh();
    let scratch = site.tool("hello", "echo hel''lo", json!({"runs_on": site.nowhere}));
    scratch
        .run(&["run", "hello"])
        .fails(1, "Host key verification failed");
    let mut terminal = Pty::start(&scratch.command(&["run", "hello"]));
    terminal.expect("(yes/no");
    terminal.send("yes\n");
    terminal.expect("hello").exits(0);
}

#[test]
#[ignore = "needs root and .ci/setup/runs-on.sh"]
fn a_lost_connection_is_no_success_and_is_not_tried_again() {
    let mut site = Site::ssh();
    let script = "echo >> tries; touch began; while [ ! -e go ]; do sleep 0.05; done; kill -9 $(ps -o ppid= $PPID)";
    let more = json!({"success_codes": [0, 255], "retry": {"attempts": 2, "delay": "1ms"}});
    let running = site.tool("cut", script, more).start(&["run", "cut"]);
    await_file(&site.scratch, "began");
    site.stop_servers();
    site.scratch.write("go", "");
    running
        .wait()
        .fails(1, "lost the command on ssh db1")
        .stderr_has("it may still be running on ssh db1");
    assert_eq!(site.scratch.runs()[0]["attempts"], 1);
    assert_eq!(site.scratch.read("tries"), "\n");
}

#[test]
#[ignore = "needs root and .ci/setup/runs-on.sh"]
fn time_in_slurms_queue_is_shown_and_is_not_the_commands() {
    let site = Site::slurm();
    let scratch = &site.scratch;
    let (holder, _) = start_sleeper(&site, json!({}));
    site.tool("late", "echo $SLURM_JOB_ID", json!({"timeout": "5s"}));
    let cancelled = scratch.start(&["run", "late"]);
    let queued = scratch.wait_for_run("late", "queued");
    assert_eq!(queued["ran_on"], "slurm main (job 2)");
    scratch.run(&["runs", "cancel", id_of(&queued)]).success();
    cancelled.wait().exits(130);
    scratch.shell("squeue --noheader --format=%i").prints("1\n");

    let waiter = scratch.start(&["run", "late"]);
    scratch.wait_for_run("late", "queued");
    std::thread::sleep(Duration::from_secs(6));
    holder.signal(Signal::SIGTERM);
    holder.wait();
    waiter.wait().gives("3\n");
}

#[test]
#[ignore = "needs root and .ci/setup/runs-on.sh"]
fn more_calls_than_a_server_takes_at_once_all_start_and_all_end() {
    let site = Site::ssh();
    let seconds = format!("600.{}", fastrand::u32(..));
    let script = format!("touch began/$ARG_ITEM; exec sleep {seconds}");
    let step = json!({"for_each": Vec::from_iter(0..24), "parallel": 24, "script": script});
    let all = json!({"runs_on": site.runs_on, "cwd": site.scratch.root, "steps": [step]});
    let scratch = site
        .scratch
        .tool("all", &all.to_string())
        .write("began/0", "");
    let running = scratch.start(&["run", "all"]);
    let begun = || std::fs::read_dir(scratch.path("began")).unwrap().count();
    wait_for("all to begin", || (begun() == 24).then_some(()));
    running.signal(Signal::SIGTERM);
    running.wait().exits(130);
    assert!(!of_all_processes("cmdline").contains(&seconds));
}

#[test]
#[ignore = "needs root and .ci/setup/runs-on.sh"]
fn over_ssh_a_background_process_a_closed_reader_and_our_path_change_nothing() {
    let site = Site::ssh();
    site.scratch
        .settings("env: {PATH: '/only/here:{{ env.PATH }}'}");
    let script = "while [ -e tools.d ]; do sleep 0.1; done & echo $PATH";
    let output = site
        .tool("serve", script, json!({"timeout": "30s"}))
        .run(&["run", "serve"]);
    assert!(!output.success().stdout.contains("/only/here"));
    let scratch = site.tool("count", "seq 10000000", json!({}));
    scratch.shell("tools run count | head -n 1");
    assert_eq!(
        scratch.json(&["history", "count"])[0]["status"],
        "cancelled"
    );
}
