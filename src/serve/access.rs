//! Who may ask: the token, and the checks that keep other sites' pages away from this server.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::refusal::Refusal;
use super::token::SCOPED_PREFIX;
use super::{Bearer, OfferedTools, Token, WorkspaceHost, bearer};
use crate::error::{Error, Result};

/// The Content-Security-Policy. Trusted Types with no policy make the browser refuse any text that would be parsed as
/// markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Access {
    pub token: Token,
    /// Names that lead here besides `localhost`, such as a reverse proxy's.
    pub host_names: Vec<String>,
    pub offer: OfferedTools,
    pub allows_edits: bool,
}

impl Access {
    fn is_named(&self, authority: &Authority) -> bool {
        self.host_names
            .iter()
            .any(|name| name.eq_ignore_ascii_case(authority.host()))
    }

    /// Checks the `Host` and `Origin` headers. A stranger can point a DNS name at this machine, so only an IP
    /// address, `localhost` and the listed names are accepted.
    fn check(&self, headers: &HeaderMap) -> Result<()> {
        let written = |name| {
            headers
                .get(name)
                .map(|value| String::from_utf8_lossy(value.as_bytes()))
        };
        let host = written(header::HOST).unwrap_or_default();
        let is_ours = |authority: Authority| {
            authority.host().eq_ignore_ascii_case("localhost")
                || authority
                    .host()
                    .trim_matches(['[', ']'])
                    .parse::<IpAddr>()
                    .is_ok()
                || self.is_named(&authority)
        };
        if !host.parse().is_ok_and(is_ours) {
            return Err(
                Error::denied(format!("the Host `{host}` is not a name of this server"))
                    .hint("start it with --allow-host NAME to answer under another name"),
            );
        }

        let Some(origin) = written(header::ORIGIN) else {
            return Ok(());
        };
        let site = origin
            .strip_prefix("http://")
            .or(origin.strip_prefix("https://"))
            .unwrap_or_default();
        if site.eq_ignore_ascii_case(&host) || site.parse().is_ok_and(|site| self.is_named(&site)) {
            return Ok(());
        }
        Err(Error::denied(format!(
            "a page from the Origin `{origin}` may not use this server"
        )))
    }
}

/// Refuses requests from other sites, and adds the security headers to every response.
pub async fn check_site(
    State(access): State<Arc<Access>>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match access.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => Refusal::from(error).into_response(),
    };
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Serves a request only if it has the main token or a scoped one.
pub async fn require_token(
    State((access, host)): State<(Arc<Access>, Arc<WorkspaceHost>)>,
    request: Request,
    next: Next,
) -> Response {
    let offered = token_in_header(request.headers()).or_else(|| token_in_address(&request));
    let serve = async |token| {
        let bearer = Bearer::new(token, &access.offer, access.allows_edits);
        let response = bearer::serve(Arc::clone(&host), bearer, request, next).await;
        response.map_err(Refusal::from).into_response()
    };
    let message = match offered {
        Some(offered) if access.token.matches(&offered) => return serve(None).await,
        Some(offered) if offered.starts_with(SCOPED_PREFIX) => {
            match host
                .ask(move |session| session.store.token_with(&offered))
                .await
            {
                Ok(Some(token)) => return serve(Some(token)).await,
                Ok(None) => "the token is wrong, or was revoked",
                // The cause is left out: it may quote the settings, and the client is not authenticated yet.
                Err(_) => {
                    return Refusal::from(
                        Error::failed("the token cannot be checked").hint("run `tools doctor`"),
                    )
                    .into_response();
                }
            }
        }
        Some(_) => "the token is wrong",
        None => "a token is required",
    };
    let error =
        Error::denied(message).hint("send `Authorization: Bearer TOKEN`; `tools serve` prints it");
    (
        [(header::WWW_AUTHENTICATE, "Bearer")],
        Refusal::new(StatusCode::UNAUTHORIZED, error),
    )
        .into_response()
}

fn token_in_header(headers: &HeaderMap) -> Option<String> {
    let (scheme, token) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| token.trim().to_owned())
}

/// The `token` in the query. It counts only for webhook senders and MCP clients, some of which can be given nothing
/// but an address.
fn token_in_address(request: &Request) -> Option<String> {
    let path = request.uri().path();
    let is_webhook = request.method() == Method::POST
        && ["/api/events/", "/api/daily/events/"]
            .iter()
            .any(|start| path.starts_with(start));
    if !is_webhook && path != "/mcp" {
        return None;
    }
    let Query(mut query) = Query::<HashMap<String, String>>::try_from_uri(request.uri()).ok()?;
    query.remove("token")
}
