//! The entry that `tools cron` keeps in the crontab.

use serde_json::json;

use crate::support::{Output, Scratch, binary};

const OTHERS: &[u8] = b"# caf\xe9\r\nMAILTO=\"\"\n\n0 4 * * *\tbackup  \n";

fn table(scratch: &Scratch) -> Vec<u8> {
    std::fs::read(scratch.path("table")).unwrap()
}

/// Runs the entry's command with nothing but a clock in its environment, as cron would.
fn run_entry(scratch: &Scratch) -> Output {
    let entry = scratch.json(&["cron", "status"])["entry"]
        .as_str()
        .unwrap()
        .replace(r"\%", "%");
    let mut shell = scratch.program("/bin/sh");
    shell
        .env_clear()
        .env("TOOLS_NOW", crate::support::NOW)
        .current_dir("/");
    Output::of(shell.args(["-c", entry.strip_prefix("* * * * * ").unwrap()]))
}

#[test]
fn there_is_one_entry_per_workspace_and_other_lines_stay() {
    let mut scratch = Scratch::new();
    scratch
        .fake_crontab()
        .write("table", OTHERS)
        .write("second/tools.d/.keep", "");
    let backup = scratch.json(&["cron", "install"])["backup"].clone();
    assert_eq!(std::fs::read(backup.as_str().unwrap()).unwrap(), OTHERS);
    assert_eq!(scratch.json(&["cron", "install"])["changed"], false);
    scratch.run(&["-C", "second", "cron", "install"]).success();

    let moved = scratch.path("moved-tools");
    Output::of(scratch.program("cp").arg(binary()).arg(&moved)).success();
    Output::of(scratch.program(&moved).args(["cron", "install"])).success();
    let text = String::from_utf8_lossy(&table(&scratch)).into_owned();
    assert_eq!(
        (
            text.matches(" tick\n").count(),
            text.matches("moved-tools").count()
        ),
        (2, 1),
        "{text}"
    );
    std::fs::remove_file(&moved).unwrap();
    scratch
        .run(&["cron", "status"])
        .success()
        .stderr_has("moved-tools, which is gone");

    scratch.run(&["cron", "uninstall"]).success();
    assert_eq!(
        scratch.json(&["-C", "second", "cron", "status"])["installed"],
        true
    );
    scratch
        .run(&["-C", "second", "cron", "uninstall"])
        .success();
    assert_eq!(table(&scratch), OTHERS);
    scratch
        .run(&["cron", "uninstall"])
        .success()
        .stdout_has("no entry");
}

#[test]
fn nothing_is_written_when_the_crontab_cannot_be_read_or_on_a_dry_run() {
    let mut scratch = Scratch::new();
    scratch
        .fake_crontab()
        .run(&["cron", "install", "--dry-run"])
        .success()
        .stdout_has("# BEGIN tools");
    scratch
        .run(&["cron", "install", "--system", "--dry-run"])
        .success()
        .stderr_has("/etc/cron.d/tools-work-");
    scratch.crontab_program("[ $1 = -l ] || cat > table; echo 'Permission denied' >&2; exit 1");
    for command in ["install", "uninstall", "import"] {
        scratch
            .run(&["cron", command])
            .fails(1, "Permission denied");
    }
    assert!(!scratch.exists("table") && !scratch.exists(".tools"));
    scratch
        .set("PATH", "/nowhere")
        .run(&["cron", "install"])
        .fails(1, "tools daemon");
}

#[test]
fn the_entry_carries_the_path_however_long_and_the_zone() {
    for padding in [0, 100] {
        let mut scratch = Scratch::bare("it's 100% mine");
        scratch
            .tool("job", "script: echo $TZ $PATH > seen")
            .trigger("nine", "schedule_time: 9pm\ninvokes: job");
        let folders: String = (0..padding)
            .map(|n| format!(":/some/long/folder/{n}"))
            .collect();
        let path = format!("{}:/usr/bin:/bin{folders}", scratch.path("bin").display());
        scratch
            .fake_crontab()
            .set("TZ", "Asia/Tokyo")
            .set("PATH", &path)
            .run(&["cron", "install"])
            .success();
        assert!(scratch.read("table").lines().all(|line| line.len() < 1000));
        run_entry(&scratch).prints("");
        assert_eq!(scratch.read("seen"), format!("Asia/Tokyo {path}\n"));
    }
}

#[test]
fn the_entry_and_the_unit_say_where_the_zone_rules_are() {
    let mut scratch = Scratch::new();
    scratch.fake_crontab().set("TZDIR", "/opt/zones");
    for command in [
        &["cron", "install", "--dry-run"][..],
        &["daemon", "--print-unit"],
    ] {
        scratch
            .run(command)
            .success()
            .stdout_has("TZDIR=/opt/zones");
    }
}

#[test]
fn install_warns_of_variables_that_only_this_shell_has() {
    let mut scratch = Scratch::new();
    scratch
        .tool(
            "job",
            "secrets: [IN_SHELL, IN_FILE]\nenv: {OWN: x}\nscript: echo $BUCKET $OWN $HOME",
        )
        .write(".env", "IN_FILE=value");
    scratch.trigger("daily", "cron: '@daily'\ninvokes: job");
    ["IN_SHELL", "IN_FILE", "BUCKET", "OWN"]
        .iter()
        .for_each(|name| _ = scratch.set(name, "hidden-value"));
    let output = scratch
        .fake_crontab()
        .run(&["cron", "install"])
        .success()
        .stderr_has("uses IN_SHELL")
        .stderr_has("uses BUCKET");
    assert_eq!(output.stderr.matches("warning").count(), 2);
    assert!(!(output.stderr + &scratch.read("table")).contains("hidden-value"));
}

#[test]
fn status_tells_an_entry_from_ticks_that_arrive() {
    let mut scratch = Scratch::new();
    let status = |scratch: &Scratch| {
        let status = scratch.json(&["cron", "status"]);
        json!([status["installed"], status["ticks_arriving"]])
    };
    assert_eq!(status(scratch.fake_crontab()), json!([false, false]));
    scratch.run(&["cron", "install"]).success();
    assert_eq!(status(&scratch), json!([true, false]));
    run_entry(&scratch).prints("");
    assert_eq!(status(&scratch), json!([true, true]));
    scratch
        .at("25T12:10")
        .run(&["cron", "status", "--check"])
        .exits(1)
        .stdout_has("10m ago")
        .stdout_has("not arriving");
}
