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

/// A change during a run starts the next, once that has finished or, with `restarts`, has been ended.
pub fn run(
    context: &CliContext,
    launch: &LaunchOptions,
    restarts: bool,
    first: Prepared,
    request: Request,
) -> Result<CliExit> {
    let (session, stop) = (context.session()?, context.stop()?);
    let footprints = first.footprints().ok_or_else(|| {
        Error::usage(format!(
            "there is nothing to watch: neither {} nor a tool that it calls has `sources`",
            request.tool
        ))
        .hint("add a line such as `sources: [src/**]`")
    })?;
    let mut changes = SourceWatcher::new(&session.workspace, footprints, stop);
    let mut prepared = Ok(first);
    loop {
        let watched = WatchedRun {
            sources: Default::default(),
            stop: stop.child(),
        };
        let cause = std::thread::scope(|threads| {
            let lookout = restarts.then(|| {
                std::thread::Builder::new()
                    .spawn_scoped(threads, || changes.end_on_change(&watched))
            });
            let lookout = lookout.transpose().context(|| "cannot watch".into())?;
            // A file that is broken now may be mended by the next change.
            if let Err(error) =
                prepared.and_then(|it| launch.run_watched(context, it, Some(&watched)))
            {
                out::error(&error.message, error.hint.as_deref());
            }
            watched.stop.cancel();
            Ok::<_, Error>(lookout.and_then(|thread| thread.join().ok()?))
        })?;
        let found = std::mem::take(&mut *watched.sources.lock());
        let pause = match cause {
            Some(path) => {
                let name = path.strip_prefix(&session.workspace.root).unwrap_or(&path);
                out::stderr_line(format_args!(
                    "{} changed; restarting",
                    safe(&name.to_string_lossy())
                ));
                changes.take_in(found);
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
