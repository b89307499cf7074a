//! `tools mcp`: the Model Context Protocol, in both directions.

mod import;
pub mod serve;

use super::{Context, Exit};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Offer the tools to an MCP client on standard input and output
    Serve(serve::Args),
    /// Write a tool file for each tool of an MCP server, or take servers from another client's JSON
    Import(import::Args),
}

impl Command {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Serve(args) => args.execute(context),
            Self::Import(args) => args.execute(context),
        }
    }
}
