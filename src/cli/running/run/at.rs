//! `run --at`: the run is recorded now, and a scheduler starts it when its time has come.

use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit, detach};
use crate::clock::Timestamp;
use crate::error::Result;
use crate::pipeline::Prepared;
use crate::schedule::heartbeat;

pub fn queue(context: &CliContext, prepared: Prepared, time: Timestamp) -> Result<CliExit> {
    let workspace = &context.session()?.workspace;
    detach::warn_of_unread_input();
    let run = prepared.defer(time)?;
    if !heartbeat::are_ticks_arriving(workspace) {
        out::warning("no scheduler is running, and this run starts only when one is");
        out::hint("use `tools cron install` or `tools daemon`");
    }
    context.present(&run, |run| {
        out::line(run.run_id);
        if out::is_terminal() {
            out::hint(&format!(
                "it starts on {}, in {}; `tools runs cancel {}` takes it back",
                format::slot(time, workspace.zone),
                format::distance(time, context.now()),
                run.run_id.short()
            ));
        }
    })
}
