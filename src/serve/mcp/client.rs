//! Who sent a message, and what they may have.

use axum::http::request::Parts;
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer};

use super::Terms;
use super::shape::{self, Dialect};
use crate::domain::{Protocol, RemoteCaller, Risk, TokenScope};
use crate::error::{Error, Result};
use crate::serve::view::{CardWriters, Sight};
use crate::serve::{Bearer, Offer};
use crate::store::Store;
use crate::text;

const LONGEST_NAME: usize = 60;

#[derive(Clone)]
pub struct Client {
    pub bearer: Bearer,
    pub caller: RemoteCaller,
    pub dialect: Dialect,
    /// What both the server and the token offer.
    pub offer: Offer,
    /// Whether the client's user may be asked to confirm a call.
    pub can_confirm: bool,
    pub max_result: usize,
    servers_offer: Offer,
    sight: Sight,
}

impl Client {
    /// Identifies the sender of one message. A session would not do, since each request over HTTP brings its own
    /// token.
    pub fn of(terms: &Terms, context: &RequestContext<RoleServer>) -> Result<Self, ErrorData> {
        Self::identify(terms, context).map_err(shape::as_fault)
    }

    fn identify(terms: &Terms, context: &RequestContext<RoleServer>) -> Result<Self> {
        let bearer = match context.extensions.get::<Parts>() {
            Some(request) => request
                .extensions
                .get::<Bearer>()
                .cloned()
                .ok_or_else(Error::own_fault)?,
            None => Bearer::on_stdio(&terms.offer),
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
            caller: bearer.caller(Protocol::Mcp, name),
            dialect: Dialect::of(context),
            offer: bearer.offer()?,
            can_confirm: terms.elicits && shows_forms && bearer.may(TokenScope::Approve),
            max_result: terms.max_result,
            servers_offer: terms.offer.clone(),
            sight: bearer.sight()?,
            bearer,
        })
    }

    pub fn may_read_cards(&self) -> bool {
        self.bearer.may(TokenScope::Read) && self.servers_offer.takes_risk(Risk::ReadLocal)
    }

    pub fn card_writers(&self, store: &Store) -> Result<CardWriters> {
        if self.bearer.is_on_stdio {
            return Ok(self.sight.all_card_writers());
        }
        self.sight.card_writers(store)
    }
}
