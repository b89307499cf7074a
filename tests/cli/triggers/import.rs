//! `tools cron import`.

use serde_json::{Value, json};

use crate::support::{Scratch, column, dedent};

const CRONTAB: &str = r#"MAILTO=""
GREETING = ' hi {{ x }} $HOME '
# Say hello
0 12 * * * false; echo a#b --out=x "[$GREETING]" 100\% "$(pwd)" $0
@fortnightly start-things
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
    for text in [
        CRONTAB.to_owned(),
        format!("\u{feff}{}", CRONTAB.replace('\n', "\r\n")),
    ] {
        let scratch = with_crontab(&text);
        let report = scratch.json(&["cron", "import"]);
        assert_eq!(
            column(list(&report, "imported"), "name"),
            ["say-hello", "cat"]
        );
        assert_eq!(column(list(&report, "skipped"), "line"), [1, 5, 8]);
        assert!(
            report["skipped"][2]["reason"]
                .as_str()
                .unwrap()
                .contains("61 is not from 0 to 59")
        );
        scratch.run(&["validate"]).success();
        let expected = format!(
            "a#b --out=x [ hi {{{{ x }}}} $HOME ] 100% {} /bin/sh\n",
            scratch.home.display()
        );
        scratch.run(&["run", "say-hello"]).prints(&expected);
        scratch.run(&["run", "cat"]).prints("one {{ 1 }}\ntwo%\n");
        assert_eq!(scratch.json(&["tick"]), json!([]));
        assert_eq!(scratch.read("table"), text);
    }
}

#[test]
fn the_files_are_readable() {
    let scratch = with_crontab(
        "SHELL=/bin/bash\nCRON_TZ=Asia/Tokyo\nA=1\n# Back up\n@daily backup --to 'x: y'\n",
    );
    scratch
        .run(&["cron", "import"])
        .success()
        .stderr_has("--take-over");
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
    let report = scratch
        .at("25T11:58")
        .json(&["cron", "import", "--take-over"]);
    assert_eq!(column(list(&report, "imported"), "is_new"), [false, false]);
    let retired = CRONTAB
        .replace("0 12 *", "# moved to tools: 0 12 *")
        .replace("0 21 *", "# moved to tools: 0 21 *");
    assert!(
        scratch
            .read("table")
            .starts_with(&format!("{retired}# BEGIN tools"))
    );
    assert_eq!(
        column(
            scratch.at("25T12:00").json(&["tick"]).as_array().unwrap(),
            "status"
        ),
        ["completed"; 2]
    );
    scratch.run(&["run", "cat"]).prints("edited\n");
    assert_eq!(
        scratch.json(&["cron", "import", "--take-over"])["imported"],
        json!([])
    );
}

#[test]
fn no_job_is_ever_live_in_both_places() {
    let mut scratch = with_crontab(CRONTAB);
    scratch
        .run_with_stdin(&["cron", "import", "-", "--take-over"], CRONTAB)
        .fails(2, "pipe");
    scratch
        .run(&["cron", "import", "--take-over", "--dry-run"])
        .success()
        .stdout_has("Would import 2 jobs");
    assert!(!scratch.exists("triggers.d") && scratch.read("table") == CRONTAB);

    scratch.crontab_program("[ $1 = -l ] && exec cat table; echo 'disk full' >&2; exit 1");
    scratch
        .run(&["cron", "import", "--take-over"])
        .fails(1, "disk full");
    assert_eq!(
        column(
            scratch.json(&["triggers", "list"]).as_array().unwrap(),
            "enabled"
        ),
        [false, false]
    );

    scratch
        .fake_crontab()
        .write("copy", CRONTAB)
        .run(&["cron", "import", "copy", "--take-over"])
        .success();
    assert_eq!(
        ["copy", "table"].map(|file| scratch.read(file).matches("# moved to tools").count()),
        [2, 2]
    );
}

#[test]
fn a_user_column_is_noticed_and_only_ones_own_jobs_are_taken() {
    let scratch = with_crontab("");
    let me = scratch.shell("id -un").stdout.trim().to_owned();
    scratch.write(
        "system",
        format!("@daily {me} echo mine\n@daily nobody echo theirs\n"),
    );
    let report = scratch.json(&["cron", "import", "system"]);
    assert_eq!(column(list(&report, "imported"), "command"), ["echo mine"]);
    assert!(
        report["skipped"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("runs as nobody")
    );
    scratch
        .run(&["cron", "import", "absent"])
        .fails(2, "cannot import absent");
}

#[test]
fn names_that_are_taken_are_not_overwritten() {
    let scratch = with_crontab("API_TOKEN=abc\n@daily backup\n@daily backup\n@hourly :\n");
    scratch.tool("backup", "broken: [");
    let output = scratch
        .run(&["cron", "import", "--json"])
        .success()
        .stderr_has("holds the value of API_TOKEN");
    assert_eq!(
        column(list(&output.json(), "imported"), "name"),
        ["backup-2", "backup-3", "cron-job"]
    );
    assert_eq!(scratch.read("tools.d/backup.yaml"), "broken: [\n");
}

#[test]
fn take_over_does_not_repeat_what_cron_has_just_run() {
    let mut scratch = with_crontab("* * * * * echo ran\n");
    scratch
        .set("TOOLS_NOW", "2026-03-25T12:00:20Z")
        .run(&["cron", "import", "--take-over"])
        .success();
    assert_eq!(scratch.json(&["tick"]), json!([]));
    assert_eq!(
        scratch.at("25T12:01").json(&["tick"])[0]["status"],
        "completed"
    );
    assert_eq!(scratch.ledger("echo-ran"), ["skipped 1", "ran 1"]);
    scratch
        .run(&["cron", "uninstall"])
        .success()
        .stderr_has("stay commented out");
}

#[test]
fn a_reboot_job_runs_once_in_each_boot_but_not_in_the_one_that_cron_had() {
    let mut scratch = with_crontab("@reboot echo up\n");
    scratch.run(&["cron", "import", "--take-over"]).success();
    scratch.trigger("fresh", "cron: '@reboot'\ninvokes: echo-up\ncatch_up: none");
    let fired = |scratch: &mut Scratch, time| {
        column(
            scratch.at(time).json(&["tick"]).as_array().unwrap(),
            "trigger_name",
        )
    };
    scratch.run(&["tick", "--dry-run"]).stdout_has("fresh");
    assert_eq!(fired(&mut scratch, "25T12:01"), ["fresh"]);
    assert!(fired(&mut scratch, "26T12:00").is_empty());
    scratch
        .database("graph.db")
        .execute("UPDATE boots SET boot_id = 'an earlier one'", [])
        .unwrap();
    assert_eq!(fired(&mut scratch, "27T12:00").len(), 2);
    assert!(fired(&mut scratch, "27T12:01").is_empty());
    scratch
        .run(&["triggers", "list"])
        .stdout_has("once after each boot");
}

#[test]
fn a_dialect_is_converted_when_named() {
    let scratch = with_crontab("@daily echo '\\\\' 5\\% a%b\nCRON_TZ=Asia/Tokyo\n@daily zoned\n");
    let report = scratch.json(&["cron", "import", "--dialect", "cronie"]);
    assert_eq!(report["imported"][0]["command"], r"echo '\\' 5% a");
    assert!(scratch.read("triggers.d/zoned.yaml").contains("Tokyo"));
    let warnings: usize = list(&report, "imported")
        .iter()
        .map(|job| list(job, "warnings").len())
        .sum();
    assert_eq!(warnings, 1);
}

#[test]
fn options_headings_and_extra_fields_are_never_taken_for_a_job() {
    let scratch = with_crontab(&dedent(
        "
        # min hour day month weekday command
        0 4 * * * -n -s /opt/one
        -0 5 * * * run-parts /etc/cron.daily
        0 6 * * * @AppleNotOnBattery two
        0 0 2 * * * /opt/seconds
        0 0 2 * * MON-FRI /opt/spring
        0 7 * * * 7z a all.7z
        ",
    ));
    let report = scratch.json(&["cron", "import"]);
    assert_eq!(
        column(list(&report, "imported"), "command"),
        ["/opt/one", "run-parts /etc/cron.daily", "7z a all.7z"]
    );
    assert_eq!(
        column(list(&report, "imported"), "name")[..2],
        ["one", "cron-daily"]
    );
    assert_eq!(column(list(&report, "skipped"), "line"), [4, 5, 6]);
    assert!(
        scratch
            .read("triggers.d/one.yaml")
            .contains("overlap: skip")
    );
}

#[test]
fn mailto_becomes_an_alert_that_works_once_it_is_enabled() {
    let mut scratch = with_crontab(
        "MAILTO=jo@example.com\n# Loud\n0 13 * * * echo no space; false\nMAILTO=\"\"\n0 13 * * * false\n",
    );
    scratch
        .write("bin/source", "#!/bin/sh\ncat >> mail\n")
        .shell("install bin/source bin/sendmail")
        .success();
    scratch
        .run(&["cron", "import", "--take-over"])
        .success()
        .stdout_has("tools enable mail-jo-example-com --trigger");
    scratch.run(&["validate", "--strict"]).success();
    scratch.tick_at("25T13:00").exits(1);
    assert!(!scratch.exists("mail"));
    scratch
        .run(&["enable", "mail-jo-example-com", "--trigger"])
        .success();
    scratch.tick_at("26T13:00").exits(1);
    let mail = scratch.read("mail");
    assert!(
        mail.starts_with("To: jo@example.com\nSubject: loud: failed\n")
            && mail.contains("\n\nno space\n"),
        "{mail}"
    );
    assert_eq!(mail.matches("Subject").count(), 1);
}

#[test]
fn the_header_that_some_crontabs_list_is_not_stored_again() {
    let header = "# DO NOT EDIT THIS FILE - edit the master and reinstall.\n# (- installed on Monday)\n# (Cronie version 4.2)\n";
    let scratch = with_crontab(&format!("{header}{header}@daily mine\n"));
    scratch.run(&["cron", "install"]).success();
    assert!(scratch.read("table").starts_with("@daily mine\n# BEGIN"));
}
