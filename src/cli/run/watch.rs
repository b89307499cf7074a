//! `run --watch`. It looks at the files rather than wait to be told, which works on every file system.

use std::time::{Duration, Instant};

use super::Manner;
use crate::cli::ui::console::Sources;
use crate::cli::ui::out;
use crate::cli::{Context, Exit};
use crate::domain::Status;
use crate::error::{Error, Result};
use crate::pipeline::{self, Prepared, Request};
use crate::stop::Stop;
use crate::text;
use crate::workspace::Workspace;

const POLL: Duration = Duration::from_millis(150);
/// Looking takes at most this share of the time, however many files there are.
const REST_PER_LOOK: u32 = 10;

/// A change during a run lets that run finish, and starts the next.
pub fn run(context: &Context, manner: &Manner, first: Prepared, request: Request) -> Result<Exit> {
    let (session, stop) = (context.session()?, context.stop()?);
    let patterns = first.sources().ok_or_else(|| {
        Error::usage(format!(
            "there is nothing to watch: neither {} nor a tool that it calls has `sources`",
            request.tool
        ))
        .hint("add a line such as `sources: [src/**]`")
    })?;
    let mut sources: Sources = patterns
        .into_iter()
        .map(|patterns| (patterns, Default::default()))
        .collect();
    look(&session.workspace, &mut sources);
    let mut prepared = Ok(first);
    loop {
        // A file that is broken now may be mended by the next change.
        if let Err(error) =
            prepared.and_then(|it| manner.run_noting(context, it, Some(&mut sources)))
        {
            out::error(&error.message, error.hint.as_deref());
        }
        context.dispatch_events();
        if stop.has_fired()
            || out::is_closed()
            || await_change(&session.workspace, &mut sources, stop).is_err()
        {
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

/// Returns once the files have changed and come to rest, since an editor or a checkout writes several.
fn await_change(workspace: &Workspace, sources: &mut Sources, stop: &Stop) -> Result<()> {
    let files: std::collections::BTreeSet<&String> =
        sources.values().flat_map(|files| files.keys()).collect();
    out::aside(format_args!(
        "watching {}; Ctrl-C ends it",
        text::count(files.len(), "file")
    ));
    let mut has_changed = false;
    loop {
        let start = Instant::now();
        match look(workspace, sources) {
            false if has_changed => return Ok(()),
            is_changing => has_changed |= is_changing,
        }
        stop.sleep(POLL.max(start.elapsed() * REST_PER_LOOK))?;
    }
}

/// Whether anything has changed. Patterns that cannot be read are for the run to report.
fn look(workspace: &Workspace, sources: &mut Sources) -> bool {
    let mut has_changed = false;
    for (patterns, files) in sources {
        let found = patterns.files(workspace).unwrap_or_default();
        has_changed |= found != *files;
        *files = found;
    }
    has_changed
}
