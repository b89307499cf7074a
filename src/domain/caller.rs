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
    /// The scoped token's name. `None` for the main token, and for MCP on standard input.
    pub token: Option<Name>,
    pub token_id: Option<String>,
    /// What an MCP client calls itself. The name is not verified.
    pub client: Option<String>,
}

impl Display for RemoteCaller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.via {
            CallerProtocol::Mcp => "MCP",
            CallerProtocol::Api => "API",
        })?;
        if let Some(client) = &self.client {
            write!(f, " client {client}")?;
        }
        if let Some(token) = &self.token {
            write!(f, " (token {token})")?;
        }
        Ok(())
    }
}

words! {
    pub enum TokenScope {
        Read = "read",
        Run = "run",
        Approve = "approve",
    }
}

/// Everything about a scoped token except its secret text.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ScopedToken {
    pub name: Name,
    /// Distinguishes this token from an earlier one of the same name.
    pub id: String,
    pub scopes: Vec<TokenScope>,
    /// The names, namespaces and globs of the tools that the token may read, run or approve. Empty means every tool.
    pub only: Vec<String>,
    pub max_risk: Option<Risk>,
    pub created_at: Timestamp,
}
