//! The OAuth sign-in of the MCP specification: discovery, registration, the browser, and its return to loopback.

use std::net::Ipv4Addr;
use std::time::Duration;

use axum::Router;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::routing::get;
use reqwest::Url;
use reqwest::header::ACCEPT;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession, CredentialStore,
    InMemoryCredentialStore,
};
use tokio::net::TcpListener;
use tokio::sync::mpsc;

use super::endpoint::{Endpoint, McpTransport};
use super::login::StoredLogin;
use crate::error::{Context, Error, Result};
use crate::stop::Stop;
use crate::{http_client, runtime, text};

const CALLBACK: &str = "/callback";
const CHALLENGE_WAIT: Duration = Duration::from_secs(15);

#[derive(Default)]
pub struct SignIn {
    /// A client that the user has registered, for a service without dynamic registration.
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    /// When this is empty, the scopes that the server asks for are used.
    pub scopes: Vec<String>,
    /// The loopback port that the browser returns to. 0 takes any that is free.
    pub port: u16,
}

impl SignIn {
    /// `show` is given the address where the user consents.
    pub fn complete(self, endpoint: &Endpoint, show: impl FnOnce(&Url), stop: &Stop) -> Result<()> {
        let McpTransport::Web { url, login, .. } = &endpoint.transport else {
            return Err(Error::usage(format!(
                "the MCP server {} is a program, with no sign-in",
                endpoint.name
            ))
            .hint("give it what it needs through `env` and `secrets`"));
        };
        let Some(login) = login else {
            return Err(Error::usage(format!(
                "the MCP server {} has an Authorization header",
                endpoint.name
            ))
            .hint("remove that from its `headers` to sign in instead"));
        };
        let stored = runtime::block_on(stop, self.obtain(url, show))?
            .map_err(|error| error.within(format!("the MCP server {}", endpoint.name)))?;
        login.keep(&stored, stop)
    }

    async fn obtain(self, url: &Url, show: impl FnOnce(&Url)) -> Result<StoredLogin> {
        require_privacy(url)?;
        let listening = || format!("cannot listen on port {} for the browser", self.port);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port))
            .await
            .context(listening)?;
        let redirect = format!(
            "http://{}{CALLBACK}",
            listener.local_addr().context(listening)?
        );

        let store = InMemoryCredentialStore::new();
        let (session, client_secret) = self.begin(url, &redirect, &store).await.map_err(explain)?;
        let consent =
            Url::parse(session.get_authorization_url()).context(|| "its sign-in address".into())?;
        require_privacy(&consent)?;
        show(&consent);

        let query = await_browser(listener, value_in(consent.query(), "state")).await?;
        if let Some(error) = value_in(Some(&query), "error") {
            let why = value_in(Some(&query), "error_description").unwrap_or(error);
            return Err(Error::denied(format!("the sign-in was refused: {why}")));
        }
        session
            .handle_callback_url(&format!("{redirect}?{query}"))
            .await
            .map_err(explain)?;
        let credentials = store
            .load()
            .await
            .map_err(explain)?
            .ok_or_else(Error::own_fault)?;
        Ok(StoredLogin {
            address: text::digest(url.as_str()),
            client_secret,
            credentials,
        })
    }

    /// Finds the authorization server and registers a client. rmcp could register too, but it would not keep the
    /// client's secret.
    async fn begin(
        &self,
        url: &Url,
        redirect: &str,
        store: &InMemoryCredentialStore,
    ) -> Result<(AuthorizationSession, Option<String>), AuthError> {
        let mut manager = AuthorizationManager::new(url.clone()).await?;
        manager.set_credential_store(store.clone());
        let challenge = challenge_of(url).await;
        let metadata = manager
            .resolve_metadata_from_challenge(challenge.as_deref())
            .await?
            .metadata;
        manager.set_metadata(metadata);

        let scopes = if self.scopes.is_empty() {
            manager.select_initial_scopes(&[]).await
        } else {
            self.scopes.clone()
        };
        let (id, secret) = match &self.client_id {
            Some(id) => (id.clone(), self.client_secret.clone()),
            None => {
                let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
                let client = manager.register_client("tools", redirect, &scopes).await?;
                (client.client_id, client.client_secret)
            }
        };

        let mut request = AuthorizationRequest::new(redirect)
            .with_scopes(scopes)
            .with_preregistered_client(id);
        request.client_secret.clone_from(&secret);
        let session = AuthorizationSession::new(manager, request)
            .await
            .map_err(|(_, cause)| cause)?;
        Ok((session, secret))
    }
}

/// The `WWW-Authenticate` with which the server refuses a message. Some say only there where their sign-in is.
async fn challenge_of(url: &Url) -> Option<String> {
    let ping = serde_json::json!({"jsonrpc": "2.0", "id": 0, "method": "ping"});
    let request = http_client::shared(url)
        .ok()?
        .post(url.clone())
        .json(&ping)
        .header(ACCEPT, "application/json, text/event-stream");
    let response = request.timeout(CHALLENGE_WAIT).send().await.ok()?;
    if response.status() != StatusCode::UNAUTHORIZED {
        return None;
    }
    http_client::header_text(response.headers(), "www-authenticate").map(String::from)
}

fn require_privacy(url: &Url) -> Result<()> {
    if url.scheme() == "https" || (url.scheme() == "http" && http_client::is_loopback(url)) {
        return Ok(());
    }
    let place = format!("{}://{}", url.scheme(), url.host_str().unwrap_or_default());
    Err(Error::denied(format!(
        "a sign-in needs https, which {place} is not"
    )))
}

fn value_in(query: Option<&str>, name: &str) -> Option<String> {
    form_urlencoded::parse(query?.as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

/// Gives the query of the first request that has `state`. Any page can send others, which must not end the wait.
async fn await_browser(listener: TcpListener, state: Option<String>) -> Result<String> {
    let (sender, mut returns) = mpsc::unbounded_channel();
    let answer = move |RawQuery(query): RawQuery| async move {
        match query {
            Some(query) if value_in(Some(&query), "state") == state => {
                let _ = sender.send(query);
                (
                    StatusCode::OK,
                    "You can close this page, and go back to the terminal.\n",
                )
            }
            _ => (
                StatusCode::BAD_REQUEST,
                "This is not the sign-in that is awaited.\n",
            ),
        }
    };
    tokio::spawn(axum::serve(listener, Router::new().route(CALLBACK, get(answer))).into_future());
    returns.recv().await.ok_or_else(Error::own_fault)
}

fn explain(cause: AuthError) -> Error {
    let hint = match cause {
        AuthError::RegistrationFailed(_) => {
            "if it has a sign-in, register a client with the service, and give --client-id and --port"
        }
        _ => "check its `url` in tools.yaml, and that it offers an OAuth sign-in",
    };
    Error::failed(format!("cannot sign in: {cause}")).hint(hint)
}
