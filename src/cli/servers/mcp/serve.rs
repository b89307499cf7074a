//! `tools mcp serve`.

use std::io::IsTerminal;

use crate::cli::ui::{handlers, out};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Risk, Size, Stream};
use crate::error::Result;
use crate::limits;
use crate::queue::{Shutdown, WorkerRole};
use crate::serve::mcp::{self, McpOptions};
use crate::serve::{OfferedTools, WorkspaceHost, open_session};
use crate::workspace::Session;

#[derive(clap::Args)]
#[group(skip)]
pub struct McpServeArgs {
    /// Offer only these tools: names, namespaces or globs such as 'read-*'. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    only: Vec<String>,
    /// Offer only tools that can reach nothing riskier than this, such as read-local
    #[arg(long, value_name = "RISK", value_parser = Risk::from_name_or_number)]
    max_risk: Option<Risk>,
    /// Have an MCP client ask its user about a `confirm` call, and trust its answer
    #[arg(long)]
    elicit: bool,
    /// Cut an MCP result that is longer than this, such as 1MiB. Default: 64KiB
    #[arg(long, value_name = "SIZE")]
    max_result: Option<Size>,
}

impl McpServeArgs {
    pub fn options(&self, session: &Session) -> Result<McpOptions> {
        Ok(McpOptions {
            offer: OfferedTools::checked(session, &self.only, self.max_risk)?,
            elicits: self.elicit,
            max_result: self
                .max_result
                .map_or(limits::MCP_RESULT_BYTES, |size| size.bytes() as usize),
        })
    }

    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = open_session(context.workspace()?)?;
        session.sync()?;
        let options = self.options(&session)?;
        if std::io::stdin().is_terminal() {
            out::hint(
                "this speaks MCP on standard input and output, for a client to start; Ctrl-C ends it",
            );
        }
        let host = WorkspaceHost::start(
            session,
            Shutdown::at_once(context.stop()?),
            Box::new(handlers::lossy_log(Stream::Stderr, handlers::log_failures)),
        )?;
        host.work_beside(WorkerRole::OwnJobsOnly, || mcp::serve_stdio(&host, options))?;
        // Flushing here keeps an unread end of the log from changing the exit code.
        out::flush();
        Ok(CliExit::SUCCESS)
    }
}
