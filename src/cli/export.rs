use serde_json::json;

use super::ui::out;
use super::{Context, Exit};
use crate::domain::Kind;
use crate::error::Result;
use crate::store::HistoryFilter;
use crate::workspace::builtin;
use crate::workspace::view::{ToolView, entry_fields};
use crate::yaml;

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

impl Args {
    pub fn execute(self, context: &Context) -> Result<Exit> {
        let session = context.synced()?;
        let (store, root) = (&session.store, &session.workspace.root);
        let triggers = store.triggers()?;
        let triggers = triggers.iter().map(|it| {
            entry_fields(it, builtin::standing(root, Kind::Trigger, &it.definition.name, &it.file))
        });
        let mut edges = store.edges()?;
        let mut document =
            json!({"tools": ToolView::all(session)?, "triggers": triggers.collect::<Vec<_>>()});
        if self.runs {
            document["runs"] =
                json!(store.history(&HistoryFilter { with_calls: true, ..HistoryFilter::default() })?);
            edges.extend(store.run_edges()?);
        }
        document["edges"] = json!(edges);
        if self.format == Format::Yaml && !context.json() {
            out::bytes(yaml::to_string(&document)?.as_bytes());
        } else {
            out::json(&document);
        }
        Ok(Exit::SUCCESS)
    }
}
