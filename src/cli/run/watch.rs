//! `run --watch`.

mod changes;

use super::Manner;
use crate::cli::ui::console::Sources;
use crate::cli::ui::out;
use crate::cli::{Context, Exit};
use crate::domain::Status;
use crate::error::{Error, Result};
use crate::pipeline::{self, Prepared, Request};
use changes::Changes;

/// A change during a run lets that run finish, and starts the next.
pub fn run(context: &Context, manner: &Manner, first: Prepared, request: Request) -> Result<Exit> {
    let (session, stop) = (context.session()?, context.stop()?);
    let footprints = first.footprints().ok_or_else(|| {
        Error::usage(format!(
            "there is nothing to watch: neither {} nor a tool that it calls has `sources`",
            request.tool
        ))
        .hint("add a line such as `sources: [src/**]`")
    })?;
    let mut changes = Changes::new(&session.workspace, footprints);
    let mut prepared = Ok(first);
    loop {
        let mut found = Sources::new();
        // A file that is broken now may be mended by the next change.
        if let Err(error) = prepared.and_then(|it| manner.run_noting(context, it, Some(&mut found)))
        {
            out::error(&error.message, error.hint.as_deref());
        }
        let has_changed = changes.during_run(found);
        context.dispatch_events();
        if stop.has_fired() || out::is_closed() || changes.wait(has_changed, stop).is_err() {
            return Ok(Status::Cancelled.into());
        }
        let clock = session.workspace.surroundings.clock;
        let mut origin = request.origin.clone().renewed(clock);
        origin.options.force = false;
        let next = Request::new(request.tool.clone(), request.input.clone(), origin);
        prepared = pipeline::prepare(
            session,
            Request {
                is_typed: request.is_typed,
                ..next
            },
        );
    }
}
