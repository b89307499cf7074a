use serde_json::{Value, json};

use crate::support::{Scratch, column, dedent};

const CRONTAB: &str = r#"MAILTO=""
GREETING = ' hi {{ x }} $HOME '
# Say hello
0 12 * * * false; echo a#b --out=x "[$GREETING]" 100\% "$(pwd)" $0
@reboot start-things
CRON_TZ=Asia/Tokyo
0 21 * * * cat%one {{ 1 }}%two\%
61 * * * * never
"#;

fn with_crontab(text: &str) -> Scratch {
    let mut scratch = Scratch::new();
    scratch.fake_crontab().write("table", text);
    scratch
}

fn list<'a>(report: &'a Value, key: &str) -> &'a Vec<Value> {
    report[key].as_array().unwrap()
}

#[test]
fn jobs_behave_as_under_cron_and_each_line_left_out_says_why() {
    for text in [CRONTAB.to_owned(), format!("\u{feff}{}", CRONTAB.replace('\n', "\r\n"))] {
        let scratch = with_crontab(&text);
        let report = scratch.json(&["cron", "import"]);
        assert_eq!(column(list(&report, "imported"), "name"), ["say-hello", "cat"]);
        assert_eq!(column(list(&report, "skipped"), "line"), [1, 5, 8]);
        assert!(report["skipped"][2]["reason"].as_str().unwrap().contains("61 is not from 0 to 59"));
        scratch.run(&["validate"]).success();
        let expected =
            format!("a#b --out=x [ hi {{{{ x }}}} $HOME ] 100% {} /bin/sh\n", scratch.home.display());
        scratch.run(&["run", "say-hello"]).prints(&expected);
        scratch.run(&["run", "cat"]).prints("one {{ 1 }}\ntwo%\n");
        assert_eq!(scratch.json(&["tick"]), json!([]));
        assert_eq!(scratch.read("table"), text);
    }
}

#[test]
fn the_files_are_readable() {
    let scratch =
        with_crontab("SHELL=/bin/bash\nCRON_TZ=Asia/Tokyo\nA=1\n# Back up\n@daily backup --to 'x: y'\n");
    scratch.run(&["cron", "import"]).success().stderr_has("--take-over");
    let files = "
        # From the crontab line: @daily backup --to 'x: y'
        name: back-up
        description: Back up
        tags: [cron]
        mode: command
        shell: [/bin/bash, -c]
        cwd: \"~\"
        env:
          A: \"1\"
        script: |-
          backup --to 'x: y'
        # From the crontab line: @daily backup --to 'x: y'
        name: back-up
        enabled: false
        cron: \"@daily\"
        timezone: Asia/Tokyo
        invokes: back-up
        catch_up: none
        overlap: allow
        ";
    assert_eq!(
        scratch.read("tools.d/back-up.yaml") + &scratch.read("triggers.d/back-up.yaml"),
        dedent(files)
    );
}

#[test]
fn take_over_moves_the_jobs_of_an_earlier_import_and_keeps_edits() {
    let mut scratch = with_crontab(CRONTAB);
    scratch.run(&["cron", "import"]).success();
    scratch.tool("cat", "script: echo edited");
    let report = scratch.at("25T11:58").json(&["cron", "import", "--take-over"]);
    assert_eq!(column(list(&report, "imported"), "is_new"), [false, false]);
    let retired =
        CRONTAB.replace("0 12 *", "# moved to tools: 0 12 *").replace("0 21 *", "# moved to tools: 0 21 *");
    assert!(scratch.read("table").starts_with(&format!("{retired}# BEGIN tools")));
    assert_eq!(
        column(scratch.at("25T12:00").json(&["tick"]).as_array().unwrap(), "status"),
        ["completed"; 2]
    );
    scratch.run(&["run", "cat"]).prints("edited\n");
    assert_eq!(scratch.json(&["cron", "import", "--take-over"])["imported"], json!([]));
}

#[test]
fn no_job_is_ever_live_in_both_places() {
    let mut scratch = with_crontab(CRONTAB);
    scratch.run_with_stdin(&["cron", "import", "-", "--take-over"], CRONTAB).fails(2, "pipe");
    scratch.run(&["cron", "import", "--take-over", "--dry-run"]).success().stdout_has("Would import 2 jobs");
    assert!(!scratch.exists("triggers.d") && scratch.read("table") == CRONTAB);

    scratch.crontab_program("[ $1 = -l ] && exec cat table; echo 'disk full' >&2; exit 1");
    scratch.run(&["cron", "import", "--take-over"]).fails(1, "disk full");
    assert_eq!(column(scratch.json(&["triggers", "list"]).as_array().unwrap(), "enabled"), [false, false]);

    scratch.fake_crontab().write("copy", CRONTAB).run(&["cron", "import", "copy", "--take-over"]).success();
    assert_eq!(["copy", "table"].map(|file| scratch.read(file).matches("# moved to tools").count()), [2, 2]);
}

#[test]
fn a_user_column_is_noticed_and_only_ones_own_jobs_are_taken() {
    let scratch = with_crontab("");
    let me = scratch.shell("id -un").stdout.trim().to_owned();
    scratch.write("system", format!("@daily {me} echo mine\n@daily nobody echo theirs\n"));
    let report = scratch.json(&["cron", "import", "system"]);
    assert_eq!(column(list(&report, "imported"), "command"), ["echo mine"]);
    assert!(report["skipped"][0]["reason"].as_str().unwrap().contains("runs as nobody"));
    scratch.run(&["cron", "import", "absent"]).fails(2, "cannot import absent");
}

#[test]
fn names_that_are_taken_are_not_overwritten() {
    let scratch = with_crontab("API_TOKEN=abc\n@daily backup\n@daily backup\n@hourly :\n");
    scratch.tool("backup", "broken: [");
    let output =
        scratch.run(&["cron", "import", "--json"]).success().stderr_has("holds the value of API_TOKEN");
    assert_eq!(column(list(&output.json(), "imported"), "name"), ["backup-2", "backup-3", "cron-job"]);
    assert_eq!(scratch.read("tools.d/backup.yaml"), "broken: [\n");
}

#[test]
fn take_over_does_not_repeat_what_cron_has_just_run() {
    let mut scratch = with_crontab("* * * * * echo ran\n");
    scratch.set("TOOLS_NOW", "2026-03-25T12:00:20Z").run(&["cron", "import", "--take-over"]).success();
    assert_eq!(scratch.json(&["tick"]), json!([]));
    assert_eq!(scratch.at("25T12:01").json(&["tick"])[0]["status"], "completed");
    assert_eq!(scratch.ledger("echo-ran"), ["skipped 1", "ran 1"]);
    scratch.run(&["cron", "uninstall"]).success().stderr_has("stay commented out");
}
