//! `tools serve` on a free port, and a bare HTTP client that sends exactly what it is given.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};

use super::mcp_session::initialize_parameters;
use super::{Running, Scratch};

pub struct Served {
    pub server: Running,
    /// What the server printed on starting.
    pub announced: Value,
    pub address: String,
    pub token: String,
}

/// A request that has been sent. Dropping it closes the connection.
pub struct Exchange(BufReader<TcpStream>);

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Served {
    pub fn start(scratch: &Scratch, flags: &[&str]) -> Self {
        Self::start_by(&mut scratch.command(&[&["--json", "serve", "--port", "0"], flags].concat()))
    }

    /// `command` must end in `tools --json serve`.
    pub fn start_by(command: &mut std::process::Command) -> Self {
        let mut server = Running::start_unread(command);
        let stdout = server.child().stdout.as_mut().unwrap();
        let Some(Ok(announced)) = serde_json::Deserializer::from_reader(stdout)
            .into_iter::<Value>()
            .next()
        else {
            panic!("{:#?}", server.wait());
        };
        server.drain();
        let address = announced["url"]
            .as_str()
            .unwrap_or_else(|| panic!("{announced}"))
            .replace("http://", "");
        Self {
            server,
            address,
            token: announced["token"].as_str().unwrap_or_default().to_owned(),
            announced,
        }
    }

    /// `line` is the method and the path. `headers` replace the usual ones, and an empty value removes one.
    pub fn begin(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Exchange {
        let bearer = format!("Bearer {}", self.token);
        let length = body.as_ref().len().to_string();
        let usual = [
            ("Host", self.address.as_str()),
            ("Authorization", &bearer),
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
            ("Content-Length", &length),
        ];
        let kept = usual
            .iter()
            .filter(|(name, _)| headers.iter().all(|(own, _)| own != name));
        let sent = kept.chain(headers).filter(|(_, value)| !value.is_empty());
        let head: String = sent
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket
            .set_read_timeout(Some(Duration::from_secs(60)))
            .unwrap();
        // In HTTP/1.0 a body ends with the connection. The server may answer before it has read everything.
        let _ = socket.write_all(
            &[
                format!("{line} HTTP/1.0\r\n{head}\r\n").as_bytes(),
                body.as_ref(),
            ]
            .concat(),
        );
        Exchange(BufReader::new(socket))
    }

    pub fn send(&self, line: &str, headers: &[(&str, &str)], body: impl AsRef<[u8]>) -> Response {
        self.begin(line, headers, body).response()
    }

    /// Sends a GET, expects 200, and gives the JSON.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.send(&format!("GET {path}"), &[], "").is(200)
    }

    pub fn post(&self, path: &str, body: Value) -> Response {
        self.send(&format!("POST {path}"), &[], body.to_string())
    }

    /// Opens a session at `/mcp`, and sends one request in it.
    pub fn begin_mcp(&self, method: &str, parameters: Value) -> Exchange {
        let message = |method, parameters| json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters});
        let opened = self.post("/mcp", message("initialize", initialize_parameters()));
        let session = [("Mcp-Session-Id", opened.header("mcp-session-id"))];
        self.send(
            "POST /mcp",
            &session,
            r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#,
        );
        self.begin(
            "POST /mcp",
            &session,
            message(method, parameters).to_string(),
        )
    }
}

impl Exchange {
    pub fn response(mut self) -> Response {
        let mut bytes = Vec::new();
        // A reset follows an early answer.
        let _ = self.0.read_to_end(&mut bytes);
        let text = String::from_utf8(bytes).unwrap();
        let (head, body) = text
            .split_once("\r\n\r\n")
            .unwrap_or_else(|| panic!("no response: {text}"));
        Response {
            status: head[9..12].parse().unwrap(),
            head: head.to_owned(),
            body: body.to_owned(),
        }
    }

    /// The response's status, or `None` when the server went away without answering.
    pub fn status(mut self) -> Option<u16> {
        let mut line = String::new();
        self.0.read_line(&mut line).ok()?;
        line.get(9..12)?.parse().ok()
    }

    /// The next server-sent event that has data, with its id.
    pub fn event(&mut self) -> (String, Value) {
        let mut id = String::new();
        let mut data = None;
        for line in self.0.by_ref().lines() {
            let line = line.unwrap();
            match line.split_once(": ") {
                Some(("id", value)) => id = value.to_owned(),
                Some(("data", value)) => data = serde_json::from_str(value).ok(),
                _ if line.is_empty() && data.is_some() => break,
                _ => {}
            }
        }
        (id, data.expect("an event before the end of the stream"))
    }
}

impl Response {
    /// Expects this status, and gives the JSON.
    #[track_caller]
    pub fn is(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:#?}");
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("not JSON: {self:#?}"))
    }

    #[track_caller]
    pub fn refuses(&self, status: u16, words: &str) -> Value {
        let body = self.is(status);
        assert!(
            body["error"]["message"]
                .as_str()
                .is_some_and(|message| message.contains(words)),
            "{body}"
        );
        body
    }

    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let value = self
            .head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        value.unwrap_or_else(|| panic!("no {name}: {self:#?}"))
    }
}
