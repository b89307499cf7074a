//! The ssh engine, which runs the user's own `ssh`.

use std::path::Path;
use std::time::Duration;

use super::connections::SshConnections;
use super::{Engine, LocalSide, RemoteJob, client, script, words};
use crate::domain::Span;
use crate::error::Result;
use crate::process::{Terminal, TerminalStreams};
use crate::stop::Stop;
use crate::workspace::Workspace;

pub const PROGRAM: &str = "ssh";

/// An idle connection closes itself, so that one which a killed `tools` left does not stay.
const IDLE_TIME: &str = "ControlPersist=5m";

/// A server drops some logins while many arrive at once, so ending a job has several tries, up to this far apart.
const END_TRIES: u32 = 8;
const LONGEST_PAUSE_MILLIS: u64 = 1500;

pub struct Ssh<'a> {
    pub job: &'a RemoteJob,
    pub destination: &'a str,
}

/// Closes a tree's connections. One that does not answer closes by itself after `IDLE_TIME`.
pub fn close_connections(connections: &SshConnections, workspace: &Workspace) {
    let local = LocalSide {
        workspace,
        connections,
    };
    for connection in &connections.take_all() {
        if !connection.socket().exists() {
            continue;
        }
        let argv = [
            words([PROGRAM, "-F", "/dev/null", "-O", "exit"]),
            connection.option(),
            words(["host"]),
        ];
        let stop = Stop::default().with_timeout(Some(Span::seconds(2)));
        let _ = local.call(argv.concat(), &stop);
    }
}

impl Ssh<'_> {
    /// ssh takes the first value that it gets for an option. So `ours` win over the user's, which win over the two timeouts.
    fn argv(&self, ours: Vec<String>) -> Vec<String> {
        [
            words([PROGRAM, "-T", "-o", "RemoteCommand=none"]),
            ours,
            self.job.runs_on.options.clone(),
            words(["-o", "ConnectTimeout=15", "-o", "ServerAliveInterval=15"]),
            words(["--", self.destination]),
        ]
        .concat()
    }
}

impl Engine for Ssh<'_> {
    fn connect(&self, local: &LocalSide, may_prompt: bool, stop: &Stop) -> Result<()> {
        let (connection, login_lock) = local.connections.assign(self.job)?;
        let _only_login = stop.lock(&login_lock)?;
        if connection.socket().exists() {
            return Ok(());
        }

        let mut ours = words(["-f", "-N", "-o", "ControlMaster=yes", "-o", IDLE_TIME]);
        ours.extend(connection.option());
        if !may_prompt {
            ours.extend(words(["-o", "BatchMode=yes"]));
        }
        let mut launch = local.launch(self.argv(ours))?;
        if may_prompt {
            launch.terminal = Terminal::Foreground(TerminalStreams::NONE);
        } else {
            // The ssh that reaches a jump host does not get our options, and could open a window.
            launch
                .environment
                .push(("SSH_ASKPASS_REQUIRE".into(), Some("never".into())));
        }
        client::output_of(launch, stop)?;
        Ok(())
    }

    fn disconnect(&self, local: &LocalSide) {
        local.connections.release(self.job);
    }

    fn waits_for_streams(&self) -> bool {
        true
    }

    /// Where the shared connection is gone or full, ssh makes one of its own.
    fn start(&self, local: &LocalSide, arguments: &[String]) -> Vec<String> {
        let mut ours = words(["-o", "BatchMode=yes", "-o", "ControlMaster=no"]);
        if let Some(connection) = local.connections.of(self.job) {
            ours.extend(connection.option());
        }
        let mut argv = self.argv(ours);
        // The arguments have no quote, backslash or `!`, so csh and fish read this as sh does. An `=` stands
        // outside the quotes, or ending a job on this very machine would find the tag in the client and end that first.
        let quote = |argument: &String| format!("'{}'", argument.replace('=', "'='"));
        let quoted: Vec<String> = arguments.iter().map(quote).collect();
        argv.push(format!("exec sh {}", quoted.join(" ")));
        argv
    }

    fn end(&self, local: &LocalSide, stop: &Stop) -> Result<()> {
        let argv = self.start(local, &script::arguments(None));
        let mut tries = 1;
        while let Err(error) = local.run_script(argv.clone(), script::to_end(self.job), stop) {
            let pause = Duration::from_millis(fastrand::u64(..LONGEST_PAUSE_MILLIS));
            if tries == END_TRIES || stop.sleep(pause).is_err() {
                return Err(error);
            }
            tries += 1;
        }
        Ok(())
    }

    /// A login starts in the home folder, so `~` and a relative path both start from `.`.
    fn folder(&self, written: &str, _: &Path) -> String {
        match written {
            "" | "~" => ".".into(),
            path if path.starts_with('/') => path.into(),
            path => format!("./{}", path.strip_prefix("~/").unwrap_or(path)),
        }
    }
}
