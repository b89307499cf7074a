//! A scripted model service on loopback that refuses what the real ones refuse.
//!
//! ```ignore
//! for api in Api::BOTH {
//!     let model = FakeModel::start(api, [Say::call("greet", json!({"name": "Ada"})), Say::text("Done.")]);
//!     // Write `model.settings()` to tools.yaml, run an agent, then:
//!     assert_eq!(model.requests()[1].results()[0].content, "Hello, Ada\n");
//! }
//! ```
//!
//! Dropping a `FakeModel` fails the test if a request broke the API's rules or came after the script's end.

mod rules;
mod say;
mod seen;
mod stream;
mod translate;

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

pub use say::Say;
pub use seen::Seen;
use serde_json::json;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Api {
    OpenAi,
    Anthropic,
    Responses,
    Ollama,
}

impl Api {
    pub const BOTH: [Self; 2] = [Self::OpenAi, Self::Anthropic];
    pub const ALL: [Self; 4] = [Self::OpenAi, Self::Anthropic, Self::Responses, Self::Ollama];

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenAi => "openai",
            Self::Anthropic => "anthropic",
            Self::Responses => "openai-responses",
            Self::Ollama => "ollama",
        }
    }

    /// OpenAI's base URL includes the version, and Anthropic's does not.
    pub fn base_url(self, port: u16) -> String {
        format!(
            "http://127.0.0.1:{port}{}",
            if self == Self::Anthropic { "" } else { "/v1" }
        )
    }
}

pub struct FakeModel {
    api: Api,
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: VecDeque<Say>,
    requests: Vec<Seen>,
    violations: Vec<String>,
    closed: bool,
}

impl FakeModel {
    pub fn start(api: Api, script: impl IntoIterator<Item = Say>) -> Self {
        Self::start_behind(api, script, |stream| stream)
    }

    /// `wrap` puts a layer such as TLS round each connection.
    pub fn start_behind<S: Read + Write + Send + 'static>(
        api: Api,
        script: impl IntoIterator<Item = Say>,
        wrap: impl Fn(TcpStream) -> S + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(Mutex::new(State {
            script: script.into_iter().collect(),
            ..State::default()
        }));
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .take_while(|_| !shared.lock().unwrap().closed)
            {
                drop(stream.set_nodelay(true));
                let state = Arc::clone(&shared);
                let stream = wrap(stream);
                thread::spawn(move || serve(api, stream, &state));
            }
        });
        Self { api, port, state }
    }

    /// Adds replies to the end of the script.
    pub fn then(&self, script: impl IntoIterator<Item = Say>) {
        self.state.lock().unwrap().script.extend(script);
    }

    pub fn base_url(&self) -> String {
        self.api.base_url(self.port)
    }

    /// Lines for `tools.yaml` that choose this model, as `fake/tiny`.
    pub fn settings(&self) -> String {
        let api = self.api.name();
        let url = self.base_url();
        format!("model: fake/tiny\nproviders:\n  fake: {{api: {api}, base_url: \"{url}\"}}\n")
    }

    /// The well-formed requests so far, oldest first.
    pub fn requests(&self) -> Vec<Seen> {
        self.state.lock().unwrap().requests.clone()
    }

    pub fn last_request(&self) -> Seen {
        self.requests().pop().expect("the model was never called")
    }

    /// Why the service would refuse this body, if it would.
    pub fn objection(api: Api, body: &serde_json::Value) -> Option<String> {
        rules::check_body(api, &translate::request(api, body)).err()
    }
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        let violations = {
            let mut state = self.state.lock().unwrap();
            state.closed = true;
            std::mem::take(&mut state.violations)
        };
        // A connection wakes the accepting thread, so that it sees `closed`.
        drop(TcpStream::connect(("127.0.0.1", self.port)));
        if thread::panicking() {
            violations
                .iter()
                .for_each(|violation| eprintln!("the fake model refused: {violation}"));
        } else {
            assert!(
                violations.is_empty(),
                "the fake model refused: {violations:#?}"
            );
        }
    }
}

fn serve(api: Api, stream: impl Read + Write, state: &Mutex<State>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    while let Some(request) = read_request(api, &mut reader)? {
        let wants_stream = request.body["stream"] == true;
        let (say, number) = next_line(request, &mut state.lock().unwrap());
        let Some((status, headers, body)) = say.perform(api, number) else {
            if !say.hangs_up() {
                io::copy(&mut reader, &mut io::sink())?;
            }
            return Ok(());
        };
        let writer = reader.get_mut();
        if wants_stream && let Some(manner) = say.streaming() {
            stream::write(writer, api, &body, manner)?;
        } else {
            let length = body.len();
            let response = format!(
                "HTTP/1.1 {status} Fake\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
            );
            writer.write_all(response.as_bytes())?;
        }
        writer.flush()?;
    }
    Ok(())
}

fn next_line(request: Seen, state: &mut State) -> (Say, usize) {
    let line = rules::check(&request).and_then(|()| {
        state.requests.push(request);
        state
            .script
            .pop_front()
            .ok_or_else(|| "a request came after the end of the script".to_owned())
    });
    let say = line.unwrap_or_else(|violation| {
        state.violations.push(violation.clone());
        Say::error(400, &violation)
    });
    (say, state.requests.len())
}

fn read_request(api: Api, reader: &mut impl BufRead) -> io::Result<Option<Seen>> {
    let mut head = reader
        .by_ref()
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty());
    let Some(request_line) = head.next() else {
        return Ok(None);
    };
    let headers = head
        .filter_map(|line| {
            line.split_once(':')
                .map(|(name, value)| (name.to_lowercase(), value.trim().to_owned()))
        })
        .collect();
    let mut request = Seen {
        api,
        request_line,
        headers,
        body: json!(null),
        plain: json!(null),
        at: Instant::now(),
    };
    let mut body = vec![
        0;
        request
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap())
    ];
    reader.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    request.plain = translate::request(api, &request.body);
    Ok(Some(request))
}
