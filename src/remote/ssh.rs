//! The user's own `ssh`. A tree's calls to one host share a connection, as far as the server lets them.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{Engine, Job, Local, client, script, words};
use crate::domain::{RunId, RunsOn, Span};
use crate::error::{Context, Result};
use crate::process::{Screens, Terminal};
use crate::stop::Stop;
use crate::workspace::Workspace;

pub const PROGRAM: &str = "ssh";

/// An idle connection closes itself, so that one which a killed `tools` left does not stay.
const IDLE_TIME: &str = "ControlPersist=5m";

/// A server allows ten sessions on a connection, and ending a job needs one.
const JOBS_PER_CONNECTION: usize = 9;

/// A server drops some logins while many arrive at once, so ending a job has several tries, up to this far apart.
const END_TRIES: u32 = 8;
const LONGEST_PAUSE_MILLIS: u64 = 1500;

pub struct Ssh<'a> {
    pub job: &'a Job,
    pub destination: &'a str,
}

/// The open connections of one tree.
#[derive(Default)]
pub struct Connections(Mutex<Open>);

#[derive(Default)]
struct Open {
    hosts: HashMap<RunsOn<String>, Host>,
    in_use: HashMap<RunId, Arc<Connection>>,
}

#[derive(Default)]
struct Host {
    connections: Vec<Arc<Connection>>,
    /// Held while a connection is being opened, so that the server gets one login at a time.
    turn: Arc<Mutex<()>>,
}

struct Connection {
    /// Private, since whoever can open the socket can use the connection.
    folder: TempDir,
}

impl Connection {
    fn new() -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        let folder = builder.permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = folder.context(|| "cannot make a folder for the connection".into())?;
        Ok(Self { folder })
    }

    fn socket(&self) -> PathBuf {
        self.folder.path().join("s")
    }

    fn option(&self) -> Vec<String> {
        words(["-S", &self.socket().to_string_lossy().replace('%', "%%")])
    }
}

impl Connections {
    fn of(&self, job: &Job) -> Option<Arc<Connection>> {
        self.0.lock().in_use.get(&job.run_id).cloned()
    }

    /// Gives the job a connection that has room, which may not be open yet, and the turn to open it.
    fn assign(&self, job: &Job) -> Result<(Arc<Connection>, Arc<Mutex<()>>)> {
        let Open { hosts, in_use } = &mut *self.0.lock();
        let host = hosts.entry(job.runs_on.clone()).or_default();
        let has_room = |connection: &&Arc<Connection>| {
            let jobs = in_use.values().filter(|it| Arc::ptr_eq(it, connection));
            jobs.count() < JOBS_PER_CONNECTION
        };
        let connection = match host.connections.iter().find(has_room) {
            Some(connection) => Arc::clone(connection),
            None => {
                let connection = Arc::new(Connection::new()?);
                host.connections.push(Arc::clone(&connection));
                connection
            }
        };
        in_use.insert(job.run_id, Arc::clone(&connection));
        Ok((connection, Arc::clone(&host.turn)))
    }

    /// A connection that does not answer closes by itself later.
    pub fn close(&self, workspace: &Workspace) {
        let all = std::mem::take(&mut *self.0.lock());
        let local = Local {
            workspace,
            connections: self,
        };
        let connections = all.hosts.values().flat_map(|host| &host.connections);
        for connection in connections.filter(|it| it.socket().exists()) {
            let argv = [
                words([PROGRAM, "-F", "/dev/null", "-O", "exit"]),
                connection.option(),
                words(["host"]),
            ];
            let _ = local.call(
                argv.concat(),
                &Stop::default().with_timeout(Some(Span::seconds(2))),
            );
        }
    }
}

impl Ssh<'_> {
    /// ssh takes the first value that it gets for an option. So `ours` hold, and the user's win over the last two.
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
    fn connect(&self, local: &Local, may_prompt: bool, stop: &Stop) -> Result<()> {
        let (connection, turn) = local.connections.assign(self.job)?;
        let _turn = stop.lock(&turn)?;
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
            launch.terminal = Terminal::Foreground(Screens::NONE);
        } else {
            // The ssh that reaches a jump host does not get our options, and could open a window.
            launch
                .environment
                .push(("SSH_ASKPASS_REQUIRE".into(), Some("never".into())));
        }
        client::output_of(launch, stop)?;
        Ok(())
    }

    fn disconnect(&self, local: &Local) {
        local.connections.0.lock().in_use.remove(&self.job.run_id);
    }

    fn waits_for_streams(&self) -> bool {
        true
    }

    /// Where the shared connection is gone or full, ssh makes one of its own.
    fn start(&self, local: &Local, arguments: &[String]) -> Vec<String> {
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

    fn end(&self, local: &Local, stop: &Stop) -> Result<()> {
        let argv = self.start(local, &script::arguments(None));
        let mut tries = 1;
        while let Err(error) = local.feed(argv.clone(), script::to_end(self.job), stop) {
            let pause = Duration::from_millis(fastrand::u64(..LONGEST_PAUSE_MILLIS));
            if tries == END_TRIES || stop.sleep(pause).is_err() {
                return Err(error);
            }
            tries += 1;
        }
        Ok(())
    }

    /// A login starts in the home folder.
    fn folder(&self, written: &str, _: &Path) -> String {
        match written {
            "" | "~" => ".".into(),
            path if path.starts_with('/') => path.into(),
            path => format!("./{}", path.strip_prefix("~/").unwrap_or(path)),
        }
    }
}
