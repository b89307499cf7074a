//! Records the pings of a job that runs elsewhere. No process owns such a run, so it outlasts the server.

use super::frontend::Frontend;
use super::log_writer::Log;
use super::publish::Publisher;
use super::record::{Ownership, Recorder, RunDraft};
use super::recover;
use super::request::{Origin, Request};
use super::transition::{StateChange, transition};
use crate::domain::{Ending, Object, Run, SkipReason, State, Stream, Trigger};
use crate::error::Result;
use crate::limits;
use crate::sql::Durability;
use crate::store::Transaction;
use crate::text::{self, terminal};
use crate::workspace::Session;

const LAST_LINE_WIDTH: usize = 400;

/// What a ping says about its job.
#[derive(Clone, Copy, PartialEq)]
pub enum PingKind {
    Start,
    Log,
    Success,
    Failure,
    Exit(u8),
}

pub struct Ping {
    pub report: PingKind,
    /// The sender's name for one run, which keeps runs that overlap apart.
    pub rid: Option<String>,
    pub body: Vec<u8>,
}

/// Records a ping. The record is on the disk when this returns.
pub fn receive(session: &Session, trigger: &Trigger, ping: &Ping) -> Result<()> {
    let mut origin = Origin::without_tool(&session.workspace, Some(trigger));
    origin.rid.clone_from(&ping.rid);
    let request = Request::new(trigger.name.clone(), Object::new(), origin.clone());
    let recorder = Recorder::new(
        session,
        origin,
        None,
        Ownership::Queued,
        Frontend::UNATTENDED,
    )?;
    let publisher = recorder.publisher().for_root(false)?;

    let mut stream = recorder.mask.stream();
    let mut body = stream.push(&ping.body).into_owned();
    body.extend(stream.finish());
    if body.last().is_some_and(|last| *last != b'\n') {
        body.push(b'\n');
    }

    session.store.write(Durability::Full, |tx| {
        let rid = ping.rid.as_deref();
        let mut open = tx.open_check_in(&trigger.name, rid)?;
        if is_repeat(tx, trigger, ping, open.is_some())? {
            return Ok(());
        }
        if ping.report == PingKind::Start
            && let Some(mut lost) = open.take()
        {
            let ending = Ending::Interrupted("it started again without having ended".into());
            recover::close(tx, &publisher, &mut lost, ending)?;
        }

        let was_started = open.is_some();
        let mut run = match open {
            Some(run) => run,
            None => {
                let name = trigger
                    .display_name
                    .as_deref()
                    .unwrap_or(trigger.name.as_str());
                let draft = recorder.new_root(&request, name, &request.input);
                begin(tx, &publisher, draft)?
            }
        };

        let mut log = Log::open(tx, &session.workspace.settings, run.run_id, was_started);
        log.push(Stream::Stdout, &body);
        run.log_missing = log.finish().or(run.log_missing.take());

        let ending = match ping.report {
            PingKind::Start => return Ok(()),
            PingKind::Log if was_started => return Ok(()),
            PingKind::Log => Ending::Skipped(SkipReason::LogOnly),
            PingKind::Success | PingKind::Exit(0) => Ending::Completed,
            PingKind::Failure => failure("it reported a failure".into(), &body),
            PingKind::Exit(code) => failure(format!("exited with code {code}"), &body),
        };

        if let PingKind::Exit(code) = ping.report {
            run.exit_code = Some(code.into());
        }
        if was_started && let Some(start) = run.started_at {
            let millis = (tx.now() - start).num_milliseconds().max(0);
            run.duration_seconds = Some(millis as f64 / 1000.0);
        }
        transition(tx, &publisher, &mut run, StateChange::ending(tx, ending))?;
        Ok(())
    })
}

/// Ends the runs whose senders never said how they ended.
pub fn give_up_on_silent(session: &Session) -> Result<()> {
    let longest = limits::CHECK_IN_TIME;
    let cutoff = session.store.now() - longest.delta();
    for cid in session.store.check_ins_open_since(cutoff)? {
        let ending = Ending::Interrupted(format!("it did not report its end within {longest}"));
        recover::close_tree(session, cid, ending, |_, _| Ok(true))?;
    }
    Ok(())
}

fn begin(tx: &Transaction, publisher: &Publisher, draft: RunDraft) -> Result<Run> {
    let mut run = draft.run;
    run.started_at = Some(run.queued_at);
    run.attempts = 1;
    let change = StateChange {
        new_run: draft.new_run.as_ref(),
        ..StateChange::to(State::Running)
    };
    transition(tx, publisher, &mut run, change)?;
    Ok(run)
}

/// Whether `ping` was recorded already: a sender that got no answer sends it again. Only a `rid` can show that.
fn is_repeat(tx: &Transaction, trigger: &Trigger, ping: &Ping, is_open: bool) -> Result<bool> {
    let Some(rid) = &ping.rid else {
        return Ok(false);
    };
    let since = tx.now() - limits::PING_REPEAT_TIME.delta();
    let Some(run) = tx.check_in_changed_since(&trigger.name, rid, since)? else {
        return Ok(false);
    };
    Ok(match ping.report {
        PingKind::Start => is_open,
        PingKind::Log => false,
        PingKind::Success | PingKind::Exit(0) => run.state.ending() == Some(&Ending::Completed),
        PingKind::Failure | PingKind::Exit(_) => {
            matches!(run.state.ending(), Some(Ending::Failed(_)))
        }
    })
}

fn failure(how: String, body: &[u8]) -> Ending {
    let body = String::from_utf8_lossy(body);
    let shown = terminal::as_shown(&body);
    Ending::Failed(match shown.lines().rfind(|line| !line.trim().is_empty()) {
        Some(line) => format!("{how}: {}", text::shorten(line, LAST_LINE_WIDTH)),
        None => how,
    })
}
