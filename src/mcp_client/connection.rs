//! A connection to one MCP server, from its handshake to its end.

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
    CallToolRequestParams, ClientCapabilities, ClientConfig, Implementation,
    PaginatedRequestParams, ProtocolVersion,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService, ServiceError,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use serde_json::Value;
use tokio::net::unix::pipe;

use super::endpoint::{Endpoint, McpTransport};
use super::{Login, failure, remote_tool};
use crate::domain::{Object, RemoteTool};
use crate::error::{Context, Error, Result};
use crate::process::{Launch, Service};
use crate::stop::{POLL_INTERVAL, Stop};
use crate::{http_client, limits, runtime};

/// How long a last message gets to arrive, such as a notice of cancellation or the end of a session.
const LAST_MESSAGE_WAIT: Duration = Duration::from_millis(500);

type RmcpClient = RunningService<RoleClient, ClientConfig>;
type Handshake = Result<RmcpClient, Box<ClientInitializeError>>;

/// An open session with a server. Threads can share it, and their requests go side by side.
pub struct McpConnection {
    server: String,
    client: RmcpClient,
    program: Option<ServerProcess>,
    /// A call was given up, and the server may still be busy with it.
    is_abandoned: AtomicBool,
    /// The sign-in's access token, if one is sent.
    token: Option<String>,
    /// The server has stopped taking that token.
    is_refused: AtomicBool,
}

/// A server that we started. The pipes are declared first, so that they close before the process is ended.
struct ServerProcess {
    input: ChildStdin,
    output: ChildStdout,
    service: Mutex<Service>,
}

impl McpConnection {
    /// Opens with `initialize`, and turns to `server/discover` if that is refused. The other order would
    /// mean waiting out every old server that ignores a method which it does not know.
    pub fn open(endpoint: &Endpoint, stop: &Stop) -> Result<Self> {
        let named = |error| about(endpoint.name, error);
        let (client, program, token) = match &endpoint.transport {
            McpTransport::Program(launch) => {
                let (client, program) = open_program(launch, stop).map_err(named)?;
                (client, Some(program), None)
            }
            McpTransport::Web {
                url,
                headers,
                login,
            } => {
                let (client, token) =
                    open_signed_in(url, headers, login.as_ref(), stop).map_err(named)?;
                (client, None, token)
            }
        };
        let connection = Self {
            server: endpoint.name.into(),
            client,
            program,
            is_abandoned: false.into(),
            token,
            is_refused: false.into(),
        };
        let is_stateless = connection
            .client
            .peer_info()
            .is_some_and(|info| !info.protocol_version.has_initialize());
        if is_stateless && connection.program.is_none() {
            // rmcp learns from the list of tools which arguments must also travel as headers.
            connection.tools(stop)?;
        }
        Ok(connection)
    }

    /// Whether the server refused the token. That call did not run, and a new connection would refresh the sign-in.
    pub(super) fn is_refused(&self) -> bool {
        self.is_refused.load(Ordering::Relaxed)
    }

    pub(super) fn is_usable(&self) -> bool {
        !self.is_abandoned.load(Ordering::Relaxed)
            && !self.is_refused()
            && !self.client.is_transport_closed()
            && self
                .program
                .as_ref()
                .is_none_or(|program| program.service.lock().exit().is_none())
    }

    /// The server's tools, from every page of its list. A cursor that it has given before ends the list.
    pub fn tools(&self, stop: &Stop) -> Result<Vec<RemoteTool>> {
        let mut tools = Vec::new();
        let mut names = HashSet::new();
        let mut cursors = HashSet::new();
        let mut cursor = None;
        let is_local = self.program.is_some();
        while cursors.len() < limits::MCP_LIST_PAGES {
            let may_be_end = cursor.as_deref() == Some("");
            let request = PaginatedRequestParams::default().with_cursor(cursor);
            let page = self.ask(stop, async |client| {
                match client.list_tools(Some(request)).await {
                    // An empty cursor is a cursor, but some servers mean by it that the list has ended.
                    Err(ServiceError::McpError(_)) if may_be_end => Ok(Default::default()),
                    page => page,
                }
            })?;
            let unseen = page
                .tools
                .into_iter()
                .filter(|tool| names.insert(tool.name.clone()));
            tools.extend(unseen.map(|tool| remote_tool::describe(tool, is_local)));
            cursor = page.next_cursor.filter(|next| cursors.insert(next.clone()));
            if cursor.is_none() {
                return Ok(tools);
            }
        }
        let endless = format!(
            "its list of tools is longer than the limit of {} pages",
            limits::MCP_LIST_PAGES
        );
        Err(about(&self.server, Error::failed(endless)))
    }

    pub(super) fn call(&self, tool: &str, arguments: &Object, stop: &Stop) -> Result<Value> {
        let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.clone());
        let result = self.ask(stop, async |client| client.call_tool(request).await);
        match result.and_then(remote_tool::output) {
            Ok(output) if self.token.is_some() => Ok(self
                .without_token(&output.to_string())
                .parse()
                .unwrap_or_default()),
            Ok(output) => Ok(output),
            Err(error) => Err(Error {
                message: self.without_token(&error.message),
                ..error
            }),
        }
    }

    /// Hides the access token, which `Mask` does not know because it is no named secret.
    fn without_token(&self, text: &str) -> String {
        match &self.token {
            Some(token) if token.len() >= limits::SHORTEST_TOKEN => {
                text.replace(token, "[secret:MCP_LOGIN]")
            }
            _ => text.to_owned(),
        }
    }

    fn ask<T>(
        &self,
        stop: &Stop,
        request: impl AsyncFnOnce(&RmcpClient) -> Result<T, ServiceError>,
    ) -> Result<T> {
        let service = self.program.as_ref().map(|program| &program.service);
        let answer = runtime::block_on(stop, unless_exited(service, request(&self.client)));
        let cause = match answer {
            Ok(Some(Ok(answer))) => return Ok(answer),
            Ok(Some(Err(cause))) => cause,
            Ok(None) => ServiceError::TransportClosed,
            Err(stopped) => {
                self.is_abandoned.store(true, Ordering::Relaxed);
                return Err(stopped);
            }
        };
        if self.token.is_some() && cause.is_authorization_required() {
            self.is_refused.store(true, Ordering::Relaxed);
        }
        let error = failure::of_request(&cause, service.map(Mutex::lock).as_deref_mut());
        Err(about(&self.server, error))
    }
}

impl Drop for McpConnection {
    fn drop(&mut self) {
        if *self.is_abandoned.get_mut() {
            // Dropping the call queued a notice of cancellation, which closing at once would discard.
            std::thread::sleep(2 * POLL_INTERVAL);
        }
        let _ = runtime::block_on(
            &Stop::default(),
            self.client.close_with_timeout(LAST_MESSAGE_WAIT),
        );
    }
}

fn about(server: &str, error: Error) -> Error {
    error.within(format!("the MCP server {server}"))
}

fn identity() -> ClientConfig {
    ClientConfig::new(
        ClientCapabilities::default(),
        Implementation::new("tools", env!("CARGO_PKG_VERSION")),
    )
    .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

fn discovery() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover {
        preferred_versions: vec![ProtocolVersion::LATEST],
    }
}

/// Waits for `work`, or gives `None` once the program has exited. Its pipes do not show that while a child of it
/// holds them open.
async fn unless_exited<T>(
    service: Option<&Mutex<Service>>,
    work: impl Future<Output = T>,
) -> Option<T> {
    let Some(service) = service else {
        return Some(work.await);
    };
    let exited = async {
        while service.lock().exit().is_none() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        // Its last answer may still be in the pipe.
        tokio::time::sleep(LAST_MESSAGE_WAIT).await;
    };
    tokio::select! {
        outcome = work => Some(outcome),
        () = exited => None,
    }
}

fn open_program(launch: &Launch, stop: &Stop) -> Result<(RmcpClient, ServerProcess)> {
    let mut program = ServerProcess::start(launch)?;
    let refusal = match program.shake_hands(ClientLifecycleMode::Initialize, stop)? {
        Ok(client) => return Ok((client, program)),
        Err(error) if matches!(*error, ClientInitializeError::JsonRpcError(_)) => error,
        Err(error) => {
            return Err(failure::of_handshake(
                &error,
                Some(program.service.get_mut()),
            ));
        }
    };
    if let Ok(client) = program.shake_hands(discovery(), stop)? {
        return Ok((client, program));
    }
    // Some servers give up on a client whose first request they refused.
    drop(program);
    let mut program = ServerProcess::start(launch)?;
    match program.shake_hands(discovery(), stop)? {
        Ok(client) => Ok((client, program)),
        Err(_) => Err(failure::of_handshake(&refusal, None)),
    }
}

impl ServerProcess {
    fn start(launch: &Launch) -> Result<Self> {
        let (service, input, output) = Service::start(launch)?;
        Ok(Self {
            input,
            output,
            service: service.into(),
        })
    }

    /// rmcp closes the pipes of a handshake that fails, so it gets copies, and another handshake can follow.
    fn shake_hands(&mut self, lifecycle: ClientLifecycleMode, stop: &Stop) -> Result<Handshake> {
        let _entered = runtime::get()?.enter();
        let copy = |end: BorrowedFd| end.try_clone_to_owned();
        let opening = || "cannot open its pipes".to_owned();
        let output = copy(self.output.as_fd())
            .and_then(pipe::Receiver::from_owned_fd)
            .context(opening)?;
        let input = copy(self.input.as_fd())
            .and_then(pipe::Sender::from_owned_fd)
            .context(opening)?;
        let transport =
            AsyncRwTransport::new(output, input).with_max_line_length(limits::VALUE_BYTES);
        let handshake = identity().serve_with_lifecycle(transport, lifecycle);
        match runtime::block_on(stop, unless_exited(Some(&self.service), handshake)) {
            Ok(Some(outcome)) => Ok(outcome.map_err(Box::new)),
            Ok(None) => {
                let closed = ClientInitializeError::ConnectionClosed(String::new());
                Ok(Err(Box::new(closed)))
            }
            Err(stopped) => Err(failure::with_last_words(stopped, self.service.get_mut())),
        }
    }
}

/// Opens a session over HTTP, and also gives the access token that it sends. A refused token is refreshed, once.
fn open_signed_in(
    url: &Url,
    headers: &HashMap<HeaderName, HeaderValue>,
    login: Option<&Login>,
    stop: &Stop,
) -> Result<(RmcpClient, Option<String>)> {
    let mut refused: Option<String> = None;
    loop {
        let token = match login {
            Some(login) => login.access_token(url, refused.as_deref(), stop)?,
            None => None,
        };
        let refusal = match open_web(url, headers, token.as_deref(), stop)? {
            Ok(client) => return Ok((client, token)),
            Err(refusal) => refusal,
        };
        let login = match login {
            Some(login) if refusal.is_authorization_required() => login,
            _ => return Err(failure::of_handshake(&refusal, None)),
        };
        if token.is_none() {
            return Err(failure::not_signed_in(login));
        }
        if refused.is_some() {
            return Err(login.expired());
        }
        refused = token;
    }
}

fn open_web(
    url: &Url,
    headers: &HashMap<HeaderName, HeaderValue>,
    token: Option<&str>,
    stop: &Stop,
) -> Result<Handshake> {
    // Many servers send /mcp on to /mcp/. Another host must not be given the headers.
    let origin = url.origin();
    let within_origin = redirect::Policy::custom(move |hop| {
        let is_near = hop.url().origin() == origin && hop.previous().len() <= limits::REDIRECTS;
        if is_near { hop.follow() } else { hop.stop() }
    });
    let http = http_client::builder(url)
        .redirect(within_origin)
        .build()
        .context(|| "cannot set up HTTP".into())?;
    let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.clone())
        .max_sse_event_size(limits::VALUE_BYTES)
        .max_json_response_size(limits::VALUE_BYTES);
    config.auth_header = token.map(str::to_owned);

    let shake_hands = |lifecycle| -> Result<Handshake> {
        runtime::block_on(stop, async {
            let transport =
                StreamableHttpClientTransport::with_client(http.clone(), config.clone());
            identity()
                .serve_with_lifecycle(transport, lifecycle)
                .await
                .map_err(Box::new)
        })
    };
    Ok(match shake_hands(ClientLifecycleMode::Initialize)? {
        Err(refusal) if !refusal.is_authorization_required() => {
            shake_hands(discovery())?.map_err(|_| refusal)
        }
        outcome => outcome,
    })
}
