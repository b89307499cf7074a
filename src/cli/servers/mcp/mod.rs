//! `tools mcp`: the Model Context Protocol, in both directions.

mod import;
mod login;
pub mod serve;

use crate::cli::{CliContext, CliExit};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum McpCommand {
    /// Offer the tools to an MCP client on standard input and output
    Serve(serve::McpServeArgs),
    /// Write a tool file for each tool of an MCP server, or take servers from another client's settings
    Import(import::McpImportArgs),
    /// Sign in to a hosted MCP server with OAuth
    Login(login::McpLoginArgs),
    /// Forget the sign-in to a hosted MCP server
    Logout(login::McpLogoutArgs),
}

impl McpCommand {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        match self {
            Self::Serve(args) => args.execute(context),
            Self::Import(args) => args.execute(context),
            Self::Login(args) => args.execute(context),
            Self::Logout(args) => args.execute(context),
        }
    }
}
