//! `tools runs show`.

use console::style;

use crate::cli::ui::table::print_fields;
use crate::cli::ui::{format, out, result, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::Run;
use crate::error::Result;
use crate::store::{ApprovalRecord, RunDetail};
use crate::workspace::Session;

pub fn execute(context: &CliContext, session: &Session, run: Run) -> Result<CliExit> {
    context.present(&session.store.run_detail(run)?, |detail| {
        print_facts(detail, session.workspace.zone);
        print_calls_and_output(&detail.run);
    })
}

fn print_facts(detail: &RunDetail, zone: Zone) {
    let RunDetail { run, approvals } = detail;
    let text = |value: &Option<String>| safe(value.as_deref().unwrap_or_default());
    let time = |time: Option<_>| {
        time.map(|time| format::time(time, zone))
            .unwrap_or_default()
    };
    let decided = |record: &ApprovalRecord| match &record.decision {
        Some(decision) => format!(
            "{}: {} by {} via {}, {}",
            record.run_id.short(),
            decision.verdict,
            decision.by,
            decision.via,
            time(Some(decision.at))
        ),
        None => format!(
            "{}: {} requested {}",
            record.run_id.short(),
            record.policy,
            time(Some(record.requested_at))
        ),
    };
    let usage = run.usage;
    print_fields(&[
        ("Run", run.run_id.to_string()),
        ("Tool", run.tool_name.to_string()),
        ("Status", format::status(run.status()).to_string()),
        ("Error", safe(run.error().unwrap_or_default())),
        ("Hint", text(&run.hint)),
        ("Ran because", text(&run.rerun_reason)),
        (
            "Exit code",
            run.exit_code
                .map(|code| code.to_string())
                .unwrap_or_default(),
        ),
        ("Trigger", run.trigger_label().to_owned()),
        (
            "Caller",
            text(&run.caller.as_ref().map(ToString::to_string)),
        ),
        ("Scheduled for", time(run.scheduled_for)),
        ("Started", time(run.started_at)),
        (
            "Took",
            run.duration_seconds
                .map(format::duration)
                .unwrap_or_default(),
        ),
        (
            "Attempts",
            if run.attempts > 1 {
                run.attempts.to_string()
            } else {
                String::new()
            },
        ),
        (
            "Called by",
            run.parent_run_id
                .map(|id| id.to_string())
                .unwrap_or_default(),
        ),
        (
            if run.kept { "Kept from" } else { "Retry of" },
            run.retry_of.map(|id| id.to_string()).unwrap_or_default(),
        ),
        ("Ran on", text(&run.ran_on)),
        ("Log lacks", text(&run.log_missing)),
        ("Card", text(&run.card_id)),
        (
            "Tokens",
            if usage == Default::default() {
                String::new()
            } else {
                format!("{} in, {} out", usage.input_tokens, usage.output_tokens)
            },
        ),
        (
            "Cost",
            if run.cost == Some(0.0) {
                String::new()
            } else {
                format::cost(run.cost)
            },
        ),
        (
            "Approval",
            safe(&approvals.iter().map(decided).collect::<Vec<_>>().join("\n")),
        ),
        (
            "Input",
            if run.scope.is_empty() {
                String::new()
            } else {
                format::as_yaml(&run.scope)
            },
        ),
    ]);
}

fn print_calls_and_output(run: &Run) {
    if run.tree().len() > 1 {
        out::line(format_args!(
            "\n{}\n{}",
            style("Calls").bold(),
            format::call_tree(run)
        ));
    }
    if !run.output.is_null() && run.output != "" {
        out::line(format_args!(
            "\n{}",
            style(if run.output_truncated {
                "Output (cut)"
            } else {
                "Output"
            })
            .bold()
        ));
        result::print_for_people(&run.output);
    }
}
