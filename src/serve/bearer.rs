//! What the holder of a token may do.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::http::{Method, header};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::StreamExt;

use super::view::Visibility;
use super::{OfferedTools, WorkspaceHost};
use crate::domain::{
    CallerProtocol, Kind, Name, RemoteCaller, Run, RunId, ScopedToken, TokenScope,
};
use crate::error::{Code, Error, Result};
use crate::store::Store;
use crate::workspace::{Catalog, Session, WhenBroken};

/// How soon a stream that is open notices that its token was revoked.
const RECHECK: Duration = Duration::from_secs(1);

/// Who is asking. Every request that passed the check of its token carries one.
#[derive(Debug, Clone)]
pub struct Bearer {
    /// Absent for the main token, and on standard input.
    token: Option<Arc<ScopedToken>>,
    /// The server's `--only` and `--max-risk`, which bind every token.
    servers_offer: OfferedTools,
    /// The server was started with `--allow-edit`.
    allows_edits: bool,
    /// The workspace's user started the server, for this client alone.
    pub is_on_stdio: bool,
}

impl Bearer {
    pub fn new(
        token: Option<ScopedToken>,
        servers_offer: &OfferedTools,
        allows_edits: bool,
    ) -> Self {
        Self {
            token: token.map(Arc::new),
            servers_offer: servers_offer.clone(),
            allows_edits,
            is_on_stdio: false,
        }
    }

    pub fn on_stdio(servers_offer: &OfferedTools) -> Self {
        Self {
            is_on_stdio: true,
            ..Self::new(None, servers_offer, true)
        }
    }

    pub fn visibility(&self) -> Result<Visibility> {
        Ok(Visibility {
            offer: self.limits()?,
            token_id: self.id().cloned(),
            servers_only: self.servers_only(),
        })
    }

    /// The server's `--only`, which binds the `ops` tools as it binds the API. On standard input there is no API, so
    /// there they tell of every tool.
    pub fn servers_only(&self) -> Vec<String> {
        if self.is_on_stdio {
            Vec::new()
        } else {
            self.servers_offer.patterns()
        }
    }

    pub fn may(&self, scope: TokenScope) -> bool {
        self.token()
            .is_none_or(|token| token.scopes.contains(&scope))
    }

    /// The tools that the caller may run.
    pub fn offer(&self) -> Result<OfferedTools> {
        if self.may(TokenScope::Run) {
            self.limits()
        } else {
            Ok(OfferedTools::nothing())
        }
    }

    /// Whether the caller's limits allow deciding `call`. To approve a call is to run it, so the limits for running
    /// apply. They are checked against the root, which goes on afterwards.
    pub fn may_decide(&self, session: &Session, call: &Run) -> Result<bool> {
        let limits = self.limits()?;
        if limits.allows_everything() {
            return Ok(true);
        }
        let Some(root) = session.store.run(call.cid)? else {
            return Ok(false);
        };
        Ok(Catalog::load(session, &root.tool_name, WhenBroken::Refuse)
            .is_ok_and(|catalog| limits.allows(&catalog)))
    }

    /// Why the caller may not approve the writing of a definition in this call's tree, if they may not. Whoever can
    /// do that can run anything.
    pub fn why_no_writing(&self, store: &Store, call: &Run) -> Result<Option<&'static str>> {
        if !self.allows_edits {
            return Ok(Some("this server was not started with --allow-edit"));
        }
        if self.token.is_some() && self.own_run(store, &call.cid.to_string())?.is_some() {
            return Ok(Some("this token started it"));
        }
        Ok(None)
    }

    pub fn servers_offer(&self) -> &OfferedTools {
        &self.servers_offer
    }

    /// Whether the token's scope or the server's flags keep the caller from anything.
    pub fn is_limited(&self) -> bool {
        self.token.is_some() || !self.servers_offer.allows_everything()
    }

    /// The tools that both the token and the server allow, whatever the token's scopes.
    pub fn limits(&self) -> Result<OfferedTools> {
        let own = match self.token() {
            Some(token) => OfferedTools::new(&token.only, token.max_risk)?,
            None => OfferedTools::default(),
        };
        Ok(own.within(&self.servers_offer))
    }

    pub fn caller(&self, via: CallerProtocol, client: Option<String>) -> RemoteCaller {
        RemoteCaller {
            via,
            token: self.name().cloned(),
            token_id: self.id().cloned(),
            client,
        }
    }

    /// Who is recorded as having made a decision. `None` stands for the user who runs the server.
    pub fn decider(&self) -> Option<String> {
        self.name().map(|name| format!("token {name}"))
    }

    /// The run with this whole id, if this token started it.
    pub fn own_run(&self, store: &Store, id: &str) -> Result<Option<Run>> {
        let run_id = match id.parse::<RunId>() {
            Ok(run_id) if run_id.to_string() == id => run_id,
            _ => return Ok(None),
        };
        let is_own = |run: &Run| {
            run.caller
                .as_ref()
                .is_some_and(|caller| caller.token_id.as_ref() == self.id())
        };
        Ok(store.run(run_id)?.filter(is_own))
    }

    pub fn refusal(&self, what: &str) -> Error {
        match self.name() {
            Some(name) => Error::denied(format!("the token {name} may not {what}"))
                .hint("`tools token list` shows what it may do"),
            None => Error::denied(format!("this server may not {what}"))
                .hint("it was started with --only or --max-risk"),
        }
    }

    /// Hides the error of a broken definition from a token without the scope `read`, because it quotes the file.
    pub fn without_source(&self, error: Error, tool: &Name) -> Error {
        if error.code != Code::BrokenDefinition || self.may(TokenScope::Read) {
            return error;
        }
        Error::broken(format!(
            "{tool} cannot run, because a definition has an error"
        ))
        .hint("`tools validate` in the workspace says where")
    }

    pub fn token(&self) -> Option<&ScopedToken> {
        self.token.as_deref()
    }

    fn id(&self) -> Option<&String> {
        self.token().map(|token| &token.id)
    }

    fn name(&self) -> Option<&Name> {
        self.token().map(|token| &token.name)
    }

    /// Fails unless the caller may use this route. One that is not named here, and is no `GET`, is only for the main
    /// token of a server that offers everything.
    async fn check(&self, host: &Arc<WorkspaceHost>, method: &Method, path: &str) -> Result<()> {
        use TokenScope::{Approve, Read, Run};
        if !self.is_limited() {
            return Ok(());
        }
        let is_main = self.token.is_none();
        let route = ["/api/daily/", "/api/"]
            .iter()
            .find_map(|start| path.strip_prefix(start));
        let parts: Vec<&str> = route.unwrap_or_default().split('/').collect();
        let reads = matches!(*method, Method::GET | Method::HEAD);
        let posts = method == Method::POST;
        let is_own = async |id: &str| -> Result<bool> {
            if !self.may(Run) {
                return Ok(false);
            }
            let bearer = self.clone();
            let id = id.to_owned();
            let run = host
                .ask(move |session| bearer.own_run(&session.store, &id))
                .await?;
            Ok(run.is_some())
        };
        let is_allowed = match parts[..] {
            // The MCP server checks each message against the token itself.
            _ if path == "/mcp" => true,
            _ if reads && self.may(Read) => self.check_visible(host, &parts).await?,
            ["triggers", _, "fire"] if posts && is_main => self.check_visible(host, &parts).await?,
            ["runs", _, "cancel" | "retry"] if posts && is_main => {
                self.check_visible(host, &parts).await?
            }
            ["approvals"] if reads => self.may(Approve),
            ["runs", _, "approve" | "deny"] if posts => self.may(Approve),
            ["tools", _, "run"] if posts => self.may(Run),
            ["runs", id] | ["runs", id, "logs"] if reads => is_own(id).await?,
            ["runs", id, "cancel" | "retry"] if posts => is_own(id).await?,
            _ => false,
        };
        if is_allowed {
            Ok(())
        } else {
            Err(self.refusal(&format!("{method} {path}")))
        }
    }

    /// Fails if the route is about a definition or a run that the caller may not see. Gives false for a route whose
    /// answer `--only` cannot narrow.
    async fn check_visible(&self, host: &Arc<WorkspaceHost>, parts: &[&str]) -> Result<bool> {
        let visibility = self.visibility()?;
        if visibility.is_unrestricted() {
            return Ok(true);
        }
        let (kind, name) = match *parts {
            // Each of these narrows its own answer.
            [
                "workspace" | "status" | "tools" | "graph" | "triggers" | "runs" | "approvals"
                | "cards" | "stats" | "stream",
            ]
            | ["tools", "templates"]
            | ["triggers", "events"]
            | ["runs", "days"]
            | ["cards", "unread"] => return Ok(true),
            ["tools", name, "times" | "calendar", ..] => {
                let name = Name::parse(name)?;
                host.ask(move |session| visibility.check_history(session, &name))
                    .await?;
                return Ok(true);
            }
            ["tools", name, ..] => (Some(Kind::Tool), name.to_owned()),
            ["triggers", name, ..] => (Some(Kind::Trigger), name.to_owned()),
            ["runs", id, ..] => (None, id.to_owned()),
            _ => return Ok(false),
        };
        host.ask(move |session| {
            let store = &session.store;
            match kind {
                Some(kind) => visibility.check_definition(session, kind, &Name::parse(&name)?)?,
                None => {
                    visibility.check_run(store, &name, store.find_run_or_latest(&name))?;
                }
            }
            Ok(true)
        })
        .await
    }
}

/// Serves a request whose token has been recognised. A stream of events ends when its token is revoked.
pub async fn serve(
    host: Arc<WorkspaceHost>,
    bearer: Bearer,
    mut request: Request,
    next: Next,
) -> Result<Response> {
    let method = request.method().clone();
    let uri = request.uri().clone();
    bearer.check(&host, &method, uri.path()).await?;
    request.extensions_mut().insert(bearer.clone());
    let response = next.run(request).await;

    let Some(token) = bearer.token else {
        return Ok(response);
    };
    if response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_none_or(|kind| kind != "text/event-stream")
    {
        return Ok(response);
    }
    Ok(response
        .map(|body| Body::from_stream(body.into_data_stream().take_until(revoked(host, token)))))
}

/// Returns once `token` has been revoked.
async fn revoked(host: Arc<WorkspaceHost>, token: Arc<ScopedToken>) {
    loop {
        tokio::time::sleep(RECHECK).await;
        if host
            .ask(|session| session.store.tokens())
            .await
            .is_ok_and(|tokens| !tokens.contains(&token))
        {
            return;
        }
    }
}
