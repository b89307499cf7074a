use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::{Connection, Endpoint};
use crate::domain::Object;
use crate::error::Result;
use crate::sandbox::Plan;
use crate::stop::Stop;

/// The servers of one tree of calls, each started at its first call. Calls share a server only if they
/// have the same sandbox.
#[derive(Default)]
pub struct Servers(Mutex<Vec<Arc<Server>>>);

struct Server {
    name: String,
    sandbox: Option<Plan>,
    /// Locked while it is being opened, so that calls which come together start one server.
    connection: Mutex<Option<Arc<Connection>>>,
}

impl Servers {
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
    ) -> Result<(Result<Value>, Arc<Connection>)> {
        let server = self.server(endpoint);
        let connection =
            {
                let mut open = stop.lock(&server.connection)?;
                let usable = open.take().filter(|connection| connection.is_usable());
                Arc::clone(open.insert(
                    usable.map_or_else(|| Connection::open(endpoint, stop).map(Arc::new), Ok)?,
                ))
            };
        let output = connection.call(tool, arguments, stop);
        if let Some(mut open) = server.connection.try_lock() {
            open.take_if(|connection| !connection.is_usable());
        }
        Ok((output, connection))
    }

    pub fn close(&self) {
        self.0.lock().clear();
    }

    fn server(&self, endpoint: &Endpoint) -> Arc<Server> {
        let mut servers = self.0.lock();
        let known = servers
            .iter()
            .find(|it| it.name == endpoint.name && it.sandbox.as_ref() == endpoint.sandbox);
        known.cloned().unwrap_or_else(|| {
            let (name, sandbox) = (endpoint.name.to_owned(), endpoint.sandbox.cloned());
            Arc::clone(servers.push_mut(Arc::new(Server {
                name,
                sandbox,
                connection: Mutex::default(),
            })))
        })
    }
}
