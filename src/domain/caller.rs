//! Who asks from outside, and what a token lets them do.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::{Name, Risk, words};
use crate::clock::Timestamp;

words! {
    pub enum CallerProtocol {
        Api = "api",
        Mcp = "mcp",
    }
}

/// Whoever started a tree through a server.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RemoteCaller {
    pub via: CallerProtocol,
    /// Absent for the main token, and on standard input.
    pub token: Option<Name>,
    pub token_id: Option<String>,
    /// What an MCP client calls itself. Nothing proves it.
    pub client: Option<String>,
}

impl Display for RemoteCaller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.via == CallerProtocol::Mcp {
            "MCP"
        } else {
            "API"
        })?;
        self.client
            .iter()
            .try_for_each(|client| write!(f, " client {client}"))?;
        self.token
            .iter()
            .try_for_each(|token| write!(f, " (token {token})"))
    }
}

words! {
    pub enum TokenScope {
        Read = "read",
        Run = "run",
        Approve = "approve",
    }
}

/// All that is known of a token but its text.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ScopedToken {
    pub name: Name,
    /// Tells it from an earlier token of the same name.
    pub id: String,
    pub scopes: Vec<TokenScope>,
    /// The names, namespaces and globs of the tools that it may read, run or approve. Every tool, when empty.
    pub only: Vec<String>,
    pub max_risk: Option<Risk>,
    pub created_at: Timestamp,
}
