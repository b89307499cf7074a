//! A bare MCP client for `tools mcp serve`, which shows every message as it is on the wire.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::{Value, json};

use super::{Running, Scratch};

pub struct McpSession {
    pub server: Running,
    messages: Receiver<String>,
    /// The notifications that arrived while a response was awaited.
    pub notifications: Vec<Value>,
    last_id: u64,
    /// This is sent with every request in the protocol that has no handshake.
    meta: Value,
}

impl McpSession {
    /// Starts a session with the `initialize` handshake.
    pub fn start(scratch: &Scratch, flags: &[&str]) -> Self {
        Self::start_as(scratch, flags, "test", json!({}))
    }

    pub fn start_as(scratch: &Scratch, flags: &[&str], name: &str, capabilities: Value) -> Self {
        let mut session = Self::spawn(scratch, flags, json!({}));
        let mut parameters = initialize_parameters();
        (parameters["clientInfo"]["name"], parameters["capabilities"]) =
            (name.into(), capabilities);
        session.request("initialize", parameters);
        session.send(json!({"method": "notifications/initialized"}));
        session
    }

    /// Starts a session in protocol 2026-07-28, which has no handshake.
    pub fn start_stateless(scratch: &Scratch) -> Self {
        let meta = json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": {},
        });
        Self::spawn(scratch, &[], meta)
    }

    fn spawn(scratch: &Scratch, flags: &[&str], meta: Value) -> Self {
        let mut server = Running::start_unread(
            scratch
                .command(&[&["mcp", "serve"], flags].concat())
                .stdin(Stdio::piped()),
        );
        let stdout = server.child().stdout.take().unwrap();
        server.drain();
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            BufReader::new(stdout)
                .lines()
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        Self {
            server,
            messages,
            notifications: Vec::new(),
            last_id: 0,
            meta,
        }
    }

    pub fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.send_line(&message.to_string());
    }

    pub fn send_line(&mut self, line: &str) {
        self.server
            .child()
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{line}\n").as_bytes())
            .unwrap();
    }

    /// Sends a request without waiting, and gives its id.
    pub fn begin(&mut self, method: &str, mut parameters: Value) -> u64 {
        self.last_id += 1;
        for (key, value) in self.meta.as_object().unwrap() {
            parameters["_meta"][key] = value.clone();
        }
        self.send(json!({"id": self.last_id, "method": method, "params": parameters}));
        self.last_id
    }

    /// The whole response, with its `result` or `error`.
    pub fn request(&mut self, method: &str, parameters: Value) -> Value {
        let id = self.begin(method, parameters);
        self.receive(|message| message["id"] == id)
    }

    #[track_caller]
    pub fn receive(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let line = self
                .messages
                .recv_timeout(Duration::from_secs(60))
                .expect("a message from the server");
            let message =
                serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
            if is_wanted(&message) {
                return message;
            }
            self.notifications.push(message);
        }
    }

    pub fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"]
            .as_array()
            .unwrap()
            .clone()
    }

    /// The result of a call that the protocol accepts.
    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        let response = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        response
            .get("result")
            .unwrap_or_else(|| panic!("no result: {response}"))
            .clone()
    }
}

pub fn initialize_parameters() -> Value {
    json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}})
}

pub fn text_of(result: &Value) -> &str {
    result["content"][0]["text"]
        .as_str()
        .unwrap_or_else(|| panic!("no text: {result}"))
}
