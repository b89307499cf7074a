use crate::cli::Exit;
use crate::cli::ui::out;
use crate::workspace::editor_schema::{self, Subject};

#[derive(clap::Args)]
pub struct Args {
    /// tool, trigger, settings or test
    #[arg(value_name = "SUBJECT")]
    subject: Subject,
}

impl Args {
    pub fn execute(self) -> Exit {
        out::json(&editor_schema::of(self.subject));
        Exit::SUCCESS
    }
}
