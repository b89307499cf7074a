//! `tools list`.

use crate::cli::ui::table::{Table, cell};
use crate::cli::ui::{format, out};
use crate::cli::{CliContext, CliExit};
use crate::domain::{Kind, Mode, Name, Risk, Tool};
use crate::error::Result;
use crate::text;
use crate::workspace::Session;
use crate::workspace::view::ToolView;

#[derive(clap::Args)]
pub struct ListArgs {
    /// Only tools with all of these words in their name, description or tags
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// The same, as a flag
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
    /// Only tools in this namespace, such as git
    #[arg(long)]
    namespace: Option<String>,
    /// Only tools of this mode
    #[arg(long)]
    mode: Option<Mode>,
    /// Only tools with this tag. May be repeated
    #[arg(long)]
    tag: Vec<String>,
    /// Only tools of this risk, by name or number, counting all that they can call
    #[arg(long, value_parser = Risk::from_name_or_number)]
    risk: Option<Risk>,
    /// Only tools of at most this risk, counting all that they can call
    #[arg(long, value_name = "RISK", value_parser = Risk::from_name_or_number)]
    max_risk: Option<Risk>,
    /// Internal tools too
    #[arg(short, long)]
    all: bool,
}

impl ListArgs {
    pub fn execute(self, context: &CliContext) -> Result<CliExit> {
        let session = context.synced()?;
        let entries = session.store.tools()?;
        let when_empty = if entries.is_empty() {
            "there are no tools; `tools new NAME` starts one"
        } else {
            "no tools match"
        };
        let mut views = Vec::new();
        for entry in entries {
            if !self.matches(&entry.definition) {
                continue;
            }
            let view = ToolView::new(session, entry)?;
            if self.allows(view.highest_risk) {
                views.push(view);
            }
        }
        context.present(&views, |views| table(views).print_or(when_empty))?;
        warn_of_broken_files(session, Kind::Tool)?;
        Ok(CliExit::SUCCESS)
    }

    fn matches(&self, tool: &Tool) -> bool {
        let haystack = [
            tool.name.as_str(),
            &tool.display_name,
            &tool.description,
            &tool.tags.join(" "),
            &aliases(tool),
        ]
        .join(" ");
        let plain = |text: &str| text.to_lowercase().replace('_', "-");
        let mut words = self
            .words
            .iter()
            .chain(&self.search)
            .flat_map(|text| text.split_whitespace());
        let is_within = |wanted: &String| {
            tool.name.namespace().is_some_and(|own| {
                format!("{own}.").starts_with(&format!("{}.", plain(wanted).trim_end_matches('.')))
            })
        };
        words.all(|word| plain(&haystack).contains(&plain(word)))
            && (self.all || !tool.internal)
            && self.namespace.as_ref().is_none_or(is_within)
            && self.mode.is_none_or(|mode| tool.mode() == mode)
            && self
                .tag
                .iter()
                .all(|tag| tool.tags.iter().any(|own| own.eq_ignore_ascii_case(tag)))
    }

    /// `risk` is `None` for a tool that calls a missing or broken one. That could do anything, so it passes no filter
    /// on risk.
    fn allows(&self, risk: Option<Risk>) -> bool {
        let is_within = |most| risk.is_some_and(|risk| risk <= most);
        self.max_risk.is_none_or(is_within) && (self.risk.is_none() || self.risk == risk)
    }
}

fn table(views: &[ToolView]) -> Table {
    let mut table = Table::new(&["NAME", "MODE", "RISK", "DESCRIPTION"]);
    let (built_in, own): (Vec<_>, Vec<_>) =
        views.iter().partition(|view| view.builtin_status.builtin);
    for view in own.into_iter().chain(built_in) {
        let tool = view.tool();
        let remarks = remarks(view);
        let remarks = if remarks.is_empty() {
            String::new()
        } else {
            format!("[{}] ", remarks.join(", "))
        };
        let aliases = if tool.aliases.is_empty() {
            String::new()
        } else {
            format!("(or {}) ", aliases(tool))
        };
        let description = format!(
            "{aliases}{remarks}{}",
            text::first_sentence(&tool.description)
        );
        table.row([
            cell(&tool.name),
            cell(tool.mode()),
            cell(
                view.highest_risk
                    .map_or("unknown".into(), |risk| risk.to_string()),
            ),
            cell(description),
        ]);
    }
    table
}

fn aliases(tool: &Tool) -> String {
    tool.aliases
        .iter()
        .map(Name::as_str)
        .collect::<Vec<_>>()
        .join(", ")
}

/// What a person should know before running the tool.
pub fn remarks(view: &ToolView) -> Vec<String> {
    let mut remarks = Vec::new();
    if !view.problems.is_empty() {
        remarks.push("broken".into());
    }
    if !view.tool().enabled {
        remarks.push("disabled".into());
    }
    if view.tool().internal {
        remarks.push("internal".into());
    }
    if !view.missing.is_empty() {
        remarks.push(format!("needs {}", view.missing.join(" and ")));
    }
    if view.builtin_status.update_available {
        remarks.push("update available".into());
    }
    remarks
}

pub fn warn_of_broken_files(session: &Session, kind: Kind) -> Result<()> {
    const MOST_SHOWN: usize = 5;
    let problems = session.store.problems(kind)?;
    for problem in problems.iter().take(MOST_SHOWN) {
        out::stderr_line(format::problem(problem));
    }
    if problems.len() > MOST_SHOWN {
        let more = problems.len() - MOST_SHOWN;
        out::hint(&format!("`tools validate` shows {more} more"));
    }
    Ok(())
}
