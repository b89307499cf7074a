//! `tools mcp import`.

use std::path::Path;

use crate::cli::ui::out;
use crate::cli::ui::table::{Table, cell};
use crate::cli::{CliContext, CliExit};
use crate::domain::{RunId, Span};
use crate::error::Result;
use crate::mask::Mask;
use crate::mcp_client::McpConnection;
use crate::workspace::mcp_import::{self, ImportEffect, McpImportEntry};
use crate::workspace::{Session, Workspace};
use crate::{limits, text};

#[derive(clap::Args)]
pub struct McpImportArgs {
    /// A server in tools.yaml, to import its tools; or another client's settings file (- for standard input), to import its servers
    #[arg(value_name = "SERVER|FILE")]
    source: String,
    /// How long the server may take to start and list its tools
    #[arg(long, default_value = "2m")]
    timeout: Span,
    /// Say what would change, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl McpImportArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let workspace = context.workspace()?;
        let source = self.source.as_str();
        let path = Path::new(&self.source);
        let is_file = !workspace.settings.mcp_servers.contains_key(source)
            && (source == "-"
                || source.contains('/')
                || source.ends_with(".json")
                || path.is_file());
        let report = if is_file {
            self.servers(&workspace)?
        } else {
            self.tools(context, &workspace)?
        };
        context.present(&report, |report| {
            let mut table =
                Table::new(&[if is_file { "SERVER" } else { "TOOL" }, "EFFECT", "NOTE"]);
            for imported in report {
                table.row([
                    cell(&imported.name),
                    cell(imported.effect),
                    cell(&imported.note),
                ]);
            }
            table.print_or("there is nothing to import");
            match report
                .iter()
                .find(|imported| imported.effect == ImportEffect::Added)
                .map(|imported| &imported.name)
            {
                _ if self.dry_run => out::stderr_line("dry run: nothing was written"),
                Some(name) if is_file => {
                    let name = shlex::try_quote(name).unwrap_or_default();
                    out::hint(&format!(
                        "`tools mcp import {name}` starts it and imports its tools"
                    ))
                }
                Some(name) => {
                    out::hint(&format!("`tools run {name} --help` shows how to call one"))
                }
                None => {}
            }
        })?;
        Ok(CliExit::success_if(
            report.is_empty()
                || report
                    .iter()
                    .any(|imported| imported.effect != ImportEffect::Skipped),
        ))
    }

    fn servers(&self, workspace: &Workspace) -> Result<Vec<McpImportEntry>> {
        let (json, shown) = match self.source.as_str() {
            "-" => (
                text::read_from(std::io::stdin(), limits::VALUE_BYTES),
                "standard input",
            ),
            file => (
                text::read_argument(Path::new(file), limits::VALUE_BYTES),
                file,
            ),
        };
        let file = (self.source != "-").then(|| Path::new(&self.source));
        json.and_then(|json| mcp_import::import_servers(workspace, &json, file, self.dry_run))
            .map_err(|error| error.within(shown))
    }

    fn tools(&self, context: &CliContext, workspace: &Workspace) -> Result<Vec<McpImportEntry>> {
        let mask = Mask::of(&Session::peek(workspace.clone())?)?;
        let stop = context.stop()?.with_timeout(Some(self.timeout));
        let list = || {
            McpConnection::open(
                &workspace.mcp_endpoint(&self.source, None, RunId::generate())?,
                &stop,
            )?
            .tools(&stop)
        };
        let mut tools = list().map_err(|error| mask.error(error))?;
        // A server may describe itself with the address or key that it was given.
        for tool in &mut tools {
            tool.description = tool.description.as_deref().map(|text| mask.text(text));
            tool.input_schema = mask.value(tool.input_schema.take());
        }
        Ok(mcp_import::import_tools(
            &workspace.root,
            &self.source,
            &tools,
            self.dry_run,
        ))
    }
}
