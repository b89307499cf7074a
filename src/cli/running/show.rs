//! `tools show`.

use console::style;

use super::list;
use crate::cli::flags::tool_help;
use crate::cli::ui::table::{Table, cell, print_fields};
use crate::cli::ui::{format, graph, out, safe};
use crate::cli::{CliContext, CliExit};
use crate::clock::Zone;
use crate::domain::{Kind, Name, Parameter, Template, TrustLevel, plain_text};
use crate::error::{Error, Result};
use crate::workspace::view::ToolDetail;

#[derive(clap::Args)]
pub struct ShowArgs {
    #[arg(value_name = "TOOL")]
    name: Name,
}

impl ShowArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.synced()?;
        let name = &context.nearest_tool(&self.name)?;
        let is_trigger = session
            .store
            .definition_file(Kind::Trigger, name)?
            .is_some();
        let detail = ToolDetail::load(session, name).map_err(|error: Error| {
            error.maybe_hint(
                is_trigger.then(|| format!("it is a trigger: `tools triggers show {name}`")),
            )
        })?;
        context.present(&detail, |detail| print(detail, session.workspace.zone))
    }
}

fn print(detail: &ToolDetail, zone: Zone) {
    let tool = detail.view.tool();
    let title = if tool.display_name == tool.name.as_str() {
        String::new()
    } else {
        format!("  {}", safe(&tool.display_name))
    };
    out::line(format_args!("{}{title}", style(&tool.name).bold()));
    if !tool.description.is_empty() {
        out::line(format::wrap(
            &safe(tool.description.trim_end()),
            out::width().unwrap_or(usize::MAX),
        ));
    }
    out::line("");
    print_facts(detail, zone);
    print_parameters(&tool.parameters());
    graph::print(tool);
    for problem in &detail.view.problems {
        out::stderr_line(format::problem(problem));
    }
}

fn print_facts(detail: &ToolDetail, zone: Zone) {
    let view = &detail.view;
    let tool = view.tool();
    let names = |names: &[Name]| {
        names
            .iter()
            .map(Name::as_str)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let globs = |globs: &[Template]| {
        safe(
            &globs
                .iter()
                .map(Template::source)
                .collect::<Vec<_>>()
                .join(", "),
        )
    };
    let reach = view
        .highest_risk
        .filter(|highest| *highest != tool.risk)
        .map(|highest| format!(" (can reach {highest})"));
    let origin = match (
        view.builtin_status.builtin,
        view.builtin_status.user_modified,
    ) {
        (false, _) => "",
        (true, false) => " (built in)",
        (true, true) => " (built in, changed by you)",
    };
    let last_run = detail.last_run.as_ref().map(|run| {
        format!(
            "{} {} ({})",
            format::status(run.status()),
            format::time(run.queued_at, zone),
            run.run_id.short()
        )
    });
    print_fields(&[
        ("Note", safe(&list::remarks(view).join(", "))),
        ("Aliases", names(&tool.aliases)),
        (
            "Usage",
            if tool.word_parameters().is_empty() {
                String::new()
            } else {
                safe(&tool_help::usage_of(tool))
            },
        ),
        ("Mode", tool.mode().to_string()),
        ("File", safe(&view.entry.file) + origin),
        ("Version", safe(tool.version.as_deref().unwrap_or_default())),
        ("Tags", safe(&tool.tags.join(", "))),
        (
            "Risk",
            format!("{}{}", tool.risk, reach.unwrap_or_default()),
        ),
        ("Approval", view.approval.to_string()),
        (
            "Sandbox",
            if tool.trust_level == TrustLevel::Sandboxed {
                format::as_yaml(&tool.sandbox)
            } else {
                String::new()
            },
        ),
        (
            "Timeout",
            tool.timeout
                .map(|timeout| timeout.to_string())
                .unwrap_or_default(),
        ),
        (
            "Retry",
            tool.retry
                .as_ref()
                .map(|retry| format!("{} attempts, first after {}", retry.attempts, retry.delay))
                .unwrap_or_default(),
        ),
        (
            "Lock",
            tool.flow
                .lock
                .as_ref()
                .map(|lock| safe(lock.name.source()))
                .unwrap_or_default(),
        ),
        ("Sources", globs(&tool.flow.sources)),
        ("Generates", globs(&tool.flow.generates)),
        (
            "Secrets",
            [&tool.secrets[..], &tool.optional_secrets]
                .concat()
                .join(", "),
        ),
        ("Calls", names(&detail.calls)),
        ("Called by", names(&detail.called_by)),
        ("Triggers", names(&detail.triggers)),
        ("Runs", detail.run_count.to_string()),
        ("Last run", last_run.unwrap_or_default()),
    ]);
}

fn print_parameters(parameters: &[Parameter]) {
    if parameters.is_empty() {
        return;
    }
    let mut table = Table::new(&["PARAMETER", "TYPE", "DEFAULT", "DESCRIPTION"]);
    for parameter in parameters {
        let default = if parameter.required {
            "(required)".into()
        } else {
            parameter.default().map(plain_text).unwrap_or_default()
        };
        let scope = if parameter.is_scope_key {
            " (scope)"
        } else {
            ""
        };
        let description = parameter.description().unwrap_or_default().trim();
        table.row([
            cell(parameter.flag()),
            cell(format_args!("{}{scope}", parameter.kind())),
            cell(default),
            cell(description),
        ]);
    }
    out::line("");
    table.print();
}
