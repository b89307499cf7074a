//! `approvals`, `approve` and `deny`.

use console::style;

use super::console::Console;
use super::records::runs::RunIdArg;
use super::ui::{self, format, out};
use super::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::{Run, Status};
use crate::error::Result;
use crate::pipeline::{self, DecisionParams};
use crate::store::WaitingCall;

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    id: RunIdArg,
    /// Approve every call of the run that waits
    #[arg(long)]
    all: bool,
    /// Only if the waiting call is still the one that `approvals` showed with this digest. May be repeated
    #[arg(long, value_delimiter = ',')]
    digest: Vec<String>,
    /// Print a JSON line for each change of status
    #[arg(long)]
    events: bool,
}

#[derive(clap::Args)]
pub struct DenyArgs {
    #[command(flatten)]
    id: RunIdArg,
    /// Refuse every call of the run that waits
    #[arg(long)]
    all: bool,
    /// Only if the waiting call is still the one that `approvals` showed with this digest. May be repeated
    #[arg(long, value_delimiter = ',')]
    digest: Vec<String>,
    /// Say why. An agent's model is told, and the record keeps it
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

pub fn list(context: &CliContext) -> Result<CliExit> {
    let session = context.session()?;
    context.present(&session.store.waiting_calls()?, |waiting| {
        print_calls(waiting, session.workspace.zone);
        print_how_to_decide(waiting);
    })
}

fn print_calls(waiting: &[WaitingCall], zone: Zone) {
    let mut last_said = None;
    for WaitingCall {
        call,
        digest,
        approval,
        said,
    } in waiting
    {
        // What a model wrote beside several calls is quoted once.
        if let Some(said) = said
            && last_said != Some((call.cid, said))
        {
            last_said = Some((call.cid, said));
            out::line(format_args!("{}\n", ui::approval::quote(said)));
        }
        let under = match call.parent_run_id {
            Some(_) => format!(", under run {}", call.cid.short()),
            None => String::new(),
        };
        out::line(format_args!(
            "{} {} ({}{under})",
            style(call.run_id.short()).bold(),
            call.tool_name,
            ui::safe(&call.started_by())
        ));
        out::line(format_args!(
            "  waiting since {}, until {}",
            format::time(approval.requested_at, zone),
            format::time(approval.expires_at, zone)
        ));
        out::line(format_args!("  digest {digest}"));
        out::line(format_args!(
            "{}\n",
            ui::approval::describe(&approval.preview, false)
        ));
    }
}

fn print_how_to_decide(waiting: &[WaitingCall]) {
    let Some((first, others)) = waiting.split_first() else {
        return out::stderr_line("nothing waits for approval");
    };
    if others.iter().any(|other| other.call.cid == first.call.cid) {
        out::hint(&format!(
            "`tools approve {0} --all` or `tools deny {0} --all` decides all the calls of that run; a call's own id decides it alone",
            first.call.cid.short()
        ));
    } else {
        out::hint(&format!(
            "`tools approve {0}` or `tools deny {0}`",
            first.call.run_id.short()
        ));
    }
}

impl ApproveArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        let mut console = Console::new(context, self.events);
        let params = DecisionParams {
            via: "tools approve",
            is_for_all: self.all,
            digests: &self.digest,
            ..DecisionParams::default()
        };
        let run = console.with_frontend(|frontend| {
            pipeline::approve(
                session,
                &self.id.find(session)?,
                params,
                context.stop()?,
                Some(frontend),
            )
        })?;
        if run.status().has_stopped() {
            console.print_outcome(context, run)
        } else {
            report(context, run)
        }
    }
}

impl DenyArgs {
    /// Succeeds if the run ended as denied. If an agent went on after the refusal, its outcome gives the exit code.
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.session()?;
        let mut console = Console::new(context, false);
        let params = DecisionParams {
            via: "tools deny",
            is_for_all: self.all,
            reason: self.reason.as_deref(),
            digests: &self.digest,
            ..DecisionParams::default()
        };
        let run = console.with_frontend(|frontend| {
            pipeline::deny(
                session,
                &self.id.find(session)?,
                params,
                context.stop()?,
                Some(frontend),
            )
        })?;
        if run.status().has_stopped() && run.status() != Status::Denied {
            console.print_outcome(context, run)
        } else {
            report(context, run)
        }
    }
}

fn report(context: &CliContext, run: Run) -> Result<CliExit> {
    let run = context.session()?.store.with_children(run)?;
    context.present(&run, |run| {
        let id = run.run_id.short();
        out::line(format_args!(
            "run {id} of {} is {}",
            run.tool_name,
            run.status()
        ));
    })
}
