//! `mode: command`.

mod capture;
mod echo;
mod launch;
mod log;

use nix::sys::signal::Signal;
use serde_json::Value;

use crate::domain::{CommandAction, OutputFormat, Span, json};
use crate::error::{Code, Error, Result};
use crate::limits;
use crate::pipeline::frontend::Update;
use crate::pipeline::gate::Permit;
use crate::pipeline::output::too_large;
use crate::process::{self, Exit, Stdin, Terminal};
use capture::{Capture, Captured};

/// Shells report a death by signal N as this plus N.
const SIGNAL_BASE: i32 = 128;

const CUT_PIPE: &str = "that is SIGPIPE: a reader such as `head` left a pipe early, which fails the script under the \
    default pipefail; write `set +o pipefail` before that line";

pub fn execute(permit: &Permit, action: &CommandAction) -> Result<Value> {
    let launch = launch::build(permit, action)?;
    let _terminal = action
        .interactive
        .then(|| permit.stop().lock(&permit.tree().terminal))
        .transpose()?;
    let mut capture = Capture::new(permit, action);
    let has_terminal = launch.terminal != Terminal::Detached;
    if has_terminal {
        permit.frontend().send(Update::TerminalLent);
    }
    let grace = permit
        .tool()
        .flow
        .kill_grace
        .map_or(limits::KILL_GRACE, Span::duration);
    let exit = process::run(launch, permit.stop(), grace, &mut capture);
    permit.tree().files_may_have_changed();

    let captured = capture.finish();
    if has_terminal {
        permit.frontend().send(Update::TerminalReturned);
    }
    permit.update(|run| run.output_truncated = captured.is_cut);
    match exit.and_then(|exit| judge(permit, action, exit, &captured)) {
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

/// The program with its arguments, and its standard input.
pub fn describe(permit: &Permit, action: &CommandAction) -> Result<(Vec<String>, Option<String>)> {
    let launch = launch::build(permit, action)?;
    let stdin = if let Stdin::Bytes(bytes) = launch.stdin {
        String::from_utf8(bytes).ok()
    } else {
        None
    };
    Ok((launch.argv, stdin))
}

/// Fails unless the command succeeded. Gives the output where that is JSON.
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
    if !action.success_codes.contains(&code) {
        let error = match captured.last_words.as_str() {
            _ if captured.reader_left => {
                Error::new(Code::Cancelled, "the reader of its output went away")
            }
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
