//! `tools mcp`.

pub mod serve;

use super::{Context, Exit};
use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Offer the tools to an MCP client on standard input and output
    Serve(serve::Args),
}

impl Command {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        match self {
            Self::Serve(args) => args.execute(context),
        }
    }
}
