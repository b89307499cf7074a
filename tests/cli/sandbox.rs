//! The sandbox. Every attempt is aimed at the test's own files and listeners, and first shown to work unconfined.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::system::User;
use crate::support::{Output, Running, Scratch};

/// A workspace with a folder to read, one to write, and one that no tool is granted.
pub fn workspace() -> Scratch {
    let scratch = Scratch::new();
    scratch
        .write("in/file", "readable\n")
        .write("out/file", "writable\n")
        .write("private/file", "private\n");
    scratch.write(".env", "TOKEN=hunter2-token\n");
    symlink("../private/file", scratch.path("out/link")).unwrap();
    scratch
}

/// Runs `script` in the workspace's root, with `sandbox` as its rules or else unconfined.
pub fn attempt(scratch: &Scratch, user: User, sandbox: Option<&str>, script: &str) -> Output {
    let confinement = sandbox.map(|rules| format!("trust_level: sandboxed\nsandbox: {rules}\n"));
    scratch.tool(
        "try",
        &format!(
            "{}cwd: .\nscript: {}",
            confinement.unwrap_or_default(),
            json!(script)
        ),
    );
    scratch.run_as(user, &["run", "try"])
}

#[track_caller]
pub fn assert_stopped(rules: &str, scripts: &[&str]) {
    for (user, script) in User::each()
        .into_iter()
        .flat_map(|user| scripts.iter().map(move |script| (user, script)))
    {
        let scratch = workspace();
        let confined = attempt(
            &scratch,
            user,
            Some(rules),
            &format!("echo started; {script}"),
        );
        let refusals = [
            "Permission denied",
            "not permitted",
            "Invalid cross-device link",
            "not implemented",
            "not supported",
        ];
        let was_refused = refusals.iter().any(|words| confined.stderr.contains(words));
        assert!(
            confined.code == Some(1) && confined.stdout == "started\n" && was_refused,
            "{user:?}: {script}\n{confined:#?}"
        );
        attempt(&scratch, user, None, script).success();
    }
}

const IN_AND_OUT: &str = "{read: [in], write: [out]}";

#[test]
fn only_granted_files_can_be_read() {
    assert_stopped(
        IN_AND_OUT,
        &[
            "cat private/file",
            "ls private",
            "cat out/link",
            "cat in/../private/file",
            "ls $PWD/../home",
        ],
    );
}

#[test]
fn only_granted_files_can_be_changed() {
    let contents = [
        "echo >> in/file",
        "truncate -s 0 in/file",
        "rm in/file",
        "mkdir in/new",
        "echo > out/link",
    ];
    assert_stopped(IN_AND_OUT, &contents);
    assert_stopped(
        IN_AND_OUT,
        &[
            "mv private/file out/moved",
            "ln in/file out/linked",
            "echo > tools.d/new.yaml",
        ],
    );
}

#[test]
fn attributes_of_other_files_cannot_be_changed() {
    assert_stopped(
        IN_AND_OUT,
        &[
            "chmod 777 in/file",
            "chmod 777 out/link",
            "touch -c in/file",
            "chown $UID private/file",
        ],
    );
}

#[test]
fn secrets_and_state_stay_hidden_inside_a_granted_folder() {
    let scripts = [
        "cat .env",
        "echo >> .env",
        "mv .env out/env",
        "ln .env out/env",
        "chmod 666 .env",
        "head -c 1 .tools/graph.db",
    ];
    assert_stopped("{write: [., .env, .tools]}", &scripts);
    assert_stopped(
        "{read: [/]}",
        &[
            "cat .env",
            "cat /proc/self/cwd/.env",
            "cat /proc/$PPID/environ",
        ],
    );
    attempt(
        &workspace(),
        User::Current,
        Some("{write: [.]}"),
        "cat private/file > in/new; cat in/new",
    )
    .prints("private\n");
}

#[test]
fn a_linked_env_file_is_hidden_where_it_really_is() {
    let scratch = workspace();
    std::fs::rename(scratch.path(".env"), scratch.path("in/secrets")).unwrap();
    symlink("in/secrets", scratch.path(".env")).unwrap();
    attempt(
        &scratch,
        User::Current,
        Some(IN_AND_OUT),
        "cat in/file in/secrets",
    )
    .exits(1)
    .stdout_has("readable")
    .stderr_has("denied");
}

#[test]
fn a_link_planted_by_the_tool_does_not_widen_its_next_run() {
    let scratch = workspace();
    let rules = Some("{read: [out/cache], write: [out]}");
    attempt(&scratch, User::Current, rules, "ln -s ../private out/cache").success();
    attempt(&scratch, User::Current, rules, "cat private/file").fails(3, "could have made");
}

#[test]
fn the_network_is_closed_unless_granted() {
    let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
    let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
    let connect = format!(
        "echo > /dev/tcp/localhost/{}",
        tcp.local_addr().unwrap().port()
    );
    let send = format!(
        "echo > /dev/udp/127.0.0.1/{}",
        udp.local_addr().unwrap().port()
    );
    assert_stopped("{}", &[&connect, &send]);
    for user in User::each() {
        attempt(
            &workspace(),
            user,
            Some("{network: true}"),
            &format!("{connect}; {send}"),
        )
        .prints("");
    }
}

#[test]
fn other_processes_are_out_of_reach() {
    assert_stopped(
        "{}",
        &["cat /proc/$PPID/environ", "cat /proc/$PPID/cmdline"],
    );
    // SAFETY: with this flag the call only returns Landlock's version.
    if unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) } >= 6 {
        assert_stopped("{}", &["kill -CONT $PPID"]);
    }
}

#[test]
fn a_descriptor_left_open_by_the_caller_is_not_passed_in() {
    let scratch = workspace();
    scratch
        .tool("direct", "script: cat <&7")
        .shell("tools run direct 7< private/file")
        .prints("private\n");
    scratch.tool("boxed", "trust_level: sandboxed\nscript: cat <&7");
    scratch
        .shell("tools run boxed 7< private/file")
        .fails(1, "Bad file descriptor");
}

#[test]
fn a_tool_sees_only_the_variables_that_it_declares() {
    let mut scratch = workspace();
    scratch.set("AMBIENT", "x").tool(
        "show",
        "trust_level: sandboxed\nsecrets: [TOKEN]\nenv: {OWN: y}\ncommand: [env]",
    );
    let output = scratch.run(&["run", "show"]).success().stdout;
    let names: Vec<&str> = output
        .lines()
        .map(|line| line.split_once('=').unwrap().0)
        .collect();
    assert_eq!(
        names,
        [
            "HOME",
            "OWN",
            "PATH",
            "TMPDIR",
            "TOKEN",
            "TOOLS_CALLER_DIR",
            "TOOLS_RUN_ID"
        ]
    );
}

#[test]
fn ordinary_work_succeeds_inside() {
    let script = "cat in/file; cp -p in/file out/copy; cd; printf '#!/bin/sh\\necho ran' > s; chmod u+xs s; ./s
        touch -d 2020-01-02 s; stat -c '%a %.10y' s; ln -s s l; cp -a s l \"$(mktemp -d)\"; cat <(echo piped) > /dev/stdout";
    for user in User::each() {
        let script = format!("umask 022; {script}");
        attempt(&workspace(), user, Some(IN_AND_OUT), &script)
            .prints("readable\nran\n744 2020-01-02\npiped\n");
    }
}

#[test]
fn the_own_folder_persists_under_its_slug_and_is_private_to_it() {
    let scratch = Scratch::new();
    let counter = "trust_level: sandboxed\nscript: echo >> count; wc -l < count\ncontainer_slug:";
    scratch
        .tool("one", &format!("{counter} shared"))
        .tool("two", &format!("{counter} shared"));
    scratch.run(&["run", "one"]).prints("1\n");
    let run = scratch.json(&["run", "two"]);
    assert_eq!(
        (&run["output"], &run["container_slug"]),
        (&json!("2\n"), &json!("shared"))
    );
    scratch.tool(
        "other",
        "trust_level: sandboxed\ncommand: [cat, ../shared/count]",
    );
    scratch.run(&["run", "other"]).fails(1, "Permission denied");
    scratch
        .tool("escape", &format!("{counter} ../.."))
        .run(&["run", "escape"])
        .fails(2, "container_slug");
}

#[test]
fn the_sandbox_is_inherited_and_a_child_cannot_widen_it() {
    let scratch = workspace();
    scratch.tool(
        "parent",
        "trust_level: sandboxed\nsandbox: {read: [in]}\nsteps: [{id: a, tool: child}]",
    );
    for own_rules in [
        "",
        "trust_level: sandboxed\nsandbox: {read: [in, private]}\n",
    ] {
        scratch.tool(
            "child",
            &format!("{own_rules}cwd: .\nscript: cat in/file >&2; cat private/file"),
        );
        scratch.run(&["run", "child"]).success();
        scratch
            .run(&["run", "parent"])
            .fails(1, "private/file: Permission denied")
            .stderr_has("readable");
    }
}

#[test]
fn a_query_is_held_to_the_same_paths() {
    let scratch = workspace();
    for folder in ["in", "out", "private"] {
        let database = rusqlite::Connection::open(scratch.path(folder).join("data.db")).unwrap();
        database
            .execute_batch("CREATE TABLE t (n); INSERT INTO t VALUES (1)")
            .unwrap();
    }
    symlink("../private/data.db", scratch.path("out/link.db")).unwrap();
    let read = "SELECT n FROM t";
    let write = "INSERT INTO t VALUES (2)";
    for (database, sql, code) in [
        ("database: in/data.db", read, 0),
        ("database: out/data.db", write, 0),
        ("database: in/data.db", write, 3),
        ("database: private/data.db", read, 3),
        ("database: out/link.db", read, 3),
        ("", "SELECT content FROM notes", 3),
    ] {
        let fields = format!("{database}\nquery: {sql}");
        scratch.tool("ask", &fields).run(&["run", "ask"]).success();
        scratch
            .tool(
                "ask",
                &format!("trust_level: sandboxed\nsandbox: {IN_AND_OUT}\n{fields}"),
            )
            .run(&["run", "ask"])
            .exits(code);
    }
}

#[test]
fn a_program_outside_the_sandbox_is_named_with_the_fix() {
    let scratch = workspace();
    scratch
        .write("private/run", "#!/bin/sh\necho ran")
        .set_mode("private/run", 0o755);
    let tool = "trust_level: sandboxed\ncwd: .\ncommand: [private/run]";
    scratch
        .tool("own", tool)
        .run(&["run", "own"])
        .fails(3, "add it to `sandbox.read`");
    attempt(&scratch, User::Current, Some("{write: [missing]}"), "true").fails(1, "does not exist");
}

#[test]
fn a_timeout_ends_a_sandboxed_command() {
    let scratch = workspace();
    scratch.tool(
        "slow",
        "trust_level: sandboxed\ntimeout: 1s\nscript: sleep 300 & echo $! > pid; wait",
    );
    scratch.run(&["run", "slow"]).fails(124, "timed out");
    assert!(!crate::support::system::is_alive(
        scratch.pid_in(".tools/sandbox/slow/pid")
    ));
}

#[test]
fn where_landlock_is_missing_the_tool_is_refused() {
    use std::os::unix::process::CommandExt;
    let scratch = workspace();
    let mut command = scratch
        .tool("boxed", "trust_level: sandboxed\ncommand: [echo, ran]")
        .command(&["run", "boxed"]);
    let step = |code: u32, k: u32, jf: u8| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf,
        k,
    };
    let old_kernel = [
        step(libc::BPF_LD | libc::BPF_ABS, 0, 0),
        step(
            libc::BPF_JMP | libc::BPF_JEQ,
            libc::SYS_landlock_create_ruleset as u32,
            1,
        ),
        step(
            libc::BPF_RET,
            libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32,
            0,
        ),
        step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    // SAFETY: two system calls, on memory that the closure owns.
    unsafe {
        command.pre_exec(move || {
            let program = libc::sock_fprog {
                len: 4,
                filter: old_kernel.as_ptr().cast_mut(),
            };
            rustix::thread::set_no_new_privs(true)?;
            libc::prctl(
                libc::PR_SET_SECCOMP,
                libc::SECCOMP_MODE_FILTER as usize,
                &program,
            );
            Ok(())
        })
    };
    Running::start(&mut command)
        .wait()
        .fails(3, "the sandbox cannot be enforced here");
    assert_eq!(scratch.runs()[0]["status"], "denied");
}
