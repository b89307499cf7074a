//! The harness: a scratch workspace and home, and the real binary run with a cleared environment.

#![allow(
    dead_code,
    reason = "each helper is used by some topics, and topics are filtered at run time"
)]

pub mod disk;
pub mod fake_model;
pub mod mcp_session;
pub mod pty;
pub mod served;
pub mod system;
pub mod web;

use std::io::{Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use serde_json::Value;

/// Where `TOOLS_NOW` starts in every test, unless the test sets it.
pub const NOW: &str = "2026-03-25T12:00:00Z";

/// `TOOLS_TEST_BINARY` points the tests at another build, such as an installed one.
pub fn binary() -> PathBuf {
    std::env::var_os("TOOLS_TEST_BINARY").map_or(env!("CARGO_BIN_EXE_tools").into(), PathBuf::from)
}

pub fn repository() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR"))
}

pub struct Scratch {
    folder: tempfile::TempDir,
    pub root: PathBuf,
    pub home: PathBuf,
    variables: Vec<(String, String)>,
}

impl Scratch {
    /// A workspace with an empty `tools.d`.
    pub fn new() -> Self {
        let scratch = Self::bare("work");
        std::fs::create_dir(scratch.root.join("tools.d")).unwrap();
        scratch
    }

    /// A workspace after `tools init`.
    pub fn with_builtins() -> Self {
        let scratch = Self::bare("work");
        scratch.run(&["init"]).success();
        scratch
    }

    /// A workspace with one pack, and these entries under `vars`.
    pub fn with_pack(pack: &str, vars: &str) -> Self {
        let scratch = Self::new();
        scratch
            .settings(&format!("vars: {{{vars}}}"))
            .run(&["add", pack])
            .success();
        scratch
    }

    /// Runs a tool with this input, confirming it.
    pub fn call(&self, tool: &str, input: Value) -> Output {
        self.run_with_stdin(&["run", "--yes", "--input", "-", tool], input.to_string())
    }

    /// An empty folder of this name, which is no workspace yet.
    pub fn bare(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        let root = top.join(name);
        let home = top.join("home");
        std::fs::create_dir_all(&root).unwrap();
        std::fs::create_dir(&home).unwrap();
        Self {
            folder,
            root,
            home,
            variables: Vec::new(),
        }
    }

    /// The folder that holds both the workspace and the home.
    pub fn top(&self) -> &Path {
        self.folder.path()
    }

    /// Sets a variable for every later command.
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.variables.push((name.into(), value.to_string()));
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    pub fn exists(&self, name: &str) -> bool {
        self.path(name).exists()
    }

    /// Writes `tools.d/NAME.yaml`. The YAML may be indented as a whole.
    pub fn tool(&self, name: &str, yaml: &str) -> &Self {
        self.write(&format!("tools.d/{name}.yaml"), dedent(yaml))
    }

    pub fn trigger(&self, name: &str, yaml: &str) -> &Self {
        self.write(&format!("triggers.d/{name}.yaml"), dedent(yaml))
    }

    pub fn settings(&self, yaml: &str) -> &Self {
        self.write("tools.yaml", dedent(yaml))
    }

    /// A command for any program, in the workspace and with the tests' environment.
    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let path = format!(
            "{}:/usr/local/bin:/usr/bin:/bin",
            binary().parent().unwrap().display()
        );
        command
            .env_clear()
            .env("PATH", path)
            .env("HOME", &self.home)
            .env("TZ", "UTC")
            .env("TOOLS_NOW", NOW);
        command
            .envs(self.variables.iter().cloned())
            .current_dir(&self.root)
            .stdin(Stdio::null());
        // A group of its own is never the foreground job of the terminal that the tests run in.
        command.process_group(0);
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(binary());
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }

    pub fn run_with_stdin(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> Output {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let bytes = stdin.as_ref().to_vec();
        std::thread::spawn(move || pipe.write_all(&bytes));
        Output::new(format!("{arguments:?}"), child.wait_with_output().unwrap())
    }

    /// Runs a line of bash, with `tools` on its PATH.
    pub fn shell(&self, script: &str) -> Output {
        Output::of(self.program("bash").args(["-c", script]))
    }

    /// Runs with `--json`, expects success and gives the document.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        self.run(&[&["--json"], arguments].concat())
            .success()
            .json()
    }

    /// Starts in the background. The process is killed when the handle is dropped.
    pub fn start(&self, arguments: &[&str]) -> Running {
        Running::start(&mut self.command(arguments))
    }

    /// Like `start`, for a test that reads the output itself, or needs a reader that has stalled.
    pub fn start_unread(&self, arguments: &[&str]) -> Running {
        Running::start_unread(&mut self.command(arguments))
    }

    /// Every run, calls included, newest first.
    pub fn runs(&self) -> Vec<Value> {
        self.json(&["history", "--all", "--limit", "0"])
            .as_array()
            .unwrap()
            .clone()
    }

    /// Waits until the newest run of `tool` has `status`, and gives it.
    #[track_caller]
    pub fn wait_for_run(&self, tool: &str, status: &str) -> Value {
        wait_for(&format!("{tool} to be {status}"), || {
            self.runs()
                .into_iter()
                .find(|run| run["tool_name"] == tool)
                .filter(|run| run["status"] == status)
        })
    }

    /// Opens `graph.db` or `journal.db`.
    pub fn database(&self, name: &str) -> rusqlite::Connection {
        rusqlite::Connection::open(self.path(".tools").join(name)).unwrap()
    }
}

pub struct Running {
    child: Option<Child>,
    stdout: Option<JoinHandle<Vec<u8>>>,
    stderr: Option<JoinHandle<Vec<u8>>>,
}

fn read_in_background(mut pipe: impl Read + Send + 'static) -> JoinHandle<Vec<u8>> {
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).unwrap();
        bytes
    })
}

impl Running {
    /// Starts a process and reads its output as it comes, so that it never waits for room in a pipe.
    pub fn start(command: &mut Command) -> Self {
        let mut running = Self::start_unread(command);
        running.drain();
        running
    }

    /// Starts a process whose output goes to pipes that nobody reads until `drain` or `wait`.
    pub fn start_unread(command: &mut Command) -> Self {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        Self::of(command.spawn().unwrap())
    }

    pub fn of(child: Child) -> Self {
        Self {
            child: Some(child),
            stdout: None,
            stderr: None,
        }
    }

    /// Starts to read each pipe that the test has not taken.
    pub fn drain(&mut self) {
        if let Some(pipe) = self.child().stdout.take() {
            self.stdout = Some(read_in_background(pipe));
        }
        if let Some(pipe) = self.child().stderr.take() {
            self.stderr = Some(read_in_background(pipe));
        }
    }

    pub fn child(&mut self) -> &mut Child {
        self.child.as_mut().unwrap()
    }

    pub fn pid(&self) -> i32 {
        self.child.as_ref().unwrap().id().cast_signed()
    }

    pub fn signal(&self, signal: nix::sys::signal::Signal) {
        nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.pid()), signal).unwrap();
    }

    pub fn wait(mut self) -> Output {
        self.drain();
        let bytes_of = |reader: Option<JoinHandle<Vec<u8>>>| match reader {
            Some(reader) => reader.join().unwrap(),
            None => Vec::new(),
        };
        let output = std::process::Output {
            status: self.child.take().unwrap().wait().unwrap(),
            stdout: bytes_of(self.stdout.take()),
            stderr: bytes_of(self.stderr.take()),
        };
        Output::new("a background command".into(), output)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

#[derive(Debug)]
pub struct Output {
    command: String,
    /// The exit code, which is `None` after a signal.
    pub code: Option<i32>,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        Self::new(
            format!("{:?}", command.get_args().collect::<Vec<_>>()),
            command.output().unwrap(),
        )
    }

    fn new(command: String, output: std::process::Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self {
            command,
            code: output.status.code(),
            signal: output.status.signal(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    #[track_caller]
    fn check(self, holds: bool, expectation: impl std::fmt::Display) -> Self {
        let Self {
            command,
            code,
            stdout,
            stderr,
            ..
        } = &self;
        assert!(
            holds,
            "expected {expectation}\n{command} exited with {code:?}\n--- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.4000}"
        );
        self
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let holds = self.code == Some(code);
        self.check(holds, format_args!("exit code {code}"))
    }

    #[track_caller]
    pub fn dies_of_interrupt(self) -> Self {
        let holds = self.signal == Some(libc::SIGINT);
        self.check(holds, "death by SIGINT")
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts that the command succeeded, printed exactly this, and said nothing on standard error.
    #[track_caller]
    pub fn prints(self, stdout: &str) -> Self {
        let holds = self.stdout == stdout && self.stderr.is_empty();
        self.success()
            .check(holds, format_args!("stdout {stdout:?} and no stderr"))
    }

    /// Asserts that the command succeeded with exactly this result, whatever its steps showed on standard error.
    #[track_caller]
    pub fn gives(self, stdout: &str) -> Self {
        let holds = self.stdout == stdout;
        self.success()
            .check(holds, format_args!("stdout {stdout:?}"))
    }

    /// Asserts that the command exited with this code, printed nothing, and said this on standard error.
    #[track_caller]
    pub fn fails(self, code: i32, message: &str) -> Self {
        let holds = self.stdout.is_empty();
        self.exits(code)
            .stderr_has(message)
            .check(holds, "no stdout")
    }

    #[track_caller]
    pub fn stdout_has(self, text: &str) -> Self {
        let holds = self.stdout.contains(text);
        self.check(holds, format_args!("{text:?} in stdout"))
    }

    #[track_caller]
    pub fn stderr_has(self, text: &str) -> Self {
        let holds = self.stderr.contains(text);
        self.check(holds, format_args!("{text:?} in stderr"))
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("stdout is not one JSON document: {error}\n{self:#?}"))
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}")))
            .collect()
    }
}

/// Polls until `probe` gives something, and fails after a minute.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(
            start.elapsed() < Duration::from_secs(60),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// One key of each object in a list.
pub fn column<'a>(rows: impl IntoIterator<Item = &'a Value>, key: &str) -> Vec<Value> {
    rows.into_iter().map(|row| row[key].clone()).collect()
}

pub fn id_of(run: &Value) -> &str {
    run["run_id"].as_str().unwrap()
}

/// Removes a first empty line and the indentation that all lines share.
pub fn dedent(text: &str) -> String {
    let text = text
        .strip_prefix('\n')
        .unwrap_or(text)
        .trim_end_matches(' ');
    let indents = text
        .lines()
        .filter(|line| !line.trim().is_empty())
        .map(|line| line.len() - line.trim_start_matches(' ').len());
    let shared = indents.min().unwrap_or(0);
    text.lines()
        .map(|line| format!("{}\n", line.get(shared..).unwrap_or_default()))
        .collect()
}
