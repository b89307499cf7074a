use std::cell::RefCell;

use serde_json::Value;

use super::{Connection, Endpoint};
use crate::domain::Object;
use crate::error::Result;
use crate::sandbox::Plan;
use crate::stop::Stop;

/// The servers of one tree of calls, each started at its first call. Calls share a server only if they
/// have the same sandbox.
#[derive(Default)]
pub struct Pool(RefCell<Vec<(Option<Plan>, Connection)>>);

impl Pool {
    pub fn call(&self, endpoint: &Endpoint, tool: &str, arguments: &Object, stop: &Stop) -> Result<Value> {
        let mut open = self.0.borrow_mut();
        open.retain_mut(|(_, connection)| connection.is_usable());
        let known = open.iter().position(|(sandbox, connection)| {
            connection.server() == endpoint.name && sandbox.as_ref() == endpoint.sandbox
        });
        let (sandbox, mut connection) = match known {
            Some(index) => open.swap_remove(index),
            None => (endpoint.sandbox.cloned(), Connection::open(endpoint, stop)?),
        };
        let output = connection.call(tool, arguments, stop);
        if connection.is_usable() {
            open.push((sandbox, connection));
        }
        output
    }

    pub fn close(&self) {
        self.0.borrow_mut().clear();
    }
}
