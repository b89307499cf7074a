//! The HTTP server: the page, the API and MCP behind one check of who is asking.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{get, post};
use axum::serve::ListenerExt;
use axum::{Router, middleware};

use super::mcp::{self, McpOptions};
use super::refusal::Refusal;
use super::{Access, WorkspaceHost, access, api, page};
use crate::error::{Context, Error, Result};
use crate::{limits, runtime};

/// How long clients get to read their last answers, once every run has ended.
const LAST_ANSWER_WAIT: Duration = Duration::from_secs(1);

pub struct HttpServer {
    pub host: Arc<WorkspaceHost>,
    pub access: Access,
    pub mcp_options: McpOptions,
}

pub fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).map_err(|cause| {
        Error::failed(format!("cannot listen on {address}: {cause}"))
            .hint("choose another port with --port; 0 takes any that is free")
    })
}

impl HttpServer {
    /// Returns once the host has been stopped and its runs have ended.
    pub fn serve(self, listener: TcpListener) -> Result<()> {
        let host = Arc::clone(&self.host);
        runtime::get()?.block_on(async {
            let listener = listener
                .set_nonblocking(true)
                .and_then(|()| tokio::net::TcpListener::from_std(listener))
                .context(|| "cannot listen".into())?
                .tap_io(|socket| {
                    let _ = socket.set_nodelay(true);
                });
            let stopping = Arc::clone(&host);
            let serving = axum::serve(listener, self.router())
                .with_graceful_shutdown(async move { stopping.stopped().await });
            let serving = tokio::spawn(serving.into_future());

            host.stopped().await;
            host.finish().await;
            let _ = tokio::time::timeout(LAST_ANSWER_WAIT, serving).await;
            Ok(())
        })
    }

    fn router(self) -> Router {
        let access = Arc::new(self.access);
        let api = api::router(Arc::clone(&self.host), access.allows_edits);
        let hooks = post(api::hooks::receive).with_state(Arc::clone(&self.host));
        let pings = get(api::pings::receive)
            .post(api::pings::receive)
            .with_state(Arc::clone(&self.host));
        Router::new()
            .nest("/api", api.clone())
            .nest("/api/daily", api)
            .route(
                "/metrics",
                get(api::status::metrics).with_state(Arc::clone(&self.host)),
            )
            .merge(mcp::router(Arc::clone(&self.host), self.mcp_options))
            .fallback(async |uri: Uri| {
                Refusal::from(Error::not_found(format!("there is no {}", uri.path())))
            })
            .method_not_allowed_fallback(async |method: Method| {
                Refusal::new(
                    StatusCode::METHOD_NOT_ALLOWED,
                    Error::usage(format!("this takes no {method}")),
                )
            })
            .layer(middleware::from_fn_with_state(
                (Arc::clone(&access), self.host),
                access::require_token,
            ))
            // The layer above does not cover the routes from here on, which need no token.
            .route("/hooks/{name}", hooks.clone())
            .route("/hooks/{name}/", hooks)
            .route("/ping/{*rest}", pings)
            .merge(page::router())
            .layer(DefaultBodyLimit::max(limits::INPUT_BYTES))
            .layer(middleware::from_fn_with_state(access, access::check_site))
    }
}
