//! Every offered tool as an MCP tool, and the cards as resources.

mod call;
mod cards;
mod client;
mod confirm;
mod describe;
mod fit;
mod http;
mod parked;
mod shape;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse, ServerCapabilities,
    ServerConfig, SubscriptionFilter,
};
use rmcp::service::{
    NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext,
};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::watch;

pub use http::router;

use super::{OfferedTools, WorkspaceHost};
use crate::error::{Error, Result};
use crate::runtime;
use client::McpCaller;

const INSTRUCTIONS: &str = "These are the user's own tools, and every call is recorded. A call that needs \
    approval does not run until the user approves it: tell them how, and do not call it again.";

/// What the owner lets any client of this server do.
pub struct McpOptions {
    pub offer: OfferedTools,
    /// A client may ask its human to confirm a call.
    pub elicits: bool,
    /// The bytes beyond which a result is cut.
    pub max_result: usize,
}

/// The MCP server of one client's session.
pub struct Server {
    host: Arc<WorkspaceHost>,
    mcp_options: Arc<McpOptions>,
    /// Dropped with the client's session, which ends the task that announces changes to it.
    session: watch::Sender<()>,
}

/// Serves one client on standard input and output, until it leaves or the host stops.
pub fn serve_stdio(host: &Arc<WorkspaceHost>, mcp_options: McpOptions) -> Result<()> {
    let serve = async {
        let server = Server::new(Arc::clone(host), Arc::new(mcp_options));
        match server.serve(rmcp::transport::io::stdio_pipes()).await {
            Ok(service) => match service.waiting().await {
                Ok(_) => Ok(()),
                Err(cause) => Err(cause.to_string()),
            },
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(cause) => Err(cause.to_string()),
        }
    };
    runtime::get()?.block_on(async {
        let outcome = tokio::select! {
            outcome = serve => outcome,
            () = host.stopped() => Ok(()),
        };
        host.finish().await;
        outcome.map_err(|cause| Error::failed(format!("the MCP session broke off: {cause}")))
    })
}

impl Server {
    pub fn new(host: Arc<WorkspaceHost>, mcp_options: Arc<McpOptions>) -> Self {
        Self {
            host,
            mcp_options,
            session: watch::Sender::new(()),
        }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_tools()
                .enable_tool_list_changed()
                .enable_resources()
                .build(),
        )
        .with_server_info(Implementation::new("tools", env!("CARGO_PKG_VERSION")))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let client = McpCaller::of(&self.mcp_options, &context)?;
        let tools = self
            .host
            .ask(move |session| describe::all(session, &client))
            .await;
        tools
            .map(ListToolsResult::with_all_items)
            .map_err(shape::as_fault)
    }

    async fn list_resources(
        &self,
        request: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListResourcesResult, ErrorData> {
        let client = McpCaller::of(&self.mcp_options, &context)?;
        let cursor = request.and_then(|request| request.cursor);
        self.host
            .ask(move |session| cards::list(session, &client, cursor.as_deref()))
            .await
            .map_err(shape::as_fault)
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let client = McpCaller::of(&self.mcp_options, &context)?;
        let card = self
            .host
            .ask(move |session| cards::read(session, &client, &request.uri))
            .await;
        card.map(Into::into).map_err(shape::as_fault)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        call::call(self, request, &context).await
    }

    /// Protocols before 2026-07-28 are told of changes without asking.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut definitions_version = self.host.definitions_version.subscribe();
        let mut session = self.session.subscribe();
        tokio::spawn(async move {
            let announce = async {
                while definitions_version.changed().await.is_ok() {
                    // An HTTP client may have no stream open now, and open one later.
                    let _ = context.peer.notify_tool_list_changed().await;
                }
            };
            tokio::select! {
                () = announce => {}
                _ = session.changed() => {}
            }
        });
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut definitions_version = self.host.definitions_version.subscribe();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                // The sink refuses what the client did not subscribe to.
                Ok(()) = definitions_version.changed() => {
                    let _ = context.sink().notify_tool_list_changed().await;
                }
            }
        }
    }
}
