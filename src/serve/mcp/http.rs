//! MCP over streamable HTTP, at `/mcp`.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::routing::any;
use futures_util::StreamExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use super::{McpOptions, Server};
use crate::limits;
use crate::serve::host::{CancelOnDrop, WorkspaceHost};

pub fn router(host: Arc<WorkspaceHost>, mcp_options: McpOptions) -> Router {
    // `access` has checked Host and Origin, by the same rule as for every other route.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(limits::INPUT_BYTES);
    let stop = host.stop.clone();
    let mcp_options = Arc::new(mcp_options);
    let new_server = move || Ok(Server::new(Arc::clone(&host), Arc::clone(&mcp_options)));
    let service =
        StreamableHttpService::new(new_server, Arc::new(LocalSessionManager::default()), config);

    // A session outlives its connections, but a call must not: the response holds the call's stop.
    let handle = move |mut request: Request| async move {
        let connection = CancelOnDrop(stop.child());
        request.extensions_mut().insert(connection.0.clone());
        service.handle(request).await.map(|body| {
            Body::from_stream(Body::new(body).into_data_stream().inspect(move |_| {
                let _held = &connection;
            }))
        })
    };
    Router::new().route("/mcp", any(handle))
}
