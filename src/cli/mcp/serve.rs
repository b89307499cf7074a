//! `tools mcp serve`.

use std::io::IsTerminal;

use crate::cli::ui::{handlers, out};
use crate::cli::{Context, Exit};
use crate::domain::Risk;
use crate::error::Result;
use crate::queue::{Duty, Shutdown};
use crate::serve::Host;
use crate::serve::mcp::{self, Offer};
use crate::workspace::Session;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Offer MCP clients only these tools: names, namespaces or globs such as 'read-*'. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Offer MCP clients only tools that can reach nothing riskier than this, such as read-local
    #[arg(long, value_name = "RISK", value_parser = Risk::from_name_or_number)]
    max_risk: Option<Risk>,
}

impl Args {
    pub fn offer(&self, session: &Session) -> Result<Offer> {
        Offer::new(session, &self.only, self.max_risk)
    }

    pub fn execute(self, context: &Context) -> Result<Exit> {
        let session = Session::open(context.workspace()?)?;
        session.sync()?;
        let offer = self.offer(&session)?;
        if std::io::stdin().is_terminal() {
            out::hint("this speaks MCP on standard input and output, for a client to start; Ctrl-C ends it");
        }
        let host = Host::start(session, Shutdown::at_once(context.stop()?), Box::new(handlers::report))?;
        host.work_beside(Duty::Own, || mcp::serve_stdio(&host, offer))?;
        Ok(Exit::SUCCESS)
    }
}
