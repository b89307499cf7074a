//! `mode: command`: runs a program or a script, and judges its exit code and output.

mod capture;
mod echo;
mod escape_filter;
mod labelled;
mod launch;
mod runs_on;
mod terminal_mask;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::domain::{CommandAction, Ending, OutputFormat, Span, Status, json};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::pipeline::frontend::{CommandStart, Update};
use crate::pipeline::gate::Permit;
use crate::pipeline::output::too_large;
use crate::pipeline::task::Echo;
use crate::process::{self, Exit, Launch, Stdin, Terminal};
use capture::{Capture, Captured};

/// Shells report a death by signal N as this plus N.
const SIGNAL_BASE: i32 = 128;

const CUT_PIPE: &str = "that is SIGPIPE: a reader such as `head` left a pipe early, which fails the script under the \
    default pipefail; write `set +o pipefail` before that line";

pub fn execute(permit: &Permit, action: &CommandAction) -> Result<Value> {
    let launch = launch::build(permit, action)?;
    let _terminal = if action.interactive {
        Some(permit.stop().lock(&permit.tree().terminal)?)
    } else {
        None
    };
    let mut capture = Capture::new(permit, action, launch.terminal_streams());
    permit.frontend().send(Update::CommandStarts(&CommandStart {
        run: &permit.run(),
        is_step: !permit.is_root() && permit.lineage().echo != Echo::Nothing,
        is_alone: launch.terminal != Terminal::Detached,
        is_interactive: action.interactive,
    }));
    let exit = run(permit, action, launch, &mut capture);
    permit.tree().files_may_have_changed();

    let captured = capture.finish();
    permit.update(|run| run.output_truncated = captured.is_cut);
    let judged = match exit {
        Ok(exit) => judge(permit, action, exit, &captured),
        // A client such as ssh loses its command when its output is cut off, and then fails.
        Err(error) if captured.reader_left && error.code == Code::Failed => Err(reader_left()),
        Err(error) => Err(error),
    };
    let status = match &judged {
        Ok(_) => Status::Completed,
        Err(error) => Ending::of_error(error).status(),
    };
    permit
        .frontend()
        .send(Update::CommandEnded(permit.run_id(), status));

    match judged {
        Ok(Some(parsed)) => Ok(parsed),
        Ok(None) if action.interactive => Ok(Value::Null),
        Ok(None) => Ok(captured.stdout.into()),
        Err(error) => {
            permit.update(|run| {
                run.output = Some(captured.stdout).filter(|text| !text.is_empty()).into()
            });
            Err(error)
        }
    }
}

fn run(
    permit: &Permit,
    action: &CommandAction,
    mut launch: Launch,
    capture: &mut Capture,
) -> Result<Exit> {
    let own_grace = permit.tool().flow.kill_grace;
    let grace = own_grace.map_or(limits::KILL_GRACE, Span::duration);
    let stop = if permit.frontend().is_by_hand || process::holds_terminal() {
        permit.stop().clone()
    } else {
        permit.stop().unattended()
    };
    let mut start = |launch| match action.elsewhere() {
        Some(runs_on) => runs_on::run(permit, action, runs_on, launch, grace, capture),
        None => process::run(launch, &stop, grace, capture),
    };
    if !matches!(launch.stdin, Stdin::Inherit) {
        return start(launch);
    }
    permit.tree().input.lend(|pipe| {
        if let Some(pipe) = pipe {
            launch.stdin = Stdin::Pipe(pipe);
        }
        start(launch)
    })
}

/// The program with its arguments, and its standard input, as `execute` would give them.
pub fn describe(permit: &Permit, action: &CommandAction) -> Result<(Vec<String>, Option<String>)> {
    if let Some(runs_on) = action.elsewhere() {
        let site = runs_on::render(permit, runs_on)?.site;
        permit.update(|run| run.ran_on = Some(site.to_string()));
    }
    let launch = launch::build(permit, action)?;
    let stdin = if let Stdin::Bytes(bytes) = launch.stdin {
        String::from_utf8(bytes).ok()
    } else {
        None
    };
    Ok((launch.argv, stdin))
}

fn reader_left() -> Error {
    Error::new(Code::Cancelled, "the reader of its output went away")
}

/// Fails unless the command succeeded. Returns the parsed output if that is JSON.
fn judge(
    permit: &Permit,
    action: &CommandAction,
    exit: Exit,
    captured: &Captured,
) -> Result<Option<Value>> {
    let (code, how) = match exit {
        Exit::Code(code) => (code, format!("exited with code {code}")),
        Exit::Signal(number) => {
            let name = Signal::try_from(number)
                .map_or_else(|_| format!("signal {number}"), |signal| signal.to_string());
            (SIGNAL_BASE + number, format!("was killed by {name}"))
        }
    };
    permit.update(|run| run.exit_code = Some(code));
    permit.frontend().send(Update::CommandExited(code));

    if !action.success_codes.contains(&code) {
        let error = match captured.last_words.as_str() {
            _ if captured.reader_left => reader_left(),
            "" => Error::failed(how),
            last_words => Error::failed(format!("{how}: {last_words}")),
        };
        let is_cut_pipe = matches!(exit, Exit::Code(_))
            && code == SIGNAL_BASE + Signal::SIGPIPE as i32
            && !captured.reader_left;
        return Err(error.maybe_hint(is_cut_pipe.then(|| CUT_PIPE.to_owned())));
    }

    match action.output {
        OutputFormat::Text => Ok(None),
        OutputFormat::Json if captured.is_cut => Err(too_large()),
        OutputFormat::Json => {
            let hint = "`output: json` needs one JSON value on standard output; send anything else to standard error";
            let refuse =
                |cause| Error::failed(format!("its output is not JSON: {cause}")).hint(hint);
            json::parse(captured.stdout.trim_start_matches('\u{feff}'), refuse).map(Some)
        }
    }
}
