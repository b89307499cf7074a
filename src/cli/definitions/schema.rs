//! `tools schema`.

use crate::cli::CliExit;
use crate::cli::ui::out;
use crate::workspace::editor_schema::{self, SchemaSubject};

#[derive(clap::Args)]
pub struct SchemaArgs {
    /// tool, trigger, settings or test
    #[arg(value_name = "SUBJECT")]
    subject: SchemaSubject,
}

impl SchemaArgs {
    pub fn execute(self) -> CliExit {
        out::json(&editor_schema::of(self.subject));
        CliExit::SUCCESS
    }
}
