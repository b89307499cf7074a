//! `tools pause` and `tools resume`.

use serde_json::json;

use crate::cli::ui::out;
use crate::cli::ui::schedule::pause_in_words;
use crate::cli::{CliContext, CliExit};
use crate::domain::Span;
use crate::error::Result;
use crate::schedule::pause;

#[derive(clap::Args)]
pub struct PauseArgs {
    /// Resume by itself after this long, such as 2h
    #[arg(long = "for", value_name = "TIME")]
    length: Option<Span>,
    /// Why, for whoever reads `tools status`
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl PauseArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.synced()?;
        let pause = pause::begin(&session.store, self.length, self.reason)?;
        context.present(&json!({"paused": pause}), |_| {
            out::line(format_args!(
                "the schedules are {}",
                pause_in_words(&pause, session.workspace.zone)
            ));
            out::hint("runs that have begun go on: `tools status` lists them");
        })
    }
}

pub fn resume(context: &CliContext) -> Result<CliExit> {
    let was_paused = pause::end(&context.session()?.store)?;
    context.present(&json!({"paused": null, "changed": was_paused}), |_| {
        out::line(if was_paused {
            "the schedules are no longer paused"
        } else {
            "the schedules were not paused"
        })
    })
}
