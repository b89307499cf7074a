//! `tools mcp`: the Model Context Protocol, in both directions.

mod import;
mod login;
pub mod serve;

use crate::cli::{Context, Exit};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Offer the tools to an MCP client on standard input and output
    Serve(serve::Args),
    /// Write a tool file for each tool of an MCP server, or take servers from another client's settings
    Import(import::Args),
    /// Sign in to a hosted MCP server with OAuth
    Login(login::Args),
    /// Forget the sign-in to a hosted MCP server
    Logout(login::LogoutArgs),
}

impl Command {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Serve(args) => args.execute(context),
            Self::Import(args) => args.execute(context),
            Self::Login(args) => args.execute(context),
            Self::Logout(args) => args.execute(context),
        }
    }
}
