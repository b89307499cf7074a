//! Who sent a message, and what they may have.

use axum::http::request::Parts;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use super::McpOptions;
use super::shape::{self, McpDialect};
use crate::domain::{CallerProtocol, RemoteCaller, Risk, TokenScope};
use crate::error::{Error, Result};
use crate::serve::view::{CardWriters, Visibility};
use crate::serve::{Bearer, OfferedTools};
use crate::store::Store;
use crate::text;

const LONGEST_NAME: usize = 60;

#[derive(Clone)]
pub struct McpCaller {
    pub bearer: Bearer,
    pub caller: RemoteCaller,
    pub dialect: McpDialect,
    /// What both the server and the token offer.
    pub offer: OfferedTools,
    /// Whether the client's user may be asked to confirm a call.
    pub can_confirm: bool,
    pub max_result: usize,
    servers_offer: OfferedTools,
    visibility: Visibility,
}

impl McpCaller {
    /// Identifies the sender of one message. A session would not do, since each request over HTTP brings its own
    /// token.
    pub fn of(
        mcp_options: &McpOptions,
        context: &RequestContext<RoleServer>,
    ) -> Result<Self, ErrorData> {
        Self::identify(mcp_options, context).map_err(shape::as_fault)
    }

    fn identify(mcp_options: &McpOptions, context: &RequestContext<RoleServer>) -> Result<Self> {
        let bearer = match context.extensions.get::<Parts>() {
            Some(request) => request
                .extensions
                .get::<Bearer>()
                .cloned()
                .ok_or_else(Error::own_fault)?,
            None => Bearer::on_stdio(&mcp_options.offer),
        };
        let name = context
            .client_info()
            .map(|info| text::shorten(&info.name.replace(char::is_control, " "), LONGEST_NAME));
        let elicitation = context
            .client_capabilities()
            .and_then(|able| able.elicitation);
        // A client that names no mode of elicitation supports forms.
        let shows_forms =
            elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none());
        Ok(Self {
            caller: bearer.caller(CallerProtocol::Mcp, name),
            dialect: McpDialect::of(context),
            offer: bearer.offer()?,
            can_confirm: mcp_options.elicits && shows_forms && bearer.may(TokenScope::Approve),
            max_result: mcp_options.max_result,
            servers_offer: mcp_options.offer.clone(),
            visibility: bearer.visibility()?,
            bearer,
        })
    }

    pub fn may_read_cards(&self) -> bool {
        self.bearer.may(TokenScope::Read) && self.servers_offer.allows_risk(Risk::ReadLocal)
    }

    pub fn card_writers(&self, store: &Store) -> Result<CardWriters> {
        if self.bearer.is_on_stdio {
            return Ok(self.visibility.all_card_writers());
        }
        self.visibility.card_writers(store)
    }
}
