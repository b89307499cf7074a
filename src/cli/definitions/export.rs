use serde::Serialize;
use serde_json::{Value, json};

use crate::cli::ui::stream::Stream;
use crate::cli::{Context, Exit};
use crate::domain::Kind;
use crate::error::Result;
use crate::store::HistoryFilter;
use crate::workspace::builtin;
use crate::workspace::view::{ToolView, entry_fields};

#[derive(clap::Args)]
pub struct Args {
    /// How to write it
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Include every run, with the CALLED and PRODUCED edges
    #[arg(long)]
    runs: bool,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Json,
    Yaml,
}

#[derive(Serialize)]
struct Graph<R, E> {
    tools: Value,
    triggers: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    runs: Option<R>,
    edges: E,
}

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let session = context.synced()?;
        let (store, root) = (&session.store, &session.workspace.root);
        let triggers = store.triggers()?;
        let triggers = triggers.iter().map(|it| {
            entry_fields(
                it,
                builtin::standing(root, Kind::Trigger, &it.definition.name, &it.file),
            )
        });
        let (stream, end) = (Stream::default(), store.mark()?);
        let every_run = HistoryFilter {
            with_calls: true,
            ..HistoryFilter::default()
        };
        let run_edges = self.runs.then(|| store.run_edges(end)).transpose()?;
        let graph = Graph {
            tools: json!(ToolView::all(session)?),
            triggers: json!(triggers.collect::<Vec<_>>()),
            runs: self.runs.then(|| stream.list(store.runs(&every_run, end))),
            edges: stream.list(
                store
                    .edges()?
                    .into_iter()
                    .map(Ok)
                    .chain(run_edges.into_iter().flatten()),
            ),
        };
        if self.format == Format::Yaml && !context.json() {
            stream.yaml(&graph)?;
        } else {
            stream.json(&graph)?;
        }
        Ok(Exit::SUCCESS)
    }
}
