//! One server from its handshake to its end.

use std::collections::{HashMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{ChildStdin, ChildStdout};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::{HeaderName, HeaderValue};
use reqwest::{Url, redirect};
use rmcp::RoleClient;
use rmcp::model::{
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation, PaginatedRequestParams,
    ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::Value;
use tokio::net::unix::pipe;

use super::endpoint::{Endpoint, Route};
use super::{failure, remote_tool};
use crate::domain::{Object, RemoteTool};
use crate::error::{Context, Error, Result};
use crate::process::{Launch, Service};
use crate::stop::{POLL_INTERVAL, Stop};
use crate::{http_client, limits, runtime};

/// For a notice of cancellation, or the end of a session, to reach the server.
const FAREWELL: Duration = Duration::from_millis(500);

type Client = RunningService<RoleClient, ClientConfig>;
type Handshake = Result<Client, Box<ClientInitializeError>>;

/// Threads can share one: their requests go side by side.
pub struct Connection {
    server: String,
    client: Client,
    program: Option<Program>,
    /// A call was given up, and the server may still be busy with it.
    is_abandoned: AtomicBool,
}

/// The pipes come first, so that they close before the program is ended.
struct Program {
    input: ChildStdin,
    output: ChildStdout,
    service: Mutex<Service>,
}

impl Connection {
    /// Opens with `initialize`, and turns to `server/discover` if that is refused. The other order would
    /// mean waiting out every old server that ignores a method which it does not know.
    pub fn open(endpoint: &Endpoint, stop: &Stop) -> Result<Self> {
        let opened = match &endpoint.route {
            Route::Program(launch) => open_program(launch, stop).map(|(client, it)| (client, Some(it))),
            Route::Web { url, headers } => open_web(url, headers, stop).map(|client| (client, None)),
        };
        let (client, program) = opened.map_err(|error| about(endpoint.name, error))?;
        let connection = Self { server: endpoint.name.into(), client, program, is_abandoned: false.into() };
        let is_stateless =
            connection.client.peer_info().is_some_and(|it| !it.protocol_version.has_initialize());
        if is_stateless && connection.program.is_none() {
            // The list says which arguments must also travel as headers.
            connection.tools(stop)?;
        }
        Ok(connection)
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.is_abandoned.load(Ordering::Relaxed)
            && !self.client.is_transport_closed()
            && self.program.as_ref().is_none_or(|program| program.service.lock().exit().is_none())
    }

    /// Every page of the server's list, up to a cursor that it has given before.
    pub fn tools(&self, stop: &Stop) -> Result<Vec<RemoteTool>> {
        let (mut tools, mut names, mut cursors, mut cursor) =
            (Vec::new(), HashSet::new(), HashSet::new(), None);
        let is_local = self.program.is_some();
        while cursors.len() < limits::MCP_LIST_PAGES {
            let request = PaginatedRequestParams::default().with_cursor(cursor);
            let page = self.ask(stop, async |client| client.list_tools(Some(request)).await)?;
            let unseen = page.tools.into_iter().filter(|tool| names.insert(tool.name.clone()));
            tools.extend(unseen.map(|tool| remote_tool::describe(tool, is_local)));
            cursor = page.next_cursor.filter(|next| !next.is_empty() && cursors.insert(next.clone()));
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        let endless =
            format!("its list of tools is longer than the limit of {} pages", limits::MCP_LIST_PAGES);
        Err(about(&self.server, Error::failed(endless)))
    }

    pub(super) fn call(&self, tool: &str, arguments: &Object, stop: &Stop) -> Result<Value> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone());
        remote_tool::output(self.ask(stop, async |client| client.call_tool(request).await)?)
    }

    fn ask<T>(
        &self,
        stop: &Stop,
        request: impl AsyncFnOnce(&Client) -> Result<T, ServiceError>,
    ) -> Result<T> {
        let service = self.program.as_ref().map(|program| &program.service);
        let answer = runtime::block_on(stop, unless_exited(service, request(&self.client)));
        let cause = match answer.inspect_err(|_| self.is_abandoned.store(true, Ordering::Relaxed))? {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(cause)) => cause,
            None => ServiceError::TransportClosed,
        };
        let error = failure::of_request(&cause, service.map(Mutex::lock).as_deref_mut());
        Err(about(&self.server, error))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        if *self.is_abandoned.get_mut() {
            // Dropping the call queued a notice of cancellation, which closing at once would discard.
            std::thread::sleep(2 * POLL_INTERVAL);
        }
        let _ = runtime::block_on(&Stop::default(), self.client.close_with_timeout(FAREWELL));
    }
}

fn about(server: &str, error: Error) -> Error {
    error.within(format!("the MCP server {server}"))
}

fn identity() -> ClientConfig {
    ClientConfig::new(ClientCapabilities::default(), Implementation::new("tools", env!("CARGO_PKG_VERSION")))
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

fn discovery() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
}

/// Gives `None` once the program has exited. Its pipes do not say so while a child of it holds them open.
async fn unless_exited<T>(service: Option<&Mutex<Service>>, work: impl Future<Output = T>) -> Option<T> {
    let Some(service) = service else { return Some(work.await) };
    let exited = async {
        while service.lock().exit().is_none() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        // Its last answer may still be in the pipe.
        tokio::time::sleep(FAREWELL).await;
    };
    tokio::select! {
        outcome = work => Some(outcome),
        () = exited => None,
    }
}

fn open_program(launch: &Launch, stop: &Stop) -> Result<(Client, Program)> {
    let mut program = Program::start(launch)?;
    let refusal = match program.shake_hands(ClientLifecycleMode::Initialize, stop)? {
        Ok(client) => return Ok((client, program)),
        Err(error) if matches!(*error, ClientInitializeError::JsonRpcError(_)) => error,
        Err(error) => return Err(failure::of_handshake(&error, Some(program.service.get_mut()))),
    };
    if let Ok(client) = program.shake_hands(discovery(), stop)? {
        return Ok((client, program));
    }
    // Some servers give up on a client whose first request they refused.
    drop(program);
    let mut program = Program::start(launch)?;
    match program.shake_hands(discovery(), stop)? {
        Ok(client) => Ok((client, program)),
        Err(_) => Err(failure::of_handshake(&refusal, None)),
    }
}

impl Program {
    fn start(launch: &Launch) -> Result<Self> {
        Service::start(launch).map(|(service, input, output)| Self { input, output, service: service.into() })
    }

    /// rmcp closes the pipes of a handshake that fails, so it gets copies.
    fn shake_hands(&mut self, lifecycle: ClientLifecycleMode, stop: &Stop) -> Result<Handshake> {
        let _entered = runtime::get()?.enter();
        let copy = |end: BorrowedFd| end.try_clone_to_owned();
        let opening = || "cannot open its pipes".to_owned();
        let output = copy(self.output.as_fd()).and_then(pipe::Receiver::from_owned_fd).context(opening)?;
        let input = copy(self.input.as_fd()).and_then(pipe::Sender::from_owned_fd).context(opening)?;
        let transport = AsyncRwTransport::new(output, input).with_max_line_length(limits::VALUE_BYTES);
        let handshake = identity().serve_with_lifecycle(transport, lifecycle);
        let outcome = runtime::block_on(stop, unless_exited(Some(&self.service), handshake));
        let outcome = outcome.map_err(|stopped| failure::with_last_words(stopped, self.service.get_mut()))?;
        Ok(outcome.unwrap_or(Err(ClientInitializeError::ConnectionClosed(String::new()))).map_err(Box::new))
    }
}

fn open_web(url: &Url, headers: &HashMap<HeaderName, HeaderValue>, stop: &Stop) -> Result<Client> {
    // Many servers send /mcp on to /mcp/. Another host must not be given the headers.
    let origin = url.origin();
    let within_origin = redirect::Policy::custom(move |hop| {
        let is_near = hop.url().origin() == origin && hop.previous().len() <= limits::REDIRECTS;
        if is_near { hop.follow() } else { hop.stop() }
    });
    let http = http_client::builder(url).redirect(within_origin).build();
    let http = http.context(|| "cannot set up HTTP".into())?;
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.clone())
        .max_sse_event_size(limits::VALUE_BYTES)
        .max_json_response_size(limits::VALUE_BYTES);
    let shake_hands = |lifecycle| -> Result<Handshake> {
        runtime::block_on(stop, async {
            let transport = StreamableHttpClientTransport::with_client(http.clone(), config.clone());
            identity().serve_with_lifecycle(transport, lifecycle).await.map_err(Box::new)
        })
    };
    match shake_hands(ClientLifecycleMode::Initialize)? {
        Ok(client) => Ok(client),
        Err(refusal) if refusal.is_authorization_required() => Err(failure::of_handshake(&refusal, None)),
        Err(refusal) => shake_hands(discovery())?.map_err(|_| failure::of_handshake(&refusal, None)),
    }
}
