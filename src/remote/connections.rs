//! Keeps track of shared ssh connections. A tree's jobs on one host share a connection, as far as the server allows.

use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::{RemoteJob, words};
use crate::domain::{RunId, RunsOn};
use crate::error::{Context, Result};

/// A server allows ten sessions on a connection, and ending a job needs one.
const JOBS_PER_CONNECTION: usize = 9;

/// The connections of one tree.
#[derive(Default)]
pub struct SshConnections(Mutex<ConnectionTable>);

#[derive(Default)]
struct ConnectionTable {
    hosts: HashMap<RunsOn<String>, SshHost>,
    in_use: HashMap<RunId, Arc<SshConnection>>,
}

#[derive(Default)]
struct SshHost {
    connections: Vec<Arc<SshConnection>>,
    /// Held while a connection is being opened, so that the server gets one login at a time.
    login_lock: Arc<Mutex<()>>,
}

pub(super) struct SshConnection {
    /// Holds the control socket. The folder is private, since whoever can open the socket can use the connection.
    folder: TempDir,
}

impl SshConnection {
    fn new() -> Result<Self> {
        let folder = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir()
            .context(|| "cannot make a folder for the connection".into())?;
        Ok(Self { folder })
    }

    /// The name is short because a socket's whole path may have only about 100 bytes.
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("s")
    }

    /// Returns the arguments that make ssh use this connection.
    pub fn option(&self) -> Vec<String> {
        words(["-S", &self.socket().to_string_lossy().replace('%', "%%")])
    }
}

impl SshConnections {
    /// Returns the connection that was assigned to the job.
    pub(super) fn of(&self, job: &RemoteJob) -> Option<Arc<SshConnection>> {
        self.0.lock().in_use.get(&job.run_id).cloned()
    }

    /// Gives the job a connection that has room, which may not be open yet. Also returns the lock to hold while opening it.
    pub(super) fn assign(&self, job: &RemoteJob) -> Result<(Arc<SshConnection>, Arc<Mutex<()>>)> {
        let ConnectionTable { hosts, in_use } = &mut *self.0.lock();
        let host = hosts.entry(job.runs_on.clone()).or_default();
        let has_room = |connection: &&Arc<SshConnection>| {
            let jobs = in_use.values().filter(|used| Arc::ptr_eq(used, connection));
            jobs.count() < JOBS_PER_CONNECTION
        };
        let connection = match host.connections.iter().find(has_room) {
            Some(connection) => Arc::clone(connection),
            None => {
                let connection = Arc::new(SshConnection::new()?);
                host.connections.push(Arc::clone(&connection));
                connection
            }
        };
        in_use.insert(job.run_id, Arc::clone(&connection));
        Ok((connection, Arc::clone(&host.login_lock)))
    }

    /// Frees the job's place on its connection, which stays open.
    pub(super) fn release(&self, job: &RemoteJob) {
        self.0.lock().in_use.remove(&job.run_id);
    }

    /// Forgets every connection, and returns them so that they can be closed.
    pub(super) fn take_all(&self) -> Vec<Arc<SshConnection>> {
        let table = std::mem::take(&mut *self.0.lock());
        table
            .hosts
            .into_values()
            .flat_map(|host| host.connections)
            .collect()
    }
}
