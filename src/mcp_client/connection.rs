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

use super::endpoint::{Endpoint, Route};
use super::{Login, failure, remote_tool};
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
    /// The sign-in's access token, if one is sent.
    token: Option<String>,
    /// The server has stopped taking that token.
    is_refused: AtomicBool,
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
            Route::Program(launch) => {
                open_program(launch, stop).map(|(client, it)| (client, Some(it), None))
            }
            Route::Web {
                url,
                headers,
                login,
            } => open_signed_in(url, headers, login.as_ref(), stop)
                .map(|(client, token)| (client, None, token)),
        };
        let (client, program, token) = opened.map_err(|error| about(endpoint.name, error))?;
        let (server, is_abandoned, is_refused) = (endpoint.name.into(), false.into(), false.into());
        let connection = Self {
            server,
            client,
            program,
            is_abandoned,
            token,
            is_refused,
        };
        let is_stateless = connection
            .client
            .peer_info()
            .is_some_and(|it| !it.protocol_version.has_initialize());
        if is_stateless && connection.program.is_none() {
            // The list says which arguments must also travel as headers.
            connection.tools(stop)?;
        }
        Ok(connection)
    }

    /// A new connection would refresh the sign-in, and the refused call did not run.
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

    /// Every page of the server's list, up to a cursor that it has given before.
    pub fn tools(&self, stop: &Stop) -> Result<Vec<RemoteTool>> {
        let (mut tools, mut names, mut cursors, mut cursor) =
            (Vec::new(), HashSet::new(), HashSet::new(), None);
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
        match self
            .ask(stop, async |client| client.call_tool(request).await)
            .and_then(remote_tool::output)
        {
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

    /// The mask knows only the secrets that have names.
    fn without_token(&self, text: &str) -> String {
        let token = self
            .token
            .as_ref()
            .filter(|token| token.len() >= limits::SHORTEST_TOKEN);
        token.map_or_else(
            || text.to_owned(),
            |token| text.replace(token, "[secret:MCP_LOGIN]"),
        )
    }

    fn ask<T>(
        &self,
        stop: &Stop,
        request: impl AsyncFnOnce(&Client) -> Result<T, ServiceError>,
    ) -> Result<T> {
        let service = self.program.as_ref().map(|program| &program.service);
        let answer = runtime::block_on(stop, unless_exited(service, request(&self.client)));
        let cause =
            match answer.inspect_err(|_| self.is_abandoned.store(true, Ordering::Relaxed))? {
                Some(Ok(answer)) => return Ok(answer),
                Some(Err(cause)) => cause,
                None => ServiceError::TransportClosed,
            };
        if self.token.is_some() && cause.is_authorization_required() {
            self.is_refused.store(true, Ordering::Relaxed);
        }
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

/// Gives `None` once the program has exited. Its pipes do not say so while a child of it holds them open.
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
    let mut program = Program::start(launch)?;
    match program.shake_hands(discovery(), stop)? {
        Ok(client) => Ok((client, program)),
        Err(_) => Err(failure::of_handshake(&refusal, None)),
    }
}

impl Program {
    fn start(launch: &Launch) -> Result<Self> {
        Service::start(launch).map(|(service, input, output)| Self {
            input,
            output,
            service: service.into(),
        })
    }

    /// rmcp closes the pipes of a handshake that fails, so it gets copies.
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
        let outcome = runtime::block_on(stop, unless_exited(Some(&self.service), handshake));
        let outcome =
            outcome.map_err(|stopped| failure::with_last_words(stopped, self.service.get_mut()))?;
        Ok(outcome
            .unwrap_or(Err(ClientInitializeError::ConnectionClosed(String::new())))
            .map_err(Box::new))
    }
}

/// Also gives the access token that it sends. One that is refused is refreshed, once.
fn open_signed_in(
    url: &Url,
    headers: &HashMap<HeaderName, HeaderValue>,
    login: Option<&Login>,
    stop: &Stop,
) -> Result<(Client, Option<String>)> {
    let mut refused: Option<String> = None;
    loop {
        let token = login
            .map(|login| login.access_token(url, refused.as_deref(), stop))
            .transpose()?
            .flatten();
        let refusal = match open_web(url, headers, token.as_deref(), stop)? {
            Ok(client) => return Ok((client, token)),
            Err(refusal) => refusal,
        };
        match login.filter(|_| refusal.is_authorization_required()) {
            None => return Err(failure::of_handshake(&refusal, None)),
            Some(login) if token.is_none() => return Err(failure::not_signed_in(login)),
            Some(login) if refused.is_some() => return Err(login.expired()),
            Some(_) => refused = token,
        }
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
    let http = http_client::builder(url).redirect(within_origin).build();
    let http = http.context(|| "cannot set up HTTP".into())?;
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
