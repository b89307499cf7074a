//! `tools export`.

use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::ui::stream::StreamedDocument;
use crate::cli::{CliContext, CliExit};
use crate::domain::Kind;
use crate::error::Result;
use crate::store::HistoryFilter;
use crate::workspace::builtin;
use crate::workspace::view::{ToolView, entry_fields};

#[derive(clap::Args)]
pub struct ExportArgs {
    /// How to write it
    #[arg(long, value_enum, default_value_t)]
    format: ExportFormat,
    /// Include every run, with the CALLED and PRODUCED edges
    #[arg(long)]
    runs: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum ExportFormat {
    #[default]
    Json,
    Yaml,
}

#[derive(Serialize)]
struct ExportedGraph<R, E> {
    tools: Value,
    triggers: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<R>,
    edges: E,
}

impl ExportArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.synced()?;
        let store = &session.store;
        let root = &session.workspace.root;
        let triggers = store.triggers()?;
        let trigger_fields = triggers.iter().map(|entry| {
            entry_fields(
                entry,
                builtin::status_of(root, Kind::Trigger, &entry.definition.name, &entry.file),
            )
        });
        let stream = StreamedDocument::default();
        let end = store.mark()?;
        let every_run = HistoryFilter {
            with_calls: true,
            ..HistoryFilter::default()
        };
        let run_edges = if self.runs {
            Some(store.run_edges(end)?)
        } else {
            None
        };
        let graph = ExportedGraph {
            tools: json!(ToolView::all(session)?),
            triggers: json!(trigger_fields.collect::<Vec<_>>()),
            runs: self.runs.then(|| stream.list(store.runs(&every_run, end))),
            edges: stream.list(
                store
                    .edges()?
                    .into_iter()
                    .map(Ok)
                    .chain(run_edges.into_iter().flatten()),
            ),
        };
        if self.format == ExportFormat::Yaml && !context.json() {
            stream.yaml(&graph)?;
        } else {
            stream.json(&graph)?;
        }
        Ok(CliExit::SUCCESS)
    }
}
