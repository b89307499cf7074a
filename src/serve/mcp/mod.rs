//! Every offered tool as an MCP tool.

mod call;
mod describe;
mod http;
mod offer;
mod shape;

use std::sync::Arc;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, ServerInitializeError, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::watch;

pub use http::router;
pub use offer::Offer;

use super::Host;
use crate::error::{Error, Result};
use crate::runtime;
use shape::Dialect;

const INSTRUCTIONS: &str = "These are the user's own tools, and every call is recorded. A call that needs \
    approval does not run until the user approves it: tell them how, and do not call it again.";

/// One client's view of a host.
pub struct Server {
    host: Arc<Host>,
    offer: Arc<Offer>,
    /// Dropped with the client's session, which ends the task that announces changes to it.
    session: watch::Sender<()>,
}

/// Serves one client on standard input and output, until it leaves or the host stops.
pub fn serve_stdio(host: &Arc<Host>, offer: Offer) -> Result<()> {
    let serve = async {
        let server = Server::new(Arc::clone(host), Arc::new(offer));
        match server.serve(rmcp::transport::io::stdio_pipes()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(|cause| cause.to_string()),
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
    pub fn new(host: Arc<Host>, offer: Arc<Offer>) -> Self {
        Self { host, offer, session: watch::Sender::new(()) }
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build())
            .with_server_info(Implementation::new("tools", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (offer, dialect) = (Arc::clone(&self.offer), Dialect::of(&context));
        let tools = self.host.ask(move |session| describe::all(session, &offer, dialect)).await;
        tools
            .map(ListToolsResult::with_all_items)
            .map_err(|error| ErrorData::internal_error(shape::in_words(&error), None))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        call::call(self, request, context).await.map(Into::into)
    }

    /// Protocols before 2026-07-28 are told of changes without asking.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (mut edition, mut session) = (self.host.edition.subscribe(), self.session.subscribe());
        tokio::spawn(async move {
            let announce = async {
                while edition.changed().await.is_ok() {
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

    fn accepted_subscription_filter(&self, requested: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut edition = self.host.edition.subscribe();
        loop {
            tokio::select! {
                () = context.cancelled() => return Ok(()),
                // The sink refuses what the client did not subscribe to.
                Ok(()) = edition.changed() => drop(context.sink().notify_tool_list_changed().await),
            }
        }
    }
}
