//! `run --watch`.

mod changes;

use std::time::Duration;

use crate::cli::console::WatchedRun;
use crate::cli::flags::run::LaunchOptions;
use crate::cli::ui::{out, safe};
use crate::cli::{CliContext, CliExit};
use crate::domain::Status;
use crate::error::{Context as _, Error, Result};
use crate::pipeline::{self, Prepared, Request};
use changes::SourceWatcher;

/// Runs the tool again after each change. A change during a run waits for that run to finish, or with `restarts`
/// cancels it.
pub fn run(
    context: &CliContext,
    launch: &LaunchOptions,
    restarts: bool,
    first: Prepared,
    request: Request,
) -> Result<CliExit> {
    let session = context.session()?;
    let stop = context.stop()?;
    let all_globs = first.all_globs().ok_or_else(|| {
        Error::usage(format!(
            "there is nothing to watch: neither {} nor a tool that it calls has `sources`",
            request.tool
        ))
        .hint("add a line such as `sources: [src/**]`")
    })?;
    let mut changes = SourceWatcher::new(&session.workspace, all_globs, stop);
    let mut prepared = Ok(first);
    loop {
        let watched = WatchedRun {
            sources: Default::default(),
            stop: stop.child(),
        };
        let cause = std::thread::scope(|threads| {
            let watcher_thread = if restarts {
                let spawned = std::thread::Builder::new()
                    .spawn_scoped(threads, || changes.end_on_change(&watched));
                Some(spawned.context(|| "cannot watch".into())?)
            } else {
                None
            };
            // A file that is broken now may be mended by the next change.
            if let Err(error) =
                prepared.and_then(|prepared| launch.run_watched(context, prepared, Some(&watched)))
            {
                out::error(&error.message, error.hint.as_deref());
            }
            watched.stop.cancel();
            Ok::<_, Error>(watcher_thread.and_then(|thread| thread.join().ok()?))
        })?;
        let found = std::mem::take(&mut *watched.sources.lock());
        let pause = match cause {
            Some(path) => {
                let name = path.strip_prefix(&session.workspace.root).unwrap_or(&path);
                out::stderr_line(format_args!(
                    "{} changed; restarting",
                    safe(&name.to_string_lossy())
                ));
                changes.set_baseline(found);
                Duration::ZERO
            }
            None => changes.pause_after_run(found),
        };
        context.dispatch_events();
        if stop.has_fired() || out::is_closed() || changes.wait(pause).is_err() {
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
