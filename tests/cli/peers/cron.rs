//! Debian's cron daemon, and the daemon as PID 1. Each runs in namespaces of its own, which end with it.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Output, Running, Scratch, column, wait_for};

const PRIVATE: [&str; 5] = ["--mount", "--pid", "--fork", "--kill-child", "--mount-proc"];

/// This script hides the machine's crontabs, installs ours, and runs cron until every job has left its file.
const UNDER_CRON: &str = r#"
    for folder in /var/spool/cron/crontabs /etc/cron.d /run; do mount -t tmpfs -o mode=755 none $folder; done
    touch empty; mount --bind empty /etc/crontab
    chmod +x ~/.local/bin/mine; export PATH=~/.local/bin:$PATH
    crontab old-crontab
    tools cron install; tools -C 'back\slash' cron install --system
    /usr/sbin/cron -f &
    for _ in $(seq 900); do
        [ -s fired ] && [ -s 'back\slash/fired' ] && [ -s ~/words ] && [ -s ~/input ] && break
        sleep 0.1
    done
    until tools history --status completed --json | grep -q often; do sleep 0.1; [ $SECONDS -lt 120 ]; done
    tools cron status --check; tools -C 'back\slash' cron status --check
    tools cron uninstall; tools -C 'back\slash' cron uninstall --system
    crontab -l | cmp - old-crontab; [ -z "$(ls /etc/cron.d)" ]
"#;

const OLD_JOBS: &str = r#"
A = ' {{ b }} $HOME'
# Words
* * * * * false; printf '[\%s]' a#b --out=x "$A" "$PWD" "$0" '\\' '\n' > words
# Input
* * * * * cat > input%one \% \\ \n%%two
"#;

#[test]
#[ignore = "needs root and Debian's cron"]
fn real_cron_fires_an_awkward_workspace_and_agrees_with_the_import() {
    let scratch = Scratch::bare("it's 100% mine");
    for root in [".", r"back\slash"] {
        scratch.write(&format!("{root}/tools.d/job.yaml"), "command: [mine]");
        scratch.write(
            &format!("{root}/triggers.d/often.yaml"),
            "cron: '* * * * *'\ninvokes: job",
        );
    }
    scratch.write("../home/.local/bin/mine", "#!/bin/sh\necho $TZ > fired\n");
    scratch.write(
        "old-crontab",
        format!("MAILTO=\"\"\nHOME={}{OLD_JOBS}", scratch.home.display()),
    );
    let mut command = scratch.program("unshare");
    command
        .env_remove("TOOLS_NOW")
        .env("TZ", "Asia/Tokyo")
        .args(PRIVATE)
        .args(["bash", "-exc", UNDER_CRON]);
    Output::of(&mut command).success();
    assert_eq!(
        [scratch.read("fired"), scratch.read(r"back\slash/fired")],
        ["Asia/Tokyo\n"; 2]
    );

    scratch.run(&["cron", "import", "old-crontab"]).success();
    for job in ["words", "input"] {
        let file = format!("../home/{job}");
        let under_cron = scratch.read(&file);
        scratch.write(&file, "").run(&["run", job]).success();
        assert_eq!(scratch.read(&file), under_cron);
    }
}

fn children_of(pid: i32) -> Vec<i32> {
    let list = std::fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap();
    list.split_whitespace()
        .map(|child| child.parse().unwrap())
        .collect()
}

#[test]
#[ignore = "needs root and unshare"]
fn as_pid_1_the_daemon_reaps_orphans_keeps_exit_codes_and_stops() {
    let scratch = Scratch::new();
    scratch.tool(
        "job",
        "script: (until [ -e go ]; do sleep 0.05; done) & exit 3",
    );
    scratch.trigger("noon", "schedule_time: noon\ninvokes: job");
    let container = Running::start(
        scratch
            .program("unshare")
            .args(PRIVATE)
            .args(["tools", "daemon"]),
    );
    let init = wait_for("PID 1", || children_of(container.pid()).pop());
    scratch.wait_for_run("job", "failed");
    assert_eq!(column(&scratch.runs(), "exit_code"), [3]);
    assert!(children_of(init).len() > 1, "the orphan is adopted");
    scratch.write("go", "");
    // A zombie would still be listed.
    wait_for("the orphan to be reaped", || {
        (children_of(init).len() == 1).then_some(())
    });
    kill(Pid::from_raw(init), Signal::SIGTERM).unwrap();
    container.wait().success().stdout_has("stopping");
}
