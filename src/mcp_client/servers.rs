//! Shares connections to MCP servers among the calls of one tree.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Endpoint, McpConnection};
use crate::domain::Object;
use crate::error::Result;
use crate::sandbox::SandboxPlan;
use crate::stop::Stop;

/// The servers of one tree of calls, each started at its first call. Calls share a server only if they
/// have the same sandbox.
#[derive(Default)]
pub struct Servers(Mutex<Vec<Arc<SharedServer>>>);

struct SharedServer {
    name: String,
    sandbox: Option<SandboxPlan>,
    /// Locked while it is being opened, so that calls which come together start one server.
    connection: Mutex<Option<Arc<McpConnection>>>,
}

impl Servers {
    /// Calls a tool. If the server refuses the sign-in's token, the call is made once more with a fresh one.
    pub fn call(
        &self,
        endpoint: &Endpoint,
        tool: &str,
        arguments: &Object,
        stop: &Stop,
    ) -> Result<Value> {
        match self.call_once(endpoint, tool, arguments, stop)? {
            (Err(_), connection) if connection.is_refused() => {
                self.call_once(endpoint, tool, arguments, stop)?.0
            }
            (output, _) => output,
        }
    }

    fn call_once(
        &self,
        endpoint: &Endpoint,
        tool: &str,
        arguments: &Object,
        stop: &Stop,
    ) -> Result<(Result<Value>, Arc<McpConnection>)> {
        let server = self.server(endpoint);
        let connection = server.connect(endpoint, stop)?;
        let output = connection.call(tool, arguments, stop);
        if let Some(mut open) = server.connection.try_lock() {
            open.take_if(|connection| !connection.is_usable());
        }
        Ok((output, connection))
    }

    pub fn close(&self) {
        self.0.lock().clear();
    }

    fn server(&self, endpoint: &Endpoint) -> Arc<SharedServer> {
        let mut servers = self.0.lock();
        let known = servers.iter().find(|server| {
            server.name == endpoint.name && server.sandbox.as_ref() == endpoint.sandbox
        });
        if let Some(known) = known {
            return Arc::clone(known);
        }
        let server = Arc::new(SharedServer {
            name: endpoint.name.to_owned(),
            sandbox: endpoint.sandbox.cloned(),
            connection: Mutex::default(),
        });
        servers.push(Arc::clone(&server));
        server
    }
}

impl SharedServer {
    /// Gives the open connection, or a new one if there is none that can still be used.
    fn connect(&self, endpoint: &Endpoint, stop: &Stop) -> Result<Arc<McpConnection>> {
        let mut open = stop.lock(&self.connection)?;
        open.take_if(|connection| !connection.is_usable());
        if let Some(connection) = &*open {
            return Ok(Arc::clone(connection));
        }
        let connection = Arc::new(McpConnection::open(endpoint, stop)?);
        *open = Some(Arc::clone(&connection));
        Ok(connection)
    }
}
